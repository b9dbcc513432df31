import time
from collections import OrderedDict
from collections.abc import Sequence

from sureloop_platform.key_timers import KeyTimers
from sureloop_platform.live.port import (
    CACHE_SECONDS,
    DELTA_SECONDS,
    Appended,
    Delta,
    Item,
    Live,
    finished_attempts,
)

_CACHE_BYTES = 32 * 1024 * 1024


class MemoryLive(Live):
    def __init__(self) -> None:
        super().__init__()
        self._deltas: dict[str, list[Delta]] = {}
        self._cache: OrderedDict[str, bytes] = OrderedDict()
        self._cached_bytes = 0
        self._deltas_expiry = KeyTimers(DELTA_SECONDS, self._deltas.pop)
        self._cache_expiry = KeyTimers(CACHE_SECONDS, self._uncache)
        self._minutes: OrderedDict[str, tuple[float, int]] = OrderedDict()

    def publish(self, thread_key: str, item: Item) -> None:
        if isinstance(item, Appended):
            for attempt_id in finished_attempts(item):
                self._deltas_expiry.drop(attempt_id)
        elif isinstance(item, Delta):
            if item.renews_expiry or item.attempt_id not in self._deltas:
                self._deltas_expiry.renew(item.attempt_id)
            self._deltas.setdefault(item.attempt_id, []).append(item)
        self._hand_out(thread_key, item)

    async def deltas(self, thread_key: str, attempt_id: str) -> Sequence[Delta]:
        return tuple(self._deltas.get(attempt_id, ()))

    async def cached(self, key: str) -> bytes | None:
        return self._cache.get(key)

    async def cache(self, key: str, value: bytes) -> None:
        self._cached_bytes += len(value) - len(self._cache.pop(key, b""))
        self._cache[key] = value
        self._cache_expiry.renew(key)
        while self._cached_bytes > _CACHE_BYTES:
            self._cache_expiry.drop(next(iter(self._cache)))

    async def forget(self, key: str) -> None:
        self._cache_expiry.drop(key)

    def _uncache(self, key: str) -> None:
        self._cached_bytes -= len(self._cache.pop(key))

    async def throttle(self, key: str, per_minute: int) -> float:
        now = time.time()
        while self._minutes and next(iter(self._minutes.values()))[0] <= now:
            self._minutes.popitem(last=False)
        ends, used = self._minutes.get(key, (now + 60, 0))
        self._minutes[key] = (ends, used + 1)
        return ends - now if used >= per_minute else 0
