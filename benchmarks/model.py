"""A scripted model in OpenAI's wire format: `python -m benchmarks.model PORT`.

It shares the cores with what is measured, so it uses no web framework.
"""

import asyncio
import json
import sys
import uuid
from functools import cache
from typing import Any, cast

import httptools
import uvloop
from pydantic_core import from_json

from benchmarks.workload import PACES, answer_words

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
USAGE = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}
# Some clients take a completion's id for the message's, so each reply replaces this with its own.
ID = "i" * 32
# For a request with no tools.
SUMMARY = "The user asked for sums, and got them. " * 100


def frame(data: str) -> bytes:
    event = f"data: {data}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(event), event)


def chunk(**fields: Any) -> bytes:
    about = {"id": ID, "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    return frame(json.dumps(about | fields))


def delta(finish: str | None = None, **fields: Any) -> bytes:
    return chunk(choices=[{"index": 0, "delta": fields, "finish_reason": finish}])


@cache
def word(text: str) -> bytes:
    return delta(content=text)


@cache
def ending(reason: str) -> bytes:
    return delta(reason) + chunk(choices=[], usage=USAGE) + frame("[DONE]") + b"0\r\n\r\n"


def text_of(message: dict[str, Any]) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


class Connection(asyncio.Protocol):
    # Of the latest request. `long` watches it to see the context window move.
    messages_sent = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._parser = httptools.HttpRequestParser(self)
        self._body: list[bytes] = []

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self._body.append(body)

    def on_message_complete(self) -> None:
        body, self._body = b"".join(self._body), []
        if body:
            self._reply = asyncio.create_task(self._answer(from_json(body)))
        else:
            count = b"%d" % Connection.messages_sent
            self._transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(count), count))

    async def _answer(self, request: dict[str, Any]) -> None:
        if not request.get("tools"):
            self._transport.write(HEAD + delta(role="assistant", content=SUMMARY) + ending("stop"))
            return
        messages = request["messages"]
        Connection.messages_sent = len(messages)
        asked = next(text_of(message) for message in reversed(messages) if message["role"] == "user")
        _, a, _, b, pace = asked[asked.rindex("Add ") :].split()[:5]
        wait, gap = PACES[pace]
        if messages[-1]["role"] == "tool":
            first, *others = answer_words(text_of(messages[-1]))
            chunks, reason = [delta(role="assistant", content=first), *map(word, others)], "stop"
        else:
            name = request["tools"][0]["function"]["name"]
            call = {"id": f"call_{ID}", "type": "function", "function": {"name": name, "arguments": ""}}
            arguments = {"function": {"arguments": json.dumps({"a": int(a), "b": int(b)})}}
            chunks = [
                delta(role="assistant", tool_calls=[{"index": 0} | call]),
                delta(tool_calls=[{"index": 0} | arguments]),
            ]
            reason, gap = "tool_calls", 0
        own_id, placeholder = uuid.uuid4().hex.encode(), ID.encode()
        if wait:
            await asyncio.sleep(wait)
        for data in (HEAD + chunks[0], *chunks[1:], ending(reason)):
            if self._transport.is_closing():
                return
            self._transport.write(data.replace(placeholder, own_id))
            # Even without a gap: uvloop would join the writes of one turn of its loop.
            await asyncio.sleep(gap)


async def serve(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
