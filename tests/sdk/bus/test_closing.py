import asyncio
from unittest import mock

from sureloop.bus.kafka_connections import Connections


async def test_a_client_closes_although_its_broker_never_closes_its_side():
    never = asyncio.get_running_loop().create_future()
    client = mock.Mock(close=lambda: never)
    Connections().add(client)
    await client.close()
    assert never.cancelled()
