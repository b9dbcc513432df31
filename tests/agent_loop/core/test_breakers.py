"""Circuit breakers, and the queue in front of providers."""

import asyncio

import pytest

from sureloop.runtime.errors import SetupError
from sureloop.runtime.fair_queue import FairQueue
from sureloop_agent_loop.core.guards.breaker import ToolBreakers
from sureloop_agent_loop.effects import providers
from sureloop_agent_loop.models.port import NO_KEY, Finished, ModelError, ModelRequest
from sureloop_platform.agents.spec import ModelChoice
from sureloop_platform.settings import Settings
from tests.agent_loop.core.table import Table


def crash(breakers, users, now=100):
    for user in users:
        breakers.ended("shop", "look", user, fault=True, sent_at=now - 1, now=now)


def is_open(breakers, user, now=100):
    return breakers.is_open("shop", "look", user, now)


def test_one_users_faults_open_the_circuit_for_nobody_else():
    breakers = ToolBreakers()
    crash(breakers, ["ada"] * 50)
    assert (is_open(breakers, "ada"), is_open(breakers, "bo")) == (True, False)


def test_faults_of_several_users_open_it_for_all_and_one_probe_closes_it():
    breakers = ToolBreakers()
    crash(breakers, "abcde")
    assert (is_open(breakers, "z", 114), is_open(breakers, "z", 116)) == (True, False)
    breakers.tried("shop", "look", "z", 116)
    assert is_open(breakers, "y", 116)
    breakers.ended("shop", "look", "z", fault=False, sent_at=116, now=117)
    assert not is_open(breakers, "y", 117)


def test_timeouts_beside_successes_open_nothing():
    breakers = ToolBreakers()
    breakers.ended("shop", "look", "z", fault=False, sent_at=99, now=99.5)
    crash(breakers, "abcdefgh")
    assert not is_open(breakers, "y")


@pytest.mark.parametrize(("enabled", "code"), [(True, "unavailable"), (False, None)])
def test_an_agent_may_ignore_the_circuit(enabled, code):
    table = Table(guards={"circuit_breaker": enabled})
    crash(table.world.breakers, "abcde", table.world.now)
    table.say()
    assert table.use("look") == code


class Provider:
    def __init__(self):
        self.fault = None
        self.asked = 0

    async def stream(self, request):
        self.asked += 1
        if self.fault and request.model == "sick":
            raise ModelError(self.fault, "No.")
        yield Finished("stop")


async def outcome(route, model):
    try:
        [finished] = [chunk async for chunk in route.stream(ModelRequest(model, []), "ada", use_breaker=True)]
        return finished.reason
    except ModelError as error:
        return error.fault


async def test_a_provider_that_keeps_failing_is_left_alone_and_then_probed(monkeypatch):
    now = [100]
    monkeypatch.setattr(providers, "clock", type("Clock", (), {"now": lambda: now[0]}))
    provider = Provider()
    route = providers.Providers(provider, Settings())
    provider.fault = "rejected"
    assert {await outcome(route, "sick") for _ in range(20)} == {"rejected"}
    provider.fault, provider.asked = "unreachable", 0
    assert [await outcome(route, "sick") for _ in range(12)] == ["unreachable"] * 10 + ["circuit_open"] * 2
    assert (provider.asked, await outcome(route, "well")) == (10, "stop")
    provider.fault, now[0] = None, 106
    assert [await outcome(route, "sick") for _ in range(2)] == ["stop"] * 2


def test_the_default_providers_key_goes_to_no_other(monkeypatch):
    monkeypatch.setenv("TEAM_KEY", "theirs")
    route = providers.Providers(
        None, Settings(model="openai/a", model_base_url="http://ours", model_api_key="ours")
    )
    table = Table()
    table.say()

    def destination(name, **choice):
        request = route.request(name, ModelChoice(**choice), table.prompt().messages, 60)
        return request.base_url, request.api_key

    assert destination("openai/b") == ("http://ours", "ours")
    assert destination("anthropic/b") == (None, None)
    assert destination("openai/b", base_url="http://theirs") == ("http://theirs", NO_KEY)
    assert destination("openai/b", base_url="http://theirs", api_key_env="TEAM_KEY") == (
        "http://theirs",
        "theirs",
    )


async def test_users_take_turns_at_the_limit_and_a_cancelled_wait_loses_no_slot():
    queue, served = FairQueue(1), []

    async def use(user):
        async with queue.slot(user):
            served.append(user)
            await asyncio.sleep(0)

    async with queue.slot("first"):
        tasks = [
            asyncio.create_task(use(user)) for user in ("gone", "going", "busy", "busy", "busy", "quiet")
        ]
        await asyncio.sleep(0)
        assert served == []
        tasks[0].cancel()
    tasks[1].cancel()
    await asyncio.wait(tasks)
    assert served == ["busy", "quiet", "busy", "busy"]


def test_a_key_that_could_be_for_several_providers_stops_start_up():
    providers.require_one_destination(["dashscope/a", "dashscope/b"], Settings(model_api_key="ours"))
    with pytest.raises(SetupError, match="anthropic, dashscope"):
        providers.require_one_destination(["dashscope/a", "anthropic/b"], Settings(model_api_key="ours"))
