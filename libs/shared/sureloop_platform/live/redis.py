"""Redis, alone or as a cluster: a stream per attempt to replay from, and a sharded channel per thread.

The client's own cluster mode is not used. Its pipeline waits for the slowest shard, and its subscriber
polls the shards in turn.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from redis.asyncio import Redis

from sureloop.runtime.errors import Outage
from sureloop.runtime.tasks import Tasks
from sureloop_platform.live.memory import MemoryLive
from sureloop_platform.live.port import (
    CACHE_SECONDS,
    DELTA_SECONDS,
    Appended,
    Delta,
    Item,
    Live,
    finished_attempts,
)
from sureloop_platform.live.redis_layout import NAMED, Layout, read_layout, url_at
from sureloop_platform.live.redis_node import Command, Node

T = TypeVar("T")

_ITEM: TypeAdapter[Item] = TypeAdapter(Item)
_CHANNEL = "sureloop:thread:"
_BETWEEN_SURVEYS_SECONDS = 0.1
# A reply's later words wait this long to share a write with other replies'. It is less than a screen's frame.
_GATHER_SECONDS = 0.015


class RedisLive(Live):
    def __init__(self, url: str, ca_file: Path | None = None) -> None:
        super().__init__()
        self._url, self._ca_file = url, ca_file
        self._nodes = {NAMED: self._connect(NAMED)}
        self._layout = Layout()
        # A survey asks a server for the layout. Work waits for the first one, and for no other.
        self._surveyor: asyncio.Task[None] | None = None
        self._surveyed = asyncio.Event()
        self._survey_fault: Exception | None = None
        self._is_in_doubt = self._is_closed = False
        # Without Redis each gateway counts for itself, which is looser but still a limit.
        self._local = MemoryLive()
        self._tasks = Tasks()

    def publish(self, thread_key: str, item: Item) -> None:
        node = self._node_of(thread_key)
        node.outbox.append((thread_key, item))
        if not (isinstance(item, Delta) and item.offset):
            self._flush(node)
        elif node.gathering is None:
            node.gathering = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._flush, node)

    async def listening(self, thread_key: str) -> None:
        await self._first_survey()
        node = self._node_of(thread_key)
        if not (confirmed := node.subscription.wanted[_channel(thread_key)]).is_set():
            await node.attempt(lambda _: confirmed.wait())

    async def deltas(self, thread_key: str, attempt_id: str) -> Sequence[Delta]:
        found: Any = await self._try(_stream(thread_key, attempt_id), lambda redis, name: redis.xrange(name))
        try:
            return [Delta.model_validate_json(fields.get(b"delta", b"")) for _, fields in found or ()]
        except ValidationError:
            return []

    async def cached(self, key: str) -> bytes | None:
        found = await self._try(f"sureloop:cache:{key}", lambda redis, name: redis.get(name))
        return found if isinstance(found, bytes) else None

    async def cache(self, key: str, value: bytes) -> None:
        await self._try(f"sureloop:cache:{key}", lambda redis, name: redis.set(name, value, ex=CACHE_SECONDS))

    async def forget(self, key: str) -> None:
        await self._try(f"sureloop:cache:{key}", lambda redis, name: redis.unlink(name))

    async def throttle(self, key: str, per_minute: int) -> float:
        async def count(redis: Redis, counter: str) -> list[Any]:
            pipeline = redis.pipeline()
            pipeline.incr(counter)
            pipeline.expire(counter, 60, nx=True)
            pipeline.pttl(counter)
            return await pipeline.execute()

        if (answers := await self._try(f"sureloop:rate:{key}", count)) is None:
            return await self._local.throttle(key, per_minute)
        used, _, milliseconds = answers
        return float(max(milliseconds, 1) / 1000) if used > per_minute else 0

    async def check(self) -> None:
        await self._first_survey()
        tags = self._layout.tags
        faults = await asyncio.gather(*(self._nodes[at].find_fault(tag) for at, tag in tags.items()))
        if self._layout.is_cluster:
            self._doubt()
        for address, fault in zip(tags, faults, strict=True):
            if fault:
                raise Outage(f"Redis at {address}" if address else "Redis", fault)
        if self._survey_fault:
            await self._survey()
        # Such as a cluster that will not name its shards, of which only one would work.
        if self._survey_fault:
            raise Outage("Redis", self._survey_fault)

    async def close(self) -> None:
        if any(node.outbox for node in self._nodes.values()):
            await self._first_survey()
        for node in self._nodes.values():
            self._flush(node)
        self._is_closed = True
        self._surveyed.set()
        await self._tasks.close()
        await asyncio.gather(*(node.close() for node in self._nodes.values()))

    def _followers_changed(self, thread_key: str) -> None:
        subscription, channel = self._node_of(thread_key).subscription, _channel(thread_key)
        if thread_key not in self._followers:
            subscription.remove(channel)
        elif channel not in subscription.wanted:
            subscription.add(channel, asyncio.Event())

    def _hear(self, channel: str, body: bytes) -> None:
        if channel.startswith(_CHANNEL):
            with suppress(ValidationError):
                self._hand_out(channel[len(_CHANNEL) + 1 : -1], _ITEM.validate_json(body))

    def _flush(self, node: Node) -> None:
        if node.gathering:
            node.gathering.cancel()
        node.gathering = None
        if node.outbox and (node.sender is None or node.sender.done()):
            node.sender = node.tasks.spawn(self._send(node))

    async def _send(self, node: Node) -> None:
        """Whatever gathers during one round trip goes in the next."""
        await self._first_survey()
        while node.outbox:
            batch = [node.outbox.popleft() for _ in range(min(len(node.outbox), 1000))]
            await node.attempt(partial(node.write, [it for sent in batch for it in _commands(*sent)]))

    async def _try(self, name: str, action: Callable[[Redis, str], Awaitable[T]]) -> T | None:
        await self._first_survey()
        return await self._node_of(name).attempt(lambda redis: action(redis, name))

    def _connect(self, address: str) -> Node:
        return Node(url_at(self._url, address), self._ca_file, self._hear, self._doubt)

    def _node_of(self, name: str) -> Node:
        return self._nodes[self._layout.owner_of(name)]

    async def _first_survey(self) -> None:
        if not self._surveyed.is_set():
            if self._surveyor is None:
                self._doubt()
            await self._surveyed.wait()

    def _doubt(self) -> None:
        self._is_in_doubt = True
        if not self._is_closed and (self._surveyor is None or self._surveyor.done()):
            self._surveyor = self._tasks.spawn(self._keep_surveying())

    async def _keep_surveying(self) -> None:
        while self._is_in_doubt:
            self._is_in_doubt = False
            try:
                await self._survey()
            finally:
                self._surveyed.set()
            await asyncio.sleep(_BETWEEN_SURVEYS_SECONDS)

    async def _survey(self) -> None:
        # A node that is cut off has an old layout. So primaries that pass their checks are asked first.
        lately = time.monotonic() - 2
        for node in sorted(self._nodes.values(), key=lambda node: max(node.down_until, lately)):
            layout = await node.attempt(read_layout)
            # A node that has left the cluster knows of no slots.
            if layout and (layout.ranges or not self._layout.is_cluster or node is self._nodes[NAMED]):
                self._survey_fault = None
                if layout != self._layout:
                    self._adopt(layout)
                return
        self._survey_fault = self._nodes[NAMED].failure

    def _adopt(self, layout: Layout) -> None:
        """In one step, so that nothing new overtakes what waits to be sent."""
        before, nodes = self._layout, self._nodes
        addresses = (*layout.tags, *layout.replicas, NAMED)
        self._layout, self._nodes = layout, {at: nodes.get(at) or self._connect(at) for at in addresses}
        for key in self._followers:
            if (old := nodes[before.owner_of(key)]) is not (new := self._node_of(key)):
                new.subscription.add(_channel(key), old.subscription.remove(_channel(key)))
        unsent = [it for node in nodes.values() for it in node.outbox]
        for address, node in nodes.items():
            node.outbox.clear()
            if address not in layout.tags:
                node.stop_listening()
            if address not in self._nodes:
                self._tasks.spawn(node.close())
        for thread_key, item in unsent:
            self.publish(thread_key, item)


def _commands(thread_key: str, item: Item) -> Iterator[Command]:
    body = item.model_dump_json()
    if isinstance(item, Delta):
        stream = _stream(thread_key, item.attempt_id)
        if item.renews_expiry:
            yield "XADD", stream, "*", "delta", body
            yield "EXPIRE", stream, DELTA_SECONDS
        else:
            # If Redis has lost the stream, this must not begin one that has no expiry.
            yield "XADD", stream, "NOMKSTREAM", "*", "delta", body
    elif isinstance(item, Appended):
        yield from (("UNLINK", _stream(thread_key, id_)) for id_ in finished_attempts(item))
    yield "SPUBLISH", _channel(thread_key), body


# The braces put a thread's channel and streams in the slot of its key.
def _channel(thread_key: str) -> str:
    return f"{_CHANNEL}{{{thread_key}}}"


def _stream(thread_key: str, attempt_id: str) -> str:
    return f"sureloop:deltas:{{{thread_key}}}:{attempt_id}"
