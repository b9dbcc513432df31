"""A consumer that handles many events at once, and commits an offset only when all before it are done.

FastStream's own policies either commit unfinished events or handle one event at a time.
"""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.client import AIOKafkaClient
from aiokafka.errors import KafkaError
from faststream import AckPolicy
from faststream.kafka import KafkaBroker, Topic
from faststream.kafka.message import FAKE_CONSUMER, KafkaMessage

from sureloop.bus.delivery import Delivery
from sureloop.bus.port import Foreign
from sureloop.runtime.errors import Check, Outage
from sureloop.runtime.tasks import Tasks
from sureloop.telemetry import metrics

logger = logging.getLogger(__name__)

_MAX_IN_FLIGHT = 2000
# For each of other systems' topics, of which there may be many.
_MAX_FOREIGN = 500
_COMMIT_SECONDS = 2
_LOOK_SECONDS = 0.5
# How many looks in a row find a member unable to work before it leaves. If all members are unable, the
# holder of the first partition waits long enough to be given the rest, and stays.
_LOOKS, _LOOKS_OF_FIRST = 2, 8


@dataclass
class _Progress:
    next_offset: int = 0
    committed: int = -1
    unfinished: set[int] = field(default_factory=set)

    @property
    def safe_offset(self) -> int:
        return min(self.unfinished, default=self.next_offset)


class GroupConsumer(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self,
        broker: KafkaBroker,
        topic: str,
        group: str,
        delivery: Delivery[Any],
        foreign: Foreign[Any] | None = None,
    ) -> None:
        self._foreign = foreign
        self._most = _MAX_FOREIGN if foreign else _MAX_IN_FLIGHT
        self._topic = topic
        self._delivery = delivery
        self._held: set[int] = set()
        self._looks_unable = 0
        self._has_left = False
        self._progress: dict[TopicPartition, _Progress] = {}
        self._background = Tasks()
        self._commits = Tasks()
        self._stopping = False
        self._readings = ExitStack()
        self._subscriber = broker.subscriber(
            Topic(topic, declare=False),
            group_id=group,
            auto_offset_reset="earliest",
            # Another system may write in transactions, and abort some.
            isolation_level="read_committed" if foreign else "read_uncommitted",
            ack_policy=AckPolicy.MANUAL,
            # The shortest that brokers allow by default: a dead member's threads wait this long.
            session_timeout_ms=6000,
            heartbeat_interval_ms=500,
            listener=self,
            parser=_wrap,
            decoder=_unwrap,
            no_reply=True,
            persistent=False,
        )
        self._subscriber(self._receive)

    async def start(self, while_able: Check | None) -> AIOKafkaClient:
        await self._subscriber.start()
        consumer = self._subscriber.consumer
        assert consumer
        if while_able:
            self._background.repeat(_LOOK_SECONDS, partial(self._stay_while, while_able, consumer))
        self._background.repeat(1, partial(self._look_for_partitions, consumer))
        self._background.repeat(1, self._commit)
        self._readings.enter_context(metrics.read_at_scrapes(self._read_lag))
        return consumer._client

    async def stop(self) -> None:
        self._stopping = True
        self._readings.close()
        await self._background.close()
        await self._delivery.close()
        await self._commit()
        await self._commits.close()
        with suppress(TimeoutError, KafkaError):
            await asyncio.wait_for(self._subscriber.stop(), 5)

    async def on_partitions_revoked(self, revoked: object) -> None:
        # What is unfinished goes on here and is also delivered to the next owner. Handlers expect that.
        await self._commit()
        self._progress = {}

    async def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._progress = {}
        self._held = {it.partition for it in assigned}

    async def _stay_while(self, able: Check, consumer: AIOKafkaConsumer) -> None:
        """Leaves the group while this member cannot work, so that the others get its partitions."""
        try:
            await able()
        except Outage:
            self._looks_unable += 1
        else:
            self._looks_unable = 0
        # It is then the only member, and may still be able to handle some events.
        holds_all = len(self._held) > 1 and self._held == consumer.partitions_for_topic(self._topic)
        must_leave = self._looks_unable > (_LOOKS_OF_FIRST if 0 in self._held else _LOOKS) and not holds_all
        if self._has_left and not self._looks_unable:
            consumer.subscribe([self._topic], listener=self)
            self._has_left = False
        elif must_leave and not self._has_left:
            logger.warning("This replica gives up its partitions of %s until it can work.", self._topic)
            await self._commit()
            consumer.unsubscribe()
            self._has_left, self._held = True, set()

    async def _look_for_partitions(self, consumer: AIOKafkaConsumer) -> None:
        """If the topic was missing when the group formed, aiokafka would look again in five minutes."""
        if not (self._held or self._has_left):
            await consumer._client.force_metadata_update()

    async def _receive(self, record: ConsumerRecord) -> None:
        progress = self._progress.setdefault(TopicPartition(record.topic, record.partition), _Progress())
        progress.unfinished.add(record.offset)
        progress.next_offset = record.offset + 1
        if self._stopping:
            return

        def finish(task: asyncio.Task[None]) -> None:
            if not task.cancelled():
                progress.unfinished.discard(record.offset)
                self._regulate()

        self._delivery.submit(*self._key_and_body(record)).add_done_callback(finish)
        self._regulate()

    def _key_and_body(self, record: ConsumerRecord) -> tuple[str, bytes]:
        if self._foreign is None:
            return (record.key or b"").decode(errors="replace"), record.value or b""
        # With its time, since a topic that is deleted and made again has the same offsets.
        record_id = f"{record.topic}/{record.partition}/{record.offset}@{record.timestamp}"
        key, event = self._foreign.as_event(record_id, record.value or b"")
        return key, self._foreign.replay_to.events.dump_json(event)

    async def _read_lag(self) -> None:
        unread = 0
        if consumer := self._subscriber.consumer:
            # A partition may be taken away meanwhile.
            with suppress(KafkaError, AssertionError):
                for partition in consumer.assignment():
                    unread += max(
                        0, (consumer.highwater(partition) or 0) - await consumer.position(partition)
                    )
        metrics.CONSUMER_LAG.labels(self._delivery.topic_name).set(unread + len(self._delivery))

    def _regulate(self) -> None:
        """Pausing keeps our place in the group; blocking the poll would lose it."""
        if (consumer := self._subscriber.consumer) is None:
            return
        if len(self._delivery) >= self._most:
            consumer.pause(*consumer.assignment())
        elif len(self._delivery) < self._most // 2 and consumer.assignment() and consumer.paused():
            consumer.resume(*consumer.paused())

    async def _commit(self) -> None:
        """One that is slow is left to end by itself: aiokafka would log its failure as a bug."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_COMMIT_SECONDS):
                while self._commits:
                    await self._commits.wait(_COMMIT_SECONDS)
                await asyncio.wait([self._commits.spawn(self._commit_now())])

    async def _commit_now(self) -> None:
        if (consumer := self._subscriber.consumer) is None:
            return
        ours = {partition: p for partition, p in self._progress.items() if partition in consumer.assignment()}
        offsets = {partition: p.safe_offset for partition, p in ours.items() if p.safe_offset > p.committed}
        if not offsets:
            return
        try:
            await consumer.commit(offsets)
        except (KafkaError, TimeoutError) as error:
            logger.debug("Offsets were not committed, so some events may come again: %r", error)
        else:
            for partition, offset in offsets.items():
                ours[partition].committed = offset


async def _wrap(record: ConsumerRecord) -> KafkaMessage:
    """FastStream's parser skips a record whose headers are not UTF-8. We must see every record."""
    return KafkaMessage(raw_message=record, body=record.value or b"", consumer=FAKE_CONSUMER)


async def _unwrap(message: KafkaMessage) -> Any:
    return message.raw_message
