from types import SimpleNamespace

import pytest

from sureloop_agent_loop.effects import pacing


async def test_streams_wait_only_above_the_shared_rate_and_a_quiet_time_saves_up_little(monkeypatch):
    now, waits = 100.0, []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(sleep=sleep))
    pacer = pacing.Pacer(per_second=100)
    for _ in range(500):
        now += 0.011
        await pacer.rest()
    assert waits == []

    now += 3600
    for _ in range(110):
        await pacer.rest()
    assert waits == sorted(waits)
    assert waits[-1] == pytest.approx(1)
