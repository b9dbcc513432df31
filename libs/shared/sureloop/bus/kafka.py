"""The bus on Kafka, through FastStream."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaClient
from aiokafka.admin import NewTopic
from aiokafka.errors import AuthenticationFailedError, KafkaError, TopicAlreadyExistsError, for_code
from faststream.kafka import KafkaBroker

from sureloop.bus.delivery import Delivery
from sureloop.bus.kafka_consumer import GroupConsumer
from sureloop.bus.kafka_readers import ManifestWatcher, read_topic
from sureloop.bus.port import Bus, Handler, ManifestHandler, Unsubscribe
from sureloop.bus.topics import E, Topic
from sureloop.outages import Outage
from sureloop.settings import SetupError

_SEND_SECONDS = 5
_PING_SECONDS = 2
_REQUEST_SECONDS = 15
# A manifest is repeated every few seconds, and only closed segments are compacted.
_COMPACTED = {"cleanup.policy": "compact", "segment.ms": "600000"}


class KafkaBus(Bus):
    def __init__(self, servers: Iterable[str], prefix: str, partitions: int) -> None:
        self._servers = list(servers)
        self._prefix = prefix
        self._partitions = partitions
        self._answered_at = -math.inf
        self._ping: asyncio.Task[bool] | None = None
        self._broker = KafkaBroker(
            self._servers,
            # Not idempotent, since handlers expect repeats. aiokafka's idempotent producer skips a sequence
            # number when a batch expires in an outage, and the broker then refuses that partition for ever.
            acks="all",
            request_timeout_ms=_REQUEST_SECONDS * 1000,
            logger=None,
            apply_types=False,
            allow_auto_create_topics=False,
        )

    async def start(self) -> None:
        try:
            async with self._asking(seconds=20):
                # FastStream loses hold of a producer that fails to connect, which is logged as an error.
                probe = AIOKafkaClient(bootstrap_servers=self._servers)
                try:
                    await probe.bootstrap()
                finally:
                    await probe.close()
                await self._broker.connect()
        except Outage:
            with suppress(Exception):
                await self._broker.stop()
            raise

    async def close(self) -> None:
        # The producer would wait for ever to flush to a broker that is down.
        with suppress(TimeoutError):
            await asyncio.wait_for(self._broker.stop(), _SEND_SECONDS)

    async def send(self, topic_name: str, key: str, body: bytes) -> None:
        if self._answered_at == -math.inf:
            # While it holds an event for a broker that is down, the producer may reconnect without a pause.
            await self.check()
        async with self._asking(_SEND_SECONDS):
            await self._broker.publish(
                body,
                topic=self._prefix + topic_name,
                key=key.encode(),
                headers={"content-type": "application/json"},
            )

    async def subscribe(self, topic: Topic[E], group: str, handler: Handler[E]) -> Unsubscribe:
        name = self._prefix + topic.name
        consumer = GroupConsumer(self._broker, name, f"{name}.{group}", Delivery(self, topic, handler))
        try:
            async with self._asking(seconds=60):
                await consumer.start()
        except BaseException:
            await consumer.stop()
            raise
        return consumer.stop

    async def watch_manifests(self, handler: ManifestHandler) -> Unsubscribe:
        watcher = ManifestWatcher(self._servers, self._prefix, handler)
        try:
            async with self._asking(seconds=30):
                await watcher.start()
        except BaseException:
            await watcher.stop()
            raise
        return watcher.stop

    async def read_all(self, topic: Topic[E]) -> list[bytes]:
        async with self._asking(seconds=60):
            return await read_topic(self._servers, self._prefix + topic.name)

    async def create(self, topics: Iterable[Topic[Any]]) -> None:
        admin = self._broker.config.broker_config.admin_client
        async with self._asking(seconds=30):
            # Listing first lets a service that may not create topics use those that were made for it.
            existing = set(await admin.list_topics())
            missing = [self._new(topic) for topic in topics if self._prefix + topic.name not in existing]
            errors = (await admin.create_topics(missing)).topic_errors if missing else ()
        for name, code, *_ in errors:
            if code not in (0, TopicAlreadyExistsError.errno):
                raise SetupError(f"Kafka refused to create the topic {name}: {for_code(code).__name__}")

    async def check(self) -> None:
        if time.monotonic() - self._answered_at < 1:
            return
        if self._ping is None or self._ping.done():
            self._ping = asyncio.create_task(self._broker.ping(_PING_SECONDS))
        if not await asyncio.shield(self._ping):
            raise Outage("Kafka", "no broker answers")
        self._answered_at = time.monotonic()

    def _new(self, topic: Topic[Any]) -> NewTopic:
        new = NewTopic(
            self._prefix + topic.name,
            num_partitions=1 if topic.compacted else self._partitions,
            replication_factor=1,
            topic_configs=_COMPACTED if topic.compacted else {},
        )
        # The broker's own default. aiokafka's constructor does not know that -1 means this.
        new.replication_factor = -1
        return new

    @asynccontextmanager
    async def _asking(self, seconds: float) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except AuthenticationFailedError as error:
            raise SetupError(f"Kafka refused our credentials: {error}") from error
        except (KafkaError, OSError) as error:
            self._answered_at = -math.inf
            raise Outage("Kafka", error) from error
        self._answered_at = time.monotonic()
