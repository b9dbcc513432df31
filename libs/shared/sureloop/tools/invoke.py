"""Calling a team's function, which may be plain or async, and may hang."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any


class Crashed(Exception):
    """The function raised something that would otherwise stop the whole process, such as SystemExit."""


async def invoke(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*args, **kwargs)
        returned = await _in_thread(lambda: function(*args, **kwargs))
        return await returned if inspect.isawaitable(returned) else returned
    except (Exception, GeneratorExit):
        raise
    except asyncio.CancelledError as error:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        # Nobody cancelled us: the function awaited something that was.
        raise Crashed from error
    except BaseException as error:
        raise Crashed from error


async def _in_thread(function: Callable[[], Any]) -> Any:
    """A thread of its own: in a shared pool, one tool that hangs would starve the others.

    A thread cannot be stopped, so this ignores cancellation and ends when the function does. That
    keeps the tool's concurrency limit true, and lets a write's real outcome be reported late.
    """
    result: Future[Any] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(function())
        except BaseException as error:
            # An asyncio future that is given StopIteration never completes.
            ordinary = isinstance(error, Exception) and not isinstance(error, StopIteration)
            result.set_exception(error if ordinary else Crashed(repr(error)))

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    waiter = asyncio.wrap_future(result)
    with suppress(asyncio.CancelledError):
        await asyncio.wait([waiter])
    return await waiter
