"""The providers that speak OpenAI's wire format: where they are, and what they are sent."""

import os
from dataclasses import dataclass, field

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
}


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
    return prefix in _PROVIDERS and bool(model)


def endpoint_for(request: ModelRequest) -> Endpoint:
    if not speaks_openai(request.model):
        raise ModelError(
            "rejected", f"only litellm knows this model. Its prefix is none of {list(_PROVIDERS)}."
        )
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
