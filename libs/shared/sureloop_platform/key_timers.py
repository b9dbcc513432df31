"""Users' words that a process keeps in memory must go even if nothing ever pushes them out."""

import asyncio
from collections.abc import Callable


class KeyTimers:
    """Calls `drop` with each key that has not been renewed for `seconds`."""

    def __init__(self, seconds: float, drop: Callable[[str], object]) -> None:
        self._seconds = seconds
        self._drop = drop
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def renew(self, key: str) -> None:
        if timer := self._timers.get(key):
            timer.cancel()
        self._timers[key] = asyncio.get_running_loop().call_later(self._seconds, self.drop, key)

    def drop(self, key: str) -> None:
        """Now, without waiting for its time."""
        if timer := self._timers.pop(key, None):
            timer.cancel()
            self._drop(key)
