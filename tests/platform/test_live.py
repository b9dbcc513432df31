"""Live streams, the cache and rate limits, in memory and on Redis."""

import asyncio

import pytest
from redis import Redis as Client

from sureloop_cli.servers import Redis
from sureloop_platform.live.memory import MemoryLive
from sureloop_platform.live.port import Appended, Delta
from sureloop_platform.live.redis import RedisLive
from sureloop_platform.thread.entries import AttemptFailed
from tests.conftest import running
from tests.harness.ports import frozen, unique, until
from tests.harness.shards import streams


@pytest.fixture(params=["memory", "redis", "redis_cluster"])
def url(request):
    return None if request.param == "memory" else request.getfixturevalue(request.param).url


@pytest.fixture
async def live(url, monkeypatch):
    # A busy machine must not pass for an outage.
    monkeypatch.setattr("sureloop_platform.live.redis_node.PATIENCE_SECONDS", 60)
    live = RedisLive(url) if url else MemoryLive()
    yield live
    await live.close()


@pytest.fixture
def own_redis():
    yield from running(Redis())


def delta(offset, attempt="a"):
    return Delta(attempt_id=attempt, part="text", offset=offset, text="字")


async def test_every_follower_gets_its_own_threads_items_in_order(live):
    ours, theirs = unique(), unique()
    items = [delta(0), delta(1), Appended(entries=(AttemptFailed(attempt_id="a", fault="cut"),))]
    for _ in range(2):  # A thread that was left can be followed again.
        with live.follow(ours) as first, live.follow(ours) as second:
            await live.listening(ours)
            live.publish(theirs, delta(9, "b"))
            for item in items:
                live.publish(ours, item)
            for queue in (first, second):
                assert [await queue.get() for _ in items] == items


async def test_an_attempt_can_be_replayed_until_it_is_in_the_log(live):
    thread = unique()
    with live.follow(thread) as queue:
        await live.listening(thread)
        for item in (delta(0), delta(0, "other"), delta(1)):
            live.publish(thread, item)
            await queue.get()
        assert list(await live.deltas(thread, "a")) == [delta(0), delta(1)]

        live.publish(thread, Appended(entries=(AttemptFailed(attempt_id="a", fault="cut"),)))
        await queue.get()
    assert not await live.deltas(thread, "a")
    assert await live.deltas(thread, "other")


async def test_every_stream_in_redis_expires_even_if_its_first_word_was_lost(redis):
    live, thread = RedisLive(redis.url), unique()
    with live.follow(thread) as queue:
        await until(lambda: streams(live, live, thread, queue))
        for item in (delta(0, "whole"), delta(1, "whole"), delta(1, "headless")):
            live.publish(thread, item)
        while await queue.get() != item:
            pass
    await live.close()
    with Client.from_url(redis.url) as client:
        keys = client.keys(f"*{thread}*")
        assert any(key.endswith(b"whole") for key in keys)
        assert all(client.ttl(key) > 0 for key in keys)


def test_a_long_reply_renews_its_expiry_now_and_again():
    words = [Delta(attempt_id="a", part="text", offset=at, text="word...") for at in range(0, 1400, 7)]
    assert [it.offset for it in words if it.renews_expiry] == [0, 497, 994]


async def test_no_word_is_lost_when_redis_closes_the_connection_between_two(own_redis, monkeypatch):
    monkeypatch.setattr("sureloop_platform.live.redis_node.PATIENCE_SECONDS", 60)
    live, thread = RedisLive(own_redis.url), unique()
    with live.follow(thread) as queue, Client.from_url(own_redis.url) as client:
        await live.listening(thread)
        live.publish(thread, delta(0))
        await queue.get()
        [node] = live._nodes.values()
        writer = await until(lambda: node._writer)
        client.client_kill_filter(_type="normal", skipme=True)
        await until(writer._reader.at_eof)
        live.publish(thread, delta(1))
        assert await until(lambda: queue.qsize() and queue.get_nowait()) == delta(1)
    await live.close()


async def test_a_slow_reader_keeps_only_the_newest_items_and_delays_nobody(live):
    thread = unique()
    with live.follow(thread) as slow, live.follow(thread) as quick:
        await live.listening(thread)
        for offset in range(600):
            live.publish(thread, delta(offset))
            assert (await quick.get()).offset == offset
        assert [slow.get_nowait().offset for _ in range(slow.qsize())] == list(range(600 - 256, 600))


async def test_the_cache_returns_the_latest_value(live):
    key = unique()
    assert await live.cached(key) is None
    for value in (b"first", b"\xff\x00"):
        await live.cache(key, value)
        assert await live.cached(key) == value


async def test_the_cache_in_memory_is_bounded():
    live = MemoryLive()
    for key in "abc":
        await live.cache(key, bytes(12 * 2**20))
    assert [await live.cached(key) is not None for key in "abc"] == [False, True, True]


async def test_each_key_gets_its_uses_a_minute_even_when_they_come_at_once(live):
    key = unique()
    waits = await asyncio.gather(*(live.throttle(key, 3) for _ in range(8)))
    assert waits.count(0) == 3
    assert max(waits) <= 60
    assert await live.throttle(unique(), 3) == 0


async def use_without_redis(live):
    key = unique()
    live.publish(key, delta(0))
    with live.follow(key):
        await live.listening(key)
    await live.cache(key, b"lost")
    assert await live.cached(key) is None
    assert not await live.deltas(key, "a")
    assert [await live.throttle(key, 1) > 0 for _ in range(2)] == [False, True]


async def test_nothing_raises_without_redis_and_following_resumes_with_it(own_redis):
    gateway, loop = RedisLive(own_redis.url), RedisLive(own_redis.url)
    with gateway.follow("before") as before:
        await gateway.listening("before")
        loop.publish("before", delta(0))
        assert await before.get() == delta(0)

        own_redis.kill()
        await use_without_redis(gateway)
        with gateway.follow("during") as during:
            await gateway.listening("during")
            await asyncio.to_thread(own_redis.start)

            def both_hear():
                loop.publish("before", delta(1))
                loop.publish("during", delta(1))
                return before.qsize() and during.qsize()

            await until(both_hear)
    own_redis.kill()
    await gateway.close()
    await loop.close()


async def test_nothing_stalls_on_a_frozen_redis(own_redis):
    live = RedisLive(own_redis.url)
    await live.cache("warm", b"up")
    with frozen(own_redis.pid):
        await use_without_redis(live)
        await live.close()


async def test_a_word_that_waits_for_company_goes_with_the_next_entry_or_at_the_close(redis, monkeypatch):
    monkeypatch.setattr("sureloop_platform.live.redis_node.PATIENCE_SECONDS", 60)
    monkeypatch.setattr("sureloop_platform.live.redis._GATHER_SECONDS", 3600)
    writer, reader, thread = RedisLive(redis.url), RedisLive(redis.url), unique()
    items = [delta(1), Appended(entries=(AttemptFailed(attempt_id="a", fault="cut"),))]
    with reader.follow(thread) as queue:
        await reader.listening(thread)
        for item in items:
            writer.publish(thread, item)
        assert [await queue.get() for _ in items] == items
        writer.publish(thread, delta(1, "b"))
        await writer.close()
        assert await queue.get() == delta(1, "b")
    await reader.close()
