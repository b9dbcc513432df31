"""OpenAI's Responses API. Nothing is stored, so each request must hold the whole conversation."""

import time
from collections.abc import Iterator

from sureloop.testing._request import Json
from sureloop.testing._scripted.incoming import (
    OPENAI_REASONING,
    Incoming,
    chat_call,
    chat_message,
    chat_tool,
    image_part,
    parts_of,
)
from sureloop.testing._scripted.outgoing import Prose, Usage, arguments_of, blocks, fragments, id_of, new_id
from sureloop.testing._scripted.signatures import sign
from sureloop.testing._steps import Call, Hold, Reply, Thought

_INCOMPLETE: dict[str | None, str] = {"length": "max_output_tokens", "content_filter": "content_filter"}
# An item that follows reasoning has this and the reasoning's id in its own, so that a rule can pair them.
AFTER = "_after_"


def items(body: Json) -> list[Json]:
    given = body["input"]
    listed = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return [{"type": "message", **item} for item in listed]


def as_chat(body: Json) -> Json:
    system = parts_of(body.get("instructions") or None)
    messages: list[Json] = []
    for item in items(body):
        if item["type"] == "message":
            role = "system" if item["role"] == "developer" else item["role"]
            if role == "system" and not messages:
                system += _parts(item["content"])
            elif role == "assistant" and messages and "tool_calls" in messages[-1]:
                said = parts_of(messages[-1]["content"]) + _parts(item["content"])
                messages[-1] |= chat_message(role, said)
            else:
                messages.append(chat_message(role, _parts(item["content"])))
        elif item["type"] == "function_call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append(chat_message("assistant", []))
            call = chat_call(item["call_id"], item["name"], item["arguments"])
            messages[-1].setdefault("tool_calls", []).append(call)
        elif item["type"] == "function_call_output":
            messages.append({**chat_message("tool", _parts(item["output"])), "tool_call_id": item["call_id"]})
    functions = [tool for tool in body.get("tools") or () if tool["type"] == "function"]
    return {
        "messages": [chat_message("system", system), *messages] if system else messages,
        "tools": [chat_tool(tool, tool.get("parameters")) for tool in functions] or None,
    }


def _parts(content: str | list[Json]) -> list[Json]:
    parts = []
    for part in parts_of(content):
        if part["type"] in ("input_text", "output_text"):
            part = {"type": "text", "text": part["text"]}
        elif part["type"] == "input_image":
            part = image_part(part.get("image_url") or part["file_id"])
        parts.append(part)
    return parts


def events(reply: Reply, request: Incoming, usage: Usage | None) -> Iterator[Json | Hold]:
    number = 0
    for event in _events(reply, request, usage):
        yield event if isinstance(event, Hold) else {**event, "sequence_number": number}
        number += not isinstance(event, Hold)


def whole(reply: Reply, request: Incoming, usage: Usage | None) -> Json:
    output = [entry[1] for entry in _output(reply, request) if not isinstance(entry, Hold)]
    return {**_head(reply, request), "output": output, **_ending(reply, usage)}


def _events(reply: Reply, request: Incoming, usage: Usage | None) -> Iterator[Json | Hold]:
    head = _head(reply, request)
    for kind in ("created", "in_progress"):
        yield {"type": f"response.{kind}", "response": {**head, "status": "in_progress", "output": []}}
    output: list[Json] = []
    for entry in _output(reply, request):
        if isinstance(entry, Hold):
            yield entry
            continue
        block, item = entry
        place = {"output_index": len(output)}
        blank: Json = {"arguments": "", "content": [], "summary": [], "status": "in_progress"}
        empty = {key: blank.get(key, value) for key, value in item.items() if key != "encrypted_content"}
        yield {"type": "response.output_item.added", **place, "item": empty}
        for event in _item_events(block, item):
            yield event if isinstance(event, Hold) else {**event, **place, "item_id": item["id"]}
        yield {"type": "response.output_item.done", **place, "item": item}
        output.append(item)
    if not reply.cut:
        response = {**head, "output": output, **_ending(reply, usage)}
        kind = "incomplete" if response["incomplete_details"] else "completed"
        yield {"type": f"response.{kind}", "response": response}


def _item_events(block: Prose | Call, item: Json) -> Iterator[Json | Hold]:
    if isinstance(block, Call):
        yield from ({"type": "response.function_call_arguments.delta", "delta": f} for f in fragments(block))
        yield {"type": "response.function_call_arguments.done", "arguments": item["arguments"]}
        return
    if block.kind == "text":
        key, part_event, text_event = "content", "response.content_part", "response.output_text"
    else:
        key, part_event = "summary", "response.reasoning_summary_part"
        text_event = "response.reasoning_summary_text"
    place = {f"{key}_index": 0}
    for part in item[key]:
        yield {"type": f"{part_event}.added", **place, "part": {**part, "text": ""}}
        for piece in block.pieces:
            yield (
                piece if isinstance(piece, Hold) else {"type": f"{text_event}.delta", **place, "delta": piece}
            )
        yield {"type": f"{text_event}.done", **place, "text": block.text}
        yield {"type": f"{part_event}.done", **place, "part": part}


def _output(reply: Reply, request: Incoming) -> Iterator[tuple[Prose | Call, Json] | Hold]:
    parts = blocks(reply)
    reasons = request.is_model(OPENAI_REASONING) and request.get("reasoning.effort") != "none"
    if reasons and not any(isinstance(part, Thought) for part in reply.parts):
        parts.insert(0, Prose("thought"))
    suffix = ""
    for block in parts:
        if isinstance(block, Hold):
            yield block
        elif isinstance(block, Call):
            call = {"call_id": id_of(block, "call_"), "name": block.name, "arguments": arguments_of(block)}
            item = {"type": "function_call", "id": new_id("fc_", 16) + suffix, "status": "completed"}
            yield block, {**item, **call, **block.fields}
            suffix = ""
        elif block.kind == "text":
            text = {"type": "output_text", "text": block.text, "annotations": []}
            item = {"type": "message", "id": new_id("msg_", 16) + suffix, "status": "completed"}
            yield block, {**item, "role": "assistant", "content": [text]}
            suffix = ""
        else:
            reasoning = _reasoning(block, request)
            yield block, reasoning
            suffix = AFTER + reasoning["id"]


def _reasoning(thought: Prose, request: Incoming) -> Json:
    summary = [{"type": "summary_text", "text": thought.text}] if thought.pieces else []
    item: Json = {"type": "reasoning", "id": new_id("rs_", 16), "summary": summary}
    if request.get("store") is False or "reasoning.encrypted_content" in (request.body.get("include") or ()):
        item["encrypted_content"] = sign("openai", salt=item["id"].removeprefix("rs_"))
    return item


def _head(reply: Reply, request: Incoming) -> Json:
    settings = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    return {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": request.model,
        "error": None,
        **{name: request.body.get(name, default) for name, default in settings.items()},
        **reply.fields,
    }


def _ending(reply: Reply, usage: Usage | None) -> Json:
    reason = _INCOMPLETE.get(reply.finish)
    counts = usage and {
        "input_tokens": usage.input,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.input + usage.output,
    }
    status = "incomplete" if reason else reply.finish and "completed"
    return {"status": status, "incomplete_details": reason and {"reason": reason}, "usage": counts}
