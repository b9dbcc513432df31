import asyncio
import resource
import subprocess
import sys

import pytest

from sureloop.testing import Hold, HttpError, Reply, ScriptedModel
from sureloop_agent_loop.models.endpoints import endpoint_for
from sureloop_agent_loop.models.port import ModelError, ModelRequest
from sureloop_agent_loop.models.routing import RoutedModel
from tests.agent_loop.models.stand_in import KEY, USER, Client
from tests.harness.ports import until


@pytest.mark.parametrize(
    ("adapter", "name", "goes_directly"),
    [("auto", "openai/m", True), ("auto", "gpt-4o", False), ("litellm", "openai/m", False)],
)
async def test_each_request_goes_to_its_adapter(scripted, adapter, name, goes_directly):
    model = RoutedModel(adapter)
    scripted.add("Fine")
    assert (await Client(model, name).ask(scripted)).text == "Fine"
    await model.close()
    assert ("aiohttp" in scripted.requests[0].headers["User-Agent"]) == goes_directly


@pytest.mark.parametrize(
    ("name", "parameters", "goes_directly"),
    [
        ("anthropic/claude-sonnet-5", {"max_tokens": 9}, True),
        ("gemini/gemini-2.5-flash", {"temperature": 0}, True),
        ("anthropic/claude-sonnet-4-5", {"reasoning_effort": "low"}, False),
        ("anthropic/claude-sonnet-5", {"thinking": {"type": "enabled", "budget_tokens": 2000}}, False),
        ("gemini/gemma-3-27b-it", {}, False),
        ("gemini/gemini-2.5-flash", {"stop": ["x"]}, False),
        # Nothing says how long its reply may be, which Anthropic must be told.
        ("anthropic/claude-unheard-of", {}, False),
    ],
)
async def test_only_a_usual_request_is_written_in_a_providers_own_format(
    direct, scripted, name, parameters, goes_directly
):
    scripted.add("Fine")
    url = scripted.url_for(name)
    assert (await Client(direct, name).ask(scripted, base_url=url, parameters=parameters)).text == "Fine"
    assert ("aiohttp" in scripted.requests[0].headers["User-Agent"]) == goes_directly


def test_litellm_is_imported_only_for_a_name_that_needs_it_and_offline():
    program = """
import asyncio, os, sys
from sureloop_agent_loop.models.routing import RoutedModel

async def main():
    model = RoutedModel("auto")
    await model.warm(["openai/a", "dashscope/b", "openrouter/c/d"])
    assert "litellm" not in sys.modules
    await model.warm(["openai/a", "anthropic/b"])
    assert sys.modules["litellm"].constants.MAX_IMAGE_URL_DOWNLOAD_SIZE_MB == 0
    assert os.environ["LITELLM_OFFLINE_MODE"] == "true"

asyncio.run(main())
"""
    subprocess.run([sys.executable, "-c", program], check=True, env={})


@pytest.mark.parametrize(
    ("prefix", "url"),
    [
        ("openai", "https://api.openai.com/v1"),
        ("dashscope", "https://dashscope.aliyuncs.com/compatible-mode/v1"),
        ("openrouter", "https://openrouter.ai/api/v1"),
    ],
)
def test_each_provider_has_a_default_url_that_needs_a_key(monkeypatch, prefix, url):
    request = ModelRequest(f"{prefix}/m", [USER])
    with pytest.raises(ModelError, match=f"Set {prefix.upper()}_API_KEY") as raised:
        endpoint_for(request)
    assert raised.value.fault == "unauthorized"
    monkeypatch.setenv(f"{prefix.upper()}_API_KEY", f"{KEY}\n")
    assert (endpoint_for(request).base_url, endpoint_for(request).api_key) == (url, KEY)
    monkeypatch.setenv(f"{prefix.upper()}_API_BASE", "http://127.0.0.1/v1/")
    assert endpoint_for(request).base_url == "http://127.0.0.1/v1"


@pytest.mark.parametrize("bypassed", [False, True])
async def test_proxy_variables_are_honoured(direct, scripted, monkeypatch, bypassed):
    with ScriptedModel() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1" if bypassed else "")
        (scripted if bypassed else proxy).add("Fine")
        assert (await Client(direct, "openai/m").ask(scripted)).text == "Fine"


async def test_a_redirect_is_not_followed(direct, scripted):
    scripted.add(HttpError(307, headers={"Location": f"{scripted.url}/chat/completions"}))
    assert (await Client(direct, "openai/m").ask(scripted)).fault == "rejected"


@pytest.mark.parametrize("adapter", ["auto", "litellm"])
async def test_connections_are_not_capped(scripted, adapter):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    model, hold = RoutedModel(adapter), Hold()
    await model.warm(["openai/m"])
    scripted.respond = lambda _: Reply(hold, "Fine")
    asking = asyncio.gather(*(Client(model, "openai/m").ask(scripted) for _ in range(520)))
    await until(lambda: len(scripted.requests) == 520)
    hold.release()
    assert {outcome.text for outcome in await asking} == {"Fine"}
    await model.close()
