"""Erasure and retention in a real loop's parts, on SQLite and on PostgreSQL."""

import time
from dataclasses import dataclass

import pytest
from sqlalchemy import select, update

from sureloop.bus.memory import MemoryBus
from sureloop.database.engine import Database
from sureloop.protocol.events import DeleteThread, StartRun, ToolsAnnounced, UserMessage
from sureloop.protocol.record import replace
from sureloop.protocol.values import ON_ERASE, Caller, Thread
from sureloop_agent_loop.effects.providers import Providers
from sureloop_agent_loop.privacy import retention
from sureloop_agent_loop.privacy.erasing import UserEraser
from sureloop_agent_loop.worker import Worker
from sureloop_platform.catalog.toolsets import Catalog
from sureloop_platform.db.migrate import upgrade_platform
from sureloop_platform.db.tables import accounts, threads
from sureloop_platform.live.memory import MemoryLive
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.fold import apply, fold
from sureloop_platform.thread.store import ThreadLog
from sureloop_platform.users.erasures import Erasures
from tests.harness.ports import until

DAY = 86_400


@dataclass
class Loop:
    ports: Ports
    worker: Worker
    erasures: Erasures

    async def add_thread(self, id_, *, user="ann", days_old=0):
        thread, when = (
            Thread(user_id=user, id=id_),
            {"at": time.time() - days_old * DAY, "turn": 1, "run_id": "r"},
        )
        log = [
            e.RunAccepted(seq=1, purpose="ask", agent="a", agent_version="v", caller=Caller(), **when),
            e.UserSaid(seq=2, message_id="m", text="words", **when),
            e.TurnBegan(seq=3, seconds=1, **when),
            e.TurnEnded(seq=4, status="completed", **when),
        ]
        assert await self.ports.log.append(thread, log, fold(log), None)
        return thread

    async def sql(self, statement):
        async with self.ports.database.write() as connection:
            result = await connection.execute(statement)
            return set(result.scalars()) if result.returns_rows else None

    async def make_unreadable(self, thread):
        await self.sql(update(threads).filter_by(key=thread.key).values(state='{"v": 99}'))

    async def begin_erasure(self):
        await self.erasures.begin("ann", None)
        await self.age_erasure(2)

    async def age_erasure(self, seconds):
        await self.sql(update(accounts).values(erasing_since=accounts.c.erasing_since - seconds))

    async def waits_for(self, *what):
        async def is_so():
            return tuple(it.waits_for for it in await self.erasures.under_way(5)) == what

        await until(is_so)


@pytest.fixture
async def loop(empty_url, monkeypatch):
    monkeypatch.setattr("sureloop_agent_loop.privacy.erasing._POLL_SECONDS", 0.02)
    monkeypatch.setattr("sureloop_agent_loop.privacy.erasing._LONGEST_PAUSE_SECONDS", 0.05)
    async with Database(empty_url) as database:
        await upgrade_platform(database)
        ports, settings = (
            Ports(MemoryBus(), database, ThreadLog(database), MemoryLive(), Catalog()),
            Settings(),
        )
        worker = Worker(ports, {}, Providers(None, settings), settings)
        eraser = UserEraser(ports, worker.handle, 10)
        eraser.start()
        yield Loop(ports, worker, Erasures(database))
        await eraser.stop()
        await worker.sender.tasks.close(grace=1)


async def test_what_was_sent_before_an_erasure_changes_nothing_after_it(loop):
    old, fresh = await loop.add_thread("old"), Thread(user_id="ann", id="fresh")
    await loop.begin_erasure()
    await loop.waits_for()

    async def start(thread, erasures):
        said = (UserMessage(id="m", text="late"),)
        run = StartRun(
            thread=thread, run_id="r", agent="a", caller=Caller(), accept_by=time.time() + 600, messages=said
        )
        await loop.worker.handle(thread, replace(run, erasures=erasures))

    for thread in (old, fresh):
        await start(thread, 0)
    assert await loop.sql(select(threads.c.user_id + threads.c.thread_id)) == {""}

    # The tombstone folds to the same state, and is theirs again with their next request.
    buried = (await loop.ports.log.head(old)).state
    assert fold(await loop.ports.log.after(old, 0)) == buried
    assert buried.epoch > 4
    await start(old, 1)
    assert await loop.sql(select(threads.c.user_id + threads.c.thread_id)) == {"annold"}


async def test_an_unreadable_thread_holds_up_no_other_and_goes_in_the_end(loop, monkeypatch):
    monkeypatch.setattr("sureloop_agent_loop.privacy.threads._PAGE", 2)
    made = [await loop.add_thread(str(number)) for number in range(5)]
    await loop.add_thread("other", user="bob")
    for thread in made[-2:]:
        await loop.make_unreadable(thread)
    await loop.begin_erasure()
    await loop.waits_for("threads: 2 unreadable")
    await loop.age_erasure(600)
    await loop.waits_for()
    assert await loop.sql(select(threads.c.thread_id)) == {"", "other"}


async def test_an_erasure_waits_for_a_toolset_that_is_down_until_it_is_retired(loop):
    await loop.erasures.note_toolsets(with_hook=["shop"], without=[])
    for name, hooks, at in (("shop", (ON_ERASE,), 0), ("plain", (), time.time())):
        manifest = ToolsAnnounced(tools=(), hooks=hooks, started_at=at, at=at)
        loop.ports.catalog.hear(name, manifest.model_dump_json().encode())
    await loop.begin_erasure()
    await loop.waits_for("toolset shop (down)")
    await loop.erasures.retire(["shop"])
    await loop.waits_for()


async def test_retention_deletes_old_threads_but_not_one_that_is_touched_meanwhile(loop, monkeypatch):
    monkeypatch.setattr(retention, "_BATCH", 2)
    monkeypatch.setattr(retention, "_PAUSE_SECONDS", 0)
    ages = {"unreadable": 99, "touched": 50, "old": 40, "older": 45, "oldest": 49, "young": 29}
    made = {id_: await loop.add_thread(id_, days_old=days) for id_, days in ages.items()}
    await loop.make_unreadable(made["unreadable"])

    async def handle(thread, request: DeleteThread):
        if thread.id == "touched":
            state = (await loop.ports.log.head(thread)).state
            renamed = e.ThreadChanged(seq=state.head + 1, at=time.time(), turn=1, title="new")
            await loop.ports.log.append(thread, [renamed], apply(state, renamed), None)
        await loop.worker.handle(thread, request)

    await retention.expire_threads(loop.ports, handle, 30 * DAY)
    assert await loop.sql(select(threads.c.thread_id).filter_by(deleted=False)) == {
        "unreadable",
        "touched",
        "young",
    }
