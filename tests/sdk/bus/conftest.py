from contextlib import AsyncExitStack

import pytest

from sureloop.bus.kafka import KafkaBus
from sureloop.bus.memory import MemoryBus
from sureloop.protocol.topics import DEAD_LETTERS, REQUESTS
from tests.harness.ports import unique


@pytest.fixture
def prefix():
    return f"test{unique()[:12]}."


@pytest.fixture
def partitions():
    """One, so that events with different keys have to share it."""
    return 1


@pytest.fixture(params=["memory", "kafka"])
def bus_kind(request):
    """Kafka's address, or None. Not async, since it may have to start the server."""
    return request.getfixturevalue("kafka").servers if request.param == "kafka" else None


@pytest.fixture
async def bus(bus_kind, prefix, partitions):
    bus = KafkaBus([bus_kind], prefix, partitions) if bus_kind else MemoryBus()
    await bus.start()
    await bus.create([REQUESTS, DEAD_LETTERS])
    yield bus
    await bus.close()


@pytest.fixture
async def keep(bus):
    """Awaits a subscription, and ends it with the test unless the test has."""
    async with AsyncExitStack() as stack:

        async def keep(subscribing):
            own = await stack.enter_async_context(AsyncExitStack())
            own.push_async_callback(await subscribing)
            return own.aclose

        yield keep
