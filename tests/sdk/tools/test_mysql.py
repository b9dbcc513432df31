"""Where MySQL differs from the other databases, a runner's promises still hold."""

import asyncio
import socket
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import pytest
from sqlalchemy import func, select, text
from sqlalchemy.exc import DBAPIError

from sureloop import ToolContext, Toolset
from sureloop.database import mysql as adapter
from sureloop.database.engine import Database
from sureloop.protocol.values import Outcome
from sureloop.runtime.errors import Outage, SetupError
from sureloop.storage import MAX_RESULT_BYTES
from sureloop.tools.runner.ledger import Claim, Ledger
from sureloop.tools.runner.long_replies import parts
from sureloop.tools.runner.tables import upgrade_toolset
from sureloop_platform.settings import load_settings
from tests.harness.ports import PATIENCE, frozen, unique, until
from tests.sdk.bench import gist

REVISION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "1", None

def upgrade():
    op.create_table("users", sa.Column("id", sa.String(8), primary_key=True))
"""


@pytest.fixture
def url(team_mysql_url):
    return team_mysql_url


@pytest.fixture
async def opened():
    async with AsyncExitStack() as stack:

        def opened(url, **options):
            database = Database(url, **options)
            stack.push_async_callback(database.close)
            return database

        yield opened


async def run(database, sql):
    async with database.connect() as connection:
        result = await connection.exec_driver_sql(sql)
        return result.all() if result.returns_rows else result.rowcount


@pytest.mark.parametrize("repeats", [30_000, MAX_RESULT_BYTES // 10], ids=["beyond TEXT", "beyond a packet"])
async def test_a_long_reply_comes_back_whole(bench, repeats):
    ledger, claim, call_id = Ledger(bench.database, 3600), Claim("unknown"), unique()
    outcome = Outcome(content="😀养\\'\"" * repeats)
    await ledger.enter(call_id, "work", claim, approvals=0)
    await ledger.finish(call_id, claim, outcome)
    await ledger.prune()
    stored = await ledger.enter(call_id, "work", Claim("unknown"), approvals=0)
    assert bool(stored == outcome)  # Without bool, a failure would print megabytes.


async def test_the_parts_of_old_replies_are_forgotten(bench):
    async with bench.database.connect() as connection:
        await connection.execute(parts.insert().values(reply_id="old", position=0, text="", created_at=1))
        await Ledger(bench.database, 1).prune()
        assert await connection.scalar(select(func.count()).where(parts.c.reply_id == "old")) == 0


async def test_call_ids_that_look_alike_are_different_calls(bench):
    ledger, stem = Ledger(bench.database, 3600), unique()
    for call_id in (f"{stem}a", f"{stem}A", f"{stem}ä", f"{stem}a "):
        assert isinstance(await ledger.enter(call_id, "work", Claim("unknown"), approvals=0), Claim)


async def test_a_teams_tables_keep_text_exactly_and_count_matched_rows(mysql, opened, tmp_path):
    (tmp_path / "1.py").write_text(REVISION)
    database = opened(mysql.create_database(unique()) + "?charset=utf8")
    await upgrade_toolset(database, Toolset("a-" * 20, migrations=tmp_path))
    await run(database, "INSERT INTO users VALUES ('ann'), ('Ann'), ('änn'), ('ann '), ('😀'), ('😎')")
    assert await run(database, "SELECT id FROM users WHERE id IN ('ann', '😎')") == [("ann",), ("😎",)]
    assert await run(database, "UPDATE users SET id = 'ann' WHERE id = 'ann'") == 1
    with pytest.raises(DBAPIError, match="too long"):
        await run(database, "INSERT INTO users VALUES ('123456789')")


async def test_replicas_migrate_at_once_and_finish_what_a_crash_left(mysql, opened, tmp_path):
    (tmp_path / "1.py").write_text(REVISION)
    url, toolset = mysql.create_database(unique()), Toolset("shop", migrations=tmp_path)
    database = opened(url)
    await upgrade_toolset(database, Toolset("shop"))
    await run(database, "DELETE FROM sureloop_ledger_version")
    await run(database, "DROP TABLE sureloop_ledger_parts")

    async def replica():
        own = Database(url)
        try:
            await upgrade_toolset(own, toolset)
        finally:
            await own.close()

    # Each on a loop of its own, so that only the database's lock keeps them apart.
    await asyncio.gather(*(asyncio.to_thread(asyncio.run, replica()) for _ in range(3)))
    assert {("users",), ("sureloop_ledger_parts",)} <= set(await run(database, "SHOW TABLES"))

    await run(database, "DELETE FROM sureloop_shop_tools_version")
    with pytest.raises(SetupError, match="so that it can be repeated"):
        await upgrade_toolset(database, toolset)


@pytest.mark.parametrize("sql", ["CREATE TABLE more (id INT)", "/* tidy */ truncate nothing", "COMMIT"])
async def test_a_statement_that_would_commit_half_a_call_is_refused(bench, sql):
    @bench.toolset.tool(transactional=True)
    async def work(ctx: ToolContext):
        await bench.store_order(ctx)
        await ctx.db.execute(text(sql))

    call = bench.call()
    assert gist(await (await bench.start()).answer(call)) == "tool_failed"
    assert await bench.orders(call) == 0


@pytest.mark.parametrize("swallowed", [False, True])
async def test_the_loser_of_a_deadlock_commits_nothing(bench, swallowed):
    table, both = f"locks_{unique()}", asyncio.Barrier(2)
    await run(bench.database, f"CREATE TABLE {table} (id INT PRIMARY KEY, n INT)")
    await run(bench.database, f"INSERT INTO {table} VALUES (0, 0), (1, 0), (2, 0)")

    async def contend(first):
        add = f"UPDATE {table} SET n = n + 1 WHERE id = "
        async with bench.database.transaction() as connection:
            await connection.exec_driver_sql(f"{add}{first}")
            await both.wait()
            with suppress(*[DBAPIError] * swallowed):
                await connection.exec_driver_sql(f"{add}{1 - first}")
            await connection.exec_driver_sql(f"{add}2")

    [lost] = filter(None, await asyncio.gather(contend(0), contend(1), return_exceptions=True))
    assert isinstance(lost, DBAPIError if swallowed else Outage)
    assert await run(bench.database, f"SELECT n FROM {table}") == [(1,)] * 3


async def test_a_frozen_runner_loses_its_locks_and_the_next_caller_inherits_no_limit(bench, opened, url):
    database, name = opened(url, connections=1), unique()
    async with database.transaction(idle_seconds=PATIENCE):
        pass
    assert await run(database, "SELECT @@wait_timeout = @@global.wait_timeout") == [(1,)]

    async def freeze():
        async with database.transaction(idle_seconds=1) as connection:
            await connection.exec_driver_sql(f"INSERT INTO orders VALUES ('{name}')")
            assert (
                await run(bench.database, f"SELECT * FROM orders WHERE call_id = '{name}' FOR UPDATE") == []
            )

    with pytest.raises(Outage):
        await freeze()


async def test_connections_that_the_server_closed_in_the_pool_fail_no_caller(bench, opened, url):
    database = opened(url, connections=1)
    async with database.connect() as connection:
        own = await connection.scalar(select(func.connection_id()))
        reader = (await connection.get_raw_connection()).driver_connection._reader
    await run(bench.database, f"KILL {own}")
    await until(lambda: reader.eof_received)
    await database.check()


async def test_a_server_that_is_frozen_or_gone_is_an_outage_but_a_mistake_is_not(
    mysql, opened, url, monkeypatch
):
    connected = opened(url)
    await connected.check()
    with frozen(mysql.pid), monkeypatch.context() as patch:
        patch.setattr(adapter, "_COMMAND_SECONDS", 0.1)
        patch.setattr(adapter, "_CONNECT_SECONDS", 0.1)
        await until(lambda: is_stopped(mysql.pid))
        for database in (connected, opened(url)):
            with pytest.raises(Outage):
                await database.check()
    await connected.check()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(Outage):
            await opened(f"mysql://root@127.0.0.1:{deaf.getsockname()[1]}/shop").check()
    with pytest.raises(DBAPIError, match="nonesuch"):
        await opened(f"{url.rpartition('/')[0]}/nonesuch").check()


def is_stopped(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/stat")
    return all(stat.read_text().rpartition(")")[2].split()[0] == "T" for stat in threads)


async def test_tls_is_used_and_checked_as_the_url_says(opened, url):
    [(_, cipher)] = await run(opened(f"{url}?ssl-mode=REQUIRED"), "SHOW STATUS LIKE 'Ssl_cipher'")
    assert cipher
    with pytest.raises(Outage, match="not trusted"):
        await opened(f"{url}?ssl-mode=VERIFY_CA").check()


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("DATABASE_URL", "mysql://sam:hunter2@db/app", "only a tool runner's tables"),
        ("TOOLS_DATABASE_URL", "mysql://sam:hunter2@db", "name a database"),
        ("TOOLS_DATABASE_URL", "mysql://sam:hunter2@db/app?useSSL=true", "no option useSSL"),
        ("TOOLS_DATABASE_URL", "mysql://sam:hunter2@db/app?ssl-ca=nowhere.pem", "must name a file"),
    ],
)
def test_an_unusable_url_is_explained(name, value, advice, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(f"SURELOOP_{name}", value)
    with pytest.raises(SetupError, match=advice) as raised:
        load_settings()
    assert "hunter2" not in str(raised.value)
