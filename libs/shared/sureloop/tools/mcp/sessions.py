"""A session with an MCP server for each user, so that what a server remembers of one reaches no other."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from sureloop.runtime.tasks import Tasks
from sureloop.tools.mcp.connection import Connection
from sureloop.tools.values import NotRun

logger = logging.getLogger(__name__)

_CLOSING_SECONDS = 10


@dataclass(eq=False)
class _Session:
    connection: Connection
    calls: int = 0
    ending: asyncio.Event = field(default_factory=asyncio.Event)
    idle_timer: asyncio.TimerHandle | None = None


class Sessions:
    def __init__(
        self, toolset: str, connect: Callable[[str], Connection], size: int, idle_seconds: float
    ) -> None:
        self._toolset = toolset
        self._connect = connect
        self._size = size
        self._idle_seconds = idle_seconds
        # By user, with the one that was used longest ago first.
        self._open: dict[str, _Session] = {}
        # A session holds its place until its process has ended.
        self._closing: set[str] = set()
        # The users who wait for a place, once for each call, in the order in which they came.
        self._waiting: list[str] = []
        self._changed = asyncio.Event()
        self._tasks = Tasks()

    @asynccontextmanager
    async def of(self, user_id: str, headers: dict[str, str], patience: float) -> AsyncIterator[Connection]:
        """Raises `NotRun` unless the user's session is ready within `patience` seconds."""
        deadline = asyncio.get_running_loop().time() + patience
        session = await self._take(user_id, deadline)
        try:
            session.connection.use(headers)
            try:
                async with asyncio.timeout_at(deadline):
                    await session.connection.settled.wait()
            except TimeoutError:
                logger.warning("A session of toolset %s did not start within %g s.", self._toolset, patience)
                raise NotRun from None
            yield session.connection
        finally:
            self._give_back(user_id, session)

    async def end(self, user_id: str) -> None:
        """Returns when the user's session, if they have one, has closed."""
        if user_id in self._open:
            self._end(user_id)
        while user_id in self._closing:
            await self._changed.wait()

    async def close(self) -> None:
        for user_id in list(self._open):
            self._end(user_id)
        await self._tasks.close(grace=_CLOSING_SECONDS)

    async def _take(self, user_id: str, deadline: float) -> _Session:
        self._waiting.append(user_id)
        try:
            async with asyncio.timeout_at(deadline):
                while (session := self._open.get(user_id) or self._begin(user_id)) is None:
                    await self._changed.wait()
        except TimeoutError:
            logger.warning(
                "All %d sessions of toolset %s are in use. Raise `sessions`.", self._size, self._toolset
            )
            raise NotRun from None
        finally:
            self._waiting.remove(user_id)
            self._wake()
        session.calls += 1
        if session.idle_timer:
            session.idle_timer.cancel()
        return session

    def _begin(self, user_id: str) -> _Session | None:
        """If there is no place for it, closes an idle session to make one."""
        if user_id in self._closing:
            return None  # Two processes of one user could write the same file.
        needed = (
            list(dict.fromkeys(user for user in self._waiting if user not in self._open)).index(user_id) + 1
        )
        if len(self._open) + len(self._closing) + needed <= self._size:
            self._open[user_id] = session = _Session(self._connect(user_id))
            self._tasks.spawn(self._keep(user_id, session))
            return session
        idle = [user for user, other in self._open.items() if not other.calls and user not in self._waiting]
        if len(self._open) + needed > self._size and idle:
            # One that waits for an answer goes too, though last, or a few silent users would stop all.
            self._end(min(idle, key=lambda user: self._open[user].connection.is_asking))
        return None

    def _give_back(self, user_id: str, session: _Session) -> None:
        session.calls -= 1
        if session.calls or session.ending.is_set():
            return
        self._open[user_id] = self._open.pop(user_id)
        session.idle_timer = asyncio.get_running_loop().call_later(self._idle_seconds, self._end, user_id)
        self._wake()

    def _end(self, user_id: str) -> None:
        session = self._open.pop(user_id)
        if session.idle_timer:
            session.idle_timer.cancel()
        self._closing.add(user_id)
        session.ending.set()

    async def _keep(self, user_id: str, session: _Session) -> None:
        try:
            async with session.connection.kept(wait=False):
                await session.ending.wait()
        finally:
            self._closing.discard(user_id)
            self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
