"""Importing a team's files while the old version serves. That may take seconds, or never end."""

import asyncio
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from sureloop_cli.project.folders import PACKAGE_PREFIX

T = TypeVar("T")

PATIENCE_SECONDS = 10


async def in_background(load: Callable[[], T], say: Callable[[str], None]) -> T:
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            # A tools file may call `get_event_loop()` as it is imported, so this thread needs a loop.
            with asyncio.Runner():
                result.set_result(load())
        except BaseException as error:
            result.set_exception(error)

    # A daemon thread, since on Ctrl-C the loop's own pool would wait for an import that hangs.
    thread = threading.Thread(target=work, name="reload", daemon=True)
    thread.start()
    patience = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, lambda: say(_still_at(thread)))
    try:
        return await asyncio.wrap_future(result)
    finally:
        patience.cancel()


def _still_at(thread: threading.Thread) -> str:
    innermost = sys._current_frames().get(thread.ident or 0)
    places = [
        f" {frame.f_code.co_filename}, line {line}"
        for frame, line in (traceback.walk_stack(innermost) if innermost else ())
        if frame.f_globals.get("__name__", "").startswith(PACKAGE_PREFIX)
    ]
    where = next(iter(places), "")
    return f"Still loading{where}. Later edits wait for it. If it never ends, mend it and restart `dev`."
