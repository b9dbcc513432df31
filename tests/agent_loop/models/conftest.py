import os

import pytest
from aiohttp import web

from sureloop.testing import ScriptedModel
from sureloop_agent_loop.models.routing import RoutedModel
from tests.agent_loop.models.stand_in import Client, StandIn


@pytest.fixture(autouse=True)
def no_real_providers(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith(("_API_KEY", "_API_BASE", "_BASE_URL", "_AUTH_TOKEN", "_PROXY")):
            monkeypatch.delenv(name)


@pytest.fixture
def scripted():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
async def stand_in():
    server = StandIn()
    app = web.Application()
    app.router.add_post("/{path:.*}", server.handle)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    server.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    yield server
    await runner.cleanup()


@pytest.fixture
async def direct():
    model = RoutedModel("auto")
    yield model
    await model.close()


@pytest.fixture
async def litellm():
    model = RoutedModel("litellm")
    yield model
    await model.close()


@pytest.fixture(
    params=[f"{a}-{p}" for a in ("direct", "litellm") for p in ("openai", "dashscope", "openrouter")]
)
def client(request, direct, litellm):
    adapter, provider = request.param.split("-")
    return Client(direct if adapter == "direct" else litellm, f"{provider}/maker/model")
