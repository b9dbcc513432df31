"""The bus on Kafka, through FastStream."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    KafkaError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
)
from faststream.kafka import KafkaBroker

from sureloop.bus.delivery import Delivery
from sureloop.bus.kafka_connections import Connections, find_topics
from sureloop.bus.kafka_consumer import GroupConsumer
from sureloop.bus.kafka_readers import ManifestWatcher, place_new_group, read_topic
from sureloop.bus.kafka_rights import Rights, is_barred_from, lacking, rights_to
from sureloop.bus.kafka_security import Security, connection
from sureloop.bus.kafka_topics import Durability, Standing, Topics
from sureloop.bus.port import Bus, Foreign, Handler, ManifestHandler, Unsubscribe
from sureloop.protocol.topics import E, Topic
from sureloop.runtime.errors import Check, Forbidden, Outage, SetupError
from sureloop.runtime.tasks import Tasks, ends_within
from sureloop.settings import CommonSettings

logger = logging.getLogger(__name__)

# Long enough for a silent connection to be replaced, and the event sent again.
_SEND_SECONDS = 10
_FLUSH_SECONDS = 5
_PING_SECONDS = 3
# For how long an answer shows that Kafka is there. On a slow network, answers are seconds apart.
_TRUST_SECONDS = 5
_REQUEST_SECONDS = 15
_REMINDER_SECONDS = 30
_LOOK_SECONDS = 1


class KafkaBus(Bus):
    def __init__(
        self,
        servers: Iterable[str],
        prefix: str,
        partitions: int,
        security: Security | None = None,
        durability: Durability | None = None,
    ) -> None:
        self._servers = list(servers)
        self._prefix = prefix
        self._partitions = partitions
        self.security = security or Security()
        self.durability = durability or Durability()
        self._reminded_at: dict[str, float] = {}
        self._background = Tasks()
        self._answered_at = -math.inf
        self._ping: asyncio.Task[None] | None = None
        self._connections = Connections()
        # The topics that this process has made or reads, by their full names.
        self._needed: dict[str, Topic[Any]] = {}
        self._missing: list[str] = []
        # Other systems' topics that did not exist when we first looked, and so have no past to skip.
        self._awaited: set[str] = set()
        self._broker = KafkaBroker(
            self._servers,
            security=self.security.for_faststream(),
            # Not idempotent, since handlers expect repeats. aiokafka's idempotent producer skips a sequence
            # number when a batch expires in an outage, and the broker then refuses that partition for ever.
            acks="all",
            request_timeout_ms=_REQUEST_SECONDS * 1000,
            logger=None,
            apply_types=False,
            allow_auto_create_topics=False,
        )

    @classmethod
    def from_settings(cls, settings: CommonSettings) -> Self:
        where = settings.kafka_servers, settings.kafka_prefix, settings.kafka_partitions
        return cls(*where, Security.from_settings(settings), Durability.from_settings(settings))

    async def start(self) -> None:
        try:
            async with self._asking(seconds=20):
                # FastStream loses hold of a producer that fails to connect, which is logged as an error.
                await self._try_connecting()
                await self._broker.connect()
        except Outage:
            with suppress(Exception):
                await self._broker.stop()
            raise
        publisher: Any = self._broker.config.broker_config.producer
        self._connections.producer = publisher._producer.producer.client
        for client in (self._connections.producer, self._admin()._client):
            self._connections.add(client)
        self._background.repeat(1, self._connections.probe)
        self._background.repeat(1, self._keep_topics)

    async def close(self) -> None:
        await self._background.close()
        await self._connections.close()
        # The producer would wait for ever to flush to a broker that is down.
        with suppress(TimeoutError):
            await asyncio.wait_for(self._broker.stop(), _FLUSH_SECONDS)

    async def send(self, topic_name: str, key: str, body: bytes) -> None:
        if self._answered_at == -math.inf:
            # While it holds an event for a broker that is down, the producer may reconnect without a pause.
            await self._require_answer()
        name = self._prefix + topic_name
        async with self._asking(_SEND_SECONDS):
            try:
                await self._broker.publish(
                    body, topic=name, key=key.encode(), headers={"content-type": "application/json"}
                )
            except TopicAuthorizationFailedError:
                refusal = Forbidden("Kafka", lacking("Write", "topic", name))
                # Most senders pass over an outage in silence, since they will send again.
                if self._is_time_to_remind(name):
                    logger.error("%s", refusal)
                raise refusal from None

    async def subscribe(
        self, topic: Topic[E], group: str, handler: Handler[E], while_able: Check | None = None
    ) -> Unsubscribe:
        name = self._prefix + topic.name
        consumer = GroupConsumer(self._broker, name, f"{name}.{group}", Delivery(self, topic, handler))
        try:
            async with self._asking(seconds=60):
                await self._require_reading(name)
                self._connections.add(await consumer.start(while_able))
        except BaseException:
            await consumer.stop()
            raise
        self._needed[name] = topic
        return consumer.stop

    async def follow(self, foreign: Foreign[E], handler: Handler[E], while_able: Check) -> Unsubscribe:
        name, group = foreign.name, self._prefix + foreign.group
        # A consumer would have some brokers create it.
        while await self._lacks(name):
            if name not in self._awaited:
                logger.warning("There is no topic %s yet. It will be read from its first record.", name)
                self._awaited.add(name)
            await asyncio.sleep(_LOOK_SECONDS)
        delivery = Delivery(self, foreign.replay_to, handler, foreign.group)
        consumer = GroupConsumer(self._broker, name, group, delivery, foreign)
        try:
            async with self._asking(seconds=60):
                await self._require_reading(name)
                at_end = name not in self._awaited
                await place_new_group(
                    self._servers, name, group, at_end=at_end, **self.security.for_aiokafka()
                )
                self._connections.add(await consumer.start(while_able))
        except BaseException:
            await consumer.stop()
            raise
        return consumer.stop

    async def _lacks(self, name: str) -> bool:
        async with self._asking(seconds=30):
            if (codes := await find_topics(self._connections.producer, [name])) is None:
                raise Outage("Kafka", "no broker answers")
        return bool(codes[name] == UnknownTopicOrPartitionError.errno)

    async def watch_manifests(self, handler: ManifestHandler, expected: Collection[str] = ()) -> Unsubscribe:
        watcher = ManifestWatcher(
            self._servers, self._prefix, handler, expected, **self.security.for_aiokafka()
        )
        self._connections.add(watcher.client)
        try:
            async with self._asking(seconds=30):
                await watcher.start()
        except BaseException:
            await watcher.stop()
            raise
        return watcher.stop

    async def read_all(self, topic: Topic[E]) -> list[bytes]:
        name = self._prefix + topic.name
        async with self._asking(seconds=60):
            await self._require_reading(name)
            return await read_topic(self._servers, name, **self.security.for_aiokafka())

    async def create(self, topics: Iterable[Topic[Any]]) -> None:
        named = {self._prefix + topic.name: topic for topic in topics}
        async with self._asking(seconds=30):
            await self._topics().create(list(named.values()))
        self._needed |= named

    async def align_topics(self) -> list[str]:
        async with self._asking(seconds=30):
            return await self._topics().align()

    async def standing(self) -> dict[str, Standing]:
        async with self._asking(seconds=30):
            return await self._topics().standing()

    async def rights(self, full_names: Iterable[str]) -> dict[str, Rights]:
        async with self._asking(seconds=30), connection(self._servers, self.security) as broker:
            return await rights_to(broker, list(full_names))

    async def is_barred_from(self, group: str) -> bool:
        async with self._asking(seconds=30), connection(self._servers, self.security) as broker:
            return await is_barred_from(broker, group)

    async def check(self) -> None:
        await self._require_answer()
        if self._missing:
            raise Outage("Kafka", f"it has lost the topic {self._missing[0]}")

    async def _require_answer(self) -> None:
        if time.monotonic() - self._answered_at >= _TRUST_SECONDS:
            await ends_within(_PING_SECONDS, self._pinging())
        if time.monotonic() - self._answered_at >= _TRUST_SECONDS:
            if self.security.protocol != "PLAINTEXT" and self._is_time_to_remind(""):
                self._background.spawn(self._report_refusal())
            raise Outage("Kafka", "no broker answers")

    def _pinging(self) -> asyncio.Task[None]:
        """Callers share one, and never cancel it: it may be opening the connection that they need."""
        if self._ping is None or self._ping.done():
            self._ping = self._background.spawn(self._ask_any_broker())
        return self._ping

    async def _ask_any_broker(self) -> None:
        codes = await find_topics(self._connections.producer, self._needed)
        self._answered_at = -math.inf if codes is None else time.monotonic()
        self._missing = [n for n, code in (codes or {}).items() if code == UnknownTopicOrPartitionError.errno]

    async def _keep_topics(self) -> None:
        """Kafka may have lost its data. Whatever was owed is sent again, once there are topics for it."""
        await asyncio.wait([self._pinging()])
        if missing := self._missing:
            try:
                await self.create([self._needed[name] for name in missing])
                logger.warning("Kafka had lost %s, which we have created again.", ", ".join(missing))
            except SetupError as refusal:
                if self._is_time_to_remind("topics"):
                    logger.error("%s", refusal)

    def _admin(self) -> AIOKafkaAdminClient:
        return self._broker.config.broker_config.admin_client

    async def _try_connecting(self) -> None:
        async with connection(self._servers, self.security):
            pass

    async def _report_refusal(self) -> None:
        """A password that was changed, or a certificate that expired, looks like any outage."""
        try:
            with suppress(Outage):
                await self._try_connecting()
        except SetupError as refusal:
            logger.error("%s", refusal)

    async def _require_reading(self, name: str) -> None:
        """A consumer that may see a topic but not read it would wait in silence."""
        rights = (await self.rights([name])).get(name)
        if rights and rights.exists and "Read" not in rights.operations:
            raise Forbidden("Kafka", lacking("Read", "topic", name))

    def _is_time_to_remind(self, matter: str) -> bool:
        due = time.monotonic() - self._reminded_at.get(matter, -math.inf) > _REMINDER_SECONDS
        if due:
            self._reminded_at[matter] = time.monotonic()
        return due

    def _topics(self) -> Topics:
        return Topics(self._admin(), self._prefix, self._partitions, self.durability)

    @asynccontextmanager
    async def _asking(self, seconds: float) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except GroupAuthorizationFailedError as error:
            raise Forbidden("Kafka", lacking("Read", "group", error.args[0])) from None
        except (KafkaError, OSError) as error:
            self._answered_at = -math.inf
            raise Outage("Kafka", error) from error
        self._answered_at = time.monotonic()
