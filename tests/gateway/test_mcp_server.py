"""An agent as an MCP server, through the official client and by hand."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from sureloop.testing import Call, Hold, HttpError, Reply
from sureloop_gateway.mcp import retries
from sureloop_platform.thread.entries import RunJoined, TurnEnded
from sureloop_platform.thread.state import EndedTurn, State
from tests.gateway.support import problem
from tests.harness.client import ask_by_mcp as ask
from tests.harness.sites import HTTP
from tests.harness.waiting import until

PAY = Call("pay", {"cents": 5})
MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


@asynccontextmanager
async def connected(chat, agent, mode):
    url, headers = f"{chat.site.gateways[0].url}/v1/agents/{agent}/mcp", chat._headers(None)
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


def decide(chat, approval, approved=True):
    chat.request("POST", f"/v1/approvals/{approval['id']}", json={"approved": approved}).raise_for_status()


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_the_official_client_holds_a_conversation(chat, model, mode, version):
    hold, key = Hold(), {"sureloop/idempotencyKey": "k"}
    model.add(Reply(hold, '{"n": 1}'), '{"n": 2}')

    async def on_progress(*_):
        hold.release()

    async with connected(chat, "counter", mode) as client:
        [tool] = (await client.list_tools()).tools
        assert (client.protocol_version, tool.name) == (version, "ask")
        assert tool.output_schema["properties"]["result"]["required"] == ["n"]
        first = await client.call_tool("ask", {"message": "Count."}, progress_callback=on_progress)
        thread = first.structured_content["thread_id"]
        assert (first.structured_content["result"], first.is_error) == ({"n": 1}, False)
        assert (json.loads(first.content[0].text), first.content[1].text) == (
            {"n": 1},
            f"thread_id: {thread}",
        )
        for _ in range(2):
            more = await client.call_tool("ask", {"message": "More.", "thread_id": thread}, meta=key)
            assert more.structured_content["result"] == {"n": 2}
        wrong = await client.call_tool("ask", {"message": "More.", "threadId": thread})
        assert (wrong.is_error, "threadId" in wrong.content[0].text) == (True, True)
    assert len(model.requests) == 2
    assert "Count." in json.dumps(model.requests[1].messages)


def test_an_approval_waits_in_the_inbox_and_its_outcome_is_not_lost(chat, model):
    model.add(PAY, "Paid.", "You are welcome.")
    asked = ask(chat, "Pay.")
    [approval], thread = chat.request("GET", "/v1/approvals").json()["approvals"], asked["thread_id"]
    assert (asked["status"], asked["approvals"][0]["id"]) == ("waiting", approval["id"])
    assert "waits for approval in the user's inbox" in asked["notes"][0]
    impatient = ask(chat, "Any news?", thread)
    assert (impatient["isError"], "not sent" in impatient["notes"][0]) == (True, True)
    assert ask(chat, "Pay.")["approvals"] == asked["approvals"]
    decide(chat, approval)
    for outcome in (ask(chat, "", thread), ask(chat, "Pay.")):
        assert (outcome["status"], outcome["text"], outcome["effects"][0]["outcome"]) == (
            "completed",
            "Paid.",
            "ok",
        )
    thanked = ask(chat, "Thanks.", thread)
    assert (thanked["meanwhile"], thanked["text"], len(thanked["effects"])) == (
        "Paid.",
        "You are welcome.",
        1,
    )
    assert not {"meanwhile", "effects"} & ask(chat, "Bye.", thread).keys()
    assert chat.site.effects(chat.user) == ["pay 5"]


def test_a_denial_and_an_approvers_decision_are_told_too(chat, model):
    model.add(PAY, "I did not pay.", Call("close_account"), "I have asked.", "It is closed.")
    decide(chat, ask(chat, "Pay.", "a")["approvals"][0], approved=False)
    assert ask(chat, "Pay.", "a")["text"] == "I did not pay."
    clerk = chat.other_device(agent="clerk")
    [pending] = ask(clerk, "Close it.", chat.thread)["pending"]
    decide(chat.other_device(user="manager", scope="accounts:close"), pending)
    chat.wait_for_answer("It is closed.")
    assert ask(clerk, "Well?", chat.thread)["meanwhile"] == "It is closed."


def test_a_message_behind_a_turn_that_pauses_does_not_hang_or_lose_its_answer(chat, model):
    hold = Hold()
    model.add(Reply(hold, PAY), "Paid.", "Second.")
    run = chat.start("Pay.").wait_for("RUN_STARTED")
    hold.reached.wait(60)
    assert ask(chat, "Next.", chat.thread, meanwhile=hold.release)["status"] == "waiting"
    decide(chat, run.finish().interrupts[0])
    chat.wait_for_answer("Second.")
    assert ask(chat, "And?", chat.thread)["meanwhile"] == "Paid.\n\nSecond."


def test_two_questions_may_get_the_same_answer(chat, model):
    model.add(*(Call("ask_user", {"question": it}) for it in ("Today?", "Sure?")), "Done.")
    secretary = chat.other_device(agent="secretary")
    answers = [ask(secretary, it, "t") for it in ("Book.", "yes", "yes")]
    assert ([it["questions"][0]["message"] for it in answers[:2]], answers[2]["text"]) == (
        ["Today?", "Sure?"],
        "Done.",
    )


@pytest.mark.parametrize("thread", [None, "t"])
def test_what_counts_as_a_retry(chat, model, thread):
    def repeated(message, **options):
        before = len(model.requests)
        answer = ask(chat, message, thread, **options)
        assert answer.get("repeated", False) == (len(model.requests) == before)
        return answer.get("repeated", False)

    assert [repeated("Hi.", id_=n) for n in (1, 1, 2, 3, 4, 5, 5)] == [False, True, *[False] * 4, True]
    assert not repeated("Hi.", id_=5, headers={"Mcp-Session-Id": "another"})
    model.add(Call("save"))
    assert [repeated("Save."), repeated("Save.")] == [False, True]
    ask(chat, "Thanks.", ask(chat, "Save.", thread)["thread_id"])
    assert not repeated("Save.")
    assert [repeated("Hi.", id_=9, headers={"Idempotency-Key": it}) for it in "aba"] == [False, False, True]
    assert not ask(chat.other_device(user=None), "Hi.", thread, headers={"Idempotency-Key": "a"}).get(
        "repeated"
    )


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize(("step", "status"), [("Done.", "completed"), (Call("save"), "waiting")])
async def test_a_caller_who_gave_up_gets_the_first_runs_answer_and_its_writes_ask_first(
    chat, model, mode, step, status
):
    def summary():
        return chat.request("GET", f"/v1/threads/{chat.thread}").json()

    async def on_progress(*_):
        is_waiting.set()

    hold, is_waiting, arguments = Hold(), asyncio.Event(), {"message": "Go.", "thread_id": chat.thread}
    model.add(Reply(hold, step))
    async with connected(chat, "probe", mode) as client:
        first = asyncio.create_task(client.call_tool("ask", arguments, progress_callback=on_progress))
        await asyncio.gather(is_waiting.wait(), asyncio.to_thread(hold.reached.wait, 60))
        before = summary()
        first.cancel()
        await asyncio.to_thread(until, lambda: summary() != before, what="the leaving to be in the log")
        hold.release()
        chat.wait_for_status(status)
        again = await client.call_tool("ask", arguments)
    assert (again.structured_content["status"], len(model.requests)) == (status, 1)


def test_the_same_words_are_new_after_five_minutes():
    call = retries.Call("ada", "probe", "Pay.", None, None, (1, None))
    opening = RunJoined(seq=1, turn=1, run_id="r")
    ended = TurnEnded(seq=2, turn=1, run_id="r", at=1000, status="completed")
    state = State(last=EndedTurn(number=1, run_id="r", status="completed", had_effects=True, objected=False))
    assert [retries.repeats(call, opening, state, [ended], now) for now in (1299, 1301)] == [True, False]


def test_only_checked_text_is_given(chat, model):
    model.add("It is 1234567812345678.")
    answer = ask(chat.other_device(agent="careful"), "My card?")
    assert (answer["text"], "1234567812345678" in json.dumps(answer)) == ("It is [card].", False)


def test_a_deleted_thread_is_not_run_again_under_its_key(chat, model):
    keyed = {"headers": {"Idempotency-Key": "k"}}
    for thread in (ask(chat, "Hi.", **keyed)["thread_id"], ask(chat, "Hi.", id_=1)["thread_id"]):
        assert chat.request("DELETE", f"/v1/threads/{thread}").status_code == 204
    assert (ask(chat, "Hi.", **keyed)["isError"], ask(chat, "Hi.", id_=1)["text"]) == (True, "Yes.")
    assert len(model.requests) == 3


def test_failures_are_the_tools_errors(chat, model):
    model.add(HttpError(401, "bad key"))
    failed = ask(chat, "Hi.")
    assert (failed["isError"], failed["error"]) == (True, "model_failed")
    for arguments, code in [
        (("",), "invalid_input"),
        (("", "nowhere"), "thread_not_found"),
        (("Hi.", "throwaway/x"), "invalid_input"),
        (("x" * 100_001,), "message_too_long"),
        ((7,), "invalid_input"),
    ]:
        assert ask(chat, *arguments)["content"][0]["text"].endswith(f"({code})")


def test_every_request_needs_a_token_and_the_agents_scope(chat):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert problem(HTTP.post(chat._url("/v1/agents/probe/mcp", 0), json=body))[:2] == (401, "missing_token")
    for agent, refusal in (("members", (403, "missing_scope")), ("nobody", (404, "unknown_agent"))):
        assert problem(chat.request("POST", f"/v1/agents/{agent}/mcp", json=body))[:2] == refusal
    assert problem(chat.request("POST", "/v1/agents/probe/mcp", content=b" " * 2**22))[0] == 413
    assert problem(chat.request("GET", "/v1/agents/probe/mcp"))[0] == 405


@pytest.mark.parametrize(
    ("changes", "version", "status", "code"),
    [
        ({"id": None}, None, 400, -32600),
        ({"params": {"_meta": 3}}, None, 400, -32600),
        ({"method": "resources/list"}, None, 200, -32601),
        ({"method": "tools/call", "params": {"name": "pay"}}, None, 200, -32602),
        ({}, "2099-01-01", 400, -32022),
        ({}, "2026-07-28", 400, -32602),
        ({"params": {"_meta": MODERN}}, "2025-11-25", 400, -32020),
        ({"method": "tools/call", "params": {"name": "ask", "_meta": MODERN}}, "2026-07-28", 400, -32020),
    ],
)
def test_a_request_that_breaks_the_protocol_gets_its_error(chat, changes, version, status, code):
    headers = {"MCP-Protocol-Version": version, "Mcp-Method": "tools/list"} if version else None
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"} | changes
    response = chat.request("POST", "/v1/agents/probe/mcp", json=body, headers=headers)
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)
