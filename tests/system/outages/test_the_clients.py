"""Our clients for Kafka and PostgreSQL by themselves, in outages that outlast their requests."""

import asyncio
import gc
import warnings

import pytest

from sureloop.bus import kafka
from sureloop.database.engine import Database
from sureloop.protocol.topics import LIFECYCLE
from sureloop.runtime.errors import Outage, wait_out
from sureloop_cli.servers import free_port
from tests.harness.client import new_id
from tests.harness.ports import frozen


async def test_a_producer_whose_events_expired_in_an_outage_sends_again_afterwards(servers, monkeypatch):
    monkeypatch.setattr(kafka, "_REQUEST_SECONDS", 1)
    broker = servers["kafka"]
    bus = kafka.KafkaBus([broker.servers], f"{new_id()}.", partitions=1)

    async def send(body):
        await bus.send(LIFECYCLE.name, "key", body)

    await wait_out(bus.start)
    try:
        await wait_out(lambda: bus.create([LIFECYCLE]))
        await wait_out(lambda: send(b"before"))
        # A broker that stops cleanly first tells its clients that its partitions have no leader.
        stopping = asyncio.create_task(asyncio.to_thread(broker.stop))
        with pytest.raises(Outage):
            await _for_ever(lambda: send(b"during"))
        await stopping
        await asyncio.to_thread(broker.start)
        await asyncio.wait_for(wait_out(lambda: send(b"after")), 60)
        assert (await bus.read_all(LIFECYCLE))[-1] == b"after"
    finally:
        await bus.close()


async def test_waiting_for_a_broker_leaves_no_producer_unclosed():
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        with pytest.raises(Outage):
            await kafka.KafkaBus([f"127.0.0.1:{free_port()}"], "unused.", partitions=1).start()
        gc.collect()
    assert [warning for warning in warned if "AIOKafkaProducer" in str(warning.message)] == []


async def test_a_frozen_database_does_not_hold_up_a_shutdown(servers):
    database = Database(servers["postgres"].url)
    async with database.connect() as connection:
        backend = (await connection.exec_driver_sql("SELECT pg_backend_pid()")).scalar()
    with frozen(backend):
        closing = asyncio.create_task(database.close())
        await asyncio.wait([closing], timeout=30)
        assert closing.done()


async def _for_ever(action):
    while True:
        await action()
