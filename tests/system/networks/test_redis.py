"""After each fault, a gateway hears a loop again."""

import asyncio

import pytest
from redis import Redis as Client

from sureloop.telemetry import metrics
from sureloop.telemetry.health import Health
from sureloop_cli.servers import Redis, free_port
from sureloop_platform.live.port import Delta
from sureloop_platform.live.redis import RedisLive
from sureloop_platform.live.redis_subscription import Subscription
from tests.conftest import running
from tests.harness.ports import unique, until
from tests.harness.proxy import Proxy


@pytest.fixture
def first():
    yield from running(Redis())


@pytest.mark.parametrize("fault", ["half-open", "demoted", "full"])
async def test_streaming_returns_by_itself(first, redis, fault, caplog):
    async def streams():
        loop.publish("thread", delta := Delta(attempt_id=unique(), part="text", offset=0, text="Hi"))
        # Other runs come and go, and a former primary confirms their subscriptions.
        with gateway.follow(unique()):
            await asyncio.sleep(0.1)
        heard = [queue.get_nowait() for _ in range(queue.qsize())]
        return delta in heard and await gateway.deltas("thread", delta.attempt_id)

    with Proxy(first.port) as proxy, Client(port=first.port, host="127.0.0.1") as admin:
        gateway, loop = (RedisLive(f"redis://127.0.0.1:{proxy.port}") for _ in range(2))
        with gateway.follow("thread") as queue:
            async with Health() as health:
                health.watch("redis", gateway.check)
                await asyncio.gather(*(live.cached("fills the pool") for live in [gateway, loop] * 20))
                await until(streams)
                if fault == "half-open":
                    proxy.half_open()
                elif fault == "demoted":
                    admin.replicaof("127.0.0.1", free_port())
                else:
                    admin.config_set("maxmemory-policy", "noeviction", "maxmemory", 1)
                await until(lambda: health.is_down("redis"))
                assert metrics.SERVER_UP.labels("redis")._value.get() == 0
                await health.check()
                if fault == "demoted":
                    proxy.target = redis.port
                admin.config_set("maxmemory", 0)
                await until(streams)
                await until(lambda: not health.is_down("redis"))
        await gateway.close()
        await loop.close()
    assert "Redis is unavailable" in caplog.text
    assert "Redis is back" in caplog.text


@pytest.mark.parametrize("method", ["_write", "_read"])
async def test_the_subscription_outlives_any_error_of_the_client(redis, monkeypatch, method):
    async def fail_once(*_, **__):
        monkeypatch.undo()
        raise RuntimeError("read() called while another coroutine is already waiting")

    monkeypatch.setattr(Subscription, method, fail_once)
    live, delta = RedisLive(redis.url), Delta(attempt_id="a", part="text", offset=0, text="Hi")
    with live.follow(thread := unique()) as queue:
        await until(lambda: live.publish(thread, delta) or queue.qsize())
        assert queue.get_nowait() == delta
    await live.close()
