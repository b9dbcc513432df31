"""All that differs between models' requests, as data. A provider's quirk is one row here.

A model starts with what litellm's table knows of it. Then each row of `RULES` that matches its name applies,
in order, so a rule holds behind any address. Where a name tells nothing, as an Azure deployment's does not,
the provider's refusal may match a row of `LESSONS`, and the request is sent again with that change.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

from sureloop_agent_loop.models.litellm_table import Row, row_of

Changes = Mapping[str, Any]


@dataclass(frozen=True)
class Traits:
    # The format of the reply, where we read it ourselves. With None, litellm translates it.
    wire: Literal["chat", "responses", "cohere", "anthropic", "gemini"] | None = None
    # When a model that has both of OpenAI's APIs must be called at /responses.
    responses_if_reasoning: bool = False
    # What to call the model in litellm, if not by the same prefix.
    prefix: str | None = None
    # What to put in litellm's own table, where it would otherwise act on a wrong or missing row.
    litellm_row: Mapping[str, Any] = field(default_factory=dict)
    streams: bool = True
    context_tokens: int | None = None
    longest_reply: int | None = None
    vision: bool | None = None

    # Parameters.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    refuses: tuple[str, ...] = ()
    max_tokens: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    # Which of `temperature` and `top_p` it takes. `one` prefers the temperature.
    sampling: Literal["both", "one", "neither"] = "both"
    # Whether reasoning rules out sampling, and whether it reasons when it is not asked to.
    reasoning_fixes_sampling: bool = False
    reasons_by_default: bool = False

    # History.
    call_ids: Literal["any", "nine_characters", "name_and_count"] = "any"
    # Two messages in a row may not have one role.
    alternates: bool = False
    # Which of its own replies get their reasoning back. `required` also fills in for other models' replies.
    reasoning_back: Literal["never", "with_calls", "always", "required"] = "with_calls"
    # Where a step that another model wrote needs Gemini's placeholder for a signature.
    placeholder_signature: Literal["reasoning_details", "extra_content"] | None = None
    signs_calls: bool = False
    # With thinking asked for, the turn's first step must have thinking of its own.
    thinking_needs_blocks: bool = False
    cache_marks: bool = False
    # It wants tools beside past calls, so litellm adds a dummy, which the model must not call.
    dummy_tool: bool = False

    takes_tools: bool = True
    # What the names of tools, and those of their arguments, must match.
    tool_names: str | None = None
    argument_names: str | None = None
    # `plain` has no references, tuples or `oneOf`. `loose` also has no patterns or bounds on length.
    schemas: Literal["full", "plain", "loose"] = "full"
    # When it can hold its answer to a schema. Beside one, many models refuse tools or cannot call them.
    structured: Literal["never", "without_tools", "always"] = "never"


def _version(family: str, since: str) -> str:
    """A pattern for this family's names from a version on, such as gpt-5.6, gpt-5.10 and gpt-6."""
    major, minor = map(int, since.split("."))
    later_minor = rf"{major}[.-](?:[{minor}-9]|[1-9]\d)(?!\d)" if minor else rf"{major}(?!\d)"
    return rf"{family}(?:{later_minor}|[{major + 1}-9](?!\d))"


_OPENAI = r"^(?:openai/|azure/|[^/]+$)"
_OPENAI_REASONING = r"(?:^|/)(?:ft:)?(?:o[1-9](?![a-z\d])|gpt-[5-9]|codex-)"
_MISTRAL = r"mistral|ministral|magistral|mixtral|codestral|devstral|pixtral"
_GEMINI_3 = rf"(?:{_version('gemini-', '3.0')}|gemini-[a-z-]+-latest)"

RULES: tuple[tuple[str, Changes], ...] = (
    # Providers.
    (
        r"^(?:openai|azure|dashscope|openrouter|deepseek|groq|mistral|xai|together_ai|hosted_vllm"
        r"|perplexity|zai|moonshot)/",
        {"wire": "chat"},
    ),
    (r"^cohere(?:_chat)?/(?!v1/)", {"wire": "cohere"}),
    (r"^cohere|(?:^|/)command-[ar]", {"tool_names": r"\w+"}),
    (r"^dashscope/", {"defaults": {"parallel_tool_calls": True}}),
    (r"^dashscope/|qwen.*-(?:max|plus|flash|turbo)", {"tool_names": r"(?!search$).*"}),
    # `ollama/` would go to /api/generate, which has no tools.
    (r"^ollama/", {"prefix": "ollama_chat"}),
    # Ollama silently drops what exceeds its default window of 4,096 tokens.
    (r"^ollama(?:_chat)?/", {"defaults": {"num_ctx": 16_384}, "schemas": "plain"}),
    # Of a model that has no row, litellm asks the server, and blocks the event loop until it answers.
    (r"^ollama(?:_chat)?/", {"litellm_row": {"supports_function_calling": True}}),
    (r"^hosted_vllm/", {"schemas": "plain"}),
    (r"^perplexity/", {"alternates": True}),
    # OpenAI's models.
    (
        _OPENAI_REASONING,
        {"reasoning_fixes_sampling": True, "reasons_by_default": True, "refuses": ("stop",)},
    ),
    (r"(?:^|/)gpt-5(?:-chat|\.[124](?!\d|.*-(?:codex|pro|chat)))", {"reasons_by_default": False}),
    (rf"(?={_OPENAI}).*{_OPENAI_REASONING}", {"max_tokens": "max_completion_tokens"}),
    (rf"(?={_OPENAI}).*{_version('gpt-', '5.4')}", {"responses_if_reasoning": True}),
    (rf"(?={_OPENAI})(?=.*{_OPENAI_REASONING}).*(?:codex|-pro\b)", {"wire": "responses"}),
    (r"^(?:openai|azure)/responses/", {"wire": "responses"}),
    (r"^azure/(?:o_series/|.*o[14])", {"litellm_row": {"supports_native_streaming": True}}),
    # Claude.
    (
        r"claude",
        {
            "sampling": "one",
            "reasoning_fixes_sampling": True,
            "reasoning_back": "always",
            "thinking_needs_blocks": True,
            "argument_names": r"[A-Za-z0-9_.-]{1,64}",
        },
    ),
    (_version("claude-[a-z]+-", "4.7"), {"sampling": "neither"}),
    (
        r"^(?:anthropic/|openrouter/|vertex_ai/|bedrock/(?!.*claude-[23v])|(?!.*/)).*claude",
        {"cache_marks": True},
    ),
    (r"^anthropic/", {"dummy_tool": True}),
    # Without this, Bedrock stops at 4,096 tokens, thinking included.
    (rf"^bedrock/.*{_version('claude-[a-z]+-', '4.0')}", {"defaults": {"max_tokens": 16_384}}),
    # Gemini.
    (r"gemini", {"schemas": "plain"}),
    (rf"^gemini/.*{_GEMINI_3}", {"signs_calls": True}),
    (rf"^openrouter/.*{_GEMINI_3}", {"placeholder_signature": "reasoning_details"}),
    (rf"^openai/.*{_GEMINI_3}", {"placeholder_signature": "extra_content"}),
    # Open models, wherever they are served.
    (_MISTRAL, {"call_ids": "nine_characters", "alternates": True}),
    (rf"^(?:mistral|openai)/.*(?:{_MISTRAL})|^mistral/", {"sampling": "one", "reasoning_back": "never"}),
    (r"^mistral/", {"call_ids": "nine_characters"}),
    (r"gemma", {"alternates": True}),
    (r"deepseek", {"reasoning_back": "required"}),
    (r"kimi|^moonshot/", {"reasoning_back": "required", "schemas": "plain"}),
    (_version("kimi-k", "2.5"), {"sampling": "neither"}),
    (r"^(?!moonshot/).*kimi-k2", {"call_ids": "name_and_count"}),
    # These providers refuse a field for reasoning, whoever made the model.
    (r"^(?:groq/|cohere|bedrock/(?!.*claude))", {"reasoning_back": "never"}),
)

_REFUSED = r"(?:unsupported|not support|deprecated|only .{1,20} allowed|extra_forbidden|unknown|unrecognized)"

# Each is matched with the text of a refusal.
LESSONS: tuple[tuple[str, Changes], ...] = (
    (r"use .max_completion_tokens", {"max_tokens": "max_completion_tokens"}),
    (r"temperature.{1,10}top_p.{1,10}cannot both", {"sampling": "one"}),
    (
        rf"(?:temperature|top_p).{{0,60}}{_REFUSED}|{_REFUSED}.{{0,60}}(?:temperature|top_p)",
        {"sampling": "neither"},
    ),
    (
        rf"stream_options.{{0,60}}{_REFUSED}|{_REFUSED}.{{0,60}}stream_options",
        {"refuses": ("stream_options",)},
    ),
    (
        rf"reasoning_content.{{0,60}}{_REFUSED}|{_REFUSED}.{{0,80}}reasoning_content",
        {"reasoning_back": "never"},
    ),
    (r"use /v1/responses|only supported in v1/responses", {"wire": "responses"}),
    (r"does not support (?:tools|parameters: ..tools)|requires --enable-auto-tool", {"takes_tools": False}),
    (r"must be verified to stream|.stream. does not support true", {"streams": False}),
    (r"encrypted content is not supported", {"refuses": ("include",)}),
    # llama.cpp makes a grammar of each schema, and cannot of every one.
    (r"failed to parse grammar|pattern must start with", {"schemas": "loose"}),
)

# These hold for one request only, since the cause is in one thread or may pass.
PASSING_LESSONS: tuple[tuple[str, Changes], ...] = (
    # Newer Claude models sign the whole prompt before a thought, so shortening it voids the signature.
    (
        r"invalid .?signature.? in .?thinking|blocks in the latest assistant message cannot be modified"
        r"|(?:corrupted|invalid) thought signature|thought signature is not valid|invalid_encrypted_content",
        {"reasoning_back": "never"},
    ),
    # Each provider takes only some schemas. The prompt has it too, and the loop checks the answer.
    (
        r"response_format|response_?(?:json_?)?schema|json_schema|output_format|(?:text|output_config)\.format",
        {"structured": "never"},
    ),
    # OpenRouter reserves credit for the model's longest reply.
    (r"requires more credits, or fewer max_tokens", {"defaults": {"max_tokens": 4096}}),
)


@lru_cache(maxsize=256)
def traits_of(model_name: str) -> Traits:
    row = row_of(model_name)
    traits = Traits(
        context_tokens=row.get("max_input_tokens"),
        longest_reply=row.get("max_output_tokens"),
        vision=_vision(model_name, row),
    )
    for pattern, changes in RULES:
        if re.search(pattern, model_name, re.IGNORECASE):
            traits = replace(traits, **changes)
    if row.get("supports_sampling_params") is False:
        traits = replace(traits, sampling="neither")
    # For other Claude models, litellm would pass the schema off as a tool.
    if row.get("supports_native_structured_output" if "claude" in model_name else "supports_response_schema"):
        with_tools = re.match(rf"(?={_OPENAI}).*(?:gpt-[4-9]|{_OPENAI_REASONING})", model_name)
        traits = replace(traits, structured="always" if with_tools else "without_tools")
    if row.get("mode") == "responses" and re.match(rf"{_OPENAI}|perplexity/", model_name):
        traits = replace(traits, wire="responses")
    return traits


def taught_by(refusal: str, lessons: tuple[tuple[str, Changes], ...], traits: Traits) -> Traits | None:
    """None if the refusal teaches nothing new."""
    taught = (replace(traits, **changes) for pattern, changes in lessons if re.search(pattern, refusal, re.I))
    return next((changed for changed in taught if changed != traits), None)


def _vision(model_name: str, row: Row) -> bool | None:
    return False if model_name.startswith("local/") else bool(row.get("supports_vision")) if row else None
