"""OpenAI's Responses API, to and from the chat format that the rest of the loop speaks.

Nothing is stored at the provider. Reasoning comes sealed, and goes back with the reply that it led to.
"""

from collections.abc import Iterator

from sureloop_agent_loop.models.port import Json, ModelRequest

_FEWEST_OUTPUT_TOKENS = 16
_INCOMPLETE = {"max_output_tokens": "length", "content_filter": "content_filter"}


def responses_body(request: ModelRequest, options: Json) -> Json:
    """All but the model's name. `options` are the parameters, by their names in the chat format."""
    body = dict(options)
    if longest := body.pop("max_completion_tokens", None) or body.pop("max_tokens", None):
        body["max_output_tokens"] = max(longest, _FEWEST_OUTPUT_TOKENS)
    if effort := body.pop("reasoning_effort", None):
        body["reasoning"] = {"effort": effort, **body.get("reasoning", {})}
    if verbosity := body.pop("verbosity", None):
        body["text"] = {"verbosity": verbosity, **body.get("text", {})}
    if wanted := body.pop("response_format", None):
        described = {"type": wanted["type"], **wanted.get("json_schema", {})}
        body["text"] = {"format": described, **body.get("text", {})}
    if isinstance(choice := body.get("tool_choice"), dict) and "function" in choice:
        body["tool_choice"] = {"type": "function", **choice["function"]}
    if request.tools:
        # Here `strict` is on unless it is turned off, and then the model fills in every optional argument.
        body["tools"] = [{"type": "function", **tool["function"], "strict": False} for tool in request.tools]
    if "include" not in request.traits.refuses:
        body["include"] = ["reasoning.encrypted_content", *body.get("include", ())]
    items = [item for message in request.messages for item in _items(message)]
    return {"store": False, **body, "input": items, "stream": request.traits.streams}


def chunks_from_responses(event: Json) -> Iterator[Json]:
    if event.get("object") != "response":
        yield _chunk(event)
        return
    # A model that cannot stream sends the whole response at once.
    for index, item in enumerate(event.get("output") or ()):
        yield from (_delta(reasoning=part["text"]) for part in item.get("summary") or ())
        for part in item["content"] if item["type"] == "message" else ():
            yield _delta(content=part.get("text") or part.get("refusal"))
        yield _whole_item(item, index)
    yield _chunk({"type": f"response.{event.get('status')}", "response": event})


def _chunk(event: Json) -> Json:
    match event:
        case {"type": "response.output_text.delta" | "response.refusal.delta", "delta": text}:
            return _delta(content=text)
        case {
            "type": "response.reasoning_summary_text.delta" | "response.reasoning_text.delta",
            "delta": text,
        }:
            return _delta(reasoning=text)
        case {"type": "response.reasoning_summary_part.added", "summary_index": index} if index:
            return _delta(reasoning="\n\n")
        case {"type": "response.output_item.done", "item": item}:
            return _whole_item(item, event.get("output_index"))
        case {"type": "response.output_item.added" | "response.function_call_arguments.delta"}:
            return _delta(working=True)
        case {"type": "response.completed" | "response.incomplete", "response": response}:
            cause = (response.get("incomplete_details") or {}).get("reason")
            reason = _INCOMPLETE.get(cause, "error") if cause else "stop"
            return {"choices": [{"finish_reason": reason}], "usage": _usage(response.get("usage") or {})}
        case {"type": "response.failed", "response": response}:
            return {"error": response.get("error") or "the response failed"}
        case {"type": "error"} | {"error": dict()}:
            return {"error": event.get("error") or event}
        case _:
            return {}


def _items(message: Json) -> Iterator[Json]:
    role, content = message["role"], message["content"]
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}
    elif role != "assistant":
        yield {"role": role, "content": content if isinstance(content, str) else list(map(_part, content))}
    else:
        yield from message.get("reasoning_items") or ()
        if content:
            phase = {"phase": message["phase"]} if message.get("phase") else {}
            yield {"role": role, "content": content, **phase}
        for call in message.get("tool_calls") or ():
            yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _part(part: Json) -> Json:
    if part["type"] == "image_url":
        return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
    return {"type": "input_text", "text": part["text"]}


def _whole_item(item: Json, index: int | None) -> Json:
    match item:
        case {"type": "function_call"}:
            function = {"name": item.get("name"), "arguments": item.get("arguments")}
            return _delta(tool_calls=[{"index": index, "id": item.get("call_id"), "function": function}])
        case {"type": "reasoning", "encrypted_content": str(sealed)}:
            kept = {"type": "reasoning", "id": item.get("id"), "summary": item.get("summary") or []}
            return _delta(reasoning_items=[kept | {"encrypted_content": sealed}])
        case _:
            return _delta(phase=item.get("phase"))


def _usage(usage: Json) -> Json:
    return {
        "prompt_tokens": usage.get("input_tokens"),
        "completion_tokens": usage.get("output_tokens"),
        "prompt_tokens_details": usage.get("input_tokens_details"),
        "completion_tokens_details": usage.get("output_tokens_details"),
    }


def _delta(**delta: object) -> Json:
    return {"choices": [{"delta": delta}]}
