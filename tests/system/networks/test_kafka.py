"""Silent and slow connections, a member that cannot work, lost topics, and a broker with many."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest

from sureloop.bus import kafka_readers
from sureloop.bus.kafka import KafkaBus
from sureloop.protocol.topics import REQUESTS, manifest_of
from sureloop.runtime.errors import Outage, wait_out
from tests.harness.ports import Inbox, event, manifest, unique, until


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
async def bus(to_broker, stack):
    bus = KafkaBus([f"127.0.0.1:{to_broker.port}"], f"test{unique()[:12]}.", 4)
    await bus.start()
    stack.push_async_callback(bus.close)
    await bus.create([REQUESTS])
    yield bus
    to_broker.heal()


async def join(bus, stack, while_able=None):
    inbox = Inbox()
    stack.push_async_callback(await bus.subscribe(REQUESTS, "loop", inbox, while_able))
    return inbox


async def reaches(bus, inbox):
    """Whether an event for each partition does. The last round of them is judged."""
    names = {unique() for _ in range(24)}
    await asyncio.gather(*(wait_out(lambda n=name: bus.publish(REQUESTS, n, event(n))) for name in names))
    for _ in range(50):
        if names <= set(inbox.done):
            return True
        await asyncio.sleep(0.02)
    return False


async def test_silent_connections_are_replaced_and_slow_ones_are_kept(bus, stack, to_broker, caplog):
    inbox, heard = await join(bus, stack), []
    await bus.create([manifest_of("shop")])
    stack.push_async_callback(await bus.watch_manifests(lambda toolset, _: heard.append(toolset)))
    await until(lambda: reaches(bus, inbox))

    to_broker.delay = 1
    for name in ("slow", "still slow"):
        await bus.check()
        await bus.publish(REQUESTS, "k", event(name))
    await until(lambda: "still slow" in inbox.done)
    to_broker.heal()

    caplog.clear()
    to_broker.half_open()
    await until(lambda: reaches(bus, inbox))
    await bus.publish(manifest_of("shop"), "shop", manifest("refund"))
    await until(lambda: heard)
    await bus.check()
    assert "has not answered for 4 s" in caplog.text


async def test_a_member_gives_up_its_partitions_while_it_cannot_work_unless_it_is_the_last(
    bus, stack, caplog
):
    able, looks = {"a", "b"}, []

    async def check(name):
        looks.append(name)
        if name not in able:
            raise Outage("The database", "it is down")

    async def both_have_a_share():
        await reaches(bus, inboxes["a"])
        return all(inbox.done for inbox in inboxes.values())

    inboxes = {name: await join(bus, stack, partial(check, name)) for name in "ab"}
    await until(both_have_a_share)
    able.clear()
    looks.clear()
    await until(lambda: len(looks) > 24)
    assert "gives up its partitions" in caplog.text
    last = "a" if await reaches(bus, inboxes["a"]) else "b"
    await until(lambda: reaches(bus, inboxes[last]))

    [other] = inboxes.keys() - {last}
    able.add(other)
    await until(lambda: reaches(bus, inboxes[other]))


async def test_a_topic_that_was_lost_is_made_again_and_read_from_its_start(bus, stack):
    inbox = await join(bus, stack)
    await until(lambda: reaches(bus, inbox))
    await bus._admin().delete_topics([bus._prefix + REQUESTS.name])
    await until(lambda: bus._missing)
    await until(lambda: reaches(bus, inbox))
    await until(lambda: not bus._missing)
    await bus.check()


async def test_a_write_just_after_a_reset_is_a_lost_connection(bus):
    await bus.check()
    *_, connection = next(bus._connections._open())
    connection._writer.transport.abort()
    with pytest.raises(KafkaConnectionError):
        connection.send(MetadataRequest([]))


async def test_an_expected_toolset_is_found_without_listing_every_topic_again(bus, stack, monkeypatch):
    listings, heard, list_topics = [], [], AIOKafkaConsumer.topics
    monkeypatch.setattr(kafka_readers, "_TOPICS_LISTED_PER_SECOND", 1e-9)
    monkeypatch.setattr(kafka_readers, "_LONGEST_PAUSE_SECONDS", 3600)
    monkeypatch.setattr(AIOKafkaConsumer, "topics", lambda self: listings.append(1) or list_topics(self))
    stack.push_async_callback(await bus.watch_manifests(lambda toolset, _: heard.append(toolset), ["shop"]))
    await bus.create([manifest_of("shop")])
    await bus.publish(manifest_of("shop"), "shop", manifest("refund"))
    await until(lambda: heard)
    assert (heard, len(listings)) == (["shop"], 1)
