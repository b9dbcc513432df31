"""One Redis server. Each has its own connections, queue and outages, so that it can delay no other."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from hiredis import pack_command
from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import AskError, RedisError, ResponseError, TryAgainError

from sureloop.runtime.tasks import Tasks
from sureloop.runtime.tls import read_authorities
from sureloop_platform.live.port import Item
from sureloop_platform.live.redis_subscription import Subscription

T = TypeVar("T")
Command = tuple[str | int, ...]

PATIENCE_SECONDS = 1.0
# How many checks in a row may go unheard before the subscription is made again.
_UNHEARD_CHECKS = 4


def redis_client(url: str, ca_file: Path | None, seconds: float | None = 5) -> Redis:
    options: dict[str, Any] = {"max_connections": 20, "socket_connect_timeout": 1, "socket_timeout": seconds}
    if ca_file and url.startswith("rediss:"):
        options["ssl_ca_data"] = read_authorities(ca_file)
    return Redis.from_pool(BlockingConnectionPool.from_url(url, **options))


class Node:
    def __init__(
        self, url: str, ca_file: Path | None, hear: Callable[[str, bytes], None], doubt: Callable[[], None]
    ) -> None:
        """`doubt` is called whenever this server may have lost slots to another."""
        # `attempt` bounds each wait. The client's own timeout would cost a task for each command.
        self.redis = redis_client(url, ca_file, seconds=None)
        self.tasks = Tasks()
        self.subscription = Subscription(self.redis.connection_pool, self.tasks, hear, doubt)
        self.outbox: deque[tuple[str, Item]] = deque(maxlen=50_000)
        self.sender: asyncio.Task[None] | None = None
        self.gathering: asyncio.TimerHandle | None = None
        self.failure: Exception | None = None
        self.down_until = 0.0
        self._doubt = doubt
        # Out of the pool from a write until the next check, since taking it costs more than a write.
        self._writer: Any = None
        self._echo = ""
        self._name = secrets.token_hex(8)

    async def attempt(self, action: Callable[[Redis], Awaitable[T]]) -> T | None:
        """After a failure the server is left alone for a moment, so that its outage slows no request."""
        if time.monotonic() < self.down_until:
            return None
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await action(self.redis)
        except (AskError, TryAgainError) as error:
            # One slot is moving or has moved. The server is well, and has run the other slots' commands.
            self.failure = error
        except (RedisError, OSError) as error:
            self.failure, self.down_until = error, time.monotonic() + PATIENCE_SECONDS
            # The idle connections may be as dead as this one, or lead to the same replica.
            self.tasks.spawn(self._close_idle())
        self._doubt()
        return None

    async def write(self, commands: Sequence[Command], redis: Redis) -> None:
        """For `attempt`. It does what redis-py's pipeline would, with less CPU."""
        packed, refusals = b"".join(map(pack_command, commands)), []  # type: ignore[arg-type]
        pool: Any = redis.connection_pool
        connection, self._writer = self._writer or await pool.get_connection(), None
        try:
            await pool.ensure_connection(connection)
            await connection.send_packed_command(packed, check_health=False)
            for _ in commands:
                try:
                    await connection.read_response()
                except ResponseError as refusal:
                    refusals.append(refusal)
        except BaseException:
            # redis-py has closed it, if a reply was still to come.
            await pool.release(connection)
            raise
        self._writer = connection
        if refusals:
            raise refusals[0]

    async def find_fault(self, tag: str) -> Exception | str | None:
        """Write a key, and publish on a channel of our own, which shows that the subscription still hears."""
        await self._release_writer()
        subscription, echo = self.subscription, f"sureloop:echo:{tag}:{self._name}"
        if echo != self._echo and subscription.is_started:
            self._stop_echo()
            self._echo = echo
            subscription.add(echo, asyncio.Event())
        pipeline = self.redis.pipeline(transaction=False)
        # A replica, or a server that is full, answers everything but a write.
        pipeline.set(f"sureloop:check:{tag}", b"", ex=10)
        pipeline.spublish(echo, b"")
        subscription.unheard += bool(self._echo)
        if await self.attempt(lambda _: pipeline.execute()) is None:
            return self.failure
        if subscription.unheard > _UNHEARD_CHECKS:
            subscription.restart()
            return "our subscription went silent"
        return None

    def stop_listening(self) -> None:
        self._stop_echo()
        self.subscription.stop()
        self.subscription.unheard = 0

    async def close(self) -> None:
        self.stop_listening()
        if self.sender:
            await asyncio.wait([self.sender], timeout=PATIENCE_SECONDS)
        await self.tasks.close()
        with suppress(RedisError, OSError):
            await self.redis.aclose()

    def _stop_echo(self) -> None:
        if self._echo:
            self.subscription.remove(self._echo)
            self._echo = ""

    async def _release_writer(self) -> None:
        if connection := self._writer:
            self._writer = None
            await self.redis.connection_pool.release(connection)

    async def _close_idle(self) -> None:
        await self._release_writer()
        with suppress(RedisError, OSError):
            await self.redis.connection_pool.disconnect(inuse_connections=False)
