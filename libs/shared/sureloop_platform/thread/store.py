"""The thread log in SQL.

Clients send their tools, context and state with every run. So `RunAccepted` is read without those, unless a
method says otherwise.
"""

import json
import logging
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Column, Executable, Table, bindparam, delete, func, select, true, tuple_, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import IntegrityError

from sureloop.database.engine import Database
from sureloop.database.statements import Statement
from sureloop.protocol.values import Thread
from sureloop.runtime import clock
from sureloop_platform.db.tables import (
    approvals,
    audit,
    child_effects,
    deciders,
    entries,
    feedback,
    handovers,
    memories,
    schedules,
    threads,
    triggered,
)
from sureloop_platform.db.upserts import Records
from sureloop_platform.thread import queries, search
from sureloop_platform.thread.entries import (
    DELETED,
    Entry,
    FilesErased,
    RunAccepted,
    RunOpening,
    RunRefused,
    ThreadDeleted,
)
from sureloop_platform.thread.fold import fold
from sureloop_platform.thread.formats import read_entry, read_state, rebuilt_state
from sureloop_platform.thread.state import EMPTY, State, Status
from sureloop_platform.thread.waits import OnApprover, OnUser, waits
from sureloop_platform.users.accounts import Admission
from sureloop_platform.users.ids import account_key

logger = logging.getLogger(__name__)

_NO_DEADLINE = 1e18
_APP_DATA = {"tools", "context"}
_FOLLOWING_ENTRIES, _FOLLOWING_BYTES = 200, 256 * 1024
_MOST_VERSIONS, _MOST_CHANGES = 50, 1000


@dataclass(frozen=True)
class StoredThread:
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


class Listed(NamedTuple):
    thread_id: str
    agent: str
    title: str
    status: Status
    archived: bool
    updated_at: float


_LISTED = [threads.c[name] for name in Listed._fields]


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
        is_copy: bool = False,
        records: Records | None = None,
        admission: Admission | None = None,
    ) -> bool:
        """Add entries, with the state and the rows of other tables that they lead to.

        False if another append came first, or too late, or if the user of `admission` has been erased since.
        """
        records = records or {}
        row = {f"new_{name}": value for name, value in _thread_row(thread, state, due_at, new[-1].at).items()}
        row |= {
            "old_head": 0 if is_copy else state.head - len(new),
            "not_after": _NO_DEADLINE if not_after is None else not_after,
            "account": account_key(admission.user_id) if admission else "",
            "erasures": admission.erasures if admission else 0,
        }
        rows = [_entry_row(entry) for entry in new]

        def in_two_steps(connection: sqlite3.Connection) -> bool:
            if not connection.execute(*queries.ADVANCE_HEAD.bound(True, row)).fetchall():
                return False
            for values in rows:
                connection.execute(*queries.INSERT_ENTRY.bound(True, values | {"thread": thread.key}))
            for table in records:
                for record in records[table]:
                    connection.execute(*queries.upsert_into(table).bound(True, record))
            return True

        try:
            if self._database.is_sqlite:
                return await self._database.write_sqlite(in_two_steps)
            row |= _arrays(entries, queries.ENTRY_COLUMNS, rows)
            for table in records:
                row |= _arrays(table, table.c, records[table])
            return bool(await self._database.fetch(queries.append_at_once(tuple(records)), **row))
        except IntegrityError:
            # The append that came first was to another thread, for the same event.
            if triggered in records and await self.triggered_in(records[triggered][0]["run_id"]):
                return False
            for claim in records.get(child_effects, ()):
                if claim["effect_key"] in await self.effects_of_family(claim["family"]):
                    return False
            raise

    async def erase(self, thread: Thread, through: int) -> None:
        """Leave each run's id, so that a request which comes again starts nothing.

        Entries about deletions stay, since the fold needs them. They belong to no turn, and hold no words.
        """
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
            .values(turn=0, body=bindparam("marker"), app_data=None)
        )
        async with self._database.transaction() as connection:
            words = delete(entries).where(*old, entries.c.opens_run.is_(None), entries.c.turn > 0)
            if not (await connection.execute(words)).rowcount:
                # Another replica has done it, so any rows under this id are a later conversation's.
                return
            await connection.execute(blank, markers)
            for statement in (*search.erasure_of(self._database, thread.key), *_erasure_of_records(thread)):
                await connection.execute(statement)

    async def drop(self, thread: Thread) -> None:
        """Leave no trace, for a thread whose id never comes again."""
        async with self._database.transaction() as connection:
            await connection.execute(delete(entries).filter_by(thread=thread.key))
            await connection.execute(delete(threads).filter_by(key=thread.key))

    async def bury(self, thread: Thread, head: int) -> bool:
        """Leave a tombstone that names nobody. False if the thread has changed.

        With no row at all, a new conversation under this id would get the old one's numbers. Its folder
        would then be marked as erased, and a stale append of the old one's could succeed.
        """
        async with self._database.transaction() as connection:
            logged = await connection.scalar(select(func.max(entries.c.seq)).filter_by(thread=thread.key))
            seq = max(head, logged or 0)
            last: list[Entry] = [ThreadDeleted(seq=seq + 1), FilesErased(seq=seq + 2, epoch=0)]
            row = _thread_row(thread, fold(last), None, 0) | {"user_id": "", "thread_id": "", "indexed": True}
            unchanged = update(threads).filter_by(key=thread.key, head=head)
            if not (await connection.execute(unchanged.values(row))).rowcount:
                return False
            await connection.execute(delete(entries).filter_by(thread=thread.key))
            await connection.execute(entries.insert().values(thread=thread.key), [*map(_entry_row, last)])
            for statement in (*search.erasure_of(self._database, thread.key), *_erasure_of_records(thread)):
                await connection.execute(statement)
        return True

    async def reschedule(self, thread: Thread, seen: StoredThread, due_at: float | None) -> bool:
        """Move an unchanged thread's due time. Of several sweepers, one gets True."""
        unchanged = (threads.c.head == seen.state.head, threads.c.due_at == seen.due_at)
        statement = update(threads).where(threads.c.key == thread.key, *unchanged).values(due_at=due_at)
        async with self._database.write_promptly() as connection:
            return (await connection.execute(statement)).rowcount == 1

    async def renew(self, attempts: Collection[tuple[Thread, str]], until: float) -> set[str]:
        """Extend these attempts' leases, and return the ids of those that are still current."""
        ours = (
            threads.c.key.in_([thread.key for thread, _ in attempts]),
            threads.c.attempt_id.in_([attempt_id for _, attempt_id in attempts]),
        )
        statement = update(threads).where(*ours).values(due_at=until).returning(threads.c.attempt_id)
        async with self._database.write_promptly() as connection:
            return set((await connection.execute(statement)).scalars())

    async def head(self, thread: Thread) -> StoredThread:
        """Raises `Unreadable` for a thread that this release must leave alone."""
        [(stored, seq, due_at, now)] = await self._database.fetch(queries.HEAD, key=thread.key)
        state = read_state(stored or "") if seq else EMPTY
        if state is None or state.head != seq:
            state = await self._rebuild(thread, seq)
        return StoredThread(state, due_at, now)

    async def _rebuild(self, thread: Thread, seq: int) -> State:
        logger.warning("The stored state of thread %s is damaged, so it is rebuilt from its log", thread.key)
        log = [entry for entry in await self.after(thread, 0, limit=seq) if entry.seq <= seq]
        state = rebuilt_state(log, seq)
        # Unless it has a due time, it is due at once, so that a sweeper works out what it is owed.
        row = _thread_row(thread, state, clock.now(), max((entry.at for entry in log), default=0))
        changes = row | {"due_at": func.coalesce(threads.c.due_at, row["due_at"])}
        insert = (sqlite if self._database.is_sqlite else postgresql).insert(threads).values(row)
        statement = insert.on_conflict_do_update(
            index_elements=["key"], set_=changes, where=threads.c.head <= seq
        )
        async with self._database.write() as connection:
            await connection.execute(statement)
        return state

    async def overdue(self, now: float, limit: int) -> list[Thread]:
        rows = await self._database.fetch(queries.OVERDUE, now=now, limit=limit)
        return [Thread(user_id=user_id, id=thread_id) for user_id, thread_id in rows]

    async def census(self, overdue_before: float) -> dict[str, int]:
        """How many threads are in each of some states. Only unfinished ones are read."""
        states = {
            "awaiting_approval": threads.c.awaits_approval,
            "with_staff": threads.c.status == "with_staff",
            "overdue": threads.c.due_at < overdue_before,
        }
        counts = select(*(func.count().filter(it) for it in states.values()))
        [row] = await self._rows(counts.where(threads.c.due_at.is_not(None)))
        return dict(zip(states, row, strict=True))

    async def known(self, thread: Thread, run_id: str, message_ids: Collection[str]) -> Known:
        ids = json.dumps(list(message_ids)) if self._database.is_sqlite else list(message_ids)
        rows = await self._database.fetch(queries.KNOWN, key=thread.key, run_id=run_id, ids=ids)
        # Of the versions of an edited message, the latest counts.
        turns = {id_: turn for id_, turn in sorted(rows, key=lambda row: row[1]) if id_}
        return Known(run=any(id_ is None for id_, _ in rows), messages=turns)

    async def opening(self, thread: Thread, run_id: str) -> RunOpening | None:
        found = await self._entries(thread, queries.OPENING, id=run_id)
        return found[0] if found and isinstance(found[0], RunOpening) else None

    async def triggered_in(self, run_id: str) -> str | None:
        """The key of the thread in which a trigger has opened this run, however long ago."""
        rows = await self._database.fetch(queries.TRIGGERED, run_id=run_id)
        return rows[0][0] if rows else None

    async def effects_of_family(self, family: str) -> dict[str, str]:
        """By effect key: the key of the child thread that sent that write."""
        columns = child_effects.c.effect_key, child_effects.c.thread
        return dict(map(tuple, await self._rows(select(*columns).filter_by(family=family))))

    async def message(self, thread: Thread, message_id: str) -> Entry | None:
        return next(iter(await self._entries(thread, queries.MESSAGE, id=message_id, limit=1)), None)

    async def versions(self, thread: Thread, message_id: str) -> list[Entry]:
        """A message has several if an edit kept its id. These are the newest."""
        return await self._entries(thread, queries.MESSAGE, id=message_id, limit=_MOST_VERSIONS)

    async def named(self, key: str) -> Thread | None:
        rows = await self._rows(select(threads.c.user_id, threads.c.thread_id).filter_by(key=key))
        return next((Thread(user_id=user_id, id=thread_id) for user_id, thread_id in rows), None)

    async def named_alike(self, like: Thread) -> list[Thread]:
        """The user's threads whose ids begin with this one's."""
        ours = threads.c.user_id == like.user_id, threads.c.thread_id.startswith(like.id)
        rows = await self._rows(select(threads.c.thread_id).where(*ours))
        return [Thread(user_id=like.user_id, id=thread_id) for (thread_id,) in rows]

    async def after(self, thread: Thread, seq: int, limit: int = 500) -> list[Entry]:
        """Each entry whole."""
        return await self._entries(thread, queries.AFTER, seq=seq, limit=limit)

    async def following(self, thread: Thread, seq: int) -> tuple[list[Entry], bool]:
        """The next entries, few enough for every stream to hold, and whether there may be more."""
        rows = await self._database.fetch(
            queries.FOLLOWING, key=thread.key, seq=seq, limit=_FOLLOWING_ENTRIES, bytes=_FOLLOWING_BYTES
        )
        has_more = len(rows) == _FOLLOWING_ENTRIES or any(total >= _FOLLOWING_BYTES for _, total in rows)
        return [read_entry(body) for body, _ in rows], has_more

    async def turns(self, thread: Thread, first: int, last: int, whole_run: str = "") -> list[Entry]:
        """In the order of the conversation, where a queued message follows the answer it waited for.

        The run whose id is `whole_run` comes with its tools and context.
        """
        return await self._entries(thread, queries.TURNS, first=first, last=last, run_id=whole_run)

    async def sizes(self, thread: Thread, first: int, last: int) -> dict[int, int]:
        """The bytes that reading each of these turns would take."""
        rows = await self._database.fetch(queries.SIZES, key=thread.key, first=first, last=last)
        return {row[0]: row[1] for row in rows}

    async def newest_turns(self, thread: Thread, last: int, count: int, size: int) -> tuple[int, list[Entry]]:
        """Up to `count` turns within `size` bytes, but at least one. The first one's number comes too."""
        oldest = max(1, last - count + 1)
        sizes, first = await self.sizes(thread, oldest, last), last
        size -= sizes.get(last, 0)
        while first > oldest and (size := size - sizes.get(first - 1, 0)) >= 0:
            first -= 1
        return first, await self.turns(thread, max(1, first), last)

    async def listing(
        self, user_id: str, before: tuple[float, str] | None, limit: int, words: str = "", **equal: object
    ) -> list[Listed]:
        """The latest changed first. `equal` are the values that columns must have."""
        order = (threads.c.updated_at, threads.c.thread_id)
        query = select(*_LISTED).filter_by(deleted=False, **equal)
        query = query.where(tuple_(*order) < before if before else true())
        if words:
            await search.update_index(self._database, user_id)
            # As an expression, so that the planner starts from the matches, not from the user's rows.
            query = query.where(
                search.holding(self._database, user_id, words), threads.c.user_id + "" == user_id
            )
        else:
            query = query.filter_by(user_id=user_id)
        rows = await self._rows(query.order_by(*(column.desc() for column in order)).limit(limit))
        return [Listed(*row) for row in rows]

    async def changes(self, user_id: str, since: float) -> list[tuple[Listed, bool]]:
        """The latest threads to have changed, and whether it is deleted."""
        query = (
            select(*_LISTED, threads.c.deleted).filter_by(user_id=user_id).where(threads.c.updated_at > since)
        )
        rows = await self._rows(query.order_by(threads.c.updated_at.desc()).limit(_MOST_CHANGES))
        return [(Listed(*row[:-1]), row[-1]) for row in reversed(rows)]

    async def summary(self, thread: Thread) -> Listed:
        [row] = await self._rows(select(*_LISTED).filter_by(key=thread.key))
        return Listed(*row)

    async def _entries(self, thread: Thread, statement: Statement, **values: Any) -> list[Entry]:
        rows = await self._database.fetch(statement, key=thread.key, **values)
        return [read_entry(*row) for row in rows]

    async def _rows(self, query: Executable, **parameters: Any) -> Sequence[Any]:
        async with self._database.connect() as connection:
            return (await connection.execute(query, parameters)).all()


def _arrays(
    table: Table, columns: Iterable[Column[Any]], rows: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    return {queries.array_name(table, column): [row[column.name] for row in rows] for column in columns}


def _erasure_of_records(thread: Thread) -> list[Executable]:
    """The audit keeps its rows, or a user could hide what they had done. They lose their words."""
    ours = {"user_id": thread.user_id, "thread_id": thread.id}
    return [
        delete(approvals).filter_by(**ours),
        delete(feedback).filter_by(**ours),
        delete(deciders).filter_by(**ours),
        delete(schedules).filter_by(**ours),
        delete(memories).filter_by(**ours),
        delete(handovers).filter_by(**ours),
        delete(child_effects).filter_by(thread=thread.key),
        update(audit).filter_by(**ours).values(thread_id=None, arguments=audit.c.numbers),
    ]


def _thread_row(thread: Thread, state: State, due_at: float | None, updated_at: float) -> dict[str, Any]:
    # A child's questions for the user are its root's.
    counted = OnApprover if thread.is_child else OnUser | OnApprover
    return {
        "key": thread.key,
        "user_id": thread.user_id,
        "thread_id": thread.id,
        "head": state.head,
        "state": state.model_dump_json(exclude_none=True),
        "attempt_id": state.turn.attempt.id if state.turn and state.turn.attempt else None,
        "due_at": due_at,
        "updated_at": updated_at,
        "title": state.title if state.exists else "",
        "agent": state.agent,
        "status": state.status,
        "deleted": not state.exists or thread.is_hidden,
        "archived": state.archived,
        "indexed": False,
        "awaits_approval": any(isinstance(wait, counted) for wait in waits(state)),
        "has_unknown_calls": bool(state.doubts),
    }


def _entry_row(entry: Entry) -> dict[str, Any]:
    apart = _APP_DATA if isinstance(entry, RunAccepted) and (entry.tools or entry.context) else None
    return {
        "seq": entry.seq,
        "turn": entry.turn,
        "opens_run": entry.run_id if isinstance(entry, RunOpening) else None,
        "message_id": getattr(entry, "message_id", None),
        "body": entry.model_dump_json(exclude=apart),
        "app_data": apart and entry.model_dump_json(include=apart),
    }
