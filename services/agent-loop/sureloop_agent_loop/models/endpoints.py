"""The providers that we call directly: where they are, and what they are sent."""

import os
import re
from dataclasses import dataclass, field
from typing import Literal

from sureloop_agent_loop.models import anthropic, gemini
from sureloop_agent_loop.models.port import NO_KEY, Json, ModelError, ModelRequest


@dataclass(frozen=True, slots=True)
class _Provider:
    default_url: str
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]


# The same defaults and variables as litellm's, so that changing adapter changes nothing else.
_PROVIDERS = {
    "openai": _Provider(
        "https://api.openai.com/v1", ("OPENAI_BASE_URL", "OPENAI_API_BASE"), ("OPENAI_API_KEY",)
    ),
    "dashscope": _Provider(
        "https://dashscope.aliyuncs.com/compatible-mode/v1", ("DASHSCOPE_API_BASE",), ("DASHSCOPE_API_KEY",)
    ),
    "openrouter": _Provider(
        "https://openrouter.ai/api/v1", ("OPENROUTER_API_BASE",), ("OPENROUTER_API_KEY", "OR_API_KEY")
    ),
    "anthropic": _Provider(
        "https://api.anthropic.com", ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"), ("ANTHROPIC_API_KEY",)
    ),
    "gemini": _Provider(
        "https://generativelanguage.googleapis.com/v1beta",
        ("GEMINI_API_BASE",),
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
}
# These have formats of their own. By name, the parameters that we can put into each.
_OWN_FORMATS = {"anthropic": anthropic.PARAMETERS, "gemini": gemini.PARAMETERS}


@dataclass(frozen=True, slots=True)
class Endpoint:
    base_url: str
    model: str
    api_key: str | None = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    options: Json
    """What the body holds besides the model, messages, tools and streaming."""


def speaks_openai(model_name: str) -> bool:
    prefix, _, model = model_name.partition("/")
    return prefix in _PROVIDERS and prefix not in _OWN_FORMATS and bool(model)


def own_format(request: ModelRequest) -> Literal["anthropic", "gemini"] | None:
    """If we can write this request in it. All that is unusual is left to litellm, which knows far more."""
    prefix, _, model = request.model.partition("/")
    if not (
        prefix in _OWN_FORMATS
        and re.fullmatch(r"[\w.-]+", model)
        and request.parameters.keys() <= _OWN_FORMATS[prefix]
    ):
        return None
    key = request.api_key or _first_set(_PROVIDERS[prefix].key_variables)
    # The first is one of Anthropic's OAuth tokens, which goes in another header.
    if not key or key.startswith("sk-ant-oat") or "ANTHROPIC_DISABLE_URL_SUFFIX" in os.environ:
        return None
    if prefix == "gemini":
        # Gemma is served there too, and takes no system text.
        return "gemini" if model.startswith("gemini-") else None
    # Anthropic follows references only into `$defs`. litellm writes the others out.
    if any(tool["function"]["parameters"].keys() & {"definitions", "components"} for tool in request.tools):
        return None
    return "anthropic" if request.traits.longest_reply or "max_tokens" in request.parameters else None


def endpoint_for(request: ModelRequest) -> Endpoint:
    prefix, _, model = request.model.partition("/")
    provider = _PROVIDERS[prefix]
    base_url = (request.base_url or _first_set(provider.url_variables) or provider.default_url).rstrip("/")
    api_key = (request.api_key or _first_set(provider.key_variables)).strip()
    # A server of one's own often needs no key.
    if not api_key and base_url == provider.default_url:
        advice = f"Set {provider.key_variables[0]} or SURELOOP_MODEL_API_KEY."
        raise ModelError("unauthorized", f"there is no API key. {advice}")

    options = dict(request.parameters)
    headers = dict(options.pop("extra_headers", None) or {})
    options.update(options.pop("extra_body", None) or {})
    key = None if api_key in ("", NO_KEY) else api_key
    return Endpoint(base_url, model.removeprefix("responses/"), key, headers, options)


def _first_set(variables: tuple[str, ...]) -> str:
    return next((value for name in variables if (value := os.environ.get(name))), "")
