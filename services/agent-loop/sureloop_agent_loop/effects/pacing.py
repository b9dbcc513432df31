"""Keeps streamed words from crowding out the work that moves runs on."""

import asyncio
import time

_BURST_SECONDS = 0.1


class Pacer:
    """Lets so many pieces through a second, shared by all streams. Below that rate nobody waits.

    A stream that waits loses nothing: the words that arrive meanwhile go on as one piece.
    """

    def __init__(self, per_second: float) -> None:
        self._gap = 1 / per_second
        self._booked_until = 0.0

    async def rest(self) -> None:
        now = time.monotonic()
        self._booked_until = max(self._booked_until, now - _BURST_SECONDS) + self._gap
        if self._booked_until > now:
            await asyncio.sleep(self._booked_until - now)
