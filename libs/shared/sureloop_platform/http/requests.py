"""Reading a request's body within a limit, and noticing that its caller has left."""

import asyncio
from collections.abc import Coroutine
from typing import Any, NoReturn, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive

from sureloop.runtime.tasks import first_of
from sureloop_platform.http.problems import Problem

T = TypeVar("T")


def limited(
    request: Request, max_bytes: int, too_large: Problem, idle_seconds: float | None = None
) -> Request:
    """The same request, but reading more than `max_bytes` of its body raises `too_large`.

    FastAPI's `max_body_size` would not do: it replaces our problem document with plain text.
    """
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        try:
            async with asyncio.timeout(idle_seconds):
                message = await request.receive()
        except TimeoutError:
            raise ClientDisconnect from None
        received += len(message.get("body", b""))
        if received > max_bytes:
            raise too_large
        return message

    return Request(request.scope, receive)


async def disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def while_connected(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """Cancels `work` if the caller leaves, which the server does not do by itself."""

    async def left() -> NoReturn:
        await disconnection(request.receive)
        raise Problem(400, "caller_left", "The caller left before the answer was ready.")

    return await first_of(work, left())
