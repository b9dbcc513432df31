"""One seed's run: two of each service that keep dying, and a few users who keep going."""

import asyncio
import json
import logging
import os
import random
import secrets
import time
from collections import Counter
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from unittest import mock

import aiohttp
import jwt
import standardwebhooks.webhooks
from pydantic import SecretStr
from sqlalchemy import select

from sureloop import storage as storage_client
from sureloop.storage import Storage
from sureloop.tools.runner import calls as runner
from sureloop.tools.runner import ledger
from sureloop_agent_loop import sweeper
from sureloop_agent_loop.service import serve_loop
from sureloop_agent_loop.thread_cache import ThreadCache
from sureloop_gateway import service as gateway
from sureloop_platform.catalog.toolsets import Catalog
from sureloop_platform.db import tables
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings
from sureloop_platform.thread.store import ThreadLog
from sureloop_storage import rows
from sureloop_storage import service as storage
from tests.harness import webhooks
from tests.harness.sites import HOME, SECRET
from tests.system.proof import evidence, office
from tests.system.proof.causes import Causes
from tests.system.proof.checker import Effect, Verdict, Witnessed, check
from tests.system.proof.families import Families
from tests.system.proof.simulation import files
from tests.system.proof.simulation.cast import (
    ACTING_TOOLS,
    AGENTS,
    CHILDREN,
    FIRST_AGENTS,
    HANDOVERS,
    OUTSIDE_TOOLS,
    TOKENS_A_CALL,
    TOOLS,
    TRIGGER_SECRET_ENV,
    BankTimeout,
    PlannedModel,
    bookings,
    shop,
)
from tests.system.proof.simulation.desk import Desk
from tests.system.proof.simulation.faults import Faults
from tests.system.proof.simulation.machine import EPOCH, Process, VirtualLoop
from tests.system.proof.simulation.managers import Managers
from tests.system.proof.simulation.network import Replicas, SimulatedPeer
from tests.system.proof.simulation.others import Farm, Receiver, Shop
from tests.system.proof.simulation.owners import Owners
from tests.system.proof.simulation.ports import SimulatedDatabase, Store, UnreliableBus, UnreliableLive
from tests.system.proof.simulation.users import User
from tests.system.proof.simulation.windows import checked_window

SETTINGS = Settings(
    model="simulated",
    drain_seconds=3,
    accept_seconds=5,
    runs_per_minute=0,
    inline_result_bytes=200,
    upload_seconds=90,
    jwt_secret=SECRET,
    jwt_tenant_claim="org_id",
    default_tenant=HOME,
    service_secret=SECRET[::-1],
    public_url="http://gateway",
    webhook_secret=SecretStr(webhooks.OUTGOING_SECRET),
)
FAULTY_SECONDS = 60
_PATIENCE_SECONDS = 300
# One name is in two tenants, and one user holds the scopes that their own calls need.
PEOPLE = (
    office.Person(HOME, "ada"),
    office.Person("acme", "ada", (office.SMALL, office.LARGE)),
    office.Person("acme", "bob"),
)


@dataclass
class Result:
    verdict: Verdict
    faults: Counter
    # By thread.
    logs: dict


@dataclass(frozen=True)
class Scene:
    """What a seed chooses from."""

    tools: tuple = TOOLS
    # The tools that involve others, which are added to those.
    teams: tuple = ((), (), CHILDREN * 2, CHILDREN * 2 + HANDOVERS, CHILDREN + HANDOVERS)
    agents: tuple = FIRST_AGENTS
    quotas: tuple = (None, None, None, None, 4 * TOKENS_A_CALL)
    # What may happen beside a turn.
    causes: tuple = (*[None] * 6, "one-shot", "cron", "webhook", "topic")
    # How long the faults go on after the last turn, if a schedule repeats.
    lingering: tuple = (0, 0, 0, 70)
    webhook_urls: tuple = (None, None, "http://receiver")
    # None leaves the weather to the seed.
    faults: tuple | None = None
    replicas: int = 2


class Simulator:
    def __init__(self, folder: Path):
        self._platform = Store(folder / "platform.db", [tables.metadata])
        # Only a migration makes it, and an erasure clears it.
        self._platform.reader.execute("CREATE VIRTUAL TABLE search USING fts5(thread, terms)")
        self._platform.reader.execute(evidence.ARCHIVE)
        for change in ("DELETE", "UPDATE"):
            trigger = f"CREATE TRIGGER keep_{change} BEFORE {change} ON entries BEGIN {evidence.KEEP}; END"
            self._platform.reader.execute(trigger)
        self._platform.reader.execute(evidence.COMMITS)
        note = evidence.NOTE_COMMIT.format(now="sureloop_clock()")
        self._platform.reader.execute(f"CREATE TRIGGER note_commit AFTER INSERT ON entries BEGIN {note}; END")
        self._platform.reader.execute(evidence.MOVES)
        self._platform.reader.execute(
            f"CREATE TRIGGER move {evidence.ON_MOVE} BEGIN {evidence.NOTE_MOVE}; END"
        )
        self._tools = Store(folder / "tools.db", [ledger.metadata, bookings.metadata])

    def run(self, seed, **scene) -> Result:
        loop, chance = VirtualLoop(), random.Random(seed)
        self._platform.empty()
        self._platform.reader.executescript("DELETE FROM archive; DELETE FROM moves; DELETE FROM commits")
        self._tools.empty()
        world = _World(chance, Scene(**scene), self._platform, self._tools)
        with ExitStack() as patches:
            for target, name, value in [
                (time, "time", lambda: EPOCH + loop.now),
                (time, "monotonic", loop.time),
                (secrets, "token_hex", lambda size: chance.randbytes(size).hex()),
                (runner, "Database", lambda *_, **__: SimulatedDatabase(self._tools, world.faults)),
                (jwt.api_jwt, "datetime", _VirtualDatetime),
                (standardwebhooks.webhooks, "datetime", _VirtualDatetime),
                (aiohttp, "ClientSession", lambda **_: world.receiver),
                (gateway, "serve_app", world.gateways.serve_app),
                (storage, "serve_app", world.storages.serve_app),
                (storage_client, "Peer", lambda *_, **__: SimulatedPeer(world.storages)),
                (runner, "upgrade_toolset", mock.AsyncMock()),
                (ThreadCache, "window", world.checked_window),
                # Only to spend fewer real milliseconds on waiting.
                (sweeper, "_SWEEP_SECONDS", 1),
                (rows, "WRITE_SECONDS", SETTINGS.upload_seconds),
                (logging.Logger, "handle", world.note_log_record),
            ]:
                patches.enter_context(mock.patch.object(target, name, value))
            patches.enter_context(mock.patch.dict(os.environ, {TRIGGER_SECRET_ENV: webhooks.SECRET}))
            try:
                return loop.run_until_complete(world.run())
            finally:
                world.faults.active = False
                loop.tidy_up(world.processes)


class _World:
    def __init__(self, chance, scene, platform, tools):
        self.faults = Faults(chance, scene.faults)
        self._scene = scene
        self.processes = []
        self._chance = chance
        self._platform, self._tools = platform, tools
        self._bus = UnreliableBus(self.faults)
        self._live, self._bucket = UnreliableLive(self.faults), files.Bucket(self.faults)
        self.gateways, self.storages = Replicas(self.faults), Replicas(self.faults)
        self._witnessed = Witnessed(acting_tools=set(ACTING_TOOLS), outside_tools=set(OUTSIDE_TOOLS))
        self._witnessed.agents = AGENTS
        self.checked_window = checked_window(platform.reader, AGENTS, self._witnessed.broken)
        self._planned = (*scene.tools, *chance.choice(scene.teams))
        self._witnessed.people = {person.id: person for person in (*PEOPLE, *office.STAFF)}
        if quota := chance.choice(scene.quotas):
            self._witnessed.quotas = dict.fromkeys(self._witnessed.people, quota)
        url = chance.choice(scene.webhook_urls)
        self._settings = SETTINGS.model_copy(update={"user_tokens_per_day": quota, "webhook_url": url})
        self._witnessed.causes = Causes(webhooks=[] if url else None)
        self.receiver = Receiver(self.faults, self._witnessed.causes.webhooks)
        self._farm = Farm(chance, self.gateways, self._witnessed)
        self._shop = Shop(chance, self.gateways, self._bus, self._witnessed)
        self._owners = Owners(chance, self.gateways, self._query, self._witnessed)
        self._toolset = shop(self.faults, self._witnessed, self._farm)

    def note_log_record(self, record):
        """No fault here excuses an unexpected exception, even one that the system survives."""
        if record.levelno >= logging.ERROR and not (record.exc_info and record.exc_info[0] is BankTimeout):
            self._witnessed.broken.append(logging.Formatter().format(record))

    async def run(self):
        loop, log = asyncio.get_running_loop(), ThreadLog(SimulatedDatabase(self._platform, self.faults))
        services = (self._runner, self._loop, self._gateway, self._storage) * self._scene.replicas
        self._supervisors = [loop.create_task(self._supervise(service)) for service in services]
        witnessed = self._witnessed
        users = [
            User(person, self._chance.choice(self._scene.agents), self._chance, self.gateways, log, witnessed)
            for person in PEOPLE
        ]
        managers = Managers(self._chance, self.gateways, self._query, witnessed)
        desk = Desk(self._chance, self.gateways, self._query, witnessed)
        watching = asyncio.gather(managers.watch(), desk.watch())
        manager = User(self._chance.choice(office.STAFF), None, self._chance, self.gateways, log, witnessed)
        await self._under_faults(
            self._maybe_leave(manager), *(user.converse(self._planned, self._meanwhile) for user in users)
        )
        chats = [chat for user in users for chat in user.chats]
        if self._query(evidence.REPEATING) and (seconds := self._chance.choice(self._scene.lingering)):
            await self._under_faults(asyncio.sleep(seconds))
        await self._wind_down(chats)
        await asyncio.gather(*(chat.settle_and_check() for chat in chats))
        await self._under_faults(self._leave(self._chance.choice([chats[0].delete, users[0].erase])))
        watching.cancel()
        repeats = (self._shop.repeat(user.person, user.agent) for user in users)
        await asyncio.gather(managers.finish(), desk.finish(), self._farm.finish(), *repeats)
        await self._until_none(evidence.UNDELIVERED)
        await self._let_storage_tidy_up()

        with self._tools.engine.connect() as connection:
            witnessed.effects += [
                Effect(**json.loads(it)) for it in connection.scalars(select(bookings.c.effect))
            ]
        threads = evidence.threads_in(self._query, witnessed.threads)
        logs = {key: stored.log for key, stored in threads.items()}
        for chat in chats:
            chat.check_streams(logs.get(chat.thread.key, ()))
        verdict = check(threads, witnessed, self._query)
        deleted = {chat.thread.key for chat in chats if chat.is_deleted}
        families = Families(threads)
        kept = {chat.thread.key for chat in chats} - deleted
        for key, stored in threads.items():
            if (root := families.root_of(stored).thread.key) in deleted:
                deleted.add(key)
            elif root in kept:
                verdict.wrong_files += [
                    it async for it in files.wrong_files_in(stored, families, _storage_client())
                ]
        verdict.wrong_files += files.leftovers_in(self._bucket, self._platform, families, deleted)
        answers = Counter(f"decision answered {it.status}" for it in witnessed.decisions)
        answers["erasures"] = len(witnessed.erased)
        return Result(verdict, self.faults.counts + answers, {it.thread: it.log for it in threads.values()})

    async def _meanwhile(self, user, thread):
        if cause := self._chance.choice(self._scene.causes):
            await asyncio.sleep(self._chance.uniform(0, 1))
            begin = self._shop.announce if cause in ("webhook", "topic") else self._owners.schedule
            await begin(cause, user.person, user.agent, thread)

    async def _wind_down(self, chats):
        async def hasten():
            await self._owners.pause_those_that_repeat()
            await asyncio.gather(*(chat.answer_if_asked() for chat in chats))

        await self._until_none(evidence.UNFINISHED, hasten)

    async def _until_none(self, sql, hasten=None):
        for _ in range(_PATIENCE_SECONDS):
            if not (rows := self._query(sql)):
                return
            if hasten:
                await hasten()
            await asyncio.sleep(1)
        self._witnessed.broken.append(f"This never ended: {rows}")

    async def _maybe_leave(self, manager):
        if self._chance.random() < 0.3:
            await asyncio.sleep(self._chance.uniform(2, 8))
            await manager.erase()

    async def _leave(self, leave):
        await leave()
        await self._until_none("SELECT 'erasure', key FROM accounts WHERE erasing IS NOT NULL")

    def _query(self, sql):
        return self._platform.reader.execute(sql).fetchall()

    async def _under_faults(self, *work):
        """Returns once the system is whole again, since only then is a good answer owed."""
        self.faults.active = True
        calm = asyncio.get_running_loop().call_later(FAULTY_SECONDS, setattr, self.faults, "active", False)
        await asyncio.gather(*work)
        calm.cancel()
        self.faults.active = False
        await asyncio.sleep(1)
        while not self._is_whole():  # noqa: ASYNC110
            await asyncio.sleep(1)

    def _is_whole(self):
        running = sum(process.runs and not process.stop.is_set() for process in self.processes)
        return running == len(self._supervisors) and not self.faults.outage_goes_on()

    async def _let_storage_tidy_up(self):
        """One replica alone, since the others would spend real time on all that virtual time."""
        for supervisor in self._supervisors:
            supervisor.cancel()
        spared = next(one for one in self.processes if one.runs and one.name == self._storage.__name__)
        for process in self.processes:
            if process is not spared:
                process.kill()
        await asyncio.sleep(SETTINGS.upload_seconds + 2 * storage._SWEEP_SECONDS)

    async def _supervise(self, service):
        """Restarts a service when it dies, and now and then as in a rolling upgrade."""
        while True:
            self.processes.append(process := Process(service.__name__))
            work = service(process.stop)
            task = asyncio.get_running_loop().create_task(work, context=process.context.copy())
            while not (process.dead or task.done()):
                await asyncio.sleep(1)
                if self.faults.strikes("crash", "by SIGTERM"):
                    process.stop.set()
            if task.done():
                task.result()
            process.kill()
            await asyncio.sleep(self._chance.uniform(0, 5))

    async def _runner(self, stop):
        async with runner.serve_toolset(self._toolset, self._bus, "simulated", SETTINGS):
            await stop.wait()

    async def _loop(self, stop):
        model = PlannedModel(self.faults, self._witnessed, self._planned)
        async with self._ports() as ports, serve_loop(ports, AGENTS, model, self._settings):
            await stop.wait()

    async def _gateway(self, stop):
        async with self._ports() as ports, gateway.serve_gateway(ports, AGENTS, self._settings, None):
            await stop.wait()

    async def _storage(self, stop):
        database = SimulatedDatabase(self._platform, self.faults)
        async with storage.serve_storage(database, self._bucket, SETTINGS, None):
            await stop.wait()

    @asynccontextmanager
    async def _ports(self):
        database, catalog = SimulatedDatabase(self._platform, self.faults), Catalog()
        await self._bus.watch_manifests(catalog.hear)
        ports = Ports(self._bus, database, ThreadLog(database), self._live, catalog, _storage_client())
        async with ports.health:
            await ports.watch_servers()
            yield ports


def _storage_client():
    return Storage("http://storage", SETTINGS.service_secret.get_secret_value())


class _VirtualDatetime(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.fromtimestamp(time.time(), tz)
