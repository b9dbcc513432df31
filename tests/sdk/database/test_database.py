"""Every way to lose the database is an `Outage`, and nothing else is."""

import asyncio
from contextlib import AsyncExitStack

import pytest
from sqlalchemy.exc import DBAPIError

from sureloop.database.engine import Database, database_url
from sureloop.runtime.errors import Outage, wait_out
from sureloop_cli.servers import Postgres
from tests.conftest import running
from tests.harness.ports import PATIENCE, frozen, until


@pytest.fixture(scope="module")
def server():
    yield from running(Postgres())


@pytest.fixture
async def database(server):
    server.start()
    database = Database(server.url, connections=5)
    yield database
    await database.close()


async def scalar(connection, sql):
    return (await connection.exec_driver_sql(sql)).scalar()


async def test_a_crash_is_an_outage_wherever_it_finds_a_caller(server, database):
    killed, ready = asyncio.Event(), []

    async def caller(opening, before, after):
        async with opening() as connection:
            await scalar(connection, "SELECT 1")
            ready.append(connection)
            await connection.exec_driver_sql(before)
            await killed.wait()
            if after:
                await connection.exec_driver_sql(after)

    callers = asyncio.gather(
        caller(database.connect, "SELECT pg_sleep(60)", None),
        caller(database.connect, "SELECT 1", "SELECT 1"),
        caller(database.transaction, "SELECT pg_sleep(60)", None),
        caller(database.transaction, "CREATE TABLE midway ()", "SELECT 1"),
        caller(database.transaction, "CREATE TABLE on_commit ()", None),
        return_exceptions=True,
    )
    await until(lambda: len(ready) == 5)
    await asyncio.to_thread(server.kill)
    killed.set()
    assert [type(error) for error in await callers] == [Outage] * 5
    with pytest.raises(Outage, match="The database is unavailable"):
        await database.check()

    await asyncio.gather(asyncio.to_thread(server.start), wait_out(database.check))
    async with database.connect() as connection:
        assert await scalar(connection, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 0


@pytest.mark.parametrize("opening", ["connect", "transaction"])
async def test_connections_that_went_stale_in_the_pool_fail_no_caller(server, database, opening):
    async with AsyncExitStack() as stack:
        for _ in range(5):
            await stack.enter_async_context(database.connect())
    await asyncio.to_thread(server.stop)
    await asyncio.to_thread(server.start)
    for _ in range(6):
        async with getattr(database, opening)() as connection:
            assert await scalar(connection, "SELECT 1") == 1


@pytest.mark.parametrize("opening", ["connect", "transaction"])
async def test_a_frozen_server_does_not_outlast_a_callers_timeout(server, database, opening):
    async def impatient():
        async with asyncio.timeout(0.1), getattr(database, opening)() as connection:
            await scalar(connection, "SELECT 1")

    async with database.connect() as connection:
        backend = await scalar(connection, "SELECT pg_backend_pid()")
    with frozen(server.pid, backend):
        # The first has the pooled connection, and the second must open one.
        callers = [asyncio.create_task(impatient()) for _ in range(2)]
        _, stuck = await asyncio.wait(callers, timeout=PATIENCE / 4)
    assert not stuck
    assert [type(caller.exception()) for caller in callers] == [TimeoutError] * 2
    await wait_out(database.check)
    await until(lambda: database.engine.pool.checkedout() == 0)


async def test_a_query_that_its_caller_gave_up_on_stops_on_the_server(database):
    async def sleep():
        async with database.transaction() as connection:
            await connection.exec_driver_sql("SELECT pg_sleep(3600)")

    async def sleepers(count):
        async with database.connect() as connection:
            return count == await scalar(
                connection, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
            )

    caller = asyncio.create_task(sleep())
    await until(lambda: sleepers(1))
    caller.cancel()
    await until(lambda: sleepers(0))


async def test_mistakes_are_not_outages(empty_url):
    database = Database(empty_url)
    async with database.write() as connection:
        await connection.exec_driver_sql("CREATE TABLE once (id INTEGER PRIMARY KEY)")
    for opening in (database.connect, database.transaction):
        for sql in ("SELEKT", "SELECT * FROM nowhere", "INSERT INTO once VALUES (1), (1)"):
            with pytest.raises(DBAPIError):
                async with opening() as connection:
                    await connection.exec_driver_sql(sql)
        with pytest.raises(ConnectionRefusedError):
            async with opening():
                raise ConnectionRefusedError("some other server")
    await database.close()


async def test_a_commit_that_is_refused_leaves_nothing_behind(empty_url):
    database = Database(empty_url, connections=1)
    async with database.write() as connection:
        await connection.exec_driver_sql(
            "CREATE TABLE tree (id INT PRIMARY KEY, parent INT REFERENCES tree DEFERRABLE INITIALLY DEFERRED)"
        )
    with pytest.raises(DBAPIError):
        async with database.transaction() as connection:
            await connection.exec_driver_sql("INSERT INTO tree VALUES (1, 2)")
    async with database.transaction() as connection:
        assert await scalar(connection, "SELECT count(*) FROM tree") == 0
    await database.close()


async def test_a_database_that_does_not_exist_is_not_waited_for(postgres):
    with pytest.raises(Exception, match="nonesuch") as raised:
        await Database(postgres.url.rpartition("/")[0] + "/nonesuch").check()
    assert not isinstance(raised.value, Outage)


def test_urls_are_taken_as_hosting_providers_write_them():
    url = database_url("postgres://u:p@db/name?sslmode=require")
    assert (url.drivername, dict(url.query)) == ("postgresql+asyncpg", {"ssl": "require"})
    for unusable in ("mysql://db/name", "sqlite://", "sqlite:///:memory:"):
        with pytest.raises(ValueError, match="sqlite:///"):
            database_url(unusable)
