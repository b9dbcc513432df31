"""The scripted model: `python -m benchmarks.model PORT`. The user's last message says what it does.

It shares the cores with what is measured, so it uses no web framework.
"""

import asyncio
import inspect
import json
import re
import sys
import uuid
from dataclasses import dataclass
from functools import cache
from typing import cast

import httptools
import uvloop
from pydantic_core import from_json

from benchmarks import shop
from benchmarks.formats import ID, Format, Json, format_at, frame
from benchmarks.usage import cpu_clock
from benchmarks.workload import ANSWER_WORDS, OPENING_WORDS, PACES, answer_words, note, refund_calls

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
# For a request with no tools.
SUMMARY = "The user asked for sums, and got them. " * 100
ORDER = re.compile(r"\b(?:Add|Say|Read|Note|Refund) \d.*")
AFTER = re.compile(r"after (\d+) notes")
SHOP = {tool.__name__: set(inspect.signature(tool).parameters) for tool in (*shop.UNGATED, shop.refund_order)}
# Long enough for a server to finish what follows its request, so that a reading of its clock holds that.
SETTLE_SECONDS = 0.005


class Seen:
    """What a GET can ask for."""

    # Of the latest request. `long` watches it to see the context window move.
    messages_sent = 0
    # The server's CPU seconds before each reply of the latest `Read` turn.
    clocks: list[float]


@dataclass(frozen=True)
class Reply:
    words: list[str]
    call: tuple[str, Json] | None = None
    pace: str = "now"


async def reply_to(messages: list[tuple[str, str]], tools: dict[str, Json]) -> Reply:
    if not tools:
        return Reply([SUMMARY])
    Seen.messages_sent = len(messages)
    at = next(at for at in reversed(range(len(messages))) if messages[at][0] == "user")
    results = [text for role, text in messages[at:] if role == "tool"]
    order = "".join(ORDER.findall(messages[at][1])[-1:])
    # A complaint is not the answer that the load generator expects, so it fails the run, and says why.
    if (notes := AFTER.search(order)) and not _holds_notes(messages[:at], int(notes[1])):
        return Reply(["The history did not reach the model whole."])
    match order.split():
        case ["Note", number, *_]:
            return Reply([note(int(number))[1]])
        case ["Refund", number, pace, *_]:
            return _refund(int(number), pace, results, tools)
        case ["Add", a, "and", b, pace, *_]:
            if results:
                return Reply(answer_words(results[-1]), None, pace)
            return Reply([], (next(iter(tools)), {"a": int(a), "b": int(b)}), pace)
        case ["Say", count, "words", pace, *_]:
            return Reply(answer_words("Well", int(count)), None, pace)
        case ["Read", count, "pages", "on", pid, *_]:
            await asyncio.sleep(SETTLE_SECONDS)
            Seen.clocks = [*(Seen.clocks if results else ()), cpu_clock(int(pid))]
            if len(results) < int(count):
                return Reply([], ("read_page", {"number": len(results) + 1}))
            return Reply([f"{sum(map(len, results))} characters"])
    return Reply([f"The script has no reply to {messages[at][1][:200]!r}."])


def _holds_notes(messages: list[tuple[str, str]], count: int) -> bool:
    wanted = [pair for n in range(count) for pair in zip(("user", "assistant"), note(n), strict=True)]
    got = [(role, text) for role, text in messages if role in ("user", "assistant")]
    # A server may add to a message, as with the time at which it was sent.
    return len(got) >= len(wanted) and all(
        role == its_role and text in its_text
        for (role, text), (its_role, its_text) in zip(wanted, got, strict=False)
    )


def _refund(order: int, pace: str, results: list[str], tools: dict[str, Json]) -> Reply:
    if lacking := [name for name in SHOP if set(tools.get(name, {}).get("properties", ())) != SHOP[name]]:
        return Reply([f"These tools did not reach the model whole: {lacking}."])
    if results[:1] not in ([], [shop.order(order)]):
        return Reply([f"The order did not reach the model whole: {results[0]!r}."])
    if len(results) < 2:
        words = [] if results else answer_words("Looking", OPENING_WORDS)
        return Reply(words, refund_calls(order)[len(results)], pace)
    return Reply(answer_words("".join(results[1:]), ANSWER_WORDS), None, pace)


@cache
def _word(wire: Format, text: str) -> bytes:
    return frame(wire.word(text))


@cache
def _ending(wire: Format, called: bool) -> bytes:
    return b"".join(map(frame, wire.ending(called))) + b"0\r\n\r\n"


def writes(wire: Format, reply: Reply) -> list[bytes]:
    """Each word has a write of its own."""
    found = [b"".join(map(frame, wire.first_word(text))) for text in reply.words[:1]]
    found += [_word(wire, text) for text in reply.words[1:]]
    if reply.call:
        *start, rest = map(frame, wire.call(*reply.call, after_words=bool(found)))
        found += [b"".join(start), rest] if start else [rest]
    return [HEAD + found[0], *found[1:], _ending(wire, bool(reply.call))]


class Connection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._parser = httptools.HttpRequestParser(self)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_begin(self) -> None:
        self._path, self._body = b"", bytearray()

    def on_url(self, url: bytes) -> None:
        self._path += url

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        if self._body:
            self._reply = asyncio.create_task(self._answer(format_at(self._path), from_json(self._body)))
        else:
            seen = json.dumps(Seen.clocks if self._path == b"/clocks" else Seen.messages_sent).encode()
            self._transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(seen), seen))

    async def _answer(self, wire: Format, request: Json) -> None:
        reply = await reply_to(list(wire.messages(request)), wire.tools(request))
        wait, gap = PACES[reply.pace]
        own_id, placeholder, pieces = uuid.uuid4().hex.encode(), ID.encode(), writes(wire, reply)
        if wait:
            await asyncio.sleep(wait)
        for number, data in enumerate(pieces):
            if self._transport.is_closing():
                return
            self._transport.write(data.replace(placeholder, own_id))
            # Even without a gap: uvloop would join the writes of one turn of its loop.
            await asyncio.sleep(gap if number < len(reply.words) else 0)


async def serve(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
