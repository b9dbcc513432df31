"""Anthropic's Messages API, to and from the chat format that the rest of the loop speaks."""

import json
from collections.abc import Iterator
from itertools import groupby

from sureloop_agent_loop.models.port import Json, ModelRequest

# With any other parameter, litellm translates the request. It knows which `thinking` each model takes.
PARAMETERS = frozenset({"max_tokens", "temperature", "top_p", "top_k"})
HEADERS = {"anthropic-version": "2023-06-01"}

_FINISHES = {"refusal": "content_filter"}
# It refuses past calls unless some tool is declared, and a text that is blank.
_NO_TOOL = {
    "name": "none",
    "description": "Do not call this.",
    "input_schema": {"type": "object", "properties": {}},
}
_BLANK = "(empty)"


def anthropic_body(request: ModelRequest, options: Json) -> Json:
    """All but the model's name."""
    body = {"max_tokens": request.traits.longest_reply, **options, "stream": True}
    if system := [
        part for it in request.messages if it["role"] == "system" for part in _parts(it["content"])
    ]:
        body["system"] = system
    said = (message for message in request.messages if message["role"] != "system")
    body["messages"] = [
        {"role": role, "content": _in_order([block for message in run for block in _blocks(message)])}
        for role, run in groupby(said, key=lambda it: "assistant" if it["role"] == "assistant" else "user")
    ]
    if request.tools:
        functions = (tool["function"] for tool in request.tools)
        body["tools"] = [
            {"name": it["name"], "description": it.get("description", ""), "input_schema": it["parameters"]}
            for it in functions
        ]
    elif any(message.get("tool_calls") for message in request.messages):
        body |= {"tools": [_NO_TOOL], "tool_choice": {"type": "none"}}
    return body


def _blocks(message: Json) -> Iterator[Json]:
    if message["role"] == "tool":
        yield {
            "type": "tool_result",
            "tool_use_id": message["tool_call_id"],
            "content": _parts(message["content"]),
        }
        return
    yield from (it for it in message.get("thinking_blocks") or () if it.get("signature") or it.get("data"))
    yield from _parts(message["content"])
    for call in message.get("tool_calls") or ():
        function = call["function"]
        yield {
            "type": "tool_use",
            "id": call["id"],
            "name": function["name"],
            "input": json.loads(function["arguments"]),
        }


def _in_order(blocks: list[Json]) -> list[Json]:
    """Of messages that were joined into one. Thinking must come first."""
    return sorted(blocks, key=lambda it: "thinking" not in it["type"]) or [{"type": "text", "text": _BLANK}]


def _parts(content: str | list[Json] | None) -> list[Json]:
    parts = content if isinstance(content, list) else [{"type": "text", "text": content or ""}]
    return [_image(it) if it["type"] == "image_url" else it for it in parts if it.get("text", "-").strip()]


def _image(part: Json) -> Json:
    kind, _, data = part["image_url"]["url"].removeprefix("data:").partition(";base64,")
    return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}


class FromAnthropic:
    """Translates one reply's events."""

    def __init__(self) -> None:
        self._usage: Json = {}
        # The calls whose arguments have not begun. One that takes none streams no `{}`.
        self._empty: set[int] = set()

    def __call__(self, event: Json) -> Iterator[Json]:
        match event.get("type"):
            case "content_block_delta":
                yield self._piece(event["delta"], event["index"])
            case "content_block_start":
                yield self._start(event["content_block"], event["index"])
            case "content_block_stop" if event["index"] in self._empty:
                yield _delta(tool_calls=[{"index": event["index"], "function": {"arguments": "{}"}}])
            case "message_start":
                yield {"usage": self._counts(event["message"])}
            case "message_delta":
                reason = event["delta"].get("stop_reason")
                yield {
                    "choices": [{"finish_reason": _FINISHES.get(reason, reason)}],
                    "usage": self._counts(event),
                }
            case "error":
                yield {"error": event.get("error") or event}
            case _:
                pass

    def _start(self, block: Json, index: int) -> Json:
        match block["type"]:
            case "tool_use":
                self._empty.add(index)
                return _delta(
                    tool_calls=[{"index": index, "id": block["id"], "function": {"name": block["name"]}}]
                )
            case "redacted_thinking":
                return _delta(thinking_blocks=[{"type": "redacted_thinking", "data": block["data"]}])
            case _:
                return _delta(content=block.get("text"))

    def _piece(self, delta: Json, index: int) -> Json:
        match delta["type"]:
            case "text_delta":
                return _delta(content=delta["text"])
            case "input_json_delta" if text := delta["partial_json"]:
                self._empty.discard(index)
                return _delta(tool_calls=[{"index": index, "function": {"arguments": text}}])
            case "thinking_delta":
                block = {"type": "thinking", "thinking": delta["thinking"]}
                return _delta(reasoning_content=delta["thinking"], thinking_blocks=[block])
            case "signature_delta":
                return _delta(
                    thinking_blocks=[{"type": "thinking", "thinking": "", "signature": delta["signature"]}]
                )
            case _:
                return {}

    def _counts(self, holder: Json) -> Json:
        """Its `input_tokens` leaves out what was read from its cache, or written to it."""
        self._usage |= {
            name: count for name, count in (holder.get("usage") or {}).items() if count is not None
        }
        usage = self._usage
        read, written = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
        fresh = usage.get("input_tokens")
        return {
            "prompt_tokens": None if fresh is None else fresh + (read or 0) + (written or 0),
            "completion_tokens": usage.get("output_tokens"),
            "cached_tokens": read,
            "cache_creation_input_tokens": written,
            "completion_tokens_details": {
                "reasoning_tokens": (usage.get("output_tokens_details") or {}).get("thinking_tokens")
            },
        }


def _delta(**delta: object) -> Json:
    return {"choices": [{"delta": delta}]}
