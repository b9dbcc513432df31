"""What is particular to Redis Cluster. Its faults are in `tests/system/networks`."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from redis import Redis as Client

from sureloop.runtime.errors import Outage
from sureloop_cli.ops.doctor.stores import check_redis
from sureloop_platform.live.redis_layout import url_at
from tests.harness.ports import frozen, unique, until
from tests.harness.shards import add_user, opened, streams, thread_on, word


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr("sureloop_platform.live.redis_node.PATIENCE_SECONDS", 60)


async def diagnosis(url):
    return [f"{it.status}: {it.detail}" async for it in check_redis(url, None)]


@pytest.mark.parametrize("options", ["", "?protocol=2"])
async def test_a_thread_keeps_to_one_shard_and_each_shard_has_one_subscriber(redis_cluster, options):
    url, nodes = add_user(redis_cluster.nodes) + options, redis_cluster.nodes
    threads = [thread_on(number % 3) for number in range(12)]
    async with opened(url) as gateway, opened(url) as loop:
        with ExitStack() as stack:
            queues = [stack.enter_context(gateway.follow(thread)) for thread in threads]
            for thread in threads:
                await gateway.listening(thread)
            # The loop has yet to learn that this is a cluster.
            words = [word() for _ in range(5)]
            for it in words:
                for thread in threads:
                    loop.publish(thread, it)
            for queue in queues:
                assert [await queue.get() for _ in words] == words

            for number, thread in enumerate(threads):
                found = [
                    (
                        len(node.command("KEYS", f"*{thread}*")),
                        len(node.command("PUBSUB", "SHARDCHANNELS", f"*{thread}*")),
                    )
                    for node in nodes
                ]
                assert found == [(5, 1) if shard == number % 3 else (0, 0) for shard in range(3)]
            for node in nodes:
                assert len(node.command("CLIENT", "LIST", "TYPE", "PUBSUB").splitlines()) == 1
                told = node.command("CLUSTER", "INFO")
                assert "messages_ping_sent" in told
                assert "messages_publish" not in told
        await until(lambda: not any(node.command("PUBSUB", "SHARDCHANNELS") for node in nodes))


async def test_a_frozen_shard_delays_no_other(redis_cluster):
    stuck, free = thread_on(1), thread_on(2)
    async with opened(redis_cluster.url) as live:
        with live.follow(stuck) as waiting, live.follow(free) as queue:
            await live.listening(stuck)
            with frozen(redis_cluster.nodes[1].pid):
                live.publish(stuck, late := word())
                await until(lambda: streams(live, live, free, queue))
                assert waiting.empty()
            assert await waiting.get() == late


@pytest.mark.parametrize("kind", ["redis", "redis_cluster"])
async def test_the_rights_that_the_manual_lists_are_enough(request, kind):
    server = request.getfixturevalue(kind)
    if kind == "redis":
        with Client.from_url(server.url) as client:
            url = add_user([SimpleNamespace(url=server.url, command=client.execute_command)], "-cluster")
    else:
        url = add_user(server.nodes)
    async with opened(url) as live, opened(url) as other:
        for key in map(thread_on, range(3)):
            with live.follow(key) as queue:
                await until(lambda: streams(other, live, key, queue))  # noqa: B023
        for key in (unique() for _ in range(10)):
            await live.cache(key, b"kept")
            assert await other.cached(key) == b"kept"
            await live.forget(key)
            assert await other.cached(key) is None
            assert [await it.throttle(key, 1) > 0 for it in (live, other)] == [False, True]
        await live.check()
    [finding] = await diagnosis(url)
    assert finding.startswith("ok")
    assert ("shards (3)" in finding) == (kind == "redis_cluster")


async def test_a_cluster_that_would_only_partly_work_is_an_outage(redis_cluster):
    nodes = redis_cluster.nodes
    for url, fault in (
        (add_user(nodes, "-cluster"), "cluster.slots"),
        (add_user(nodes[:2]), f"Redis at 127.0.0.1:{nodes[2].port} is unavailable"),
        (redis_cluster.url.replace("/0", "/1"), "SELECT is not allowed"),
    ):
        async with opened(url) as live:
            for _ in range(2):
                with pytest.raises(Outage, match=fault):
                    await live.check()
        [finding] = await diagnosis(url)
        assert finding.startswith("failed")
    [finding] = await diagnosis(add_user(nodes, "-ssubscribe"))
    assert "ssubscribe" in finding


async def test_the_doctor_warns_if_one_lost_shard_would_stop_all(redis_cluster):
    redis_cluster.nodes[2].command("CONFIG", "SET", "cluster-require-full-coverage", "yes")
    findings = await diagnosis(redis_cluster.url)
    redis_cluster.nodes[2].command("CONFIG", "SET", "cluster-require-full-coverage", "no")
    assert findings[1:] == ["warning: The loss of one shard would stop them all."]


def test_other_nodes_get_the_same_login_and_options():
    assert (
        url_at("rediss://a:b%40@seed/0?ssl_certfile=c", "[::1]:7") == "rediss://a:b%40@[::1]:7?ssl_certfile=c"
    )
    assert url_at("unix:///run/redis.sock?password=b", "node:7") == "redis://node:7?password=b"
