"""The events of Cohere's /v2/chat, as chunks in the chat format. litellm cannot read them."""

from sureloop_agent_loop.models.port import Json


def chunks_from_cohere(event: Json) -> list[Json]:
    match event:
        case {"type": "content-delta", "delta": {"message": {"content": dict(content)}}}:
            delta = {"content": content.get("text"), "reasoning": content.get("thinking")}
        case {"type": "tool-plan-delta", "delta": {"message": {"tool_plan": plan}}}:
            delta = {"reasoning": plan}
        case {
            "type": "tool-call-start" | "tool-call-delta",
            "delta": {"message": {"tool_calls": dict(call)}},
        }:
            delta = {"tool_calls": [call | {"index": event.get("index")}]}
        case {"type": "message-end", "delta": dict(ending)}:
            choice = {"finish_reason": ending.get("finish_reason"), "error": ending.get("error")}
            return [{"choices": [choice], "usage": _usage(ending.get("usage") or {})}]
        case _:
            return []
    return [{"choices": [{"delta": delta}]}]


def _usage(usage: Json) -> Json:
    tokens = usage.get("tokens") or {}
    return {
        "prompt_tokens": tokens.get("input_tokens"),
        "completion_tokens": tokens.get("output_tokens"),
        "cached_tokens": usage.get("cached_tokens"),
    }
