"""The response to a call that may take minutes."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from itertools import count
from typing import Any

from fastapi import Response
from starlette.types import Receive, Scope, Send

from sureloop_gateway.mcp.protocol import Exchange, Json
from sureloop_gateway.stream.presence import Presence
from sureloop_gateway.stream.sse import UNBUFFERED
from sureloop_platform.http.requests import disconnection


class SlowReply(Response):
    """Its headers go at once, and then something at each pause, so that no proxy takes it for dead."""

    def __init__(
        self,
        exchange: Exchange,
        answer: Callable[[], Coroutine[Any, Any, Json]],
        pause_seconds: float,
        presence: Presence | None,
        *,
        as_events: bool,
    ) -> None:
        self._exchange, self._answer, self._pause_seconds = exchange, answer, pause_seconds
        self._presence, self._as_events = presence, as_events
        self.media_type = "text/event-stream" if as_events else "application/json"
        self.status_code = 200
        self.background = None
        self.init_headers(UNBUFFERED)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        answering, leaving = asyncio.create_task(self._answer()), asyncio.create_task(disconnection(receive))
        try:
            if self._presence:
                await self._presence.arrive()
            for pauses in count(1):
                done, _ = await asyncio.wait(
                    [answering, leaving], timeout=self._pause_seconds, return_when=asyncio.FIRST_COMPLETED
                )
                if done:
                    break
                # Some clients extend their time limit at each note of progress.
                body = self._framed(self._exchange.progress(pauses))
                await send({"type": "http.response.body", "body": body, "more_body": True})
        finally:
            answering.cancel()
            leaving.cancel()
        if answering in done:
            await send({"type": "http.response.body", "body": self._framed(answering.result(), last=True)})
        elif self._presence:
            await self._presence.leave()

    def _framed(self, message: Json | None, *, last: bool = False) -> bytes:
        if not self._as_events:
            # JSON may begin with white space.
            return json.dumps(message).encode() if last else b"\n"
        return (
            b"event: message\ndata: %s\n\n" % json.dumps(message).encode() if message else b": keep-alive\n\n"
        )
