"""Telling the loop that a run's client has left, or that one has attached again."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sureloop.protocol.events import ClientMoved
from sureloop.protocol.topics import REQUESTS
from sureloop.protocol.values import Thread
from sureloop.runtime.errors import Outage, wait_out
from sureloop_platform.ports import Ports
from sureloop_platform.thread.entries import RunAccepted

# While Kafka is down no write is sent either, so the news is still in time when it returns.
_PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Presence:
    ports: Ports
    thread: Thread
    run: RunAccepted
    # The request's `runId` is not this run's own.
    only_watches: bool
    # The run was going before this stream began.
    attaches: bool = True

    async def arrive(self) -> None:
        """If this is lost, the user is only asked a question that they could have been spared."""
        if self.run.on_disconnect == "ask" and self.attaches:
            with suppress(Outage):
                await self._send(left=False)

    async def leave(self) -> None:
        if self.run.on_disconnect != "continue":
            with suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await wait_out(partial(self._send, left=True))

    async def _send(self, *, left: bool) -> None:
        moved = ClientMoved(
            thread=self.thread, run_id=self.run.run_id, left=left, only_watches=self.only_watches
        )
        await self.ports.bus.publish(REQUESTS, self.thread.key, moved)
