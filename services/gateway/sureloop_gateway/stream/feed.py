"""A thread's entries in order and without gaps, with whatever deltas and progress arrive between them."""

import asyncio
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from sureloop.protocol.values import Thread
from sureloop.runtime.errors import Outage
from sureloop_platform.live.port import Appended, Delta, Item, Progress
from sureloop_platform.patience import Patience
from sureloop_platform.ports import Ports
from sureloop_platform.thread.entries import Entry

_FIRST_POLL_SECONDS = 0.5
_SLOWEST_POLL_SECONDS = 2


class Feed:
    """The live stream is the fast way to hear of an entry. When it is silent or skips one, we ask the log."""

    def __init__(self, ports: Ports, thread: Thread, queue: asyncio.Queue[Item]) -> None:
        self._ports = ports
        self._thread = thread
        self._queue = queue
        self._ready: deque[Entry | Delta | Progress] = deque()
        self._seq = 0
        self._patience = _FIRST_POLL_SECONDS
        self._poll_at = 0.0
        self._waiting = Patience()

    def start_after(self, seq: int, *, caught_up: bool) -> None:
        self._ready.clear()
        self._seq = seq
        self._poll_at = time.monotonic() + self._patience if caught_up else 0

    @property
    def idle(self) -> bool:
        return not self._ready and self._poll_at > time.monotonic()

    async def next(self, seconds: float) -> Entry | Delta | Progress | None:
        """None if nothing came in about that long."""
        if not self._ready:
            wait = self._poll_at - time.monotonic()
            await (self._listen(min(wait, seconds)) if wait > 0 else self._poll())
        return self._ready.popleft() if self._ready else None

    def is_flowing(self) -> None:
        """Deltas that fit show that nothing was missed."""
        self._patience = _FIRST_POLL_SECONDS
        self._poll_at = time.monotonic() + _SLOWEST_POLL_SECONDS

    async def replay(self, attempt_id: str) -> None:
        self._ready.extend(await self._ports.live.deltas(self._thread.key, attempt_id))

    async def _listen(self, seconds: float) -> None:
        try:
            with self._waiting.of(seconds):
                item = await self._queue.get()
        except TimeoutError:
            return
        if isinstance(item, Delta | Progress):
            self._ready.append(item)
        elif isinstance(item, Appended) and item.entries[0].seq > self._seq + 1:
            await self._poll()
        elif isinstance(item, Appended):
            self._take(item.entries)

    async def _poll(self) -> None:
        entries, has_more = list[Entry](), False
        with suppress(Outage, TimeoutError):
            async with asyncio.timeout(5):
                entries, has_more = await self._ports.log.following(self._thread, self._seq)
        self._patience = min(2 * self._patience, _SLOWEST_POLL_SECONDS)
        self._poll_at = time.monotonic() + self._patience
        self._take(entries)
        if has_more:
            self._poll_at = 0

    def _take(self, entries: Iterable[Entry]) -> None:
        if new := [entry for entry in entries if entry.seq > self._seq]:
            self._ready.extend(new)
            self._seq = new[-1].seq
            self._patience = _FIRST_POLL_SECONDS
            self._poll_at = time.monotonic() + self._patience
