"""Reading Kafka outside any group, which FastStream has no way to position."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from sureloop.bus.kafka_connections import find_topics
from sureloop.bus.port import ManifestHandler
from sureloop.protocol.topics import manifest_of, toolset_announcing_on
from sureloop.runtime.errors import Outage
from sureloop.runtime.tasks import Tasks

_READ_SECONDS = 0.5
# Toolsets that nobody expects are found by listing every topic, which is done less often the more there are.
_TOPICS_LISTED_PER_SECOND = 20
_LONGEST_PAUSE_SECONDS = 30


class ManifestWatcher:
    def __init__(
        self,
        servers: list[str],
        prefix: str,
        handler: ManifestHandler,
        expected: Collection[str],
        **security: Any,
    ) -> None:
        self._expected = {prefix + manifest_of(toolset).name for toolset in expected}
        self._topics: set[str] = set()
        self._list_at = 0.0
        self._prefix = prefix
        self._handler = handler
        self._consumer = AIOKafkaConsumer(bootstrap_servers=servers, request_timeout_ms=10_000, **security)
        self.client = self._consumer._client
        self._toolsets: dict[TopicPartition, str] = {}
        self._next_offsets: dict[TopicPartition, int] = {}
        self._background = Tasks()

    async def start(self) -> None:
        await self._consumer.start()
        await self._read()
        self._background.repeat(_READ_SECONDS, self._read)

    async def stop(self) -> None:
        await self._background.close()
        with suppress(TimeoutError, KafkaError):
            await asyncio.wait_for(self._consumer.stop(), 2)

    async def _read(self) -> None:
        try:
            async with asyncio.timeout(10):
                records = await self._follow_new_toolsets() or await self._fetched()
        except (KafkaError, OSError) as error:
            raise Outage("Kafka", error) from error
        for record in records:
            partition = TopicPartition(record.topic, 0)
            self._next_offsets[partition] = record.offset + 1
            self._handler(self._toolsets[partition], record.value or b"")

    async def _fetched(self) -> list[ConsumerRecord]:
        batches = await self._consumer.getmany() if self._toolsets else {}
        return [record for batch in batches.values() for record in batch]

    async def _known_topics(self) -> set[str]:
        if time.monotonic() >= self._list_at:
            self._topics = await self._consumer.topics()
            pause = min(len(self._topics) / _TOPICS_LISTED_PER_SECOND, _LONGEST_PAUSE_SECONDS)
            self._list_at = time.monotonic() + pause
        elif awaited := self._expected - self._topics:
            codes = await find_topics(self.client, awaited) or {}
            self._topics |= {name for name, code in codes.items() if not code}
        return self._topics

    async def _follow_new_toolsets(self) -> list[ConsumerRecord]:
        found = {
            TopicPartition(topic, 0): toolset
            for topic in await self._known_topics()
            if topic.startswith(self._prefix)
            and (toolset := toolset_announcing_on(topic.removeprefix(self._prefix)))
        }
        if not found or found == self._toolsets:
            return []
        self._toolsets = {}
        self._consumer.assign(list(found))
        # Assigning forgets every position. A manifest that was read again would pass for a sign of life,
        # and could bring back the schemas of a runner that has stopped.
        for partition in found.keys() & self._next_offsets.keys():
            self._consumer.seek(partition, self._next_offsets[partition])
        new = [partition for partition in found if partition not in self._next_offsets]
        starts = await self._consumer.beginning_offsets(new)
        ends = await self._consumer.end_offsets(new)
        latest = {partition: max(starts[partition], end - 1) for partition, end in ends.items()}
        records = await _read_between(self._consumer, latest, ends)
        self._toolsets = found
        self._next_offsets |= latest
        return records


async def read_topic(servers: list[str], topic: str, **security: Any) -> list[bytes]:
    async with AIOKafkaConsumer(topic, bootstrap_servers=servers, **security) as consumer:
        partitions = list(consumer.assignment())
        starts = await consumer.beginning_offsets(partitions)
        records = await _read_between(consumer, starts, await consumer.end_offsets(partitions))
    return [record.value or b"" for record in sorted(records, key=lambda record: record.timestamp)]


async def place_new_group(
    servers: list[str], topic: str, group: str, *, at_end: bool, **security: Any
) -> None:
    """Commits where a new group starts, so that it loses nothing if it stops before its first record."""
    options = {"group_id": group, "enable_auto_commit": False, "isolation_level": "read_committed"}
    async with AIOKafkaConsumer(bootstrap_servers=servers, **options, **security) as consumer:
        numbers = (await consumer._client._wait_on_metadata(topic)) or ()
        consumer.assign(partitions := [TopicPartition(topic, number) for number in numbers])
        consumer.pause(*partitions)
        offsets = await (consumer.end_offsets if at_end else consumer.beginning_offsets)(partitions)
        if all([await consumer.committed(partition) is None for partition in partitions]):
            await consumer.commit(offsets)


async def _read_between(
    consumer: AIOKafkaConsumer, starts: dict[TopicPartition, int], ends: dict[TopicPartition, int]
) -> list[ConsumerRecord]:
    for partition, offset in starts.items():
        consumer.seek(partition, offset)
    records: list[ConsumerRecord] = []
    for partition, end in ends.items():
        while await consumer.position(partition) < end:
            records += (await consumer.getmany(partition, timeout_ms=200)).get(partition, [])
    return records
