"""`AsyncClient`'s methods for code that does not await.

They run on an event loop in another thread, so the caller's thread may have one too, as a notebook's does.
"""

import asyncio
import atexit
import os
import sys
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

from sureloop.client.asynchronous import CANCEL_SECONDS, AsyncClient
from sureloop.client.errors import ClientError
from sureloop.client.transport import Json, Token

P = ParamSpec("P")
T = TypeVar("T")

_THREAD = "sureloop-client"
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def _waiting(
    method: Callable[Concatenate[AsyncClient, P], Awaitable[T]],
) -> Callable[Concatenate["Client", P], T]:
    @wraps(method)
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _wait_for(lambda: method(self._client, *args, **kwargs))

    return call


def _iterating(
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[Json, None]],
) -> Callable[Concatenate["Client", P], Generator[Json, None, None]]:
    @wraps(method)
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Generator[Json, None, None]:
        events = method(self._client, *args, **kwargs)
        try:
            while event := _wait_for(lambda: anext(events, None)):
                yield event
        finally:
            # The garbage collector may run this on the loop's own thread, or after that has stopped.
            if not (sys.is_finalizing() or threading.current_thread().name == _THREAD):
                _wait_for(events.aclose)

    return call


class Client:
    """Talks to Sureloop as one user. `token` is theirs, or a function that gives a fresh one."""

    def __init__(
        self,
        url: str,
        token: Token = None,
        *,
        timezone: str | None = None,
        locale: str | None = None,
        retry_seconds: float = 60,
        on_retry: Callable[[ClientError], None] | None = None,
        ca_file: str | Path | None = None,
    ) -> None:
        self._client = AsyncClient(
            url,
            token,
            timezone=timezone,
            locale=locale,
            retry_seconds=retry_seconds,
            on_retry=on_retry,
            ca_file=ca_file,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """No connection outlives its request, so there is nothing to close."""

    run = _waiting(AsyncClient.run)
    stream = _iterating(AsyncClient.stream)
    attach = _iterating(AsyncClient.attach)
    wait = _waiting(AsyncClient.wait)
    approve = _waiting(AsyncClient.approve)
    deny = _waiting(AsyncClient.deny)
    answer = _waiting(AsyncClient.answer)
    cancel = _waiting(AsyncClient.cancel)
    history = _waiting(AsyncClient.history)
    agents = _waiting(AsyncClient.agents)
    approvals = _waiting(AsyncClient.approvals)
    decide = _waiting(AsyncClient.decide)
    upload = _waiting(AsyncClient.upload)
    download = _waiting(AsyncClient.download)
    request = _waiting(AsyncClient.request)


def _wait_for(work: Callable[[], Awaitable[T]]) -> T:
    ended = threading.Event()

    async def watched() -> T:
        try:
            return await work()
        finally:
            ended.set()

    future = asyncio.run_coroutine_threadsafe(watched(), _loop(os.getpid()))
    try:
        # In slices, since Windows and notebooks deliver Ctrl-C only between waits.
        while not ended.wait(0.2):
            pass
    except BaseException:
        future.cancel()
        # The process may be about to exit, and a run has yet to be cancelled.
        ended.wait(CANCEL_SECONDS + 1)
        raise
    return future.result()


def _loop(pid: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a fork keeps no threads."""
    if pid in _loops:
        return _loops[pid]
    loop = asyncio.new_event_loop()
    if _loops.setdefault(pid, loop) is not loop:
        # Another thread was first.
        loop.close()
        return _loops[pid]
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()

    @atexit.register
    def close_streams() -> None:
        if os.getpid() == pid:
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(loop.shutdown_asyncgens(), loop).result(1)

    return loop
