"""Which server holds which keys. A single server is a cluster whose one shard has every slot."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import Redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import ResponseError

# In place of an address: the server that the URL names. It also stands in for slots that nobody serves.
NAMED = ""


@dataclass(frozen=True)
class Layout:
    is_cluster: bool = False
    # The first slot, the last, and the address of their primary.
    ranges: frozenset[tuple[int, int, str]] = frozenset()
    replicas: frozenset[str] = frozenset()

    @cached_property
    def owners(self) -> list[str]:
        """Each slot's address."""
        owners = [NAMED] * REDIS_CLUSTER_HASH_SLOTS
        for first, last, address in self.ranges:
            owners[first : last + 1] = [address] * (last + 1 - first)
        return owners

    @cached_property
    def tags(self) -> dict[str, str]:
        """For each primary, a hash tag that puts a key or a channel on it."""
        tags: dict[str, str] = {}
        primaries, candidates = len(set(self.owners)), (f"{{{number}}}" for number in count())
        while len(tags) < primaries:
            tags.setdefault(self.owner_of(tag := next(candidates)), tag)
        return tags

    def owner_of(self, name: str) -> str:
        return self.owners[key_slot(name.encode())] if self.is_cluster else NAMED


async def read_layout(redis: Redis) -> Layout:
    ask: Any = redis.execute_command
    try:
        # No ACL can withhold HELLO, as one can INFO and CLUSTER.
        hello = await ask("HELLO")
    except ResponseError as error:
        if "unknown command" not in str(error):
            raise
        return Layout()
    if b"cluster" not in (hello.values() if isinstance(hello, dict) else hello):
        return Layout()

    def address(node: list[Any]) -> str:
        # A node that does not know its own name is where we reached this one.
        host = (node[0] or b"").decode() or redis.connection_pool.connection_kwargs.get("host", "localhost")
        return f"[{host}]:{node[1]}" if ":" in host else f"{host}:{node[1]}"

    rows = await ask("CLUSTER", "SLOTS")
    return Layout(
        is_cluster=True,
        ranges=frozenset((first, last, address(primary)) for first, last, primary, *_ in rows),
        replicas=frozenset(address(replica) for row in rows for replica in row[3:]),
    )


def url_at(url: str, address: str) -> str:
    """The URL of another node, with the same login and options."""
    if address == NAMED:
        return url
    parts = urlsplit(url)
    login, at, _ = parts.netloc.rpartition("@")
    scheme = "rediss" if parts.scheme == "rediss" else "redis"
    return f"{scheme}://{login}{at}{address}?{parts.query}"
