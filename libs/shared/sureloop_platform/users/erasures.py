"""The record of each erasure that is under way. The gateway begins one, and any loop takes it further."""

import secrets
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Executable, bindparam, case, delete, func, literal, select, update
from sqlalchemy.dialects import postgresql, sqlite

from sureloop.database.engine import Database
from sureloop.database.statements import DatabaseClock, Statement
from sureloop.runtime import clock
from sureloop_platform.db import tables
from sureloop_platform.db.tables import accounts, approvals, audit, erasing_toolsets, erasure_calls, usage
from sureloop_platform.outbox import Outgoing
from sureloop_platform.users.ids import account_key, pseudonym, tenant_of
from sureloop_platform.users.quotas import day_of


class Erasure(NamedTuple):
    account: str
    number: int
    # Their pseudonym, once nothing is left but to scrub the database's files.
    user_id: str
    tenant: str | None
    since: float
    due_at: float
    waits_for: str | None

    @property
    def is_named(self) -> bool:
        return account_key(self.user_id) == self.account


class HookCall(NamedTuple):
    toolset: str
    call_id: str
    failures: int


_PASSING = ("erasing", "erasing_tenant", "erasing_since", "erasing_due_at", "erasing_waits_for")
_ALL = select(*(accounts.c[name] for name in ("key", "erasures", *_PASSING)))
_DUE_AT = accounts.c.erasing_due_at
_DUE = Statement(lambda _: _ALL.where(bindparam("now") >= _DUE_AT).order_by(_DUE_AT).limit(20))


class Erasures:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = sqlite.insert if database.is_sqlite else postgresql.insert

    async def begin(self, user_id: str, tenant: str | None) -> None:
        """One that is under way is enough, since the user has been able to add nothing."""
        values = {
            "erasing": user_id,
            "erasing_tenant": tenant,
            "erasing_since": DatabaseClock(),
            "erasing_due_at": 0,
        }
        first = self._insert(accounts).values(key=account_key(user_id), erasures=1, **values)
        again = values | {"erasures": accounts.c.erasures + 1}
        await self._write(
            first.on_conflict_do_update(
                index_elements=["key"], set_=again, where=accounts.c.erasing.is_distinct_from(user_id)
            )
        )

    async def due(self) -> list[Erasure]:
        return [Erasure(*row) for row in await self._database.fetch(_DUE, now=clock.now())]

    async def under_way(self, limit: int) -> list[Erasure]:
        """The oldest first."""
        query = _ALL.where(_DUE_AT.is_not(None)).order_by(accounts.c.erasing_since).limit(limit)
        return [Erasure(*row) for row in await self._rows(query)]

    async def claim(self, erasure: Erasure, until: float) -> bool:
        """Of several loops, one gets True. That only spares work, as every step is safe to repeat."""
        return await self._write(_row(erasure).where(erasure.due_at == _DUE_AT).values(erasing_due_at=until))

    async def put_off(self, erasure: Erasure, until: float, waits_for: str) -> bool:
        """False if it is over."""
        return await self._write(_row(erasure).values(erasing_due_at=until, erasing_waits_for=waits_for))

    async def remove_rows(self, erasure: Erasure, *, announce: bool = False) -> None:
        """All that is left once their threads have gone. The tenant's usage is counted in other rows."""
        user_id, day, name = erasure.user_id, day_of(clock.now()), pseudonym(erasure.user_id)
        ours = {"tenant": tenant_of(user_id), "user_id": user_id}
        today = select(func.sum(usage.c.input_tokens + usage.c.output_tokens)).filter_by(**ours, day=day)
        earlier = case((accounts.c.erased_day == day, accounts.c.erased_tokens), else_=0)
        spent = func.coalesce(today.scalar_subquery(), 0) + earlier
        unnamed = (
            _row(erasure).filter_by(erasing=user_id).values(erasing=name, erased_day=day, erased_tokens=spent)
        )
        own = (
            tables.profiles,
            tables.feedback,
            tables.deciders,
            tables.schedules,
            tables.memories,
            approvals,
        )
        async with self._database.transaction() as connection:
            if not (await connection.execute(unnamed)).rowcount:
                return
            for statement in (
                delete(usage).filter_by(**ours),
                *(delete(table).filter_by(user_id=user_id) for table in own),
                update(approvals).filter_by(decided_by=user_id).values(decided_by=name),
                update(audit)
                .filter_by(user_id=user_id)
                .values(
                    user_id=name,
                    thread_id=None,
                    numbers=None,
                    arguments=case((audit.c.agent.is_(None), audit.c.arguments)),
                ),
                update(audit).filter_by(decided_by=user_id).values(decided_by=name),
                update(audit).filter_by(about=user_id).values(about=name),
                delete(erasure_calls).filter_by(account=erasure.account),
            ):
                await connection.execute(statement)
            if announce:
                news = Outgoing.of("user.erased", erasure.account, clock.now(), user_id)
                await connection.execute(tables.webhooks.insert(), news._asdict())

    async def end(self, erasure: Erasure) -> None:
        await self._write(_row(erasure).values(dict.fromkeys(_PASSING)))

    async def note_toolsets(self, *, with_hook: Collection[str], without: Collection[str]) -> None:
        for name in with_hook:
            await self._write(self._insert(erasing_toolsets).values(toolset=name).on_conflict_do_nothing())
        await self.retire(without)

    async def retire(self, toolsets: Collection[str]) -> bool:
        """No erasure waits for these any more. False if none would have."""
        return await self._write(delete(erasing_toolsets).where(erasing_toolsets.c.toolset.in_(toolsets)))

    async def toolsets(self) -> set[str]:
        return {name for (name,) in await self._rows(select(erasing_toolsets))}

    async def open_calls(self, erasure: Erasure) -> list[HookCall]:
        """One for each toolset whose `on_erase` has yet to succeed."""
        toolsets = await self.toolsets()
        ours = select(erasure_calls).filter_by(account=erasure.account).order_by(erasure_calls.c.toolset)
        for toolset in toolsets - {row.toolset for row in await self._rows(ours)}:
            row = select(accounts.c.key, *map(literal, (toolset, _call_id(), False, 0)))
            row = row.where(*_is_current(erasure), accounts.c.erasing == erasure.user_id)
            await self._write(
                self._insert(erasure_calls).from_select(erasure_calls.c.keys(), row).on_conflict_do_nothing()
            )
        rows = await self._rows(ours.filter_by(done=False))
        return [HookCall(row.toolset, row.call_id, row.failures) for row in rows if row.toolset in toolsets]

    async def take_answer(self, user_id: str, call_id: str, *, succeeded: bool) -> None:
        """A ledger would repeat a failure for as long as the call kept its id."""
        call = update(erasure_calls).filter_by(account=account_key(user_id), call_id=call_id, done=False)
        await self._write(
            call.values(done=True)
            if succeeded
            else call.values(call_id=_call_id(), failures=erasure_calls.c.failures + 1)
        )

    async def _write(self, statement: Executable) -> bool:
        async with self._database.write_promptly() as connection:
            return (await connection.execute(statement)).rowcount > 0

    async def _rows(self, query: Executable) -> Sequence[Any]:
        async with self._database.connect() as connection:
            return (await connection.execute(query)).all()


def _is_current(erasure: Erasure) -> tuple[ColumnElement[bool], ...]:
    return accounts.c.key == erasure.account, accounts.c.erasures == erasure.number, _DUE_AT.is_not(None)


def _row(erasure: Erasure) -> Any:
    return update(accounts).where(*_is_current(erasure))


def _call_id() -> str:
    return f"call_{secrets.token_hex(12)}"
