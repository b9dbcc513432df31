import asyncio
import re
from functools import partial

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect, select, text

from sureloop import Toolset
from sureloop.database import migrate
from sureloop.database.engine import Database
from sureloop.protocol.values import Outcome
from sureloop.runtime.errors import SetupError, wait_out
from sureloop.tools.runner import ledger
from sureloop.tools.runner.tables import LEDGER, upgrade_toolset
from sureloop_platform.db import tables
from sureloop_platform.db.migrate import PLATFORM, require_platform, upgrade_platform

REVISION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = {revision!r}, {down!r}

def upgrade():
    op.create_table({table!r}, sa.Column("id", sa.Integer, primary_key=True))
    {then}
"""


@pytest.fixture
async def database(empty_url):
    database = Database(empty_url)
    yield database
    await database.close()


def write_revision(folder, revision, down, table, then=""):
    folder.mkdir(exist_ok=True)
    (folder / f"{revision}.py").write_text(
        REVISION.format(revision=revision, down=down, table=table, then=then)
    )


async def table_names(database):
    async with database.connect() as connection:
        return set(await connection.run_sync(lambda sync: inspect(sync).get_table_names()))


async def differences(database):
    def compare(connection):
        options = {"include_name": lambda name, *_: not re.search("_version$|^search", name or "")}
        context = MigrationContext.configure(connection, opts=options)
        return compare_metadata(context, [tables.metadata, ledger.metadata])

    async with database.connect() as connection:
        return await connection.run_sync(compare)


async def test_migrations_build_the_tables_that_queries_expect_and_may_be_repeated(database):
    assert await differences(database)
    with pytest.raises(SetupError, match="sureloop migrate"):
        await require_platform(database)
    for _ in range(2):
        await upgrade_platform(database)
        await upgrade_toolset(database, Toolset("shop"))
        assert await differences(database) == []
    await require_platform(database)


async def test_replicas_may_migrate_at_once(empty_url, database):
    async def replica():
        own = Database(empty_url)
        try:
            await wait_out(partial(upgrade_toolset, own, Toolset("shop")))
            await wait_out(partial(upgrade_platform, own))
        finally:
            await own.close()

    # Each on a loop of its own, so that only the database's lock keeps them apart.
    await asyncio.gather(*(asyncio.to_thread(asyncio.run, replica()) for _ in range(4)))
    assert await differences(database) == []


async def test_one_process_may_migrate_two_databases_at_once(database, tmp_path):
    other = Database(f"sqlite:///{tmp_path}/other.db")
    await asyncio.gather(upgrade_platform(database), upgrade_toolset(other, Toolset("shop")))
    assert await table_names(database) >= {*tables.metadata.tables, "search", "sureloop_version"}
    assert "sureloop_ledger" not in await table_names(database)
    assert await table_names(other) == {"sureloop_ledger", "sureloop_ledger_version"}
    await other.close()


async def test_an_older_release_runs_beside_a_newer_ones_tables(database, tmp_path):
    longest = "a-" * 20
    for release in ("old", "new"):
        write_revision(tmp_path / release, "r1", None, "orders")
    write_revision(tmp_path / "new", "r2", "r1", "refunds")
    for release in ("old", "new", "old"):
        await upgrade_toolset(database, Toolset(longest, migrations=tmp_path / release))
    assert {"orders", "refunds"} <= await table_names(database)


async def test_a_revision_that_fails_leaves_nothing(database, tmp_path):
    write_revision(tmp_path / "shop", "r1", None, "orders", then="1 / 0")
    with pytest.raises(ZeroDivisionError):
        await upgrade_toolset(database, Toolset("shop", migrations=tmp_path / "shop"))
    assert "orders" not in await table_names(database)


async def test_an_upgrade_keeps_results_and_finds_the_files_of_threads_that_never_began(database):
    def as_released(connection):
        for line, revision in ((PLATFORM, "0003"), (LEDGER, "0001")):
            config = migrate._config(line.folder)
            config.attributes.update(connection=connection, version_table=line.version_table)
            command.upgrade(config, revision)

    reply = Outcome(content="paid")
    async with database.transaction() as connection:
        await connection.run_sync(as_released)
        for key in "ab":
            row = {"path": key, "folder": f"{key * 32}-0", "sha256": "", "state": "kept"}
            await connection.execute(tables.objects.insert().values(row))
        await connection.execute(tables.entries.insert().values(thread="a" * 32, seq=1, turn=1, body="{}"))
        await connection.execute(text("INSERT INTO threads VALUES ('k', 'ada', 't', 1, '{', NULL, NULL, 0)"))
        old = text("INSERT INTO sureloop_ledger VALUES ('call', 'pay', 'done', '', '', 0, 1, :reply, 0)")
        await connection.execute(old, {"reply": reply.model_dump_json()})
    await upgrade_platform(database)
    await upgrade_toolset(database, Toolset("shop"))
    async with database.connect() as connection:
        to_review = select(tables.objects.c.path).where(tables.objects.c.review_at.is_not(None))
        # A damaged state is left to a sweeper, which rebuilds it.
        assert await connection.scalar(select(tables.threads.c.due_at)) == 0
        assert (await connection.scalars(to_review)).all() == ["b"]
    assert (
        await ledger.Ledger(database, 1).enter("call", "pay", ledger.Claim("unknown"), approvals=1) == reply
    )
