"""One connection that follows every channel that is wanted of one server."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from redis.asyncio import ConnectionPool
from redis.exceptions import AskError

from sureloop.runtime.tasks import Tasks, first_of

_CONNECT_SECONDS = 5
_RECONNECT_SECONDS = 1
_ASK_AGAIN_SECONDS = 0.2


class Subscription:
    """Not the client's `PubSub`, which resubscribes with one command that a cluster refuses."""

    def __init__(
        self,
        pool: ConnectionPool,
        tasks: Tasks,
        hear: Callable[[str, bytes], None],
        doubt: Callable[[], None],
    ) -> None:
        self._pool, self._tasks, self._hear, self._doubt = pool, tasks, hear, doubt
        # An event is set while the server has confirmed its channel.
        self.wanted: dict[str, asyncio.Event] = {}
        # How many checks have been made since a message was heard.
        self.unheard = 0
        self._unsent: set[str] = set()
        self._has_unsent = asyncio.Event()
        self._listener: asyncio.Task[None] | None = None
        self._asking_again: asyncio.Task[None] | None = None

    @property
    def is_started(self) -> bool:
        return self._listener is not None

    def add(self, channel: str, confirmed: asyncio.Event) -> None:
        confirmed.clear()
        self.wanted[channel] = confirmed
        self._tell(channel)
        if self._listener is None:
            self._listener = self._tasks.spawn(self._listen())

    def remove(self, channel: str) -> asyncio.Event:
        self._tell(channel)
        return self.wanted.pop(channel)

    def stop(self) -> None:
        if listener := self._listener:
            self._listener = None
            listener.cancel()

    def restart(self) -> None:
        self.stop()
        self.unheard = 0
        self._listener = self._tasks.spawn(self._listen())

    def _tell(self, channel: str) -> None:
        self._unsent.add(channel)
        self._has_unsent.set()

    async def _listen(self) -> None:
        while self._listener is asyncio.current_task():
            connection = self._pool.make_connection()  # type: ignore[no-untyped-call]
            # Any error: a connection that closes under its other task raises RuntimeError or AttributeError.
            with suppress(Exception):
                try:
                    async with asyncio.timeout(_CONNECT_SECONDS):
                        await connection.connect()
                    for confirmed in self.wanted.values():
                        confirmed.clear()
                    self._unsent = set(self.wanted)
                    await first_of(self._write(connection), self._read(connection))
                finally:
                    await connection.disconnect(nowait=True)
            self._doubt()
            await asyncio.sleep(_RECONNECT_SECONDS)
            self._unsent.clear()

    async def _write(self, connection: Any) -> None:
        while connection.is_connected:
            self._has_unsent.clear()
            # One channel to a command, since those of one command must share a slot.
            commands = [("SSUBSCRIBE" if it in self.wanted else "SUNSUBSCRIBE", it) for it in self._unsent]
            self._unsent.clear()
            if commands:
                await connection.send_packed_command(connection.pack_commands(commands), check_health=False)
            await self._has_unsent.wait()

    async def _read(self, connection: Any) -> None:
        is_new = True
        while True:
            try:
                reply = await connection.read_response(timeout=math.inf, push_request=True)
            except AskError:
                self._note_move()
                continue
            # Later confirmations prove nothing: a former primary gives them too.
            if is_new or reply[0] == b"smessage":
                self.unheard, is_new = 0, False
            # The server's other notices name no channel.
            if not isinstance(reply[1], bytes):
                continue
            if (confirmed := self.wanted.get(channel := reply[1].decode())) is None:
                continue
            if reply[0] == b"smessage":
                self._hear(channel, reply[2])
            elif reply[0] == b"ssubscribe":
                confirmed.set()
            elif reply[0] == b"sunsubscribe" and confirmed.is_set():
                confirmed.clear()
                self._note_move()

    def _note_move(self) -> None:
        """A slot has left this server. The connection stays, for the channels of the other slots."""
        self._doubt()
        if self._asking_again is None:
            self._asking_again = self._tasks.spawn(self._ask_again())

    async def _ask_again(self) -> None:
        """For channels that are still ours by then, as when the nodes disagreed for a moment."""
        await asyncio.sleep(_ASK_AGAIN_SECONDS)
        self._asking_again = None
        for channel, confirmed in self.wanted.items():
            if not confirmed.is_set():
                self._tell(channel)
