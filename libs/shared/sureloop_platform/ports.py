"""The connections that the gateway and the loop both need, opened and closed in one place."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from sureloop.bus.port import Bus
from sureloop.database.engine import Database
from sureloop.runtime.errors import SetupError, wait_out
from sureloop.runtime.tasks import Tasks
from sureloop.storage import Storage
from sureloop_platform.catalog.switches import POLL_SECONDS, Switches
from sureloop_platform.catalog.toolsets import Catalog
from sureloop_platform.db.migrate import require_platform
from sureloop_platform.live import create_live
from sureloop_platform.live.port import Live
from sureloop_platform.settings import Settings
from sureloop_platform.thread.store import ThreadLog


@dataclass(frozen=True)
class Ports:
    bus: Bus
    database: Database
    log: ThreadLog
    live: Live
    catalog: Catalog
    # Without it, results stay in the log and files are refused.
    storage: Storage | None = None

    async def check(self) -> None:
        """Redis and storage are left out: most runs finish without them."""
        await self.database.check()
        await self.bus.check()


@asynccontextmanager
async def open_ports(settings: Settings, bus: Bus, database_url: str) -> AsyncIterator[Ports]:
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(Database(database_url))
        await wait_out(partial(require_platform, database))
        live = create_live(settings)
        stack.push_async_callback(live.close)
        catalog = Catalog()
        stack.push_async_callback(await wait_out(partial(bus.watch_manifests, catalog.hear)))
        chores = Tasks()
        stack.push_async_callback(chores.close)
        await wait_out(partial(_read_switches, database, catalog))
        chores.repeat(POLL_SECONDS, partial(_read_switches, database, catalog))
        storage = None
        if settings.storage_url:
            if settings.service_secret is None:
                raise SetupError("With SURELOOP_STORAGE_URL, set SURELOOP_SERVICE_SECRET as storage has it.")
            storage = Storage(
                settings.storage_url, settings.service_secret.get_secret_value(), settings.ca_file
            )
            stack.push_async_callback(storage.close)
        yield Ports(bus, database, ThreadLog(database), live, catalog, storage)


async def _read_switches(database: Database, catalog: Catalog) -> None:
    catalog.switched_off = frozenset(switch.name for switch in await Switches(database).all())
