"""Deleting the threads that nobody has touched for `SURELOOP_RETENTION_DAYS`."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from sqlalchemy import exists, select, tuple_

from sureloop.protocol.events import DeleteThread
from sureloop.protocol.values import Thread
from sureloop.runtime import clock
from sureloop_platform.db.tables import AT_REST, schedules, threads
from sureloop_platform.ports import Ports
from sureloop_platform.thread.formats import Unreadable

ROUND_SECONDS = 60
_BATCH = 50
# So that turning it on over years of threads does not crowd out the runs.
_PAUSE_SECONDS = 1


async def expire_threads(
    ports: Ports, handle: Callable[[Thread, DeleteThread], Awaitable[None]], seconds: float
) -> None:
    """Replicas may meet the same thread. It is deleted once, and only if its log is still as it was found."""
    order = threads.c.updated_at, threads.c.key
    query = select(*order, threads.c.user_id, threads.c.thread_id, threads.c.head)
    # A reminder may be set for later than that.
    ours = schedules.c.user_id == threads.c.user_id, schedules.c.thread_id == threads.c.thread_id
    query = query.where(~exists().where(*ours, schedules.c.due_at.is_not(None)))
    query = query.where(AT_REST, threads.c.updated_at < clock.now() - seconds).order_by(*order).limit(_BATCH)
    page = query
    while True:
        async with ports.database.connect() as connection:
            rows = (await connection.execute(page)).all()
        for row in rows:
            thread = Thread(user_id=row.user_id, id=row.thread_id)
            with suppress(Unreadable):
                epoch = (await ports.log.head(thread)).state.epoch
                await handle(thread, DeleteThread(thread=thread, epoch=epoch, head=row.head))
        if len(rows) < _BATCH:
            return
        page = query.where(tuple_(*order) > tuple(rows[-1][:2]))
        await asyncio.sleep(_PAUSE_SECONDS)
