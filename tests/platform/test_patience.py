import asyncio

import pytest

from sureloop_platform.patience import Patience


async def test_a_wait_outlasts_the_timer_of_an_earlier_one():
    patience = Patience()
    with patience.of(0.01):
        pass
    with patience.of(60):
        assert await asyncio.sleep(0.05, "done") == "done"


@pytest.mark.parametrize("earlier", [0, 60])
async def test_each_wait_ends_at_its_own_time(earlier):
    patience = Patience()
    with patience.of(earlier):
        pass
    for _ in range(2):
        with pytest.raises(TimeoutError), patience.of(0.02):
            await asyncio.Event().wait()
    assert asyncio.current_task().cancelling() == 0


async def test_nothing_is_cancelled_between_waits():
    with Patience().of(0):
        pass
    assert await asyncio.sleep(0.02, "done") == "done"


async def test_anothers_cancel_goes_through_even_as_time_runs_out():
    async def wait():
        with Patience().of(0):
            try:
                await asyncio.Event().wait()
            finally:
                asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(wait())
