"""Whether to try a request again, and when."""

import asyncio
import random
import time
from collections.abc import Callable

from sureloop.client.errors import ClientError

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 5


class Retries:
    """Those of one request. `repeatable` says that carrying it out twice does no harm."""

    def __init__(
        self, seconds: float, on_retry: Callable[[ClientError], None] | None, repeatable: bool
    ) -> None:
        self.in_doubt = False
        self._seconds, self._on_retry, self._repeatable = seconds, on_retry, repeatable
        self.reset()

    def reset(self) -> None:
        """The server is heard again, so a later failure has the whole time."""
        self._give_up_at: float | None = None
        self._pause = _FIRST_PAUSE_SECONDS

    async def wait(self, error: ClientError) -> None:
        """Raises the error if there is to be no other try."""
        self.in_doubt = error.in_doubt = self.in_doubt or _leaves_doubt(error)
        is_first, now = self._give_up_at is None, time.monotonic()
        self._give_up_at = self._give_up_at or now + self._seconds
        # At random, so that the clients of a gateway that stopped do not all come back at once.
        pause = (error.retry_after or 0) + self._pause * random.uniform(0.5, 1)
        if not _may_pass(error) or now + pause > self._give_up_at or (self.in_doubt and not self._repeatable):
            raise error from None
        if is_first and self._on_retry:
            self._on_retry(error)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        await asyncio.sleep(pause)


def _may_pass(error: ClientError) -> bool:
    return (
        error.code in ("unreachable", "connection_lost")
        or error.status in (408, 429, 503, 504)
        or (error.status == 409 and error.retry_after is not None)
    )


def _leaves_doubt(error: ClientError) -> bool:
    return error.code == "connection_lost" or error.status in (500, 504)
