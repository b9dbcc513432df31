"""OpenAI's chat completions, with the variations of the providers that offer it."""

import time
from collections.abc import Iterator
from typing import Any

from sureloop.testing._request import Json
from sureloop.testing._scripted.incoming import (
    CLAUDE,
    GEMINI_3,
    MISTRAL,
    Incoming,
    chat_call,
    content_of,
    parts_of,
)
from sureloop.testing._scripted.outgoing import Prose, Usage, arguments_of, blocks, fragments, id_of, new_id
from sureloop.testing._scripted.signatures import sign
from sureloop.testing._steps import Call, Hold, Reply

# These send usage unasked, in the chunk that has the finish reason.
_USAGE_WITH_FINISH = ("deepseek", "groq", "mistral", "openrouter")


def as_chat(body: Json) -> Json:
    messages = [
        {
            **message,
            "role": "system" if message["role"] == "developer" else message["role"],
            "content": content_of(parts_of(message.get("content"))),
        }
        for message in body["messages"]
    ]
    return {"messages": messages, "tools": body.get("tools")}


def events(reply: Reply, request: Incoming, usage: Usage | None) -> Iterator[Json | Hold]:
    head = _head("chat.completion.chunk", request)
    if request.provider == "azure":
        yield {"id": "", "object": "", "created": 0, "model": "", "choices": [], "prompt_filter_results": []}
    for delta in _deltas(reply, request):
        if isinstance(delta, Hold):
            yield delta
        else:
            yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    if reply.cut:
        return
    ending = {**head, "choices": [{"index": 0, "delta": {}, **_ending(reply)}]}
    if usage and request.provider in _USAGE_WITH_FINISH:
        yield {**ending, "usage": _usage(usage, request)}
        return
    yield ending
    if usage and request.get("stream_options.include_usage"):
        yield {**head, "choices": [], "usage": _usage(usage, request)}


def whole(reply: Reply, request: Incoming, usage: Usage | None) -> Json:
    parts = blocks(reply)
    text, thought = (
        "".join(part.text for part in parts if isinstance(part, Prose) and part.kind == kind)
        for kind in ("text", "thought")
    )
    message: Json = {"role": "assistant", "content": text or None, **reply.fields}
    if thought:
        message |= _thought(thought, request, signature=sign("claude", thought))
        if isinstance(message["content"], list) and text:
            message["content"].append({"type": "text", "text": text})
    for index, part in enumerate(part for part in parts if isinstance(part, Call)):
        call, details = _call(part, arguments_of(part), index, request)
        message.setdefault("tool_calls", []).append(call)
        message |= details
    choice = {"index": 0, "message": message, **_ending(reply)}
    counts = usage and _usage(usage, request)
    return {**_head("chat.completion", request), "choices": [choice], "usage": counts}


def _head(kind: str, request: Incoming) -> Json:
    return {
        "id": new_id("chatcmpl-", 32),
        "object": kind,
        "created": int(time.time()),
        "model": request.model,
    }


def _deltas(reply: Reply, request: Incoming) -> Iterator[Json | Hold]:
    yield {"role": "assistant", "content": "", **reply.fields}
    index = 0
    for block in blocks(reply):
        match block:
            case Hold():
                yield block
            case Prose(kind="text"):
                yield from (p if isinstance(p, Hold) else {"content": p} for p in block.pieces)
            case Prose():
                yield from (p if isinstance(p, Hold) else _thought(p, request) for p in block.pieces)
                if request.provider == "openrouter" and request.is_model(CLAUDE):
                    yield _claude_details(signature=sign("claude", block.text))
            case Call():
                yield from _call_deltas(block, index, request)
                index += 1


def _call_deltas(part: Call, index: int, request: Incoming) -> Iterator[Json]:
    in_one_piece = request.provider in ("groq", "mistral", "xai")
    call, details = _call(part, arguments_of(part) if in_one_piece else "", index, request)
    yield {"tool_calls": [{"index": index, **call}], **details}
    blank = {"id": "", "type": "function"} if request.provider == "dashscope" else {}
    for fragment in () if in_one_piece else fragments(part):
        yield {"tool_calls": [{"index": index, **blank, "function": {"arguments": fragment}}]}


def _thought(text: str, request: Incoming, **signature: str) -> Json:
    if request.provider == "openrouter":
        if request.is_model(CLAUDE):
            return {"reasoning": text, **_claude_details(text=text, **signature)}
        detail = {"type": "reasoning.text", "text": text, "format": "unknown", "index": 0}
        return {"reasoning": text, "reasoning_details": [detail]}
    if request.provider == "groq":
        return {"reasoning": text}
    if _is_mistral(request):
        return {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]}
    return {"reasoning_content": text}


def _claude_details(**fields: str) -> Json:
    detail = {"type": "reasoning.text", **fields, "format": "anthropic-claude-v1", "index": 0}
    return {"reasoning_details": [detail]}


def _call(part: Call, arguments: str, index: int, request: Incoming) -> tuple[Json, Json]:
    """A call, and the fields that it adds to its message."""
    call_id = id_of(part, "", 9) if _is_mistral(request) else id_of(part, "call_")
    call, details = chat_call(call_id, part.name, arguments), {}
    # Of parallel calls, Gemini signs only the first.
    if index == 0 and request.is_model(GEMINI_3):
        if request.provider == "openrouter":
            detail = {"type": "reasoning.encrypted", "id": call_id, "data": sign("gemini")}
            details = {"reasoning_details": [{**detail, "format": "google-gemini-v1", "index": 0}]}
        else:
            call["extra_content"] = {"google": {"thought_signature": sign("gemini")}}
    return {**call, **part.fields}, details


def _is_mistral(request: Incoming) -> bool:
    return request.provider == "mistral" or (request.provider == "openai" and request.is_model(MISTRAL))


def _ending(reply: Reply) -> Json:
    native = {"native_finish_reason": reply.native_finish} if reply.native_finish else {}
    return {"finish_reason": reply.finish, **native}


def _usage(usage: Usage, request: Incoming) -> Json:
    counts: dict[str, Any] = {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
    }
    if request.provider and usage.reasoning:
        counts["completion_tokens_details"] = {"reasoning_tokens": usage.reasoning}
    if request.provider == "openrouter":
        cached = {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write}
        counts["prompt_tokens_details"] = cached
    elif request.is_model("grok-"):
        # xAI counts reasoning only in the total.
        counts["completion_tokens"] -= usage.reasoning
    return counts
