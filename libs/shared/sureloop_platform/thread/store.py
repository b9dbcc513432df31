"""The thread log in SQL."""

import json
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    ARRAY,
    ClauseElement,
    ColumnElement,
    Double,
    Executable,
    Integer,
    Text,
    any_,
    bindparam,
    delete,
    exists,
    func,
    literal,
    select,
    true,
    tuple_,
    union_all,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite

from sureloop.database.engine import Database, DatabaseClock
from sureloop.database.statements import Statement
from sureloop.protocol.values import Thread
from sureloop_platform.db.tables import entries, threads
from sureloop_platform.thread.entries import DELETED, ENTRY, Entry, RunOpening, RunRefused
from sureloop_platform.thread.state import State

_NO_DEADLINE = 1e18
_ENTRY_COLUMNS = [column for column in entries.c if column.name != "thread"]


@dataclass(frozen=True)
class Head:
    """A thread as it stands. One that does not exist has an empty state."""

    state: State
    due_at: float | None
    database_time: float

    @property
    def exists(self) -> bool:
        return self.state.exists


@dataclass(frozen=True)
class Known:
    """Which of some ids a thread already holds. `messages` gives each one's turn."""

    run: bool
    messages: dict[str, int]


@dataclass(frozen=True)
class Listed:
    thread_id: str
    state: State
    updated_at: float


class ThreadLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def append(
        self,
        thread: Thread,
        new: Sequence[Entry],
        state: State,
        due_at: float | None,
        *,
        not_after: float | None = None,
    ) -> bool:
        """Add entries, with the state that they lead to. False if another append came first, or too late."""
        row = {
            "new_key": thread.key,
            "new_user_id": thread.user_id,
            "new_thread_id": thread.id,
            "new_head": state.head,
            "new_state": state.model_dump_json(exclude_none=True),
            "new_attempt_id": state.turn.attempt.id if state.turn and state.turn.attempt else None,
            "new_due_at": due_at,
            "new_updated_at": new[-1].at,
            "old_head": state.head - len(new),
            "not_after": _NO_DEADLINE if not_after is None else not_after,
        }
        rows = [_entry_row(entry) for entry in new]

        def in_two_steps(connection: sqlite3.Connection) -> bool:
            if not connection.execute(*_ADVANCE_HEAD.bound(True, row)).fetchall():
                return False
            for values in rows:
                connection.execute(*_INSERT_ENTRY.bound(True, values | {"thread": thread.key}))
            return True

        if self._database.is_sqlite:
            return await self._database.write_sqlite(in_two_steps)
        columns = {f"all_{column.name}": [r[column.name] for r in rows] for column in _ENTRY_COLUMNS}
        return bool(await self._database.fetch(_APPEND_AT_ONCE, **row, **columns))

    async def erase(self, thread: Thread, through: int) -> None:
        """Leave only each run's id, so that a request which comes again starts nothing."""
        old = (entries.c.thread == thread.key, entries.c.seq <= through)
        runs = await self._rows(
            select(entries.c.seq, entries.c.opens_run).where(*old, entries.c.opens_run.is_not(None))
        )
        markers = [
            {
                "at": seq,
                "marker": RunRefused(
                    seq=seq, run_id=run_id, code="invalid_input", message=DELETED
                ).model_dump_json(),
            }
            for seq, run_id in runs
        ]
        blank = (
            update(entries)
            .where(*old, entries.c.seq == bindparam("at"))
            .values(turn=0, body=bindparam("marker"))
        )
        async with self._database.transaction() as connection:
            await connection.execute(delete(entries).where(*old, entries.c.opens_run.is_(None)))
            await connection.execute(blank, markers)

    async def reschedule(self, thread: Thread, seen: Head, due_at: float | None) -> bool:
        """Move an unchanged thread's due time. Of several sweepers, one gets True."""
        unchanged = (threads.c.head == seen.state.head, threads.c.due_at == seen.due_at)
        statement = update(threads).where(threads.c.key == thread.key, *unchanged).values(due_at=due_at)
        async with self._database.write() as connection:
            return (await connection.execute(statement)).rowcount == 1

    async def renew(self, attempts: Collection[tuple[Thread, str]], until: float) -> set[str]:
        """Extend these attempts' leases, and return the ids of those that are still current."""
        ours = (
            threads.c.key.in_([thread.key for thread, _ in attempts]),
            threads.c.attempt_id.in_([attempt_id for _, attempt_id in attempts]),
        )
        statement = update(threads).where(*ours).values(due_at=until).returning(threads.c.attempt_id)
        async with self._database.write() as connection:
            return set((await connection.execute(statement)).scalars())

    async def head(self, thread: Thread) -> Head:
        [(state, due_at, now)] = await self._database.fetch(_HEAD, key=thread.key)
        return Head(State.model_validate_json(state) if state else State(), due_at, now)

    async def overdue(self, now: float, limit: int) -> list[Thread]:
        rows = await self._database.fetch(_OVERDUE, now=now, limit=limit)
        return [Thread(user_id=user_id, id=thread_id) for user_id, thread_id in rows]

    async def census(self, overdue_before: float) -> tuple[int, int]:
        """How many threads await an approval, and how many are overdue. Only unfinished ones are read."""
        asks = threads.c.state.contains('"phase":{"kind":"asked"')
        counts = select(func.count().filter(asks), func.count().filter(threads.c.due_at < overdue_before))
        [(waiting, overdue)] = await self._rows(counts.where(threads.c.due_at.is_not(None)))
        return waiting, overdue

    async def known(self, thread: Thread, run_id: str, message_ids: Collection[str]) -> Known:
        ids = json.dumps(list(message_ids)) if self._database.is_sqlite else list(message_ids)
        rows = await self._database.fetch(_KNOWN, key=thread.key, run_id=run_id, ids=ids)
        return Known(run=any(id_ is None for id_, _ in rows), messages={id_: t for id_, t in rows if id_})

    async def opening(self, thread: Thread, run_id: str) -> RunOpening | None:
        found = await self._entries(thread, _OPENING, id=run_id)
        return found[0] if found and isinstance(found[0], RunOpening) else None

    async def message(self, thread: Thread, message_id: str) -> Entry | None:
        return next(iter(await self._entries(thread, _MESSAGE, id=message_id)), None)

    async def after(self, thread: Thread, seq: int, limit: int = 500) -> list[Entry]:
        return await self._entries(thread, _AFTER, seq=seq, limit=limit)

    async def turns(self, thread: Thread, first: int, last: int) -> list[Entry]:
        """In the order of the conversation, where a queued message follows the answer it waited for."""
        return await self._entries(thread, _TURNS, first=first, last=last)

    async def listing(self, user_id: str, before: tuple[float, str] | None, limit: int) -> list[Listed]:
        order = (threads.c.updated_at, threads.c.thread_id)
        query = select(threads.c.thread_id, threads.c.state, threads.c.updated_at)
        query = query.where(threads.c.user_id == user_id, tuple_(*order) < before if before else true())
        rows = await self._rows(query.order_by(*(column.desc() for column in order)).limit(limit))
        return [Listed(id_, State.model_validate_json(state), at) for id_, state, at in rows]

    async def _entries(self, thread: Thread, statement: Statement, **values: Any) -> list[Entry]:
        rows = await self._database.fetch(statement, key=thread.key, **values)
        return [ENTRY.validate_json(body) for (body,) in rows]

    async def _rows(self, query: Executable, **parameters: Any) -> Sequence[Any]:
        async with self._database.connect() as connection:
            return (await connection.execute(query, parameters)).all()


def _entry_row(entry: Entry) -> dict[str, Any]:
    return {
        "seq": entry.seq,
        "turn": entry.turn,
        "opens_run": entry.run_id if isinstance(entry, RunOpening) else None,
        "message_id": getattr(entry, "message_id", None),
        "body": entry.model_dump_json(),
    }


def _advance_head(is_sqlite: bool) -> Any:
    """The only lock there is: the row changes only if its head is the one that was read."""
    values = [bindparam(f"new_{column.name}", type_=column.type) for column in threads.c]
    in_time = DatabaseClock() < bindparam("not_after", type_=Double)
    old_head = bindparam("old_head", type_=Integer)
    # A worker may remember a thread that a restored database never had.
    follows = (old_head == 0) | exists().where(threads.c.key == values[0])
    insert = (sqlite if is_sqlite else postgresql).insert(threads)
    statement = insert.from_select(threads.c.keys(), select(*values).where(in_time, follows))
    changing = ("head", "state", "attempt_id", "due_at", "updated_at")
    return statement.on_conflict_do_update(
        index_elements=[threads.c.key],
        set_={name: statement.excluded[name] for name in changing},
        where=(threads.c.head == old_head) & in_time,
    ).returning(threads.c.key)


def _append_at_once(_: bool) -> ClauseElement:
    """One statement, not a transaction: a worker that freezes half way must hold no row lock."""
    advanced = _advance_head(False).cte("advanced")
    arrays = [func.unnest(bindparam(f"all_{c.name}", type_=ARRAY(c.type))) for c in _ENTRY_COLUMNS]
    return (
        entries.insert()
        .from_select(entries.c.keys(), select(advanced.c.key, *arrays))
        .returning(entries.c.seq)
    )


def _select_head(_: bool) -> ClauseElement:
    always = select(literal(1)).subquery()
    thread = always.outerjoin(threads, threads.c.key == bindparam("key"))
    return select(threads.c.state, threads.c.due_at, DatabaseClock()).select_from(thread)


def _select_known(is_sqlite: bool) -> ClauseElement:
    found = select(entries.c.message_id, entries.c.turn).where(entries.c.thread == bindparam("key"))
    listed = (
        entries.c.message_id.in_(select(func.json_each(bindparam("ids")).table_valued("value").c.value))
        if is_sqlite
        else entries.c.message_id == any_(bindparam("ids", type_=ARRAY(Text)))
    )
    return union_all(found.where(entries.c.opens_run == bindparam("run_id")), found.where(listed))


def _select_entries(condition: ColumnElement[bool], *order: Any, limited: bool = False) -> Statement:
    query = select(entries.c.body).where(entries.c.thread == bindparam("key"), condition).order_by(*order)
    return Statement(lambda _: query.limit(bindparam("limit", type_=Integer)) if limited else query)


_ADVANCE_HEAD, _APPEND_AT_ONCE = Statement(_advance_head), Statement(_append_at_once)
_INSERT_ENTRY = Statement(lambda _: entries.insert())
_HEAD, _KNOWN = Statement(_select_head), Statement(_select_known)
_OVERDUE = Statement(
    lambda _: (
        select(threads.c.user_id, threads.c.thread_id)
        .where(threads.c.due_at <= bindparam("now"))
        .order_by(threads.c.due_at)
        .limit(bindparam("limit", type_=Integer))
    )
)
_OPENING = _select_entries(entries.c.opens_run == bindparam("id"))
_MESSAGE = _select_entries(entries.c.message_id == bindparam("id"))
_AFTER = _select_entries(entries.c.seq > bindparam("seq"), entries.c.seq, limited=True)
_TURNS = _select_entries(
    entries.c.turn.between(bindparam("first"), bindparam("last")), entries.c.turn, entries.c.seq
)
