"""What is deleted leaves SQLite's files, and what is only remembered leaves memory."""

import asyncio
import random
import sqlite3
from contextlib import closing

import pytest

from sureloop.bus.memory import MemoryBus
from sureloop.database.engine import Database
from sureloop.protocol.topics import DEAD_LETTERS
from sureloop.runtime.errors import Outage
from sureloop_platform.live.memory import MemoryLive
from sureloop_platform.live.port import Delta
from tests.harness.ports import until
from tests.harness.stores import files_holding


@pytest.fixture
async def database(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/test.db")
    await database.write_sqlite(lambda c: c.execute("CREATE TABLE said (who PRIMARY KEY, what)"))
    yield database
    await database.close()


async def test_no_copy_is_left_of_rows_that_moved_between_pages(database, tmp_path):
    def churn(connection):
        chance = random.Random(0)
        for _ in range(3000):
            who = chance.randrange(300)
            said = f"word{who % 2}" * chance.randint(1, 200)
            connection.execute(
                "INSERT INTO said VALUES (?, ?) ON CONFLICT DO UPDATE SET what = ?", (who, said, said)
            )
        connection.execute("UPDATE said SET what = '' WHERE who % 2")

    await database.write_sqlite(churn)
    async with database.connect() as connection:
        assert (await connection.exec_driver_sql("PRAGMA secure_delete")).scalar() == 1
        await connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    assert files_holding("word1word1", tmp_path.iterdir()), "zeroing what is deleted was enough"
    await asyncio.gather(database.scrub(), database.scrub())
    assert [files_holding(word * 2, tmp_path.iterdir()) for word in ("word0", "word1")] == [
        {"test.db"},
        set(),
    ]


async def test_while_another_program_reads_the_old_rows_a_scrub_does_not_claim_success(database, tmp_path):
    await database.write_sqlite(lambda c: c.execute("INSERT INTO said VALUES (1, 'a private word')"))
    with closing(sqlite3.connect(tmp_path / "test.db", isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT * FROM said")
        await database.write_sqlite(lambda c: c.execute("DELETE FROM said"))
        with pytest.raises(Outage, match="open transaction"):
            await database.scrub()
    await database.scrub()
    assert not files_holding("a private word", tmp_path.iterdir())


async def test_pages_unfinished_text_and_unread_events_leave_memory_by_themselves(monkeypatch):
    monkeypatch.setattr("sureloop_platform.live.memory.CACHE_SECONDS", 0.01)
    monkeypatch.setattr("sureloop_platform.live.memory.DELTA_SECONDS", 0.01)
    monkeypatch.setattr("sureloop.bus.memory._UNREAD_SECONDS", 0.01)
    live, bus = MemoryLive(), MemoryBus()
    await live.cache("page", b"private")
    live.publish("thread", Delta(attempt_id="a", part="text", offset=0, text="private"))
    await bus.send(DEAD_LETTERS.name, "key", b"private")
    assert all("private" in repr(kept) for kept in (live._cache, live._deltas, bus._unread))
    await until(lambda: "private" not in repr([vars(live), vars(bus)]))
