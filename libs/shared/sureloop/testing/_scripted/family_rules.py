"""What each provider and model family refuses. Add only a rule that the real one enforces."""

import re
from collections.abc import Callable
from typing import NamedTuple

from sureloop.testing._rules import Malformed
from sureloop.testing._scripted import checks
from sureloop.testing._scripted.incoming import (
    CLAUDE,
    DEEPSEEK_THINKING,
    GEMINI_3,
    MISTRAL,
    OPENAI_REASONING,
    Api,
    Incoming,
)
from sureloop.testing._scripted.signatures import is_signed

Test = Callable[[Incoming], object]


class Rule(NamedTuple):
    name: str
    applies: Test
    is_broken: Test
    message: str
    status: int = 400


def model(pattern: str, api: Api | None = None, *, at: str = "(?!openrouter$).*") -> Test:
    """The models with such a name. OpenRouter adapts a request to its model, so it is left out by default."""
    return lambda r: r.is_model(pattern) and api in (None, r.api) and re.fullmatch(at, r.provider)


def provider(name: str, api: Api | None = None) -> Test:
    return model("", api, at=name)


def _mistral(request: Incoming) -> object:
    return request.provider == "mistral" or model(MISTRAL, at="openai")(request)


def _qwen(pattern: str = "qwen|qwq") -> Test:
    """The models that Alibaba hosts. Other servers of Qwen's open weights have no such rules."""
    hosted = model(rf"(?=.*-(max|plus|flash|turbo)\b)({pattern})", "chat", at="openai")
    return lambda r: model(pattern, "chat", at="dashscope")(r) or hosted(r)


def _qwen_thinks(request: Incoming) -> object:
    return request.body.get("enable_thinking", request.is_model(r"qwen3\.[5-9]|qwq|.*-thinking"))


_RESPONSES = model("", "responses", at="openai|azure")
_ANTHROPIC = provider("anthropic")

RULES = [
    Rule(
        "openai-responses-only",
        model(r"(gpt-[5-9]|o\d).*-(codex|pro)\b|codex-", "chat"),
        lambda r: True,
        "This model exists only at `/responses`.",
        404,
    ),
    Rule(
        "openai-max-tokens",
        model(OPENAI_REASONING, "chat"),
        lambda r: r.get("max_tokens") is not None,
        "This model does not take `max_tokens`. Use `max_completion_tokens`.",
    ),
    Rule(
        "openai-temperature",
        model(r"o\d|gpt-5(?!\.|-chat)"),
        checks.sets_temperature,
        "This model takes only the default `temperature`.",
    ),
    Rule(
        "openai-tools-with-reasoning",
        model(r"gpt-5\.6", "chat"),
        lambda r: r.tools and r.get("reasoning_effort") != "none",
        "This model takes tools only at `/responses`, or with `reasoning_effort: none`.",
    ),
    Rule(
        "responses-not-stored",
        _RESPONSES,
        lambda r: (
            r.get("store") is False and not all(i.get("encrypted_content") for i in checks.reasoning_items(r))
        ),
        "With `store: false`, a reasoning item is not found unless it has its `encrypted_content`.",
        404,
    ),
    Rule(
        "responses-encrypted-content",
        _RESPONSES,
        lambda r: any(
            i.get("encrypted_content") and not is_signed(i["encrypted_content"], "openai")
            for i in checks.reasoning_items(r)
        ),
        "A reasoning item's `encrypted_content` was altered, or is not OpenAI's.",
    ),
    Rule(
        "responses-reasoning-missing",
        _RESPONSES,
        checks.item_lacks_its_reasoning,
        "An item has its `id`, but not the reasoning item that came before it.",
    ),
    Rule(
        "responses-reasoning-alone",
        _RESPONSES,
        checks.reasoning_leads_nowhere,
        "A reasoning item lacks the call or message that followed it.",
    ),
    Rule("anthropic-max-tokens", _ANTHROPIC, lambda r: not r.get("max_tokens"), "`max_tokens` is required."),
    Rule(
        "claude-temperature",
        model(r"claude-(opus-4-[7-9]|[a-z]+-[5-9])\b"),
        checks.sets_temperature,
        "This model takes only the default `temperature`.",
    ),
    Rule(
        "claude-signature",
        _ANTHROPIC,
        checks.has_altered_thinking,
        "A thinking block was altered, or its signature is not Claude's.",
    ),
    Rule(
        "claude-thinking-missing",
        _ANTHROPIC,
        checks.turn_lacks_thinking,
        "With thinking enabled, the reply that began this turn's calls must start with its thinking block.",
    ),
    Rule(
        "gemini-signature-missing",
        model(GEMINI_3, at=".*"),
        checks.call_lacks_signature,
        "The first call of each reply in this turn needs its thought signature.",
    ),
    Rule(
        "gemini-signature",
        model("gemini-"),
        checks.has_corrupt_signature,
        "A thought signature was altered, or is not Gemini's.",
    ),
    Rule(
        "openrouter-reasoning-details",
        model(f"{CLAUDE}|{GEMINI_3}|{OPENAI_REASONING}", "chat", at="openrouter"),
        checks.has_foreign_details,
        "A signed entry of `reasoning_details` was altered, or is another model family's.",
    ),
    Rule(
        "deepseek-reasoning-content",
        model(DEEPSEEK_THINKING, "chat", at="deepseek|openai"),
        lambda r: (
            r.tools
            and r.get("thinking.type") != "disabled"
            and any(reply.get("reasoning_content") is None for reply in checks.replies(r))
        ),
        "With tools, every assistant message needs `reasoning_content`.",
    ),
    Rule(
        "mistral-call-id",
        _mistral,
        lambda r: any(not re.fullmatch("[a-zA-Z0-9]{9}", call["id"]) for call in r.calls),
        "A call's id must be exactly 9 letters or digits.",
    ),
    Rule(
        "qwen-forced-call",
        _qwen(),
        lambda r: _qwen_thinks(r) and checks.forces_a_call(r),
        "While thinking, `tool_choice` cannot require or name a call.",
    ),
    Rule(
        "qwen-always-thinks",
        _qwen(".*-thinking"),
        lambda r: r.get("enable_thinking") is False,
        "This model does not take `enable_thinking: false`.",
    ),
    Rule(
        "qwen-thinking-streams",
        _qwen(r"qwen3-[\d.]+b(-a\d+b)?$"),
        lambda r: not r.streams and r.get("enable_thinking") is not False,
        "This model thinks only in a stream. Stream, or set `enable_thinking: false`.",
    ),
    Rule(
        "qwen-thinking-json",
        _qwen("qwen-|qwen3-"),
        lambda r: r.get("enable_thinking") and r.get("response_format.type") == "json_object",
        "This model has no JSON mode while it thinks.",
    ),
    Rule(
        "qwen-json-word",
        _qwen(),
        checks.json_is_never_mentioned,
        "JSON mode needs a message that says 'json'.",
    ),
    Rule(
        "qwen-search-tool",
        _qwen(),
        lambda r: any(tool["name"] == "search" for tool in r.tools),
        "A tool cannot be named `search`.",
    ),
    Rule(
        "qwen-repeated-calls",
        _qwen(),
        # The limit is not published. Alibaba's own client stops at five, to stay below it.
        lambda r: checks.longest_run_of_a_call(r) > 5,
        "The same call, with the same arguments, is repeated in many consecutive replies.",
    ),
    Rule(
        "qwen-text-only",
        _qwen(r"(?!.*-(vl|omni))(qwen-|qwen3-|qwq)"),
        checks.image_urls,
        "This model takes no images, even in earlier messages.",
    ),
    Rule(
        "qwen-image-size",
        _qwen(),
        lambda r: any(len(url) > 10 * 2**20 for url in checks.image_urls(r)),
        "An image is over 10 MB as base64.",
    ),
    Rule(
        "qwen-image-sides",
        _qwen(),
        lambda r: any(short < 10 or long > 200 * short for short, long in checks.image_sides(r)),
        "An image's sides must be at least 10 pixels, and within 200:1.",
    ),
]


def check(request: Incoming) -> None:
    """Raise `Malformed`, naming the first rule that the request breaks."""
    for rule in RULES if request.provider else ():
        if rule.applies(request) and rule.is_broken(request):
            raise Malformed(f"{rule.message} (rule {rule.name}, model {request.model})", rule.status)
