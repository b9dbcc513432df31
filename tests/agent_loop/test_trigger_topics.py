"""What becomes of a trigger's records in a real loop's parts, on SQLite and on PostgreSQL."""

import asyncio
import base64
import json

import pytest
from sqlalchemy import select

from sureloop.bus.delivery import Delivery
from sureloop.bus.memory import MemoryBus
from sureloop.bus.port import Undeliverable
from sureloop.database.engine import Database
from sureloop.protocol.events import CancelRun
from sureloop.protocol.topics import DEAD_LETTERS, REQUESTS
from sureloop.protocol.values import Thread
from sureloop_agent_loop import trigger_topics
from sureloop_agent_loop.effects.providers import Providers
from sureloop_agent_loop.trigger_topics import TriggerTopics
from sureloop_agent_loop.worker import Worker
from sureloop_platform.agents.spec import Agent
from sureloop_platform.catalog.toolsets import Catalog
from sureloop_platform.db import tables
from sureloop_platform.db.migrate import upgrade_platform
from sureloop_platform.live.memory import MemoryLive
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings
from sureloop_platform.thread.store import ThreadLog
from sureloop_platform.triggers import requests
from sureloop_platform.users.accounts import Accounts
from sureloop_platform.users.erasures import Erasures
from sureloop_platform.users.tenancy import Tenancy, store_tenancy
from tests.harness.ports import until
from tests.harness.webhooks import SECRET

TRIGGER = {"name": "order", "topic": "orders", "user": "user", "tenant": "org", "thread": "thread"}
AGENTS = {
    "a": Agent(instructions="Help.", triggers=[TRIGGER | {"message": "Look.", "scopes": "orders:read"}])
}
THREAD = Thread(user_id="ann", id="t")


class SilentModel:
    async def stream(self, request):
        yield await asyncio.Future()

    def context_tokens(self, *_):
        return None


class Loop:
    def __init__(self, database):
        self.ports = ports = Ports(MemoryBus(), database, ThreadLog(database), MemoryLive(), Catalog())
        given = {"webhook_url": "http://127.0.0.1", "webhook_secret": SECRET, "webhook_events": "run.ended"}
        settings = Settings(model="openai/a", drain_seconds=0.01, accept_seconds=600, **given)
        self.worker = Worker(ports, AGENTS, Providers(SilentModel(), settings), settings)
        self.topics = TriggerTopics(ports, AGENTS, self.worker.handle, settings)

    def record(self, id_, **changes):
        payload = {"user": "ann", "org": "home", "thread": "t"} | changes
        return self.topics._as_event("order", id_, json.dumps(payload).encode())[1]

    async def take(self, id_, **changes):
        await self.topics.take(self.record(id_, **changes))

    async def turns(self, thread=THREAD):
        return (await self.ports.log.head(thread)).state.unfinished

    async def column(self, column):
        async with self.ports.database.connect() as connection:
            return list(await connection.scalars(select(column)))


@pytest.fixture
async def loop(empty_url, monkeypatch):
    monkeypatch.setattr(trigger_topics, "_PAUSE_SECONDS", 0.01)
    async with Database(empty_url) as database:
        await upgrade_platform(database)
        await store_tenancy(database, Tenancy("org_id", "home"))
        loop = Loop(database)
        await loop.worker.worlds.versions.save(AGENTS.values())
        yield loop
        loop.worker.worlds.draining = True
        await loop.worker.attempts.drain()
        await loop.worker.sender.tasks.close(grace=1)


async def test_a_run_has_the_triggers_scopes_and_its_users_account(loop):
    await Accounts(loop.ports.database).change("sureloop:acme:ann", {"tokens_per_day": 10**9})
    await loop.take("1", org="acme")
    [turn] = await loop.turns(Thread(user_id="sureloop:acme:ann", id="t"))
    caller = turn.caller
    assert (caller.scopes, caller.tenant, caller.has_own_quota) == (("orders:read",), "acme", True)


async def test_repeats_that_race_for_different_threads_open_one_run(loop):
    await asyncio.gather(*(loop.take("1", thread=number) for number in range(8)))
    assert await loop.column(tables.threads.c.key) == await loop.column(tables.triggered.c.thread) != []


async def test_a_record_waits_for_room_in_its_thread_and_holds_up_no_other(loop, monkeypatch):
    monkeypatch.setattr(requests, "MAX_TRIGGERED", 1)
    for id_ in "12":
        await loop.take(id_)
    waiting = asyncio.create_task(loop.take("3"))
    await loop.take("4", thread="other")
    with pytest.raises(Undeliverable, match="runs are waiting"):
        await loop.topics.take(loop.record("5"), waits=False)
    assert not waiting.done()
    first, _ = await loop.turns()
    await loop.worker.handle(THREAD, CancelRun(thread=THREAD, run_id=first.run_id))
    await waiting
    assert [turn.number for turn in await loop.turns()] == [2, 3]
    [details] = await loop.column(tables.webhooks.c.details)
    assert json.loads(details).items() >= {"origin": "trigger", "status": "cancelled"}.items()


async def test_a_suspended_users_record_is_a_dead_letter_that_can_be_replayed(loop):
    accounts, bus, letters = Accounts(loop.ports.database), loop.ports.bus, asyncio.Queue()
    await bus.subscribe(DEAD_LETTERS, "test", letters.put)
    delivery = Delivery(bus, REQUESTS, loop.topics.take)
    await accounts.change("ann", {"suspended": True})
    await delivery.submit("key", loop.record("orders/0/7").model_dump_json().encode())
    letter = await letters.get()
    assert letter.reason == "The trigger order refused orders/0/7: An administrator has suspended this user."
    assert (letter.topic, len(await loop.turns())) == ("requests", 0)
    await accounts.change("ann", {"suspended": False})
    for _ in range(2):
        await delivery.submit(letter.key, base64.b64decode(letter.body_base64))
    assert len(await loop.turns()) == 1


async def test_an_erasure_refuses_new_events_and_old_ones_stay_known(loop):
    await loop.take("old")
    erasures = Erasures(loop.ports.database)
    await erasures.begin("ann", None)
    with pytest.raises(Undeliverable, match="being erased"):
        await loop.take("new")

    async def is_buried():
        """Its run may still be moving the head."""
        return await loop.ports.log.bury(THREAD, (await loop.ports.log.head(THREAD)).state.head)

    await until(is_buried)
    await erasures.end(*await erasures.under_way(1))
    for id_ in ("old", "new"):
        await loop.take(id_, thread=id_)
    assert sorted(await loop.column(tables.threads.c.thread_id)) == ["", "new"]
