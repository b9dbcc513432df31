"""`ctx.progress()`: notes from a running tool, which are shown to the user and never stored."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN = 0.25

Report = Callable[[str, float | None], Awaitable[None]]


class Progress:
    """Sends the first note at once, and after that the latest one a few times a second."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._loop = asyncio.get_running_loop()
        self._latest: tuple[str, float | None] = ("", None)
        self._unsent = False
        self._sender: asyncio.Task[None] | None = None
        self._closed = False

    def note(self, message: str, fraction: float | None) -> None:
        """Safe in any thread, and after the call or the whole event loop has ended."""
        self._latest = (message, fraction)
        if not self._unsent and not self._closed:
            self._unsent = True
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._wake)

    def close(self) -> None:
        """A note that is already published still arrives before the reply, since both have the same key."""
        self._closed = True
        if self._sender:
            self._sender.cancel()

    def _wake(self) -> None:
        if not self._closed and (self._sender is None or self._sender.done()):
            self._sender = asyncio.create_task(self._send())

    async def _send(self) -> None:
        while self._unsent and not self._closed:
            self._unsent = False
            try:
                await self._report(*self._latest)
            except Exception as error:
                logger.debug("A progress note was dropped: %s", error)
            await asyncio.sleep(_SECONDS_BETWEEN)
