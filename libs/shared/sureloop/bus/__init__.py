"""The bus: Kafka in a cluster, queues in one process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sureloop.bus.port import Bus
from sureloop.runtime.errors import wait_out
from sureloop.settings import CommonSettings


def create_bus(settings: CommonSettings) -> Bus:
    # Imported here so that one process on a laptop does not pay for loading FastStream.
    if settings.kafka_servers:
        from sureloop.bus.kafka import KafkaBus

        return KafkaBus.from_settings(settings)
    from sureloop.bus.memory import MemoryBus

    return MemoryBus()


@asynccontextmanager
async def open_bus(settings: CommonSettings) -> AsyncIterator[Bus]:
    bus = create_bus(settings)
    await wait_out(bus.start)
    try:
        yield bus
    finally:
        await bus.close()
