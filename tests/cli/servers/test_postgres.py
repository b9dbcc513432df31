import os
import stat
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import pytest

from sureloop.runtime.child import living_processes
from sureloop_cli.servers import Postgres


async def value_of(url, query):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(query)
    finally:
        await connection.close()


@pytest.mark.usefixtures("postgres")
async def test_commits_survive_a_kill_that_leaves_no_child_running():
    with Postgres() as server:
        url = server.create_database("kept")
        await value_of(url, "create table notes as select '你好' as body")
        children = {pid for pid, parent in living_processes().items() if parent == server.pid}

        server.kill()

        assert children
        assert not children & living_processes().keys()
        with pytest.raises(ConnectionRefusedError):
            await asyncpg.connect(url)
        server.start()
        assert await value_of(url, "select body from notes") == "你好"
        assert "automatic recovery" in server.log.read_text()


@pytest.mark.usefixtures("postgres")
async def test_a_private_directory_is_usable_stays_private_and_is_kept(tmp_path):
    tmp_path.chmod(0o700)
    with Postgres(tmp_path) as server:
        await value_of(server.url, "create table notes as select 1 as n")

    with Postgres(tmp_path) as server:
        assert await value_of(server.url, "select n from notes") == 1
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700
    assert tmp_path.stat().st_uid == os.geteuid()


@pytest.mark.parametrize(
    ("setting", "value"), [("fsync", "on"), ("server_encoding", "UTF8"), ("max_connections", "300")]
)
async def test_databases_are_durable_unicode_and_roomy(postgres_url, setting, value):
    assert await value_of(postgres_url, f"show {setting}") == value


async def test_creating_a_database_is_safe_to_repeat_and_to_race(postgres):
    name = '-odd "name"/名'
    with ThreadPoolExecutor(3) as pool:
        (url,) = set(pool.map(postgres.create_database, [name] * 3))
    await value_of(url, "create table notes as select 1 as n")

    assert await value_of(postgres.create_database(name), "select n from notes") == 1


def test_a_name_that_postgres_would_shorten_is_refused(postgres):
    with pytest.raises(ValueError, match="1 to 63 bytes"):
        postgres.create_database("x" * 64)
