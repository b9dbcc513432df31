import time
from collections.abc import Awaitable, Callable

from sureloop.runtime.errors import Outage

PULSE_SECONDS = 1
# Long enough for a consumer group to form again after a broker or a member returns.
_SETTLE_SECONDS = 12


class OutageGrace:
    """Whether silence from a runner means anything. After an outage its answer may only be unread."""

    def __init__(self) -> None:
        self._troubled_at = self._well_at = self._backlog_at = time.time()

    def holds(self) -> bool:
        # Good news goes stale, as when this process was frozen.
        since = max(self._troubled_at, self._backlog_at)
        return time.time() - self._well_at < _SETTLE_SECONDS <= time.time() - since

    async def take_pulse(self, check: Callable[[], Awaitable[None]]) -> None:
        try:
            await check()
        except Outage:
            self._troubled_at = time.time()
            return
        if time.time() - self._well_at >= _SETTLE_SECONDS:
            self._troubled_at = time.time()
        self._well_at = time.time()

    def read_result(self, sent_at: float) -> None:
        """While results from before the trouble ended keep coming, more may follow."""
        if sent_at < self._troubled_at:
            self._backlog_at = time.time()
