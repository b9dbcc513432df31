"""Schedules in SQL. An idle one is a row that no query reads."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Executable, bindparam, delete, func, literal, select, tuple_, update
from sqlalchemy.dialects import postgresql, sqlite

from sureloop.database.engine import Database
from sureloop.database.statements import Statement
from sureloop.protocol.record import replace
from sureloop.protocol.values import RESERVED, Caller, Thread
from sureloop.runtime import clock
from sureloop_platform.db.tables import schedules, threads
from sureloop_platform.schedules.timing import BadSchedule, first_firing, next_firing
from sureloop_platform.settings import Settings
from sureloop_platform.users.accounts import Admission

MAX_MESSAGE_CHARACTERS = 10_000

_ANY_DUE = Statement(
    lambda _: select(func.min(schedules.c.due_at)).where(schedules.c.due_at <= bindparam("now"))
)


class Schedule(NamedTuple):
    id: str
    user_id: str
    thread_id: str | None
    epoch: int | None
    agent: str
    message: str
    caller: str
    by_model: bool
    cron: str | None
    timezone: str
    next_at: float
    due_at: float | None
    created_at: float


_COLUMNS = [schedules.c[name] for name in Schedule._fields]


class TooMany(Exception):
    pass


def schedule_id(*cause: str) -> str:
    """The same for a repeat of the same cause."""
    return f"sch_{hashlib.sha256(repr(cause).encode()).hexdigest()[:24]}"


class Schedules:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self.claim_seconds = 2 * settings.lease_seconds
        self._most = settings.schedules_per_user
        self._shortest = settings.schedule_interval_seconds

    async def create(
        self,
        id_: str,
        user_id: str,
        caller: Caller,
        *,
        agent: str,
        message: str,
        at: str | None,
        cron: str | None,
        thread: tuple[str, int] | None,
        by_model: bool = False,
        admission: Admission | None = None,
    ) -> Schedule:
        """`thread` is an id and its epoch. A repeat gives the first. Raises `BadSchedule` or `TooMany`."""
        if made := await self.get(user_id, id_):
            return made
        if not message.strip() or len(message) > MAX_MESSAGE_CHARACTERS:
            raise BadSchedule("message", f"A message has 1 to {MAX_MESSAGE_CHARACTERS:,} characters.")
        now, (thread_id, epoch), cron = clock.now(), thread or (None, None), cron and " ".join(cron.split())
        next_at = first_firing(at, cron, caller.timezone, now, self._shortest)
        new = Schedule(
            id=id_,
            user_id=user_id,
            thread_id=thread_id,
            epoch=epoch,
            agent=agent,
            message=message,
            caller=_authority(caller),
            by_model=by_model,
            cron=cron or None,
            timezone=caller.timezone,
            next_at=next_at,
            due_at=next_at,
            created_at=now,
        )
        # Counted again once it is stored, since until then requests that come at once cannot see each other.
        insert = (sqlite if self._database.is_sqlite else postgresql).insert(schedules)
        owned = select(func.count()).where(schedules.c.user_id == user_id).scalar_subquery()
        row = select(*(literal(value, column.type) for value, column in zip(new, _COLUMNS, strict=True)))
        row = row.where(admission.holds()) if admission else row
        if by_model and thread_id:
            # A frozen loop may come to this after its user's erasure. The lock makes a deletion wait.
            key = Thread(user_id=user_id, id=thread_id).key
            lasting = select(threads.c.key).where(threads.c.key == key, ~threads.c.deleted)
            row = row.where(lasting.with_for_update(read=True).exists())
        await self._write(
            insert.from_select(_COLUMNS, row.where(owned < self._most)).on_conflict_do_nothing()
        )
        if not any(it.id == id_ for it in await self.listing(user_id, None, self._most, oldest=True)):
            await self.delete(user_id, id_)
            raise TooMany(f"A user may have {self._most} schedules. Delete one first.")
        return new

    async def get(self, user_id: str, id_: str) -> Schedule | None:
        return next(iter(await self._read(select(*_COLUMNS).filter_by(user_id=user_id, id=id_))), None)

    async def listing(
        self, user_id: str, before: tuple[float, str] | None, limit: int, *, oldest: bool = False
    ) -> list[Schedule]:
        order = schedules.c.created_at, schedules.c.id
        query = select(*_COLUMNS).filter_by(user_id=user_id).limit(limit)
        query = query.where(tuple_(*order) < before) if before else query
        return await self._read(query.order_by(*(it if oldest else it.desc() for it in order)))

    async def delete(self, user_id: str, id_: str) -> bool:
        return bool(await self._write(delete(schedules).filter_by(user_id=user_id, id=id_)))

    async def pause(self, user_id: str, id_: str | None = None) -> None:
        """Without an id, all of the user's."""
        which = {"id": id_} if id_ else {}
        await self._write(update(schedules).filter_by(user_id=user_id, **which).values(due_at=None))

    async def resume(self, paused: Schedule, caller: Caller) -> None:
        """With its owner's authority as it is now. One that fires once, and has been missed, does so now."""
        later = paused.cron and next_firing(paused.cron, paused.timezone, clock.now())
        next_at = later or paused.next_at
        values = {"caller": _authority(replace(caller, timezone=paused.timezone)), "next_at": next_at}
        await self._write(
            update(schedules).filter_by(id=paused.id, due_at=None).values(**values, due_at=next_at)
        )

    async def claim(self, limit: int, seconds: float) -> list[Schedule]:
        """Those that are due. Another replica takes them over if they are not `advance`d in that time."""
        now = clock.now()
        [(any_due,)] = await self._database.fetch(_ANY_DUE, now=now)
        if any_due is None:
            return []
        due = (
            select(schedules.c.id).where(schedules.c.due_at <= now).order_by(schedules.c.due_at).limit(limit)
        )
        claim = update(schedules).where(schedules.c.id.in_(due.with_for_update(skip_locked=True)))
        async with self._database.write() as connection:
            rows = await connection.execute(claim.values(due_at=now + seconds).returning(*_COLUMNS))
            return [Schedule(*row) for row in rows]

    async def lateness(self) -> float:
        """Of the one that has waited longest to fire. A claim moves `due_at`, but only so far."""
        now = clock.now()
        first = select(func.min(schedules.c.next_at)).where(schedules.c.due_at <= now + self.claim_seconds)
        async with self._database.connect() as connection:
            return max(0, now - (await connection.scalar(first) or now))

    async def advance(self, fired: Schedule, at: float) -> None:
        """To its first time after it fired, so that after downtime it fires once, however many it missed."""
        this = schedules.c.id == fired.id, schedules.c.next_at == fired.next_at
        if next_at := fired.cron and next_firing(fired.cron, fired.timezone, max(at, fired.next_at)):
            unpaused = schedules.c.due_at.is_not(None)
            await self._write(
                update(schedules).where(*this, unpaused).values(next_at=next_at, due_at=next_at)
            )
        else:
            await self._write(delete(schedules).where(*this))

    async def _read(self, query: Executable) -> list[Schedule]:
        async with self._database.connect() as connection:
            rows: Sequence[Any] = (await connection.execute(query)).all()
        return [Schedule(*row) for row in rows]

    async def _write(self, statement: Executable) -> int:
        async with self._database.write() as connection:
            return (await connection.execute(statement)).rowcount


def _authority(caller: Caller) -> str:
    """Nothing that runs unattended administers the platform."""
    scopes = tuple(scope for scope in caller.scopes if not scope.startswith(RESERVED))
    return replace(caller, scopes=scopes).model_dump_json()
