"""TikHub's faults, its limits and its key."""

import asyncio
import logging
import socket
import traceback
from types import SimpleNamespace

import pytest

from sureloop import ToolError
from sureloop.runtime.errors import SetupError
from tests.video_discovery.desk import with_budgets
from tests.video_discovery.stand_in import ACCOUNT, CONTENT, KEY, SEARCH, TOPIC, Data, Fault, aweme, vid, vids
from video_discovery.providers import client

EPOCH = 1_800_000_000


@pytest.fixture
def waits(monkeypatch):
    """Gives the client a clock that only its own waits move, and lists when it sent each request."""
    now, sent, send = [0.0], [], client.Client._send

    async def sleep(seconds):
        now[0] += seconds + 1e-9

    async def noted(*arguments):
        sent.append(round(now[0], 3))
        return await send(*arguments)

    clock = {"monotonic": lambda: now[0], "time": lambda: EPOCH + now[0]}
    patched = {"asyncio": {**vars(asyncio), "sleep": sleep}, "time": clock}
    for module, names in patched.items():
        monkeypatch.setattr(client, module, SimpleNamespace(**names))
    monkeypatch.setattr(client.Client, "_send", noted)
    return sent


async def billed(desk):
    return (await desk.state())["run"]["billed_calls"]


@pytest.mark.parametrize("fault", [Fault(429), Fault(502), Fault(400, "请求失败，请重试")])
async def test_a_passing_fault_is_retried_three_times_at_no_cost(desk, tikhub, fault):
    tikhub.once[SEARCH] = [fault] * 7
    with pytest.raises(ToolError, match=f"unavailable: HTTP {fault.status}. Tries: 4"):
        await desk.search()
    assert (await desk.search())["new_candidates"] == 6
    assert (len(tikhub.requests), await billed(desk)) == (8, 1)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Fault(400), "refused"),
        (Fault(401), "API key"),
        (Fault(402), "balance"),
        (Fault(403), "permission or quota"),
        (Fault(404), "no such"),
        (Fault(422), "parameters"),
        (Fault(429, headers={"Retry-After": "3600"}), "HTTP 429"),
        (Fault(429, headers={"X-RateLimit-Reset": "3600"}), "HTTP 429"),
        (Data({"items": [KEY]}), "does not recognise"),
        (Data({"business_data": [{"type": 1, "data": {"aweme_info": {"id": KEY}}}]}), "does not recognise"),
    ],
)
async def test_a_lasting_fault_is_named_at_once_and_its_echo_of_the_key_goes_nowhere(
    desk, tikhub, caplog, reply, words
):
    caplog.set_level(logging.DEBUG)
    tikhub.always[SEARCH] = reply
    with pytest.raises(ToolError, match=words) as raised:
        await desk.search()
    assert len(tikhub.requests) == 1
    state = await desk.state()
    assert KEY not in f"{traceback.format_exception(raised.value)}{caplog.text}{desk.ctx.state}{state}"
    assert state["searches"] == []


@pytest.mark.parametrize(("status", "words"), [(401, "API key"), (402, "balance"), (403, "permission")])
async def test_the_log_names_a_problem_with_the_account(desk, tikhub, caplog, status, words):
    tikhub.always[SEARCH] = Fault(status)
    with pytest.raises(ToolError):
        await desk.search()
    [error] = [record.message for record in caplog.records if record.levelname == "ERROR"]
    assert words in error


async def test_a_success_that_echoes_the_key_is_scrubbed(desk, tikhub):
    tikhub.videos[vid(1)] = aweme(1, f"Bearer {KEY}")
    assert (await desk.search())["candidates"][0]["caption"] == "Bearer [key]"


@pytest.mark.parametrize(
    ("fault", "again_at"),
    [
        (Fault(429, headers={"Retry-After": "7", "X-RateLimit-Reset": "12"}), 7.2),
        (Fault(429, headers={"X-RateLimit-Reset": "12"}), 12.2),
        (Fault(429, headers={"X-RateLimit-Reset": str(EPOCH + 12)}), 12),
        (Fault(429, headers={"X-RateLimit-Reset": str(EPOCH - 12)}), 0.3),
        (Fault(429, headers={"X-RateLimit-Reset": "soon"}), 0.3),
        (Fault(503, headers={"X-RateLimit-Reset": "12"}), 0.3),
    ],
)
async def test_requests_are_paced_and_wait_as_long_as_they_are_told(
    closed_desk, tikhub, monkeypatch, waits, fault, again_at
):
    monkeypatch.delenv("VIDEO_DISCOVERY_REQUESTS_PER_SECOND")
    desk = await closed_desk.open()
    tikhub.once[SEARCH] = [None, None, fault]
    for keyword in "abc":
        await desk.search(keyword)
    assert waits == [0, 0.1, 0.2, again_at]


async def test_an_empty_balance_stops_a_batch_and_is_no_attempt(closed_desk, tikhub):
    desk = await closed_desk.open(input={"topic": TOPIC, "budgets": {"concurrent_requests": 1}})
    await desk.search()
    tikhub.always = {CONTENT: Fault(402), ACCOUNT: Fault(402)}
    with pytest.raises(ToolError, match="balance"):
        await desk("batch_fetch_portraits", aweme_ids=vids(1, 2, 3))
    assert len(tikhub.requests) == 2
    assert not (await desk.candidate(1))["content_portrait_attempted"]


async def test_a_request_that_times_out_is_retried_and_may_have_been_billed(closed_desk, tikhub, monkeypatch):
    monkeypatch.setenv("VIDEO_DISCOVERY_REQUEST_SECONDS", "0.02")
    desk = await closed_desk.open()
    tikhub.closed.add(SEARCH)
    with pytest.raises(ToolError, match="no answer"):
        await desk.search()
    assert await billed(desk) == 4


@pytest.mark.parametrize("body", ['{"code": 200, "da', '{"code": 500}'])
async def test_every_200_counts_against_the_budget_whatever_it_holds(closed_desk, tikhub, body):
    desk = await with_budgets(closed_desk, billed_calls=2)
    tikhub.always[SEARCH] = body
    with pytest.raises(ToolError):
        await desk.search()
    assert (len(tikhub.requests), await billed(desk)) == (2, 2)


async def test_a_provider_that_cannot_be_reached_costs_nothing(closed_desk, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TIKHUB_BASE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        desk = await closed_desk.open()
        with pytest.raises(ToolError, match="no connection"):
            await desk.search()
    assert await billed(desk) == 0


async def test_tools_say_what_is_not_set_up(closed_desk, tikhub, monkeypatch):
    monkeypatch.delenv("TIKHUB_API_KEY")
    monkeypatch.delenv("VIDEO_DISCOVERY_SEARCH_URL")
    desk = await closed_desk.open()
    assert (desk.created["search_tools"], "TIKHUB_API_KEY" in desk.created["problem"]) == ([], True)
    with pytest.raises(ToolError, match="has not set TIKHUB_API_KEY"):
        await desk.search()
    with pytest.raises(ToolError, match="VIDEO_DISCOVERY_SEARCH_URL is not set"):
        await desk("douyin_search", keyword=TOPIC)
    assert tikhub.requests == []


@pytest.mark.parametrize("name", ["TIKHUB_API_KEY", "VIDEO_DISCOVERY_RULES__MIN_FIT"])
async def test_a_bad_setting_is_named_but_not_quoted(closed_desk, monkeypatch, name):
    monkeypatch.setenv(name, f"{KEY}\nx")
    with pytest.raises(SetupError, match=name) as raised:
        await closed_desk.open()
    assert KEY not in str(raised.value)


async def test_a_demand_overrides_the_model_and_the_operators_settings_fill_its_gaps(
    closed_desk, monkeypatch
):
    monkeypatch.setenv("VIDEO_DISCOVERY_BUDGETS__DETAILS", "5")
    monkeypatch.setenv("VIDEO_DISCOVERY_RULES__MIN_SHARES", "100")
    desk = await closed_desk.open(
        input={"topic": "社保", "audience": "退休教师", "budgets": {"billed_calls": 9}}
    )
    assert (desk.created["topic"], desk.created["audience"]) == ("社保", "退休教师")
    assert desk.created["budgets"] == {
        "pages_per_query": 3,
        "details": 5,
        "billed_calls": 9,
        "concurrent_requests": 4,
    }
    await desk.search()
    assert (await desk.candidate(4))["grade"] == "pending_evaluation"
