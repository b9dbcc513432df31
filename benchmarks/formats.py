"""The three wire formats that the scripted model speaks: what a request holds, and how a reply is framed."""

import json
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
# Some clients take a completion's id for the message's, so each reply replaces this with its own.
ID = "i" * 32
USED, WRITTEN = 100, 50


def frame(event: Json | str) -> bytes:
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(data), data)


def _text(content: str | list[Json] | None) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


class Chat:
    """OpenAI's chat completions."""

    def messages(self, request: Json) -> Iterator[tuple[str, str]]:
        return ((message["role"], _text(message.get("content"))) for message in request["messages"])

    def tools(self, request: Json) -> dict[str, Json]:
        functions = (tool["function"] for tool in request.get("tools") or ())
        return {function["name"]: function["parameters"] for function in functions}

    def first_word(self, text: str) -> list[Json]:
        return [self._delta(role="assistant", content=text)]

    def word(self, text: str) -> Json:
        return self._delta(content=text)

    def call(self, name: str, arguments: Json, after_words: bool) -> list[Json]:
        call = {"id": f"call_{ID}", "type": "function", "function": {"name": name, "arguments": ""}}
        return [
            self._delta(tool_calls=[{"index": 0} | call], **({} if after_words else {"role": "assistant"})),
            self._delta(tool_calls=[{"index": 0, "function": {"arguments": json.dumps(arguments)}}]),
        ]

    def ending(self, called: bool) -> list[Json | str]:
        usage = {"prompt_tokens": USED, "completion_tokens": WRITTEN, "total_tokens": USED + WRITTEN}
        return [self._delta("tool_calls" if called else "stop"), self._chunk([]) | {"usage": usage}, "[DONE]"]

    def _delta(self, finish: str | None = None, **fields: Any) -> Json:
        return self._chunk([{"index": 0, "delta": fields, "finish_reason": finish}])

    def _chunk(self, choices: list[Json]) -> Json:
        about = {"id": ID, "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
        return about | {"choices": choices}


class Messages:
    """Anthropic's Messages."""

    def messages(self, request: Json) -> Iterator[tuple[str, str]]:
        for message in request["messages"]:
            content = message["content"]
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                if block["type"] == "tool_result":
                    yield "tool", _text(block["content"])
                elif block["type"] == "text":
                    yield message["role"], block["text"]

    def tools(self, request: Json) -> dict[str, Json]:
        return {tool["name"]: tool["input_schema"] for tool in request.get("tools") or ()}

    def first_word(self, text: str) -> list[Json]:
        return [
            self._start(),
            self._block("start", 0, content_block={"type": "text", "text": ""}),
            self.word(text),
        ]

    def word(self, text: str) -> Json:
        return self._block("delta", 0, delta={"type": "text_delta", "text": text})

    def call(self, name: str, arguments: Json, after_words: bool) -> list[Json]:
        at, use = int(after_words), {"type": "tool_use", "id": f"toolu_{ID}", "name": name, "input": {}}
        return [
            self._block("stop", 0) if after_words else self._start(),
            self._block("start", at, content_block=use),
            self._block(
                "delta", at, delta={"type": "input_json_delta", "partial_json": json.dumps(arguments)}
            ),
            self._block("stop", at),
        ]

    def ending(self, called: bool) -> list[Json | str]:
        why = {"stop_reason": "tool_use" if called else "end_turn", "stop_sequence": None}
        return [
            *([] if called else [self._block("stop", 0)]),
            {"type": "message_delta", "delta": why, "usage": {"output_tokens": WRITTEN}},
            {"type": "message_stop"},
        ]

    def _start(self) -> Json:
        about = {"id": f"msg_{ID}", "type": "message", "role": "assistant", "model": "scripted"}
        so_far = {"content": [], "stop_reason": None, "usage": {"input_tokens": USED, "output_tokens": 1}}
        return {"type": "message_start", "message": about | so_far}

    def _block(self, kind: str, index: int, **fields: Any) -> Json:
        return {"type": f"content_block_{kind}", "index": index, **fields}


class Gemini:
    """Gemini's generateContent. Google reads each field under two names."""

    def messages(self, request: Json) -> Iterator[tuple[str, str]]:
        for content in request["contents"]:
            for part in content["parts"]:
                if result := part.get("functionResponse") or part.get("function_response"):
                    # A result must be an object, so clients wrap anything else in one.
                    match list(result["response"].items()):
                        case [("content" | "output" | "result", value)]:
                            yield "tool", str(value)
                        case _:
                            yield "tool", json.dumps(result["response"])
                elif "text" in part:
                    yield "assistant" if content.get("role") == "model" else "user", part["text"]

    def tools(self, request: Json) -> dict[str, Json]:
        return {
            function["name"]: next(value for key, value in function.items() if key.startswith("parameters"))
            for tool in request.get("tools") or ()
            for function in tool.get("functionDeclarations") or tool["function_declarations"]
        }

    def first_word(self, text: str) -> list[Json]:
        return [self.word(text)]

    def word(self, text: str) -> Json:
        return self._part({"text": text})

    def call(self, name: str, arguments: Json, after_words: bool) -> list[Json]:
        return [self._part({"functionCall": {"name": name, "args": arguments}, "thoughtSignature": ID})]

    def ending(self, called: bool) -> list[Json | str]:
        usage = {"promptTokenCount": USED, "candidatesTokenCount": WRITTEN, "totalTokenCount": USED + WRITTEN}
        return [self._part({"text": ""}, finishReason="STOP") | {"usageMetadata": usage}]

    def _part(self, part: Json, **fields: Any) -> Json:
        candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, **fields}
        return {"candidates": [candidate], "modelVersion": "scripted", "responseId": ID}


Format = Chat | Messages | Gemini
_CHAT, _MESSAGES, _GEMINI = Chat(), Messages(), Gemini()


def format_at(path: bytes) -> Format:
    return _GEMINI if b":streamGenerateContent" in path else _MESSAGES if b"/messages" in path else _CHAT
