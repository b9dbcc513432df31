import asyncio

import pytest

from sureloop_storage.images import ImagePool


@pytest.fixture(scope="package")
def normalise():
    """A plain function over one shared pool, whose budget is 250,000 pixels."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        pool = ImagePool(250_000)
        yield lambda data: runner.run(pool.normalise(data))
        runner.run(pool.close())


@pytest.fixture
async def make_pool():
    pools = []

    def make(max_pixels=250_000, **limits):
        pools.append(ImagePool(max_pixels, **limits))
        return pools[-1]

    yield make
    for pool in pools:
        await pool.close()
