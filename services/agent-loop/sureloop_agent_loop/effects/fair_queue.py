import asyncio
from collections import OrderedDict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class FairQueue:
    """A concurrency limit at which users take turns, so that one with many runs cannot starve the rest."""

    def __init__(self, slots: int) -> None:
        self._free = slots
        self._waiting: OrderedDict[str, deque[asyncio.Future[None]]] = OrderedDict()

    @asynccontextmanager
    async def slot(self, user_id: str) -> AsyncIterator[None]:
        if self._free:
            self._free -= 1
        else:
            granted = asyncio.get_running_loop().create_future()
            self._waiting.setdefault(user_id, deque()).append(granted)
            try:
                await granted
            except asyncio.CancelledError:
                if not granted.cancelled():
                    self._pass_on()
                raise
        try:
            yield
        finally:
            self._pass_on()

    def _pass_on(self) -> None:
        while self._waiting:
            user_id, line = self._waiting.popitem(last=False)
            granted = line.popleft()
            if line:
                self._waiting[user_id] = line
            if not granted.cancelled():
                granted.set_result(None)
                return
        self._free += 1
