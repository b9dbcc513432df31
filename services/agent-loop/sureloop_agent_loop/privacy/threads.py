"""Deleting each thread of a user who is being erased, and then taking their name off its tombstone."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable

from sqlalchemy import func, select, tuple_

from sureloop.protocol.events import DeleteThread
from sureloop.protocol.values import Thread
from sureloop.runtime import clock
from sureloop_platform.db.tables import threads
from sureloop_platform.ports import Ports
from sureloop_platform.thread.formats import Unreadable
from sureloop_platform.thread.state import State
from sureloop_platform.users.erasures import Erasure

_PAGE = 25
_POLL_SECONDS, _PATIENCE_SECONDS = 0.2, 5
# For a replica of a newer release to delete a thread properly. After that it is removed unread.
_UNREADABLE_SECONDS = 600


async def erase_threads(
    ports: Ports,
    erasure: Erasure,
    handle: Callable[[Thread, DeleteThread], Awaitable[None]],
    goes_on: Callable[[], Awaitable[bool]],
) -> str:
    """Says what is left, if anything."""

    async def read(thread: Thread) -> State | None:
        try:
            return (await ports.log.head(thread)).state
        except Unreadable:
            return None

    async def step(thread: Thread, head: int, state: State | None) -> str | None:
        if state is not None:
            if not (state.turns or state.unerased):
                return await remove(thread, state.head)
            try:
                await handle(thread, DeleteThread(thread=thread, epoch=state.epoch))
                return "being deleted"
            except Unreadable:
                pass
        return (
            await remove(thread, head) if clock.now() > erasure.since + _UNREADABLE_SECONDS else "unreadable"
        )

    async def remove(thread: Thread, head: int) -> str | None:
        await ports.live.forget(thread.history_key)
        if thread.is_throwaway:
            await ports.log.drop(thread)
        elif not await ports.log.bury(thread, head):
            return "being deleted"
        return None

    left: Counter[str | None] = Counter()
    order = threads.c.updated_at, threads.c.thread_id
    query = select(*order, threads.c.head).filter_by(user_id=erasure.user_id)
    # The newest first, so that a run is stopped at once, and a thread that changes is not met again.
    page = query = query.order_by(*(column.desc() for column in order)).limit(_PAGE)
    has_any = False
    while True:
        async with ports.database.connect() as connection:
            rows = (await connection.execute(page)).all()
        if not rows:
            break
        found = [Thread(user_id=erasure.user_id, id=row.thread_id) for row in rows]
        states = await asyncio.gather(*map(read, found))
        # After the reads: had this replica stood still, they might be of a user who has since come back.
        if not await goes_on():
            return "nothing"
        left.update(await asyncio.gather(*map(step, found, (row.head for row in rows), states)))
        if len(rows) == _PAGE:
            await _let_finish(ports, found, goes_on)
        page, has_any = query.where(tuple_(*order) < tuple(rows[-1][:2])), True
    said = ", ".join(f"{count} {why}" for why, count in left.items() if why)
    # One that changed meanwhile may have been passed over, so only an empty list proves that none is left.
    return f"threads: {said or 'none but tombstones'}" if has_any else ""


async def _let_finish(ports: Ports, begun: list[Thread], goes_on: Callable[[], Awaitable[bool]]) -> None:
    """For as long as they make progress. Thousands of deletions at once would crowd out others' runs."""
    busy = select(func.count(), func.sum(threads.c.head)).where(
        threads.c.key.in_([thread.key for thread in begun]), threads.c.due_at.is_not(None)
    )
    before, give_up_at = None, 0.0
    while await goes_on():
        async with ports.database.connect() as connection:
            count, heads = (await connection.execute(busy)).one()
        if heads != before:
            before, give_up_at = heads, clock.now() + _PATIENCE_SECONDS
        if not count or clock.now() > give_up_at:
            return
        await asyncio.sleep(_POLL_SECONDS)
