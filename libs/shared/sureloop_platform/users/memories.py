"""The notes that agents keep about a user."""

import hashlib
from typing import NamedTuple

from sqlalchemy import delete, func, literal, select
from sqlalchemy.dialects import postgresql, sqlite

from sureloop.database.engine import Database
from sureloop.protocol.values import Thread
from sureloop.runtime import clock
from sureloop_platform.db.tables import memories, threads

MAX_NOTES = 100


class Note(NamedTuple):
    id: str
    text: str
    created_at: float
    thread_id: str


def note_id(user_id: str, text: str) -> str:
    """So a call that is sent again, or a fact that is told again, makes no second note."""
    return f"mem_{hashlib.sha256(repr((user_id, text.casefold())).encode()).hexdigest()[:20]}"


class Memories:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def of(self, user_id: str) -> list[Note]:
        """The newest first."""
        query = select(*memories.c[Note._fields]).filter_by(user_id=user_id)
        async with self._database.connect() as connection:
            rows = await connection.execute(query.order_by(memories.c.created_at.desc(), memories.c.id))
            return [Note(*row) for row in rows]

    async def add(self, thread: Thread, text: str) -> str | None:
        """Its id. None if the user has too many, or the thread is being deleted."""
        id_, user_id = note_id(thread.user_id, text), thread.user_id
        owned = select(func.count()).where(memories.c.user_id == user_id).scalar_subquery()
        row = select(
            literal(id_), threads.c.user_id, threads.c.thread_id, literal(text), literal(clock.now())
        )
        # The lock makes a deletion wait, so that its erasure finds this note.
        row = row.where(threads.c.key == thread.key, ~threads.c.deleted, owned < MAX_NOTES)
        insert = (sqlite if self._database.is_sqlite else postgresql).insert(memories)
        async with self._database.transaction() as connection:
            if not self._database.is_sqlite:
                # Or calls that come at once would not count each other's notes.
                await connection.execute(
                    select(func.pg_advisory_xact_lock(func.hashtext(f"notes:{user_id}")))
                )
            locking = row.with_for_update(read=True, of=threads)
            await connection.execute(insert.from_select(memories.c.keys(), locking).on_conflict_do_nothing())
            return id_ if await connection.scalar(select(memories.c.id).filter_by(id=id_)) else None

    async def delete(self, user_id: str, id_: str) -> bool:
        async with self._database.write() as connection:
            return (
                await connection.execute(delete(memories).filter_by(user_id=user_id, id=id_))
            ).rowcount > 0
