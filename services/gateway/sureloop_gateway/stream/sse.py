"""Server-sent events, framed as AG-UI clients need them: LF only, and no empty data."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack

from ag_ui import core as ag
from fastapi import Response
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from sureloop_gateway.stream.presence import Presence
from sureloop_gateway.stream.run_stream import Streamed
from sureloop_platform.http.allowance import SMALL_BYTES
from sureloop_platform.http.requests import disconnection

UNBUFFERED = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
_FRAMES_AHEAD = 16
_OF_A_WORD = {"message_id", "delta"}
_WORD_TYPES: dict[type[ag.BaseEvent], str] = {
    ag.TextMessageContentEvent: "TEXT_MESSAGE_CONTENT",
    ag.ReasoningMessageContentEvent: "REASONING_MESSAGE_CONTENT",
}


class EventStream(Response):
    media_type = "text/event-stream"

    def __init__(
        self,
        events: AsyncIterator[Streamed],
        keep_alive_seconds: float,
        cleanup: ExitStack,
        presence: Presence | None = None,
    ) -> None:
        self._events = events
        self._keep_alive_seconds = keep_alive_seconds
        self._cleanup = cleanup
        self._presence = presence
        self._frames: asyncio.Queue[bytes] = asyncio.Queue(_FRAMES_AHEAD)
        self._unsent_bytes = 0
        self._wrote = asyncio.Event()
        self.status_code = 200
        self.background = None
        self.init_headers(UNBUFFERED)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._cleanup:
            # First, since it ends the request's claims, and a snapshot's must last.
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            framing = asyncio.create_task(self._frame(send))
            writing = asyncio.create_task(self._write(send, framing))
            leaving = asyncio.create_task(disconnection(receive))
            try:
                if self._presence:
                    await self._presence.arrive()
                await asyncio.wait([writing, leaving], return_when=asyncio.FIRST_COMPLETED)
                was_cut = leaving.done() and not framing.done()
                if writing.done():
                    # A failure must break the connection. Clients take a clean close for a finished run.
                    writing.result()
            finally:
                for task in (framing, writing, leaving):
                    task.cancel()
        if was_cut and self._presence:
            await self._presence.leave()

    async def _write(self, send: Send, framing: asyncio.Task[None]) -> None:
        framing.add_done_callback(self._wake_writer)
        while not (framing.done() and self._frames.empty()):
            await self._write_ready(send)
        framing.result()
        await send({"type": "http.response.body", "body": b""})

    async def _write_ready(self, send: Send) -> None:
        """All that is ready goes in one write, since a write costs more than an event."""
        ready = [await self._frames.get()]
        ready += [self._frames.get_nowait() for _ in range(self._frames.qsize())]
        await send({"type": "http.response.body", "body": b"".join(ready), "more_body": True})
        self._unsent_bytes -= sum(map(len, ready))
        self._wrote.set()

    def _wake_writer(self, _: object) -> None:
        if self._frames.empty():
            self._frames.put_nowait(b"")

    async def _frame(self, send: Send) -> None:
        wrote_at = time.monotonic()
        async for item in self._events:
            if not item and time.monotonic() - wrote_at < self._keep_alive_seconds:
                continue
            if item and not self._unsent_bytes and _is_word(item[1]):
                # Words come one by one, so waking the writer would gain nothing.
                await send({"type": "http.response.body", "body": _framed(item), "more_body": True})
            else:
                self._unsent_bytes += len(frame := _framed(item))
                await self._frames.put(frame)
                del frame
            # A stream may wait long for its client or its next event, and must hold no snapshot then.
            del item
            while self._unsent_bytes > SMALL_BYTES:
                self._wrote.clear()
                await self._wrote.wait()
            wrote_at = time.monotonic()


def _is_word(event: ag.BaseEvent) -> bool:
    return type(event) in _WORD_TYPES and event.__pydantic_fields_set__ == _OF_A_WORD


def _framed(item: Streamed) -> bytes:
    if item is None:
        return b": keep-alive\n\n"
    id_, event = item
    if _is_word(event):
        # The same, without the serialiser that AG-UI's models run in Python.
        fields = event.__dict__
        word = {"type": _WORD_TYPES[type(event)], "messageId": fields["message_id"], "delta": fields["delta"]}
        text = to_json(word).decode()
    else:
        text = event.model_dump_json(by_alias=True, exclude_none=True)
    return f"id: {id_}\ndata: {_one_line_each(text)}\n\n".encode()


def _one_line_each(frame: str) -> str:
    """JSON allows these line separators unescaped, but some clients split lines at them."""
    if frame.isascii():
        return frame
    return frame.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")
