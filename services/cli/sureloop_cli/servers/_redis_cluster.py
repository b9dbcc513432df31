"""Redis Cluster."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from redis import Redis as Client
from redis.crc import REDIS_CLUSTER_HASH_SLOTS

from sureloop_cli.servers._ports import HOST, free_port
from sureloop_cli.servers._redis import Redis
from sureloop_cli.servers._server import START_SECONDS, ServerFailed


class RedisNode(Redis):
    persists = False

    def __init__(self) -> None:
        super().__init__()
        self.bus_port = free_port()

    def command(self, *words: str | int) -> Any:
        with self._client() as client:
            return client.execute_command(*words)

    def _client(self) -> Client:
        return Client.from_url(self.url, decode_responses=True)

    def _prepare(self) -> list[str | Path]:
        return [
            *super()._prepare(),
            *("--cluster-enabled", "yes", "--cluster-port", str(self.bus_port)),
            *("--cluster-node-timeout", "2000", "--cluster-require-full-coverage", "no"),
            *("--repl-diskless-sync-delay", "0", "--shutdown-timeout", "0"),
        ]


class RedisCluster:
    """Three primaries with a third of the slots each. `with` starts and closes them."""

    def __init__(self, new_node: Callable[[], RedisNode] = RedisNode) -> None:
        self._new_node = new_node
        self._stack = ExitStack()
        self.nodes: list[RedisNode] = []

    @property
    def url(self) -> str:
        return self.nodes[0].url

    def __enter__(self) -> Self:
        try:
            for number in range(3):
                first, end = (REDIS_CLUSTER_HASH_SLOTS * it // 3 for it in (number, number + 1))
                node = self._stack.enter_context(self._new_node())
                node.command("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
                node.command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
                self._introduce(node)
            self._wait_until_agreed()
        except BaseException:
            self._stack.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def add_node(self, replica_of: RedisNode | None = None) -> RedisNode:
        """A replica that is ready to take over, or else a primary without slots."""
        self._introduce(node := self._stack.enter_context(self._new_node()))
        self._wait_until_agreed()
        if replica_of:
            node.command("CLUSTER", "REPLICATE", primary := replica_of.command("CLUSTER", "MYID"))
            _wait_until(lambda: node.command("INFO").get("master_link_status") == "up")
            _wait_until(lambda: all(it.command("CLUSTER", "REPLICAS", primary) for it in self.nodes))
        return node

    def _introduce(self, node: RedisNode) -> None:
        for other in self.nodes:
            node.command("CLUSTER", "MEET", HOST, other.port, other.bus_port)
        self.nodes.append(node)

    def _wait_until_agreed(self) -> None:
        def agrees(node: RedisNode) -> bool:
            state, known = node.command("CLUSTER", "INFO"), node.command("CLUSTER", "NODES")
            is_whole = "cluster_state:ok" in state and f"slots_ok:{REDIS_CLUSTER_HASH_SLOTS}" in state
            return is_whole and known.count(" connected") == len(self.nodes) and "handshake" not in known

        _wait_until(lambda: all(map(agrees, self.nodes)))


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise ServerFailed(f"The nodes of Redis Cluster did not agree within {START_SECONDS} seconds.")
        time.sleep(0.1)
