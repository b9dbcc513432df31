"""Writes a `Reply` in OpenAI's wire format."""

import json
import re
import time
from collections.abc import Iterator
from types import EllipsisType
from uuid import uuid4

from sureloop.testing._request import Json, Request
from sureloop.testing._steps import Call, Hold, HttpError, Reply, Thought

_WORD = re.compile(r"\s*\S+\s*|\s+")
_CHARACTERS_PER_TOKEN = 4


def chunks(reply: Reply, request: Request) -> Iterator[Json | Hold]:
    """The streamed form, with each hold in its place."""
    head = _head("chat.completion.chunk", request)
    for delta in _deltas(reply):
        if isinstance(delta, Hold):
            yield delta
        else:
            yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    if reply.cut:
        return
    yield {**head, "choices": [{"index": 0, "delta": {}, **_ending(reply)}]}
    if (request.body.get("stream_options") or {}).get("include_usage") and reply.usage is not None:
        yield {**head, "choices": [], "usage": _usage(reply, request)}


def completion(reply: Reply, request: Request) -> Json:
    """The unstreamed form."""
    text = "".join(part for part in reply.parts if isinstance(part, str))
    message: Json = {"role": "assistant", "content": text or None, **reply.fields}
    if thought := "".join(part.text for part in reply.parts if isinstance(part, Thought)):
        message["reasoning_content"] = thought
    if calls := [_call(part, _arguments(part)) for part in reply.parts if isinstance(part, Call)]:
        message["tool_calls"] = calls
    choice = {"index": 0, "message": message, **_ending(reply)}
    return {**_head("chat.completion", request), "choices": [choice], "usage": _usage(reply, request)}


def error_body(error: HttpError) -> Json:
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    return {"error": {"message": error.message, "type": kind, "param": None, "code": error.code}}


def _head(kind: str, request: Request) -> Json:
    return {
        "id": f"chatcmpl-{uuid4().hex}",
        "object": kind,
        "created": int(time.time()),
        "model": request.model,
    }


def _deltas(reply: Reply) -> Iterator[Json | Hold]:
    yield {"role": "assistant", "content": "", **reply.fields}
    index = 0
    for part in reply.parts:
        match part:
            case str():
                yield from ({"content": word} for word in _WORD.findall(part))
            case Thought():
                yield from ({"reasoning_content": word} for word in _WORD.findall(part.text))
            case Call():
                yield {"tool_calls": [{"index": index, **_call(part, "")}]}
                for fragment in _fragments(_arguments(part)):
                    yield {"tool_calls": [{"index": index, "function": {"arguments": fragment}}]}
                index += 1
            case Hold():
                yield part


def _fragments(text: str) -> list[str]:
    # Short enough to split keys and escapes, but a huge call still takes few chunks.
    size = max(7, len(text) // 32)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _arguments(call: Call) -> str:
    return call.arguments if isinstance(call.arguments, str) else json.dumps(dict(call.arguments))


def _call(call: Call, arguments: str) -> Json:
    return {
        "id": f"call_{uuid4().hex[:24]}" if call.id is None else call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": arguments},
        **call.fields,
    }


def _ending(reply: Reply) -> Json:
    native = {"native_finish_reason": reply.native_finish} if reply.native_finish else {}
    return {"finish_reason": reply.finish, **native}


def _usage(reply: Reply, request: Request) -> Json | None:
    if reply.usage is None:
        return None
    read, written = _estimate(reply, request) if isinstance(reply.usage, EllipsisType) else reply.usage
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _estimate(reply: Reply, request: Request) -> tuple[int, int]:
    read = len(json.dumps([request.messages, request.body.get("tools")], ensure_ascii=False))
    written = 0
    for part in reply.parts:
        if isinstance(part, Call):
            written += len(part.name) + len(_arguments(part))
        elif not isinstance(part, Hold):
            written += len(part if isinstance(part, str) else part.text)
    return 1 + read // _CHARACTERS_PER_TOKEN, 1 + written // _CHARACTERS_PER_TOKEN
