"""What each provider and model family refuses. Add only a rule that the real one enforces."""

import re
from collections.abc import Callable
from typing import NamedTuple

from sureloop.testing._rules import Malformed
from sureloop.testing._scripted import checks, replay
from sureloop.testing._scripted.incoming import (
    CLAUDE,
    DEEPSEEK_THINKING,
    GEMINI_3,
    MISTRAL,
    OPENAI_REASONING,
    Api,
    Incoming,
)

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


def _openai_reasons(request: Incoming) -> bool:
    """From GPT-5.1 to 5.4 the default effort is none."""
    default = "none" if request.is_model(r"gpt-5\.[1-4]\b") else "medium"
    return (checks.effort(request) or default) != "none"


_OPENAI = model(r"gpt-(?!oss)|o\d", at="openai|azure")
_OPENAI_CHAT = model(r"gpt-(?!oss)|o\d", "chat", at="openai|azure")
_RESPONSES = model("", "responses", at="openai|azure")
_ANTHROPIC = provider("anthropic")
_NEWER_CLAUDE = model(r"claude-(opus-4-[7-9]|[a-z]+-[5-9])\b")
_GEMINI = provider("gemini")
_KIMI = model(r"kimi-k(2\.[56]|3)", at="moonshot|openai")

# A row is a name, where it applies, the test that it is broken, the message, and any status but 400.
# fmt: off
RULES = [
    Rule("openai-responses-only", model(r"(gpt-[5-9]|o\d).*-(codex|pro)\b|codex-", "chat"), lambda r: True,
         "This model exists only at `/responses`.", 404),
    Rule("openai-max-tokens", model(OPENAI_REASONING, "chat"), lambda r: checks.sets(r, "max_tokens"),
         "This model does not take `max_tokens`. Use `max_completion_tokens`."),
    Rule("openai-sampling", model(r"o\d|gpt-5(?!.*-chat)|gpt-6-astra"),
         lambda r: checks.sets_sampling(r) and _openai_reasons(r),
         "While it reasons, this model takes only the default `temperature` and `top_p`."),
    Rule("openai-always-reasons", model("gpt-6-astra"), lambda r: checks.effort(r) == "none",
         "This model does not take the reasoning effort `none`."),
    Rule("openai-stop", model("gpt-6-astra"), lambda r: r.get("stop"), "This model does not take `stop`."),
    Rule("openai-tools-with-reasoning", model(r"gpt-5\.6|gpt-6-astra", "chat"),
         lambda r: r.tools and _openai_reasons(r),
         "While it reasons, this model takes tools only at `/responses`."),
    Rule("openai-tool-count", _OPENAI_CHAT, lambda r: len(r.tools) > 128, "There are over 128 tools."),
    Rule("openai-tool-name", _OPENAI_CHAT, lambda r: checks.has_name_unlike(r, "[a-zA-Z0-9_-]+"),
         "A tool's name may hold only letters, digits, `_` and `-`."),
    Rule("openai-call-id", _OPENAI_CHAT, lambda r: any(len(call["id"]) > 40 for call in r.calls),
         "A call's id is over 40 characters."),
    Rule("openai-root-union", _OPENAI, checks.has_root_union,
         "A tool's schema has `anyOf`, `oneOf` or `allOf` at its root."),
    Rule("openai-root-properties", _OPENAI, lambda r: any("properties" not in s for s in checks.roots(r)),
         "A tool's schema has no `properties` at its root."),
    Rule("openai-array-items", _OPENAI,
         lambda r: any(map(checks.lacks_items, checks.schemas(checks.roots(r)))),
         "An array in a tool's schema has no `items`."),

    Rule("responses-chat-parameter", _RESPONSES,
         lambda r: checks.sets(r, "max_tokens", "max_completion_tokens")
         or checks.sets(r, "reasoning_effort", "response_format"),
         "Use `max_output_tokens`, `reasoning.effort` and `text.format`, not the names of chat completions."),
    Rule("responses-part-type", _RESPONSES, checks.has_chat_parts,
         "An assistant's parts must be `output_text`, and other roles' `input_text` or `input_image`."),
    Rule("responses-output-tokens", _RESPONSES, lambda r: r.get("max_output_tokens") in range(16),
         "`max_output_tokens` must be at least 16."),
    Rule("responses-item-id", _RESPONSES, checks.has_call_id_as_item_id,
         "A call's `id` must begin with 'fc'. Give your own id as `call_id`."),
    Rule("responses-not-stored", _RESPONSES,
         lambda r: r.get("store") is False
         and not all(item.get("encrypted_content") for item in replay.reasoning_items(r)),
         "With `store: false`, a reasoning item is not found unless it has its `encrypted_content`.", 404),
    Rule("responses-encrypted-content", _RESPONSES, replay.has_altered_encryption,
         "A reasoning item's `encrypted_content` or `id` was altered, or is not OpenAI's."),
    Rule("responses-summary", _RESPONSES,
         lambda r: any(item.get("summary") is None for item in replay.reasoning_items(r)),
         "A reasoning item needs its `summary`, even an empty one."),
    Rule("responses-reasoning-missing", _RESPONSES, replay.item_lacks_its_reasoning,
         "An item has its `id`, but not the reasoning item that came before it."),
    Rule("responses-reasoning-alone", _RESPONSES, replay.reasoning_leads_nowhere,
         "A reasoning item lacks the call or message that followed it."),

    Rule("anthropic-max-tokens", _ANTHROPIC, lambda r: not r.get("max_tokens"), "`max_tokens` is required."),
    Rule("anthropic-call-id", _ANTHROPIC,
         lambda r: any(not re.fullmatch("[a-zA-Z0-9_-]+", call["id"]) for call in r.calls),
         "A call's id may hold only letters, digits, `_` and `-`."),
    Rule("anthropic-empty-text", _ANTHROPIC,
         lambda r: any(block.get("text") == "" for block in checks.content_blocks(r)),
         "A text block is empty."),
    Rule("anthropic-root-union", _ANTHROPIC, checks.has_root_union,
         "A tool's schema has `anyOf`, `oneOf` or `allOf` at its root."),
    Rule("anthropic-schema-draft", _ANTHROPIC,
         lambda r: any(map(checks.is_an_older_draft, checks.schemas(checks.roots(r)))),
         "A tool's schema breaks draft 2020-12, with a list of `items` or a boolean `required` or bound."),
    Rule("anthropic-property-name", _ANTHROPIC,
         lambda r: any(not re.fullmatch("[a-zA-Z0-9_.-]{1,64}", name)
                       for root in checks.roots(r) for name in root.get("properties", ())),
         "An argument's name must be 1 to 64 letters, digits, `_`, `.` or `-`."),
    Rule("anthropic-image-sides", _ANTHROPIC, checks.has_image_too_large_for_claude,
         "An image's side is over 8000 pixels, or over 2000 among more than 20 images."),
    Rule("claude-cache-marks", model(CLAUDE, at="anthropic|openrouter"),
         lambda r: checks.count_cache_marks(r) > 4,
         "There are over four `cache_control` marks."),
    Rule("claude-sampling", _NEWER_CLAUDE, lambda r: checks.sets_sampling(r) or checks.sets(r, "top_k"),
         "This model takes no `temperature`, `top_p` or `top_k`."),
    Rule("claude-two-samplers", model(r"claude-[a-z]+-4-[156]\b"),
         lambda r: checks.sets(r, "temperature") and checks.sets(r, "top_p"),
         "This model takes `temperature` or `top_p`, but not both."),
    Rule("claude-thinking-budget", _NEWER_CLAUDE, lambda r: checks.sets(r, "thinking.budget_tokens"),
         "This model's thinking is adaptive, and takes no `budget_tokens`."),
    Rule("claude-always-thinks", model(r"claude-sonnet-5-5\b"),
         lambda r: checks.forces_a_call(r) or r.get("thinking.type") == "disabled",
         "This model's thinking cannot be disabled, and `tool_choice` cannot require or name a call."),
    Rule("claude-signature", _ANTHROPIC, replay.has_altered_thinking,
         "Invalid `signature` in `thinking` block. The block was altered, or is not Claude's."),
    Rule("claude-thinking-bound", model(r"claude-(fable-5-[1-9]|sonnet-5-[6-9])\b", "messages"),
         replay.thinking_has_moved,
         "Invalid `signature` in `thinking` block. The system prompt, a tool or an earlier message changed."),
    Rule("claude-thinking-missing", _ANTHROPIC, replay.turn_lacks_thinking,
         "With thinking enabled, the reply that began this turn's calls must start with its thinking block."),

    Rule("gemini-call-first", _GEMINI, checks.call_opens_the_turn,
         "A call must come after a user's message."),
    Rule("gemini-tool-name", _GEMINI, lambda r: checks.has_name_unlike(r, "[a-zA-Z_].*"),
         "A tool's name must start with a letter or `_`."),
    Rule("gemini-schema", _GEMINI, lambda r: any(map(checks.is_beyond_gemini, checks.gemini_schemas(r))),
         "`parameters` has a `const`, a list of types, an array without `items` or stray `properties`."),
    Rule("gemini-required", _GEMINI,
         lambda r: any(map(checks.requires_the_undefined, checks.gemini_schemas(r))),
         "`required` names a property that is not defined."),
    Rule("gemini-signature-missing", model(GEMINI_3, at=".*"), replay.call_lacks_signature,
         "The first call of each reply in this turn needs its thought signature."),
    Rule("gemini-signature", model("gemini-"), replay.has_corrupt_signature,
         "Corrupted thought signature. It was altered, or is not Gemini's."),
    Rule("openrouter-reasoning-details",
         model(f"{CLAUDE}|{GEMINI_3}|{OPENAI_REASONING}", "chat", at="openrouter"),
         replay.has_foreign_details,
         "A signed entry of `reasoning_details` was altered, is in pieces, or is another model family's."),

    Rule("deepseek-reasoning-content", model(DEEPSEEK_THINKING, "chat", at="deepseek|openai"),
         lambda r: r.tools and r.get("thinking.type") != "disabled"
         and any(reply.get("reasoning_content") is None for reply in checks.replies(r)),
         "With tools, every assistant message needs `reasoning_content`."),
    Rule("deepseek-root-type", provider("deepseek"),
         lambda r: any(root.get("type") != "object" for root in checks.roots(r)),
         "A tool's schema must have `type: object`."),
    Rule("deepseek-text-only", model("deepseek-v4-(pro|flash)$", at="deepseek|openai"), checks.image_urls,
         "This model takes no images."),
    Rule("mistral-call-id", _mistral,
         lambda r: any(not re.fullmatch("[a-zA-Z0-9]{9}", call["id"]) for call in r.calls),
         "A call's id must be exactly 9 letters or digits."),
    Rule("mistral-user-after-tool", _mistral, lambda r: ("tool", "user") in checks.role_pairs(r),
         "A user's message cannot directly follow a tool's result."),
    Rule("mistral-extra-field", provider("mistral"),
         lambda r: checks.sets(r, "max_completion_tokens") or checks.unknown_message_keys(r, "prefix"),
         "There is `max_completion_tokens`, or a message's unknown field such as `reasoning_content`.", 422),
    Rule("groq-extra-field", provider("groq", "chat"),
         lambda r: checks.unknown_message_keys(r, "reasoning", "function_call"),
         "A message has an unknown field, such as `reasoning_content`."),
    Rule("groq-tool-count", provider("groq"), lambda r: len(r.tools) > 128, "There are over 128 tools."),
    Rule("xai-root-union", provider("xai"), checks.has_scalar_branch,
         "The root of a tool's schema is a union with a branch that is no object."),
    Rule("kimi-sampling", _KIMI,
         lambda r: r.get("temperature") not in (None, 0.6 if r.get("thinking.type") == "disabled" else 1)
         or r.get("top_p") not in (None, 0.95),
         "This model takes only the default `temperature` and `top_p`."),
    Rule("kimi-reasoning-content", _KIMI,
         lambda r: r.get("thinking.type") != "disabled"
         and any(m.get("tool_calls") and m.get("reasoning_content") is None for m in r.chat["messages"]),
         "While thinking, each assistant message with calls needs `reasoning_content`."),
    Rule("glm-text-only", model(r"glm-(4\.[67]|5)$", at="zai|openai"), checks.image_urls,
         "This model takes no images."),

    Rule("qwen-forced-call", _qwen(), lambda r: _qwen_thinks(r) and checks.forces_a_call(r),
         "While thinking, `tool_choice` cannot require or name a call."),
    Rule("qwen-always-thinks", _qwen(".*-thinking"), lambda r: r.get("enable_thinking") is False,
         "This model does not take `enable_thinking: false`."),
    Rule("qwen-thinking-streams", _qwen(r"qwen3-[\d.]+b(-a\d+b)?$"),
         lambda r: not r.streams and r.get("enable_thinking") is not False,
         "This model thinks only in a stream. Stream, or set `enable_thinking: false`."),
    Rule("qwen-thinking-json", _qwen("qwen-|qwen3-"),
         lambda r: r.get("enable_thinking") and r.get("response_format.type") == "json_object",
         "This model has no JSON mode while it thinks."),
    Rule("qwen-json-word", _qwen(), checks.json_is_never_mentioned,
         "JSON mode needs a message that says 'json'."),
    Rule("qwen-search-tool", _qwen(), lambda r: any(tool["name"] == "search" for tool in r.tools),
         "A tool cannot be named `search`."),
    # The limit is not published. Alibaba's own client stops at five, to stay below it.
    Rule("qwen-repeated-calls", _qwen(), lambda r: checks.longest_run_of_a_call(r) > 5,
         "Repetitive tool calls detected: over five replies in a row make the same call."),
    Rule("qwen-text-only", _qwen(r"(?!.*-(vl|omni))(qwen-|qwen3-|qwq)"), checks.image_urls,
         "This model takes no images, even in earlier messages."),
    Rule("qwen-image-size", _qwen(), lambda r: any(len(url) > 10 * 2**20 for url in checks.image_urls(r)),
         "An image is over 10 MB as base64."),
    Rule("qwen-image-sides", _qwen(),
         lambda r: any(short < 10 or long > 200 * short for short, long in checks.image_sides(r)),
         "An image's sides must be at least 10 pixels, and within 200:1."),
]
# fmt: on


def check(request: Incoming) -> None:
    """Raise `Malformed`, naming the first rule that the request breaks."""
    for rule in RULES if request.provider else ():
        if rule.applies(request) and rule.is_broken(request):
            raise Malformed(f"{rule.message} (rule {rule.name}, model {request.model})", rule.status)
