import asyncio
import uuid

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from faststream.kafka import KafkaBroker

from sureloop_cli.servers import Kafka


async def new_topic(kafka, partitions=1):
    name = f"servers-{uuid.uuid4().hex}"
    admin = AIOKafkaAdminClient(bootstrap_servers=kafka.servers)
    await admin.start()
    try:
        await admin.create_topics([NewTopic(name, partitions, 1)])
    finally:
        await admin.close()
    return name


class Member(ConsumerRebalanceListener):
    def __init__(self, kafka, topic, changed):
        self.partitions = set()
        self.changed = changed
        self.consumer = AIOKafkaConsumer(
            bootstrap_servers=kafka.servers, group_id=topic, heartbeat_interval_ms=100
        )
        self.consumer.subscribe([topic], listener=self)

    def on_partitions_revoked(self, revoked):
        self.partitions = set()

    async def on_partitions_assigned(self, assigned):
        async with self.changed:
            self.partitions = {each.partition for each in assigned}
            self.changed.notify_all()


async def test_a_faststream_message_reaches_its_subscriber(kafka):
    topic = await new_topic(kafka)
    broker = KafkaBroker(kafka.servers, enable_idempotence=True)
    received = asyncio.Queue()

    @broker.subscriber(topic, group_id=topic, auto_offset_reset="earliest")
    async def handle(body: dict):
        received.put_nowait(body)

    async with broker:
        await broker.start()
        await broker.publish({"text": "你好"}, topic, key=b"thread")
        assert await received.get() == {"text": "你好"}


async def test_two_members_share_partitions_and_the_survivor_takes_them_back(kafka):
    topic = await new_topic(kafka, partitions=4)
    changed = asyncio.Condition()
    first, second = Member(kafka, topic, changed), Member(kafka, topic, changed)

    async def until(condition):
        async with changed:
            await changed.wait_for(condition)

    async with first.consumer:
        await until(lambda: len(first.partitions) == 4)
        async with second.consumer:
            await until(lambda: len(first.partitions) == len(second.partitions) == 2)
            assert first.partitions | second.partitions == {0, 1, 2, 3}
        await until(lambda: len(first.partitions) == 4)


@pytest.fixture
def own_kafka(kafka):
    """A broker to crash. Asking for the shared one first settles whether Kafka can be had."""
    with Kafka() as server:
        yield server


@pytest.mark.thorough
async def test_acknowledged_records_survive_a_kill(own_kafka):
    topic = await new_topic(own_kafka)
    async with AIOKafkaProducer(bootstrap_servers=own_kafka.servers, enable_idempotence=True) as producer:
        await producer.send_and_wait(topic, b"kept")

    own_kafka.kill()
    await asyncio.to_thread(own_kafka.start)

    consumer = AIOKafkaConsumer(topic, bootstrap_servers=own_kafka.servers, auto_offset_reset="earliest")
    async with consumer:
        assert (await consumer.getone()).value == b"kept"
