"""Following one run to its end. Ctrl-C asks the server to cancel it, and a second one stops waiting."""

import asyncio
import signal
from collections.abc import AsyncGenerator
from contextlib import aclosing

from sureloop import AsyncClient, ClientError
from sureloop.client.turns import Json
from sureloop_cli.chat.errors import explained
from sureloop_cli.chat.screen import Screen
from sureloop_cli.chat.view import ChatView


class Run:
    def __init__(self, client: AsyncClient, thread: str, screen: Screen, transcript: ChatView) -> None:
        self.interrupts: list[Json] = []
        self.answered = False
        self.failed = False
        self._client = client
        self._thread = thread
        self._screen = screen
        self._transcript = transcript
        self._id: asyncio.Future[str | None]
        self._cancelling: asyncio.Task[None] | None = None

    async def follow(self, events: AsyncGenerator[Json, None]) -> None:
        loop = asyncio.get_running_loop()
        self._id = loop.create_future()
        reading = asyncio.create_task(self._read(events))
        previous = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(self._stop, reading))
        try:
            await reading
        except asyncio.CancelledError:
            self._screen.line("No longer waiting. The run may still be going on.", "yellow")
        finally:
            signal.signal(signal.SIGINT, previous)

    async def _read(self, events: AsyncGenerator[Json, None]) -> None:
        async with aclosing(events):
            async for event in events:
                if not self.answered:
                    self.answered = True
                    self._id.set_result(event.get("runId"))
                self._transcript.event(event)
        self.failed = event["type"] == "RUN_ERROR"
        if self._cancelling:
            # The run may have paused just then. Its questions are cancelled with it.
            await self._cancelling
        else:
            self.interrupts = event.get("outcome", {}).get("interrupts", [])

    def _stop(self, reading: asyncio.Task[None]) -> None:
        if self._cancelling:
            reading.cancel()
        else:
            self._screen.line("Cancelling. Ctrl-C again stops waiting for that.", "dim")
            self._cancelling = asyncio.create_task(self._cancel())

    async def _cancel(self) -> None:
        # Until the run is accepted, the server would find nothing to cancel.
        if run_id := await self._id:
            try:
                await self._client.cancel(self._thread, run_id)
            except ClientError as error:
                self._screen.line(f"The run was not cancelled. {explained(error)}", "red")
