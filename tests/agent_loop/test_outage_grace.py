import time

import pytest

from sureloop.runtime.errors import Outage
from sureloop_agent_loop.outage_grace import OutageGrace


async def healthy():
    pass


async def down():
    raise Outage("Kafka", "down")


@pytest.fixture
def watch(monkeypatch):
    """Lets seconds pass, with a check in each, and says whether the grace then lasts."""
    now = 1000
    monkeypatch.setattr(time, "time", lambda: now)

    async def watch(seconds, check=healthy, *, result_of_call_sent_at=None):
        nonlocal now
        for _ in range(seconds):
            now += 1
            if check:
                await watch.grace.check(check)
            if result_of_call_sent_at:
                watch.grace.saw_result(result_of_call_sent_at)
        return watch.grace.lasts()

    watch.grace = OutageGrace()
    return watch


async def test_the_grace_follows_start_up_an_outage_and_a_freeze(watch):
    assert [await watch(11), await watch(2)] == [True, False]
    assert [await watch(1, down), await watch(11), await watch(2)] == [True, True, False]
    assert [await watch(30, None), await watch(11), await watch(3)] == [True, True, False]


async def test_only_results_of_calls_sent_before_the_outage_ended_prolong_it(watch):
    await watch(20, down)
    assert await watch(60, result_of_call_sent_at=1010)
    assert not await watch(13, result_of_call_sent_at=1021)
