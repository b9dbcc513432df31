"""The connections that the gateway and the loop both need, opened and closed in one place."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from sureloop.bus import create_bus
from sureloop.bus.port import Bus
from sureloop.catalog import Catalog
from sureloop.database import Database
from sureloop.live import create_live
from sureloop.live.port import Live
from sureloop.log.store import ThreadLog
from sureloop.migrate import require_platform
from sureloop.outages import wait_out
from sureloop.settings import Settings


@dataclass(frozen=True)
class Ports:
    bus: Bus
    database: Database
    log: ThreadLog
    live: Live
    catalog: Catalog

    async def check(self) -> None:
        """Redis is left out: runs finish without it."""
        await self.database.check()
        await self.bus.check()


@asynccontextmanager
async def open_bus(settings: Settings) -> AsyncIterator[Bus]:
    bus = create_bus(settings)
    await wait_out(bus.start)
    try:
        yield bus
    finally:
        await bus.close()


@asynccontextmanager
async def open_ports(settings: Settings, bus: Bus, database_url: str) -> AsyncIterator[Ports]:
    async with AsyncExitStack() as stack:
        database = Database(database_url)
        stack.push_async_callback(database.close)
        await wait_out(partial(require_platform, database))
        live = create_live(settings)
        stack.push_async_callback(live.close)
        catalog = Catalog()
        stack.push_async_callback(await wait_out(partial(bus.watch_manifests, catalog.hear)))
        yield Ports(bus, database, ThreadLog(database), live, catalog)
