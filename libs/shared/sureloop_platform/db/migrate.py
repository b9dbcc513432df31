"""Creates and upgrades the platform's tables."""

from pathlib import Path

from sureloop.database.engine import Database
from sureloop.database.migrate import Revisions, is_behind, upgrade
from sureloop.runtime.errors import SetupError

PLATFORM = Revisions(Path(__file__).with_name("migrations"), "sureloop_version", numbered=True)


async def upgrade_platform(database: Database) -> None:
    await upgrade(database, PLATFORM)


async def require_platform(database: Database) -> None:
    if await is_behind(database, PLATFORM):
        raise SetupError("The database's tables are missing or out of date. Run: sureloop migrate")
