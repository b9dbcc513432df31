"""Opening the platform's database, and finding things across every user's threads."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import ColumnElement, select

from sureloop.database.engine import Database
from sureloop.database.statements import DatabaseClock
from sureloop.protocol.values import Thread
from sureloop.runtime.errors import SetupError
from sureloop.telemetry.tracing import trace_id
from sureloop_cli.ops.on_call.output import Row, visible
from sureloop_cli.serve.migrate import embedded_database
from sureloop_platform.db.migrate import require_platform
from sureloop_platform.db.tables import entries, threads
from sureloop_platform.settings import Settings
from sureloop_platform.thread.entries import Entry, RunAccepted
from sureloop_platform.thread.formats import Unreadable, read_entry, read_state
from sureloop_platform.thread.state import State
from sureloop_platform.thread.store import ThreadLog
from sureloop_platform.users.ids import user_id_of
from sureloop_platform.users.tenancy import stored_tenancy

_PAGE = 500


@dataclass(frozen=True)
class Stored:
    thread: Thread
    # None if this release cannot read it.
    state: State | None
    due_at: float | None
    updated_at: float

    @property
    def names(self) -> Row:
        return {"key": self.thread.key, "user": self.thread.user_id, "thread": self.thread.id}


class Records:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.log = ThreadLog(database)

    async def now(self) -> float:
        async with self.database.connect() as connection:
            return (await connection.execute(select(DatabaseClock()))).scalar_one()

    async def threads(self, *conditions: ColumnElement[bool]) -> AsyncIterator[Stored]:
        after = ""
        while True:
            query = select(threads).where(threads.c.key > after, *conditions).order_by(threads.c.key)
            async with self.database.connect() as connection:
                rows = (await connection.execute(query.limit(_PAGE))).all()
            for row in rows:
                thread = Thread(user_id=row.user_id, id=row.thread_id)
                yield Stored(thread, await self._state(thread, row.state), row.due_at, row.updated_at)
            if len(rows) < _PAGE:
                return
            after = rows[-1].key

    async def _state(self, thread: Thread, stored: str) -> State | None:
        try:
            return read_state(stored) or (await self.log.head(thread)).state
        except Unreadable:
            return None

    async def find(self, name: Sequence[str], tenant: str | None = None) -> Stored:
        """By its key, or by its user and its id."""
        if len(name) == 2:
            is_default = tenant == (await stored_tenancy(self.database)).default_tenant
            key = Thread(user_id=user_id_of("" if is_default else tenant or "", name[0]), id=name[1]).key
        elif len(name) == 1 and re.fullmatch(r"[0-9a-fA-F]{32}", name[0]):
            key = name[0].lower()
        else:
            raise SetupError("Name a thread by its user and its id, or by the 32-digit key that logs carry.")
        if found := [stored async for stored in self.threads(threads.c.key == key)]:
            return found[0]
        raise SetupError(
            f"There is no thread {visible(' '.join(name))}. If you gave the client's id, put its user first. "
            "Where there are tenants, add --tenant."
        )

    async def entries(self, thread: Thread, *conditions: ColumnElement[bool]) -> list[Entry]:
        query = select(entries.c.body, entries.c.app_data).where(entries.c.thread == thread.key, *conditions)
        async with self.database.connect() as connection:
            rows = (await connection.execute(query.order_by(entries.c.seq))).all()
        try:
            return [read_entry(*row) for row in rows]
        except Unreadable:
            raise unreadable(thread) from None

    async def trace_of(self, thread: Thread, run_id: str) -> str | None:
        opening = await self.entries(thread, entries.c.opens_run == run_id)
        return next((trace_id(run.traceparent) for run in opening if isinstance(run, RunAccepted)), None)


def platform_url(settings: Settings, data: Path) -> str | None:
    """None rather than a new, empty database."""
    if settings.database_url or not (data / "sureloop.db").is_file():
        return settings.database_url
    return embedded_database(data, "sureloop")


@asynccontextmanager
async def open_records(settings: Settings, data: Path) -> AsyncIterator[Records]:
    if not (url := platform_url(settings, data)):
        raise SetupError(
            f"There is no database in {data}. For a cluster, set SURELOOP_DATABASE_URL. "
            "For `sureloop dev`, name its folder with --data."
        )
    database = Database(url, connections=1)
    try:
        await require_platform(database)
        yield Records(database)
    finally:
        await database.close()


def unreadable(thread: Thread) -> SetupError:
    return SetupError(f"Thread {thread.key} cannot be read. Use the release that the agent loops run.")
