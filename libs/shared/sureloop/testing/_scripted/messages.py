"""Anthropic's Messages API."""

import hashlib
import json
from collections.abc import Iterator

from sureloop.testing._request import Json
from sureloop.testing._scripted.incoming import (
    Incoming,
    chat_call,
    chat_message,
    chat_tool,
    image_part,
    parts_of,
)
from sureloop.testing._scripted.outgoing import Prose, Usage, blocks, fragments, id_of, new_id, object_of
from sureloop.testing._scripted.signatures import sign
from sureloop.testing._steps import Call, Hold, Reply

_STOP_REASONS: dict[str | None, str] = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}


def as_chat(body: Json) -> Json:
    messages = [chat_message("system", _parts(parts_of(body["system"])))] if body.get("system") else []
    for message in body["messages"]:
        content = parts_of(message["content"])
        # Only results at the start of a message answer their calls, so later ones keep their place.
        leading = next((at for at, b in enumerate(content) if b["type"] != "tool_result"), len(content))
        rest = content[leading:]
        messages += map(_result, content[:leading])
        if rest or not content:
            uses = [block for block in rest if block["type"] == "tool_use"]
            calls = [chat_call(use["id"], use["name"], json.dumps(use["input"])) for use in uses]
            messages.append(chat_message(message["role"], _parts(rest), calls))
        messages += [_result(block) for block in rest if block["type"] == "tool_result"]
    tools = [chat_tool(tool, tool.get("input_schema")) for tool in body.get("tools") or ()]
    return {"messages": messages, "tools": tools or None}


def fingerprint(body: Json) -> str:
    """Stands for the system prompt, the tools and the messages, to which newer models bind their thinking."""
    return hashlib.sha256(json.dumps(as_chat(body), sort_keys=True).encode()).hexdigest()[:16]


def _result(block: Json) -> Json:
    parts = _parts(parts_of(block.get("content") or ""))
    return {**chat_message("tool", parts), "tool_call_id": block["tool_use_id"]}


def _parts(content: list[Json]) -> list[Json]:
    parts = []
    for block in content:
        if block["type"] == "text":
            parts.append({"type": "text", "text": block["text"]})
        elif block["type"] == "image":
            source = block["source"]
            parts.append(
                image_part(source.get("url") or f"data:{source['media_type']};base64,{source['data']}")
            )
        elif block["type"] not in ("tool_use", "tool_result", "thinking", "redacted_thinking"):
            parts.append(block)
    return parts


def events(reply: Reply, request: Incoming, usage: Usage | None) -> Iterator[Json | Hold]:
    opening: Json = {**_head(reply, request), "content": [], "stop_reason": None}
    yield {"type": "message_start", "message": opening | _usage(usage, output_tokens=1)}
    yield {"type": "ping"}
    index = 0
    for block in blocks(reply):
        if isinstance(block, Hold):
            yield block
            continue
        finished = _block(block, request)
        blank: Json = {"text": "", "thinking": "", "signature": "", "input": {}}
        empty = {key: blank.get(key, value) for key, value in finished.items()}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in _deltas(block, finished):
            yield (
                delta
                if isinstance(delta, Hold)
                else {"type": "content_block_delta", "index": index, "delta": delta}
            )
        yield {"type": "content_block_stop", "index": index}
        index += 1
    if not reply.cut:
        yield {"type": "message_delta", "delta": _ending(reply), **_usage(usage)}
        yield {"type": "message_stop"}


def whole(reply: Reply, request: Incoming, usage: Usage | None) -> Json:
    content = [_block(block, request) for block in blocks(reply) if not isinstance(block, Hold)]
    return {**_head(reply, request), "content": content, **_ending(reply), **_usage(usage)}


def _head(reply: Reply, request: Incoming) -> Json:
    return {
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": request.model,
        **reply.fields,
    }


def _block(block: Prose | Call, request: Incoming) -> Json:
    if isinstance(block, Call):
        use = {"id": id_of(block, "toolu_"), "name": block.name, "input": object_of(block) or {}}
        return {"type": "tool_use", **use, **block.fields}
    if block.kind == "thought":
        signature = sign("claude", block.text, fingerprint(request.body))
        return {"type": "thinking", "thinking": block.text, "signature": signature}
    return {"type": "text", "text": block.text}


def _deltas(block: Prose | Call, finished: Json) -> Iterator[Json | Hold]:
    if isinstance(block, Call):
        # A call without arguments streams only the empty fragment, and never `{}`.
        for fragment in ["", *(fragments(block) if block.arguments else ())]:
            yield {"type": "input_json_delta", "partial_json": fragment}
        return
    kind = finished["type"]
    yield from (p if isinstance(p, Hold) else {"type": f"{kind}_delta", kind: p} for p in block.pieces)
    if kind == "thinking":
        yield {"type": "signature_delta", "signature": finished["signature"]}


def _ending(reply: Reply) -> Json:
    reason = reply.native_finish or _STOP_REASONS.get(reply.finish, reply.finish)
    return {"stop_reason": reason, "stop_sequence": None}


def _usage(usage: Usage | None, **so_far: int) -> Json:
    if usage is None:
        return {}
    counts = {
        "input_tokens": usage.input - usage.cache_read - usage.cache_write,
        "cache_creation_input_tokens": usage.cache_write,
        "cache_read_input_tokens": usage.cache_read,
        "output_tokens": usage.output,
    }
    return {"usage": counts | so_far}
