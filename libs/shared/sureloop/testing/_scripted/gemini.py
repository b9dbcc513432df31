"""Gemini's generateContent."""

import json
import re
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any

from sureloop.testing._request import Json
from sureloop.testing._scripted.incoming import (
    GEMINI_3,
    Incoming,
    chat_call,
    chat_message,
    chat_tool,
    image_part,
)
from sureloop.testing._scripted.outgoing import Prose, Usage, blocks, new_id, object_of
from sureloop.testing._scripted.signatures import sign
from sureloop.testing._steps import Call, Hold, Reply

_FINISH_REASONS: dict[str | None, str] = {
    "stop": "STOP",
    "tool_calls": "STOP",
    "length": "MAX_TOKENS",
    "content_filter": "SAFETY",
}


def field(owner: Json, name: str) -> Any:
    """Google reads each field under two names, such as `functionCall` and `function_call`."""
    return owner.get(name, owner.get(re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)))


def listed(value: list[Json] | Json | None) -> list[Json]:
    """Google also reads a lone object as a list of one."""
    return [value] if isinstance(value, dict) else value or []


def declarations(body: Json) -> list[Json]:
    return [each for tool in listed(body.get("tools")) for each in field(tool, "functionDeclarations") or ()]


def turns(body: Json) -> Iterator[tuple[str, list[Json]]]:
    """Each role with its parts. Google's own client sends each streamed chunk back as a content."""
    for role, run in groupby(listed(body["contents"]), key=lambda content: content.get("role") or "user"):
        contents = [listed(content["parts"]) for content in run]
        for parts in [list(chain(*contents))] if role == "model" else contents:
            yield role, parts


def as_chat(body: Json) -> Json:
    system = field(body, "systemInstruction")
    messages = [chat_message("system", _parts(listed(system["parts"])))] if system else []
    open_calls: list[Json] = []
    for position, (role, parts) in enumerate(turns(body)):
        results = [result for part in parts if (result := field(part, "functionResponse"))]
        messages += [_result(result, open_calls) for result in results]
        # Ids are optional here, so a call without one is named after its place.
        calls = [
            chat_call(
                call.get("id") or f"call_{position}_{at}", call["name"], json.dumps(call.get("args", {}))
            )
            for at, part in enumerate(parts)
            if (call := field(part, "functionCall"))
        ]
        open_calls += calls
        if (said := _parts(parts)) or not results:
            messages.append(chat_message("assistant" if role == "model" else role, said, calls))
    tools = [
        chat_tool(tool, field(tool, "parametersJsonSchema") or tool.get("parameters"))
        for tool in declarations(body)
    ]
    return {"messages": messages, "tools": tools or None}


def _result(result: Json, open_calls: list[Json]) -> Json:
    named = [call for call in open_calls if call["function"]["name"] == result["name"]]
    call = next((call for call in named if call["id"] == result.get("id")), named[0] if named else None)
    if call:
        open_calls.remove(call)
    # A result must be an object, so clients wrap a plain text in one.
    match list(result["response"].items()):
        case [("content" | "output", str(text))]:
            pass
        case _:
            text = json.dumps(result["response"], ensure_ascii=False)
    return {"role": "tool", "tool_call_id": call["id"] if call else result["name"], "content": text}


def _parts(parts: list[Json]) -> list[Json]:
    said = []
    for part in parts:
        if part.get("text") and not part.get("thought"):
            said.append({"type": "text", "text": part["text"]})
        elif inline := field(part, "inlineData"):
            said.append(image_part(f"data:{field(inline, 'mimeType')};base64,{inline['data']}"))
        elif file := field(part, "fileData"):
            said.append(image_part(field(file, "fileUri")))
    return said


def events(reply: Reply, request: Incoming, usage: Usage | None) -> Iterator[Json | Hold]:
    head = _head(reply, request)
    for part in _written(reply, request, in_words=True):
        yield part if isinstance(part, Hold) else {**head, "candidates": [_candidate([part])]}
    if not reply.cut:
        yield {**head, "candidates": [_candidate([{"text": ""}]) | _ending(reply)], **_usage(usage)}


def whole(reply: Reply, request: Incoming, usage: Usage | None) -> Json:
    parts = [part for part in _written(reply, request, in_words=False) if not isinstance(part, Hold)]
    return {**_head(reply, request), "candidates": [_candidate(parts) | _ending(reply)], **_usage(usage)}


def _head(reply: Reply, request: Incoming) -> Json:
    return {"modelVersion": request.model, "responseId": new_id(""), **reply.fields}


def _candidate(parts: list[Json]) -> Json:
    return {"index": 0, "content": {"role": "model", "parts": parts}}


def _written(reply: Reply, request: Incoming, *, in_words: bool) -> Iterator[Json | Hold]:
    # Of parallel calls, Gemini signs only the first.
    signature = {"thoughtSignature": sign("gemini")} if request.is_model(GEMINI_3) else {}
    for block in blocks(reply):
        if isinstance(block, Hold):
            yield block
        elif isinstance(block, Prose):
            flag = {"thought": True} if block.kind == "thought" else {}
            for piece in block.pieces if in_words else [block.text]:
                yield piece if isinstance(piece, Hold) else {"text": piece, **flag}
        elif (arguments := object_of(block)) is not None:
            call = {"name": block.name, "args": arguments, **({"id": block.id} if block.id else {})}
            yield {"functionCall": call, **signature, **block.fields}
            signature = {}


def _ending(reply: Reply) -> Json:
    reason = _FINISH_REASONS.get(reply.finish, reply.finish)
    # Gemini never sends arguments that do not parse. It leaves the call out, and says so here.
    if reason == "STOP" and any(isinstance(part, Call) and object_of(part) is None for part in reply.parts):
        reason = "MALFORMED_FUNCTION_CALL"
    reason = reply.native_finish or reason
    return {"finishReason": reason} if reason else {}


def _usage(usage: Usage | None) -> Json:
    if usage is None:
        return {}
    counts = {
        "promptTokenCount": usage.input,
        "candidatesTokenCount": usage.output - usage.reasoning,
        "thoughtsTokenCount": usage.reasoning,
        "totalTokenCount": usage.input + usage.output,
    }
    return {"usageMetadata": counts}
