"""Tools that an operator has switched off."""

import time
from dataclasses import dataclass

from sqlalchemy import delete, select
from sqlalchemy.dialects import postgresql, sqlite

from sureloop.database.engine import Database
from sureloop_platform.db.tables import switches

POLL_SECONDS = 2


@dataclass(frozen=True)
class Switch:
    toolset: str
    tool: str
    reason: str
    at: float

    @property
    def name(self) -> str:
        return f"{self.toolset}.{self.tool}"


class Switches:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def all(self) -> list[Switch]:
        async with self._database.connect() as connection:
            rows = await connection.execute(select(switches).order_by(switches.c.toolset, switches.c.tool))
            return [Switch(*row) for row in rows]

    async def off(self, toolset: str, tool: str, reason: str) -> None:
        insert = sqlite.insert if self._database.is_sqlite else postgresql.insert
        statement = insert(switches).values(toolset=toolset, tool=tool, reason=reason, at=time.time())
        changes = {"reason": reason or switches.c.reason}
        async with self._database.write() as connection:
            await connection.execute(
                statement.on_conflict_do_update(index_elements=["toolset", "tool"], set_=changes)
            )

    async def on(self, toolset: str, tool: str) -> bool:
        """False if there was no such switch."""
        statement = delete(switches).where(switches.c.toolset == toolset, switches.c.tool == tool)
        async with self._database.write() as connection:
            return (await connection.execute(statement)).rowcount == 1
