"""A server's questions reach the user, under both protocols, and no write is repeated for them."""

import asyncio

import pytest

from sureloop.protocol.record import replace
from sureloop.protocol.values import Thread, UserAnswer
from sureloop.testing import ToolBench
from tests.harness.ports import until
from tests.sdk.bench import gist, message
from tests.sdk.mcp.http_server import HttpServer
from tests.sdk.mcp.support import lines, odd_toolset, result


@pytest.fixture
async def http(tmp_path, request):
    server = HttpServer(tmp_path)
    server.start(with_sessions=request.param == "older")
    yield server
    await asyncio.to_thread(server.stop)


def answered(call, question, text):
    answer = UserAnswer(state=question.inquiry.state, text=text, begun=question.inquiry.begun)
    return replace(call, answers=(*call.answers, answer))


@pytest.mark.parametrize("http", ["newer"], indirect=True)
@pytest.mark.parametrize("url", ["sqlite", "postgres"], indirect=True)
async def test_any_runner_goes_on_with_a_call_that_its_server_ended_to_ask(bench, http, tmp_path):
    bench.toolset = http.toolset()
    runners = [await bench.start(), await bench.start(http.toolset())]
    copies = [bench.call("bind", can_ask=True)]
    reply = await runners[0].answer(copies[0])
    assert (reply.message, reply.inquiry.begun) == ("notes asks: How shall it be bound?\nColour (1/2)", False)
    for number, text in enumerate(["Blue", "12", "2"], 1):
        assert await runners[number % 2].answer(copies[-1]) == reply
        copies.append(answered(copies[-1], reply, text))
        reply = await runners[number % 2].answer(copies[-1])
    assert [gist(await runners[0].answer(copy)) for copy in copies] == ["Bound."] * 4
    assert lines(tmp_path / "notes") == ["bound 2 blue"]

    burn = bench.call("burn", can_ask=True)
    declined = await runners[0].answer(answered(burn, await runners[0].answer(burn), None))
    assert (declined.error, lines(tmp_path / "notes")) == ("tool_failed", ["bound 2 blue"])
    assert '"Burn every note?" The user declined.' in message(declined)


@pytest.mark.parametrize("http", ["older"], indirect=True)
async def test_a_call_that_asks_half_way_is_held_and_never_made_again(http, lite, tmp_path):
    lite.toolset = http.toolset()
    holder, other = await lite.start(), await lite.start(http.toolset())
    post = lite.call("post", can_ask=True, approved=True)
    asked = await holder.answer(post)
    assert (asked.inquiry.choices, asked.inquiry.begun, asked.approvals) == (("Yes", "No"), True, 1)
    assert await other.answer(post) == asked
    again = await holder.answer(unfit := answered(post, asked, "Perhaps"))
    assert gist(await holder.answer(answered(unfit, again, "Yes"))) == "Posted: accept."

    post = lite.call("post", can_ask=True)
    post = answered(post, await holder.answer(post), "Yes")
    for runner in (other, holder):
        lost = await runner.answer(post)
        assert (lost.error, lost.fault) == ("outcome_unknown", False)
    assert lines(tmp_path / "notes") == ["stamped", "accept", "stamped"]


@pytest.mark.parametrize("why", ["time is up", "user moved on", "session is needed"])
async def test_a_held_call_is_let_go(lite, tmp_path, monkeypatch, why):
    lite.toolset = odd_toolset(tmp_path, "ship", sessions=1)
    replica = await lite.start()
    if why == "time is up":
        monkeypatch.setattr("sureloop.tools.mcp.questions.HOLD_SECONDS", 0.01)
    asked = await replica.answer(call := lite.call("ship", {"do": "ask"}, can_ask=True))
    if why != "time is up":
        fields = {"requested_at": 1} if why == "user moved on" else {"thread": Thread(user_id="bob", id="t")}
        assert gist(await replica.answer(lite.call("ship", **fields))) == "ship ran"
    if why != "session is needed":
        await until(lambda: lines(tmp_path / "answers") == ["cancel"])
    assert gist(await replica.answer(answered(call, asked, "Yes"))) == "outcome_unknown"


async def test_an_emptied_question_still_stops_the_copy_that_asked(lite, tmp_path):
    lite.toolset = odd_toolset(tmp_path, "ship")
    replica = await lite.start()
    await replica.answer(call := lite.call("ship", {"do": "ask"}, can_ask=True, approved=True))
    await replica.runner._resources.ledger.forget(call.call_id)
    assert "Really" not in (await lite.row(call)).reply
    assert (gist(await replica.answer(call)), lines(tmp_path / "calls")) == ("question", ["ship"])


def test_a_shared_session_declines_what_may_be_anyones_question(tmp_path):
    with ToolBench(odd_toolset(tmp_path, "ship", shared=True)) as bench:
        assert "all users share" in bench.call("ship", {"do": "ask"}).content
    assert lines(tmp_path / "answers") == ["decline"]


def test_a_question_keeps_secrets_and_the_approval(tmp_path):
    options = {"env": {"API_KEY": "Really"}, "defaults": {"approval": "always"}}
    with ToolBench(odd_toolset(tmp_path, "ship", **options)) as bench:
        asking = bench.approve(bench.call("ship", {"do": "ask", **result("Shipped.")}))
        assert (asking.asks, asking.choices) == ("odd asks: [secret] ship?", ["Yes", "No"])
        assert bench.answer(asking, "Yes").content == "Shipped."
    assert (lines(tmp_path / "answers"), lines(tmp_path / "calls")) == (["accept"], ["ship"])
