"""What tests of Redis Cluster share."""

import asyncio
import re
from contextlib import asynccontextmanager
from pathlib import Path

from redis.crc import key_slot

from sureloop_platform.live.port import Delta
from sureloop_platform.live.redis import RedisLive
from tests.harness.ports import unique


@asynccontextmanager
async def opened(url, ca_file=None):
    live = RedisLive(url, ca_file)
    try:
        yield live
    finally:
        await live.close()


def thread_on(shard):
    """A thread's key that a new cluster keeps on `nodes[shard]`."""
    while key_slot((key := unique()).encode()) // 1000 != (2, 8, 14)[shard]:
        pass
    return key


def word(offset=0):
    return Delta(attempt_id=unique(), part="text", offset=offset, text="Hi")


async def streams(loop, gateway, thread, queue):
    """Whether a word is both heard and kept for replay."""
    loop.publish(thread, delta := word())
    await asyncio.sleep(0.05)
    heard = [queue.get_nowait() for _ in range(queue.qsize())]
    return delta in heard and list(await gateway.deltas(thread, delta.attempt_id)) == [delta]


def add_user(nodes, *changes):
    """A user with the rights that the manual lists. Gives its URL."""
    manual = (Path(__file__).parents[2] / "docs/operations/security.md").read_text()
    rights, name = re.search(r"(?m)^~sureloop:.*", manual)[0].split(), unique()
    for node in nodes:
        node.command("ACL", "SETUSER", name, "on", ">p@ss/word", *rights, *changes)
    return nodes[0].url.replace("//", f"//{name}:p%40ss%2Fword@")
