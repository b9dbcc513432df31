"""Runs in SQL. Every change takes its run's lock first, so calls that overlap or repeat add no duplicate."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncConnection

from sureloop import ToolContext, ToolError

from .settings import Budgets, Rules
from .state import Candidate, Page, Run, State
from .tables import candidates, pages, runs

_Rows = dict[tuple[sa.Table, str, Any], dict[str, Any]]


async def create_run(ctx: ToolContext, topic: str, audience: str, rules: Rules, budgets: Budgets) -> Run:
    """A request has one run, however often it is asked for, so the model cannot renew a budget."""
    run = Run(
        run_id=_requests_run_id(ctx),
        user_id=ctx.user_id,
        thread_key=_thread_key(ctx),
        topic=topic,
        audience=audience,
        rules=rules,
        budgets=budgets,
        created_at=ctx.requested_at.timestamp(),
    )
    with suppress(IntegrityError):
        async with ctx.transaction() as db:
            await db.execute(runs.insert(), run.model_dump())
    return await Store(ctx, run.run_id).run()


async def delete_run(db: AsyncConnection, run_id: str) -> bool:
    """Its pages and candidates go with it, by their foreign keys."""
    return (await db.execute(runs.delete().where(runs.c.run_id == run_id))).rowcount == 1


async def export_runs(ctx: ToolContext) -> dict[str, list[dict[str, Any]]]:
    """What the user asked for, and what was searched and judged for them."""
    own = sa.select(runs.c.run_id).where(runs.c.user_id == ctx.user_id)
    judged = ("run_id", "aweme_id", "caption", "author", "grade", "reason")
    queries = {
        "runs": sa.select(*runs.c["run_id", "topic", "audience", "status", "created_at"]),
        "searches": sa.select(*pages.c["run_id", "provider", "query", "page_number"]),
        "candidates": sa.select(*candidates.c[judged]),
    }
    return {
        name: [
            dict(row)
            for row in (await ctx.db.execute(query.where(query.selected_columns.run_id.in_(own)))).mappings()
        ]
        for name, query in queries.items()
    }


async def erase_runs(ctx: ToolContext) -> None:
    await ctx.db.execute(runs.delete().where(runs.c.user_id == ctx.user_id))


class Store:
    """One of the caller's own runs. A call's concurrent tasks may share it."""

    def __init__(self, ctx: ToolContext, run_id: str) -> None:
        self._ctx = ctx
        self.run_id = run_id
        self._is_this = (runs.c.run_id == run_id) & (runs.c.user_id == ctx.user_id)
        self._connection_free = asyncio.Lock()

    @classmethod
    async def current(cls, ctx: ToolContext, run_id: str) -> Self:
        """Only a thread's newest run can change, so an older one's audit cannot stand in for it."""
        if (newest := await current_run_id(ctx)) != run_id:
            raise ToolError(
                f"That is not this conversation's run. Use run_id {newest}."
                if newest
                else "This request has no run. Call create_video_discovery_run first."
            )
        return cls(ctx, run_id)

    async def run(self, *, lock: bool = False) -> Run:
        query = runs.select().where(self._is_this)
        row = (await self._ctx.db.execute(query.with_for_update() if lock else query)).mappings().first()
        if row is None:
            raise ToolError("You have no run with this run_id. Use the one from create_video_discovery_run.")
        return Run.model_validate(row)

    async def read(self) -> State:
        async with self._connection_free:
            return await self._load(await self.run())

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[State]:
        """Saves what the block changes. A change to a page or a candidate voids the run's audit."""
        async with self._connection_free, self._ctx.transaction():
            state = await self._load(await self.run(lock=True))
            run_before, rows_before = state.run.model_dump(), _rows(state)
            yield state
            if await self._save(rows_before, _rows(state)):
                state.run.status = "open"
            if changes := _differences(run_before, state.run.model_dump()):
                await self._ctx.db.execute(runs.update().where(self._is_this).values(changes))

    async def add_billed_calls(self, count: int, *, limit: int) -> bool:
        """False, and nothing is added, if that would pass the limit."""
        total = runs.c.billed_calls + count
        async with self._connection_free:
            update = runs.update().where(self._is_this, total <= limit).values(billed_calls=total)
            return (await self._ctx.db.execute(update)).rowcount == 1

    async def _load(self, run: Run) -> State:
        async def rows(table: sa.Table) -> list[sa.RowMapping]:
            found = await self._ctx.db.execute(table.select().where(table.c.run_id == run.run_id))
            # Sorted here, because MySQL would copy each row's JSON into its small sort buffer.
            return sorted(found.mappings(), key=lambda row: row["id"])

        return State(
            run,
            [Page.model_validate(row) for row in await rows(pages)],
            {row["aweme_id"]: Candidate.model_validate(row) for row in await rows(candidates)},
        )

    async def _save(self, before: _Rows, after: _Rows) -> bool:
        for (table, key, value), row in after.items():
            if (old := before.get((table, key, value))) is None:
                await self._ctx.db.execute(table.insert(), {"run_id": self.run_id, **row})
            elif changes := _differences(old, row):
                this = (table.c.run_id == self.run_id) & (table.c[key] == value)
                await self._ctx.db.execute(table.update().where(this).values(changes))
        return before != after


async def current_run_id(ctx: ToolContext) -> str | None:
    """The thread's newest. A typed demand has its own topic and budgets, so no earlier run will do."""
    own = sa.select(runs.c.run_id).where(runs.c.thread_key == _thread_key(ctx))
    if ctx.input:
        own = own.where(runs.c.run_id == _requests_run_id(ctx))
    newest: str | None = await ctx.db.scalar(own.order_by(runs.c.created_at.desc()).limit(1))
    return newest


def _rows(state: State) -> _Rows:
    rows: _Rows = {(pages, "page_id", page.page_id): page.model_dump() for page in state.pages}
    return rows | {(candidates, "aweme_id", key): c.model_dump() for key, c in state.candidates.items()}


def _differences(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in new.items() if value != old[name]}


def _requests_run_id(ctx: ToolContext) -> str:
    return "vd_" + _digest(_thread_key(ctx), ctx.requested_at.timestamp())[:16]


def _thread_key(ctx: ToolContext) -> str:
    return _digest(ctx.user_id, ctx.thread_id)


def _digest(*parts: str | float) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
