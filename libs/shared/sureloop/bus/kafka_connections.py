"""Finds connections to brokers that have gone silent, and closes them, so that aiokafka opens new ones.

By itself, aiokafka waits out a long timeout on each connection in turn, and on some it never gives up.
It has no public way to reach its connections, which is why its version is pinned.
"""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from aiokafka.client import AIOKafkaClient, ConnectionGroup
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.errors import KafkaError
from aiokafka.protocol.metadata import MetadataRequest

from sureloop.runtime.tasks import Tasks, ends_within

logger = logging.getLogger(__name__)

# Less than a group's session, so that a member keeps its partitions.
_SILENT_SECONDS = 4
# A group's coordinator rightly says nothing until every member has joined, or its session has lapsed.
_COORDINATOR_SECONDS = 10
# By then a client has flushed, committed and left its group.
_CLOSING_SECONDS = 0.2

_send = AIOKafkaConnection.send


def _send_unless_lost(connection: AIOKafkaConnection, request: Any, expect_response: bool = True) -> Any:
    """Just after a reset, uvloop's write raises RuntimeError, which aiokafka does not expect."""
    if connection._writer is not None and connection._writer.is_closing():
        connection.close(reason=CloseReason.CONNECTION_BROKEN)
    return _send(connection, request, expect_response)


AIOKafkaConnection.send = _send_unless_lost


class Connections:
    def __init__(self) -> None:
        self.producer: AIOKafkaClient | None = None
        self._clients: WeakSet[AIOKafkaClient] = WeakSet()
        self._asked: set[AIOKafkaConnection] = set()
        self._tasks = Tasks()

    def add(self, client: AIOKafkaClient) -> None:
        close = client.close

        async def close_promptly() -> None:
            """Over TLS, aiokafka waits for the broker to close its side too, which can take many seconds."""
            with suppress(TimeoutError):
                await asyncio.wait_for(close(), _CLOSING_SECONDS)

        client.close = close_promptly
        self._clients.add(client)

    async def probe(self) -> None:
        for client, group, connection in self._open():
            if connection not in self._asked:
                self._asked.add(connection)
                seconds = _COORDINATOR_SECONDS if group == ConnectionGroup.COORDINATION else _SILENT_SECONDS
                self._tasks.spawn(self._probe(client, connection, seconds))

    async def close(self) -> None:
        await self._tasks.close()

    async def _probe(self, client: AIOKafkaClient, connection: AIOKafkaConnection, seconds: float) -> None:
        asking, received = self._tasks.spawn(_ask(connection)), _received(connection)
        address = connection.host, connection.port
        while not await ends_within(seconds, asking):
            # The answer may be behind a large one that is still arriving.
            if received == (received := _received(connection)) and connection.connected():
                logger.warning(
                    "Kafka at %s:%s has not answered for %d s, so we connect again.", *address, seconds
                )
                # A write also waits for the broker's replicas, so its silence says nothing of the others.
                others = [] if client is self.producer else [it for *_, it in self._open()]
                for suspect in (connection, *others):
                    if (suspect.host, suspect.port) == address:
                        suspect.close(reason=CloseReason.CONNECTION_TIMEOUT)
        self._asked.discard(connection)

    def _open(self) -> Iterator[tuple[AIOKafkaClient, int, AIOKafkaConnection]]:
        for client in self._clients:
            yield from ((client, group, it) for (_, group), it in client._conns.items() if it.connected())


async def _ask(connection: AIOKafkaConnection) -> None:
    with suppress(KafkaError, OSError):
        await connection.send(MetadataRequest([]))


def _received(connection: AIOKafkaConnection) -> int:
    return len(connection._reader._buffer) if connection._reader else 0


async def find_topics(client: AIOKafkaClient, names: Iterable[str]) -> dict[str, int] | None:
    """Each topic's error code, 0 if it exists, from the first broker to answer. None if none does."""
    request = MetadataRequest(list(names), allow_auto_topic_creation=False)

    async def ask(node: int) -> dict[str, int] | None:
        with suppress(KafkaError, OSError):
            return {name: code for code, name, *_ in (await client.send(node, request)).topics}
        return None

    nodes = [broker.nodeId for broker in client.cluster.brokers()]
    # Connecting to a broker that is gone holds up the client's other connections, so it is a last resort.
    connected = [
        node
        for node in nodes
        if (it := client._conns.get((node, ConnectionGroup.DEFAULT))) and it.connected()
    ]
    asking = [asyncio.create_task(ask(node)) for node in connected or nodes]
    try:
        for answer in asyncio.as_completed(asking):
            if (codes := await answer) is not None:
                return codes
        return None
    finally:
        for task in asking:
            task.cancel()
