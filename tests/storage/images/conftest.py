import asyncio
from types import SimpleNamespace

import pytest

from sureloop_storage.decoders.pool import Decoders


@pytest.fixture(scope="package")
def pool():
    """Plain functions over one shared pool, whose budget is 250,000 pixels."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        shared = Decoders(250_000)
        yield SimpleNamespace(
            keep=lambda data: runner.run(shared.normalise(data)),
            show=lambda data: runner.run(shared.show(data)),
        )
        runner.run(shared.close())


@pytest.fixture(scope="package")
def normalise(pool):
    """The first picture that a model gets of an upload."""
    return lambda data: pool.show(pool.keep(data).data)[0]


@pytest.fixture
async def make_pool():
    pools = []

    def make(max_pixels=250_000, **limits):
        pools.append(Decoders(max_pixels, **limits))
        return pools[-1]

    yield make
    for pool in pools:
        await pool.close()
