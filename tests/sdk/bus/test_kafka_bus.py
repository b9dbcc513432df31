"""What only a broker has: offsets, pausing, raw records, and dead letters that last."""

import asyncio

import pytest
from aiokafka import AIOKafkaProducer

from sureloop.bus import kafka_consumer
from sureloop.bus.kafka import KafkaBus
from sureloop.protocol.topics import DEAD_LETTERS, REQUESTS
from sureloop.runtime.errors import Outage
from sureloop_cli.serve.migrate import embedded_database, migrate_platform
from sureloop_cli.servers import free_port
from tests.harness.ports import Inbox, event, until
from tests.harness.sites import sureloop


@pytest.fixture
def bus_kind(kafka):
    return kafka.servers


async def test_a_new_member_gets_an_unfinished_event_again_but_not_those_finished_before_it(bus, keep):
    first, second = Inbox("unfinished"), Inbox()
    leave = await keep(bus.subscribe(REQUESTS, "loop", first))
    for name in ("finished", "unfinished", "overtook"):
        await bus.publish(REQUESTS, name, event(name))
    await until(lambda: len(first.done) == 2)
    await leave()

    await keep(bus.subscribe(REQUESTS, "loop", second))
    await until(lambda: "overtook" in second.done)
    assert second.done == ["unfinished", "overtook"]


async def test_a_full_member_stops_reading_until_it_has_room(bus, keep, monkeypatch):
    monkeypatch.setattr(kafka_consumer, "_MAX_IN_FLIGHT", 4)
    names = [str(number) for number in range(20)]
    full, witness = Inbox(*names), Inbox()
    await keep(bus.subscribe(REQUESTS, "loop", full))
    for name in names:
        await bus.publish(REQUESTS, name, event(name))
    await until(lambda: len(full.began) >= 4)
    # By the time another group has joined and read everything, this one could have too.
    await keep(bus.subscribe(REQUESTS, "witness", witness))
    await until(lambda: len(witness.done) == 20)
    assert full.began == names[:4]

    for gate in full.gates.values():
        gate.set()
    await until(lambda: len(full.done) == 20)
    assert full.began == names


async def test_odd_keys_and_headers_lose_no_record(bus, keep, kafka, prefix):
    inbox, letters = Inbox(), asyncio.Queue()
    await keep(bus.subscribe(DEAD_LETTERS, "test", letters.put))
    await keep(bus.subscribe(REQUESTS, "loop", inbox))
    odd = {"key": b"\xff\x00", "headers": [("content-type", b"\xff"), ("reply_to", None)]}
    async with AIOKafkaProducer(bootstrap_servers=kafka.servers) as producer:
        topic = prefix + REQUESTS.name
        for body in (None, b"junk", b"x" * 900_000, event("odd").model_dump_json().encode()):
            await producer.send_and_wait(topic, body, **odd)
        await producer.send_and_wait(topic, event("keyless").model_dump_json().encode())

    await until(lambda: sorted(inbox.done) == ["keyless", "odd"])
    assert [(await letters.get()).truncated for _ in range(3)] == [False, False, True]


async def test_the_command_lists_dead_letters_and_replays_them(bus, keep, kafka, prefix, tmp_path):
    async def command(*words):
        env = {"SURELOOP_KAFKA_SERVERS": kafka.servers, "SURELOOP_KAFKA_PREFIX": prefix}
        return await asyncio.to_thread(sureloop, "dead-letters", *words, env=env, cwd=tmp_path)

    mended, handled = False, asyncio.Queue()

    async def handle(received):
        if not mended:
            raise KeyError("a bug")
        await handled.put(received)

    await migrate_platform(embedded_database(tmp_path / ".sureloop", "sureloop"))
    assert await bus.read_all(DEAD_LETTERS) == []
    await keep(bus.subscribe(REQUESTS, "loop", handle))
    await bus.publish(REQUESTS, "k", event("unlucky"))
    await until(lambda: bus.read_all(DEAD_LETTERS))
    mended = True

    listed, unknown = await asyncio.gather(command("list"), command("replay", "nonesuch"))
    letter_id, _, topic, reason = listed.stdout.strip().split("  ")
    assert (topic, reason) == ("requests", "Its handler failed 3 times, last with KeyError")
    assert unknown.returncode == 1
    assert "no dead letter nonesuch" in unknown.stderr

    assert (await command("replay", letter_id)).stdout == f"Replayed {letter_id} to requests.\n"
    assert await handled.get() == event("unlucky")
    assert letter_id in (await asyncio.to_thread(sureloop, "audit", cwd=tmp_path)).stdout


async def test_a_broker_that_cannot_be_reached_is_an_outage():
    with pytest.raises(Outage, match="Kafka is unavailable"):
        await KafkaBus([f"127.0.0.1:{free_port()}"], "test.", 1).start()
