"""Redis Cluster fails over, loses a shard and moves slots, and streaming returns by itself."""

import asyncio
from contextlib import ExitStack, asynccontextmanager

import pytest
from redis.crc import key_slot

from sureloop.telemetry.health import Health
from sureloop_cli.servers import RedisCluster
from sureloop_cli.servers._redis_cluster import RedisNode
from tests.conftest import running
from tests.harness import waiting
from tests.harness.ports import frozen, until
from tests.harness.proxy import Proxy
from tests.harness.shards import opened, streams, thread_on, word
from tests.system.outages.scenes import in_mid_answer
from tests.system.proof.chaos.audit import audit
from tests.system.proof.chaos.rig import open_rig

pytestmark = pytest.mark.thorough


@pytest.fixture
def cluster():
    yield from running(RedisCluster())


@asynccontextmanager
async def streaming(cluster, troubled, bystander):
    """Gives the health, and a test of `troubled`. Meanwhile `bystander` must lose no word."""

    async def stand_by(queue):
        while True:
            loop.publish(bystander, delta := word())
            async with asyncio.timeout(10):
                assert await queue.get() == delta
            await asyncio.sleep(0.01)

    async def is_well():
        return await streams(loop, gateway, troubled, first) and not health.is_down("redis")

    async with opened(cluster.url) as gateway, opened(cluster.url) as loop:
        with gateway.follow(troubled) as first, gateway.follow(bystander) as second:
            async with Health() as health:
                health.watch("redis", gateway.check)
                await gateway.listening(bystander)
                await until(is_well)
                standing = asyncio.create_task(stand_by(second))
                yield health, is_well
                standing.cancel()
                with pytest.raises(asyncio.CancelledError):
                    await standing


@pytest.mark.parametrize("fault", ["killed", "frozen", "planned"])
async def test_a_replica_takes_over_from_the_node_that_the_url_names(cluster, fault):
    primary = cluster.nodes[0]
    replica = cluster.add_node(replica_of=primary)
    async with streaming(cluster, thread_on(0), thread_on(1)) as (_, is_well):
        with ExitStack() as stack:
            if fault == "killed":
                primary.kill()
            elif fault == "frozen":
                stack.enter_context(frozen(primary.pid))
            else:
                replica.command("CLUSTER", "FAILOVER")
            await until(lambda: replica.command("ROLE")[0] == "master")
            await until(lambda: replica.command("PUBSUB", "SHARDCHANNELS", "sureloop:thread:*"))
            await until(is_well)


async def test_a_shard_without_a_replica_is_named_until_it_returns(cluster, caplog):
    lost, other = cluster.nodes[1:]
    async with streaming(cluster, thread_on(1), thread_on(2)) as (health, is_well):
        lost.kill()
        await until(
            lambda: health.is_down("redis") and "slots_fail:0" not in other.command("CLUSTER", "INFO")
        )
        await asyncio.to_thread(lost.start)
        await until(is_well)
    assert f"Redis at 127.0.0.1:{lost.port} is unavailable" in caplog.text


async def test_a_slot_moves_to_a_new_shard_and_back_and_its_neighbours_lose_nothing(cluster):
    old, new, thread = cluster.nodes[0], cluster.add_node(), thread_on(0)
    # Or it would turn into a replica when it gives back its only slot.
    new.command("CONFIG", "SET", "cluster-allow-replica-migration", "no")
    slot = key_slot(thread.encode())
    while key_slot((neighbour := thread_on(0)).encode()) == slot:
        pass
    async with streaming(cluster, thread, neighbour) as (_, is_well):
        for source, target in ((old, new), (new, old)):
            source_id, target_id = (it.command("CLUSTER", "MYID") for it in (source, target))
            target.command("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
            source.command("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
            # A new stream is now refused with ASK.
            assert not await is_well()
            keys = source.command("CLUSTER", "GETKEYSINSLOT", slot, 1000)
            source.command("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *keys)
            for node in (target, source):
                node.command("CLUSTER", "SETSLOT", slot, "NODE", target_id)
            await until(is_well)


class ProxiedNode(RedisNode):
    def __init__(self):
        super().__init__()
        self.proxy = Proxy(self.port)

    def _prepare(self):
        return [*super()._prepare(), "--cluster-announce-port", str(self.proxy.port)]


async def test_the_check_notices_one_shards_dead_subscription(caplog):
    # The last to join, so that the others hear of its announced port at once.
    nodes = [RedisNode(), RedisNode(), ProxiedNode()]
    with nodes[2].proxy as proxy, RedisCluster(iter(nodes).__next__) as cluster:
        async with streaming(cluster, thread_on(2), thread_on(1)) as (health, is_well):
            proxy.half_open()
            await until(lambda: health.is_down("redis"))
            await until(is_well)
    assert "our subscription went silent" in caplog.text


def test_a_whole_cluster_streams_through_it_and_through_a_failover(tmp_path, kafka, postgres, cluster):
    def published(node):
        return node.command("KEYS", "sureloop:deltas:*")

    def hold_answers(rig):
        """Half an answer reaches a client only through Redis. Goes on until each shard carries one."""
        scenes = []
        while not all(published(node) for node in primaries):
            scenes.append(scene := in_mid_answer(rig))
            waiting.until(lambda: scene.client.text == "Half an")
        return scenes

    def finish(scenes):
        for scene in scenes:
            scene.hold.release()
        assert {scene.finish().text for scene in scenes} == {"Half an answer."}

    primaries = list(cluster.nodes)
    # Not the node that the URL names: a service that has just started may not have asked it yet.
    replica = cluster.add_node(replica_of=primaries[1])
    with open_rig(tmp_path, {"kafka": kafka, "postgres": postgres, "redis": cluster}) as rig:
        scenes = hold_answers(rig)
        primaries[1].kill()
        finish(scenes)
        primaries[1] = replica
        services = [*rig.site.gateways, *rig.site.loops]
        waiting.until(lambda: all("Redis is back" in it.log.read_text() for it in services))
        replica.command("FLUSHDB")
        finish(hold_answers(rig))
        assert audit(rig).violations == {}
