"""Creates and upgrades the tables of a toolset's database: the ledger's, and the toolset's own."""

from pathlib import Path

from sureloop.database.engine import Database
from sureloop.database.migrate import Revisions, is_behind, upgrade
from sureloop.tools.toolset import Toolset

LEDGER = Revisions(Path(__file__).with_name("migrations"), "sureloop_ledger_version", numbered=True)


async def upgrade_toolset(database: Database, toolset: Toolset) -> None:
    for revisions in _revisions_of(toolset):
        await upgrade(database, revisions)


async def toolset_is_behind(database: Database, toolset: Toolset) -> bool:
    return any([await is_behind(database, revisions) for revisions in _revisions_of(toolset)])


def _revisions_of(toolset: Toolset) -> list[Revisions]:
    return [LEDGER, *filter(None, [toolset.revisions])]
