"""Reading another system's topic."""

import asyncio

import pytest
from aiokafka import AIOKafkaProducer

from sureloop.bus.port import Foreign
from sureloop.protocol.topics import REQUESTS
from tests.harness.ports import Inbox, create_topic, event, produce, unique, until


@pytest.fixture
def bus_kind(kafka):
    return kafka.servers


@pytest.fixture
def theirs():
    return Foreign(
        f"orders.{unique()}", "triggers.orders", lambda _, it: (it.decode(), event(it.decode())), REQUESTS
    )


async def able():
    pass


async def test_a_new_group_skips_the_past_and_then_misses_nothing(bus, keep, kafka, theirs):
    await create_topic(kafka.servers, theirs.name)
    await produce(kafka.servers, theirs.name, "past")
    first, second, third = Inbox(), Inbox("unfinished"), Inbox()
    await (await keep(bus.follow(theirs, first, able)))()
    await produce(kafka.servers, theirs.name, "while away", "unfinished", compression_type="zstd")
    leave = await keep(bus.follow(theirs, second, able))
    await until(lambda: len(second.began) == 2)
    await leave()
    await keep(bus.follow(theirs, third, able))
    await until(lambda: third.done)
    assert (first.done, second.done, third.done) == ([], ["while away"], ["unfinished"])


async def test_one_that_is_made_later_is_read_from_its_first_record(bus, keep, kafka, theirs, caplog):
    inbox = Inbox()
    following = asyncio.create_task(keep(bus.follow(theirs, inbox, able)))
    await until(lambda: "no topic" in caplog.text)
    await bus.check()
    await create_topic(kafka.servers, theirs.name)
    await produce(kafka.servers, theirs.name, "first", compression_type="snappy")
    await following
    await until(lambda: inbox.done == ["first"])


@pytest.mark.thorough
async def test_an_aborted_transaction_gives_no_record(bus, keep, kafka, theirs):
    await create_topic(kafka.servers, theirs.name)
    await keep(bus.follow(theirs, inbox := Inbox(), able))
    async with AIOKafkaProducer(bootstrap_servers=kafka.servers, transactional_id=unique()) as producer:
        for value, end in ((b"aborted", producer.abort_transaction), (b"kept", producer.commit_transaction)):
            await producer.begin_transaction()
            await producer.send_and_wait(theirs.name, value)
            await end()
    await until(lambda: "kept" in inbox.done)
    assert inbox.began == ["kept"]
