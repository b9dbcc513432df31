"""Putting a pseudonym in the place of an erased approver's id, in other users' logs."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from pydantic_core import to_json
from sqlalchemy import delete, func, select, update

from sureloop.protocol.values import Thread
from sureloop.runtime import clock
from sureloop_platform.db.tables import deciders, entries, threads
from sureloop_platform.ports import Ports
from sureloop_platform.thread.entries import ThreadChanged
from sureloop_platform.thread.fold import apply
from sureloop_platform.thread.formats import Unreadable
from sureloop_platform.thread.state import State
from sureloop_platform.thread.store import ThreadLog
from sureloop_platform.users.ids import pseudonym

_PAGE = 50


async def unname_decider(ports: Ports, user_id: str, goes_on: Callable[[], Awaitable[bool]]) -> None:
    # As a `Decider` is stored. Inside any text its quotes would be escaped, so no one's words are changed.
    old, new = (f'"user_id":{to_json(name).decode()}' for name in (user_id, pseudonym(user_id)))
    page = select(deciders.c.user_id, deciders.c.thread_id).filter_by(decider=user_id).limit(_PAGE)
    while True:
        async with ports.database.connect() as connection:
            rows = (await connection.execute(page)).all()
        if not (rows and await goes_on()):
            return
        for owner, thread_id in rows:
            thread = Thread(user_id=owner, id=thread_id)
            with suppress(Unreadable):
                await _change_state(ports.log, thread, old, new)
            async with ports.database.transaction() as connection:
                for key, text in ((threads.c.key, threads.c.state), (entries.c.thread, entries.c.body)):
                    naming = update(key.table).where(key == thread.key, text.contains(old, autoescape=True))
                    await connection.execute(naming.values({text: func.replace(text, old, new)}))
                await connection.execute(
                    delete(deciders).filter_by(user_id=owner, thread_id=thread_id, decider=user_id)
                )


async def _change_state(log: ThreadLog, thread: Thread, old: str, new: str) -> None:
    """For a call that is still pending. It takes an append, or a worker could write the old state back."""
    while old in (text := (stored := await log.head(thread)).state.model_dump_json()):
        entry = ThreadChanged(seq=stored.state.head + 1, at=clock.now())
        after = apply(State.model_validate_json(text.replace(old, new)), entry)
        if await log.append(thread, [entry], after, stored.due_at):
            return
