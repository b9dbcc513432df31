"""The bus, the live streams and the database as the simulated services see them."""

import asyncio
import contextvars
import itertools
import sqlite3
import time
from collections import defaultdict
from contextlib import asynccontextmanager

from sqlalchemy import create_engine, event
from sqlalchemy.exc import IntegrityError

from sureloop.bus.delivery import Delivery
from sureloop.bus.port import Bus
from sureloop.database.engine import Database
from sureloop.protocol.topics import DEAD_LETTERS, toolset_announcing_on
from sureloop.runtime.errors import Outage
from sureloop_platform.live.memory import MemoryLive
from tests.system.proof.simulation.machine import PROCESS


class UnreliableBus(Bus):
    """Worse than Kafka: it drops, repeats, delays and reorders, and any member may get any event."""

    def __init__(self, faults):
        self._faults = faults
        self._members = defaultdict(list)
        self._manifests = {}
        self._watchers = []
        self._offsets = itertools.count()
        self.dead_letters = []

    async def send(self, topic_name, key, body):
        faults, loop = self._faults, asyncio.get_running_loop()
        if toolset := toolset_announcing_on(topic_name):
            faults.require("bus")
            self._manifests[toolset] = body
            for process, watcher in self._watchers:
                loop.call_soon(watcher, toolset, body, context=process.context)
            return
        if topic_name == DEAD_LETTERS.name:
            self.dead_letters.append(body)
        await faults.call("bus", "before publish")
        for _ in range(0 if faults.strikes("drop") else 1 + faults.strikes("repeat")):
            delay = faults.random.uniform(0, 15 if faults.strikes("delay") else 0.02)
            loop.call_later(delay, self._deliver, topic_name, key, body, context=contextvars.Context())
        await faults.call("bus", "after publish")

    def _deliver(self, topic_name, key, body):
        if alive := [member for member in self._members[topic_name] if not member[0].dead]:
            process, delivery = self._faults.random.choice(alive)
            asyncio.get_running_loop().call_soon(delivery.submit, key, body, context=process.context)

    async def subscribe(self, topic, group, handler, while_able=None):
        return self._join(topic.name, (PROCESS.get(), Delivery(self, topic, handler)))

    async def follow(self, foreign, handler, while_able):
        delivery = Delivery(self, foreign.replay_to, handler, foreign.group)
        return self._join(foreign.name, (PROCESS.get(), delivery, foreign.as_event))

    def _join(self, topic_name, member):
        self._members[topic_name].append(member)

        async def unsubscribe():
            self._members[topic_name].remove(member)
            await member[1].close()

        return unsubscribe

    async def produce(self, topic_name, value):
        """As another system. It returns once the record is committed, which any number of tries may take."""
        record_id, tries = f"{topic_name} {next(self._offsets)}", []

        def hand_over(delivery, as_event):
            key, event = as_event(record_id, value)
            tries.append(delivery.submit(key, event.model_dump_json().encode()))

        while not any(task.done() and not task.cancelled() for task in tries) or self._faults.strikes(
            "repeat"
        ):
            if alive := [member for member in self._members[topic_name] if member[0].runs]:
                process, *member = self._faults.random.choice(alive)
                asyncio.get_running_loop().call_soon(hand_over, *member, context=process.context)
            await asyncio.sleep(self._faults.random.uniform(0.05, 5))

    async def watch_manifests(self, handler):
        for toolset, body in self._manifests.items():
            handler(toolset, body)
        self._watchers.append((PROCESS.get(), handler))

    async def check(self):
        self._faults.require("bus")

    async def create(self, topics=()):
        """Topics need no creating, and there is no connection."""

    start = close = create


class UnreliableLive(MemoryLive):
    """Shared by all, as Redis is. What it is told may never reach a follower, or come twice or late."""

    def __init__(self, faults):
        super().__init__()
        self._faults = faults

    def publish(self, thread_key, item):
        faults, loop = self._faults, asyncio.get_running_loop()
        for _ in range(0 if faults.strikes("drop", "live") else 1 + faults.strikes("repeat", "live")):
            delay = faults.random.uniform(0, 3) if faults.strikes("delay", "live") else 0
            loop.call_later(delay, super().publish, thread_key, item, context=contextvars.Context())


class Store:
    """One SQLite file, reached without threads so that nothing depends on the real clock."""

    def __init__(self, path, metadata):
        self.engine = create_engine(f"sqlite:///{path}", isolation_level="AUTOCOMMIT", pool_size=0)
        event.listen(self.engine, "connect", self._prepare)
        self._metadata = metadata
        self.writer = None
        for tables in metadata:
            tables.create_all(self.engine)
        self._reading = self.engine.raw_connection()
        self.reader = self._reading.driver_connection

    @staticmethod
    def _prepare(connection, _):
        connection.create_function("sureloop_clock", 0, lambda: time.time())
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = OFF")

    def empty(self):
        self.writer = asyncio.Lock()
        with self.engine.connect() as connection:
            for table in (table for tables in self._metadata for table in tables.sorted_tables):
                connection.execute(table.delete())


class SimulatedDatabase(Database):
    """The product's own SQL runs on it. Every write is bracketed by fault points."""

    is_sqlite = True

    def __init__(self, store, faults):
        self._store = store
        self._faults = faults

    @asynccontextmanager
    async def connect(self):
        await asyncio.sleep(self._faults.random.uniform(0.001, 0.005))
        self._faults.require(self._store)
        if PROCESS.get() and self._faults.strikes("error", "before query"):
            raise Outage(self._store, "simulated")
        with self._store.engine.connect() as connection:
            yield _Awaitable(connection)

    @asynccontextmanager
    async def write(self, *, atomic=False):
        await self._faults.call(self._store, "before commit")
        process, held = PROCESS.get(), []

        def let_go():
            """What a server does when a client's connection dies."""
            if held:
                connection = held.pop()
                connection.connection.rollback()
                connection.close()
                self._store.writer.release()

        await self._lock()
        held.append(connection := self._store.engine.connect())
        process.on_death.append(let_go)
        try:
            if atomic:
                connection.exec_driver_sql("BEGIN")
            yield _Awaitable(connection)
            if atomic and held:
                connection.exec_driver_sql("COMMIT")
        finally:
            let_go()
        await self._faults.call(self._store, "after commit")

    async def fetch(self, statement, **values):
        await asyncio.sleep(self._faults.random.uniform(0.001, 0.005))
        self._faults.require(self._store)
        return self._store.reader.execute(*statement.bound(True, values)).fetchall()

    async def write_sqlite(self, work):
        async with self.transaction() as connection:
            try:
                return work(connection.sync_connection.connection.driver_connection)
            except sqlite3.IntegrityError as error:
                raise IntegrityError(None, None, error) from None

    def transaction(self, *, idle_seconds=None):
        return self.write(atomic=True)

    async def _lock(self):
        # Polled, because a queue would hand the lock to a dead process.
        while self._store.writer.locked():  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        await self._store.writer.acquire()

    async def scrub(self):
        """No one looks at the file's free pages."""

    async def close(self):
        """The store outlives its clients."""


class _Awaitable:
    def __init__(self, connection):
        self.sync_connection = connection
        self.engine, self.dialect = connection.engine, connection.dialect

    async def scalar(self, statement):
        return (await self.execute(statement)).scalar()

    async def execute(self, *arguments):
        return self.sync_connection.execute(*arguments)

    async def exec_driver_sql(self, sql):
        return self.sync_connection.exec_driver_sql(sql)
