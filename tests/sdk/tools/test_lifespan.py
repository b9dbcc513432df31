import asyncio
from contextlib import asynccontextmanager

import pytest

from sureloop import ToolContext, ToolError, Toolset
from sureloop.bus.memory import MemoryBus
from sureloop.runtime.errors import SetupError
from sureloop.tools.runner.calls import serve_toolset
from sureloop_platform.settings import Settings
from tests.harness.ports import until
from tests.sdk.bench import gist


@pytest.mark.parametrize("wrap", [lambda hook: hook, asynccontextmanager])
async def test_calls_get_the_state_and_it_is_closed_only_after_they_drain(lite, wrap):
    story = []

    @lite.toolset.lifespan
    @wrap
    async def connect():
        story.append("opened")
        yield story
        story.append("closed")

    @lite.toolset.tool(approval=lambda ctx, args: ctx.state.append("vetted"))
    async def work(ctx: ToolContext):
        lite.starts.append(ctx.call_id)
        await until(lite.gate.is_set)
        ctx.state.append("worked")

    replica = await lite.start(drain=60)
    await lite.begin(replica, lite.call())
    stopping = asyncio.create_task(replica.stop())
    await until(lambda: replica.runner._resources.draining)
    lite.gate.set()
    await stopping
    assert story == ["opened", "vetted", "worked", "closed"]


async def test_a_failure_at_start_up_names_its_line_and_nothing_is_announced():
    async def connect():
        yield {}["API_KEY"]

    bus, announced = MemoryBus(), []
    with pytest.raises(SetupError, match=r"shop cannot start.*KeyError: 'API_KEY' \(.*lifespan.py, line \d+"):
        await serve_toolset(Toolset("shop", lifespan=connect), bus, None, Settings()).__aenter__()
    await (await bus.watch_manifests(lambda name, _: announced.append(name)))()
    assert announced == []


async def test_the_hook_closes_whatever_went_wrong_and_hides_no_error(caplog):
    async def connect():
        yield "client"
        raise OSError("cannot flush")

    with pytest.raises(ToolError, match="client"):
        async with Toolset("shop", lifespan=connect).running() as state:
            raise ToolError(state)
    assert "shop failed at shutdown" in caplog.text
    assert "cannot flush" in caplog.text


async def test_without_a_hook_the_state_is_none(lite):
    lite.toolset.add(lambda ctx: repr(ctx.state), name="work")
    assert gist(await (await lite.start()).answer(lite.call())) == "None"


async def never_yields(): ...


async def takes_an_app(app):
    yield


def not_async():
    yield


@pytest.mark.parametrize("hook", [never_yields, takes_an_app, not_async, "connect"])
def test_a_hook_of_the_wrong_shape_is_refused_where_it_is_declared(hook):
    with pytest.raises(TypeError, match="without arguments that yields once"):
        Toolset("shop", lifespan=hook)
