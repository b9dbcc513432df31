"""`asyncio.timeout` for a task that waits for every word of a stream. A timer for each is costly."""

import asyncio
from typing import Any, Self


class Patience:
    """`with patience.of(seconds)` raises `TimeoutError`. One timer serves every wait that ends before it."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._task: asyncio.Task[Any] | None = None
        self._deadline = self._rings_at = 0.0
        self._cancels = 0
        self._expired = False

    def of(self, seconds: float) -> Self:
        self._deadline = self._loop.time() + seconds
        return self

    def __enter__(self) -> None:
        self._task = task = asyncio.current_task(self._loop)
        assert task is not None
        self._cancels, self._expired = task.cancelling(), False
        if self._timer is None or self._rings_at > self._deadline:
            self._set_timer()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        task, self._task = self._task, None
        # Someone else may have cancelled the task too, and that must go through.
        if task and self._expired and task.uncancel() <= self._cancels and kind is asyncio.CancelledError:
            raise TimeoutError

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _set_timer(self) -> None:
        self.close()
        self._rings_at = self._deadline
        self._timer = self._loop.call_at(self._deadline, self._ring)

    def _ring(self) -> None:
        self._timer = None
        if self._task and self._deadline > self._rings_at:
            self._set_timer()
        elif self._task:
            self._expired = True
            self._task.cancel()
