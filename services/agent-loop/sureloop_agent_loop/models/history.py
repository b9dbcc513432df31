"""Makes a history acceptable to a model, whichever models wrote it."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import count

from sureloop_agent_loop.models.names import Aliases
from sureloop_agent_loop.models.port import SIGNED_AS, Json
from sureloop_agent_loop.models.traits import Traits

_MESSAGE_KEYS = ("role", "content", "tool_calls")
_CALL_KEYS = ("id", "type", "function")
_NO_REASONING = "Not recorded."
# Google documents this value for calls that Gemini did not make.
PLACEHOLDER = "skip_thought_signature_validator"
_CACHE_MARK = {"type": "ephemeral"}


def shaped_history(messages: Sequence[Json], traits: Traits, aliases: Aliases) -> list[Json]:
    ids: dict[str, str] = {}
    numbers = count()
    history = []
    for message in messages:
        if message["role"] == "assistant":
            message = _assistant(message, traits, aliases, ids, numbers)
        elif message["role"] == "tool":
            message = message | {"tool_call_id": ids[message["tool_call_id"]]}
        history.append(message)
    history = _alternating(history) if traits.alternates else history
    return _with_cache_marks(history) if traits.cache_marks else history


def _assistant(
    message: Json, traits: Traits, aliases: Aliases, ids: dict[str, str], numbers: Iterator[int]
) -> Json:
    keeps_reasoning = traits.reasoning_back != "never"
    message = dict(message) if keeps_reasoning else _only(_MESSAGE_KEYS, message)
    if traits.reasoning_back == "required" and not message.get("reasoning_details"):
        message["reasoning_content"] = message.get("reasoning_content") or _NO_REASONING
    if not message.get("tool_calls"):
        return message
    calls, renamed = [], {}
    for call in message["tool_calls"]:
        function = aliases.in_history(call["function"])
        ids[call["id"]] = call_id = _call_id(call["id"], function["name"], next(numbers), traits)
        call = (call if keeps_reasoning else _only(_CALL_KEYS, call)) | {"id": call_id, "function": function}
        if signed_as := call.pop(SIGNED_AS, None):
            renamed[signed_as] = call_id
        calls.append(call)
    if renamed and (details := message.get("reasoning_details")):
        message["reasoning_details"] = [
            detail | {"id": renamed[detail["id"]]} if detail.get("id") in renamed else detail
            for detail in details
        ]
    return _with_signature(message | {"tool_calls": calls}, traits)


def _call_id(ours: str, name: str, number: int, traits: Traits) -> str:
    match traits.call_ids:
        case "any":
            return ours
        case "nine_characters":
            return hashlib.sha256(ours.encode()).hexdigest()[:9]
        case "name_and_count":
            return f"functions.{name}:{number}"


def _with_signature(message: Json, traits: Traits) -> Json:
    """Gemini signs the first call of each step, and refuses a step without a signature."""
    first, details = message["tool_calls"][0], message.get("reasoning_details") or []
    if traits.placeholder_signature == "extra_content":
        first.setdefault("extra_content", {"google": {"thought_signature": PLACEHOLDER}})
    elif traits.placeholder_signature and not any(detail.get("data") for detail in details):
        detail = {"type": "reasoning.encrypted", "format": "google-gemini-v1", "index": 0}
        message["reasoning_details"] = [*details, detail | {"id": first["id"], "data": PLACEHOLDER}]
    return message


def _alternating(messages: list[Json]) -> list[Json]:
    joined: list[Json] = []
    for message in messages:
        if joined and joined[-1]["role"] == message["role"] != "tool":
            first, second = joined.pop()["content"], message["content"] or ""
            both_text = isinstance(first, str) and isinstance(second, str)
            content = f"{first}\n\n{second}".strip() if both_text else [*_parts(first), *_parts(second)]
            message = message | {"content": content}
        joined.append(message)
    return joined


def _with_cache_marks(messages: list[Json]) -> list[Json]:
    """Claude caches only up to a mark, and looks back just 20 blocks from one for an earlier entry.

    So the end of the previous request is marked too, besides the system text and the end of this one.
    """
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    marked = list(messages)
    for index in {0, len(messages) - 1, *(reply - 1 for reply in replies[-1:])}:
        *parts, last = _parts(messages[index]["content"] or "")
        if last.get("text", "").strip():
            marked[index] = messages[index] | {"content": [*parts, last | {"cache_control": _CACHE_MARK}]}
    return marked


def _parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _only(keys: Sequence[str], fields: Json) -> Json:
    return {key: fields[key] for key in keys if key in fields}
