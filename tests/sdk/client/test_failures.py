"""The client against a stand-in, for the answers that a real gateway seldom gives."""

import asyncio
import json
import socket
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from sureloop import AsyncClient, ClientError
from sureloop.client import retries

STARTED, FINISHED = {"type": "RUN_STARTED", "threadId": "t", "runId": "r"}, {"type": "RUN_FINISHED"}


def stream(*events, first_id=0, rest=""):
    frames = [
        f"id: {n}\ndata: {json.dumps(e, ensure_ascii=False)}\n\n" for n, e in enumerate(events, first_id)
    ]
    return web.Response(text=": keep-alive\n\n".join(frames) + rest, content_type="text/event-stream")


def problem(status, code, retry_after=None):
    headers = {"Retry-After": retry_after} if retry_after else {}
    return web.json_response(
        {"code": code, "detail": "Not now.", "field": "x"}, status=status, headers=headers
    )


@pytest.fixture
async def server(monkeypatch):
    """It gives its `answers` in turn. The client's pauses take no time, and are noted."""
    seen = SimpleNamespace(answers=[], requests=[], pauses=[])

    async def sleep(seconds):
        seen.pauses.append(seconds)

    async def answer(request):
        seen.requests.append((request.method, request.headers, await request.text()))
        return seen.answers.pop(0)

    monkeypatch.setattr(retries, "asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(retries, "time", SimpleNamespace(monotonic=lambda: sum(seen.pauses)))
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with TestServer(app) as running:
        seen.url = f"http://127.0.0.1:{running.port}"
        seen.client = AsyncClient(seen.url, lambda: f"token{len(seen.requests)}")
        yield seen


async def events_of(client):
    return [event async for event in client.stream("a", "hi", thread="t")]


async def test_an_event_may_take_several_mib(server):
    events = [{"type": "MESSAGES_SNAPSHOT", "text": "字\u2028" * 2**20}, FINISHED]
    server.answers = [stream(*events)]
    assert await events_of(server.client) == events


async def test_a_run_is_sent_again_unchanged_after_retry_after_with_a_fresh_token(server):
    refusals = problem(429, "rate_limited", "7"), web.Response(status=502), problem(504, "acceptance_unknown")
    server.answers = [*refusals, stream(STARTED, FINISHED)]
    assert await events_of(server.client) == [STARTED, FINISHED]
    assert len({body for *_, body in server.requests}) == 1
    assert [headers["Authorization"][-1] for _, headers, _ in server.requests] == list("0123")
    assert 7 <= server.pauses[0] < 8


async def test_an_event_that_was_cut_short_is_asked_for_again(server):
    server.answers = [
        stream(STARTED, rest='id: 1\ndata: {"type": "RUN_FINISHED"}\n'),
        stream(FINISHED, first_id=1),
    ]
    assert await events_of(server.client) == [STARTED, FINISHED]
    assert (server.requests[1][0], server.requests[1][1]["Last-Event-ID"]) == ("GET", "0")


async def test_trying_ends_and_the_error_names_the_run(server):
    server.answers = [stream(STARTED), *(problem(503, "unavailable", "2") for _ in range(99))]
    with pytest.raises(ClientError, match=r"Not now\. \(unavailable\)") as raised:
        await server.client.run("a", "hi", thread="t", run_id="r")
    assert 50 < sum(server.pauses) <= 60
    assert (raised.value.thread, raised.value.run_id, raised.value.in_doubt) == ("t", "r", True)


async def test_a_run_that_is_still_heard_may_be_cut_any_number_of_times(server):
    cuts = [
        it for _ in range(5) for it in (problem(503, "unavailable", "40"), stream(rest=": keep-alive\n\n"))
    ]
    server.answers = [stream(STARTED), *cuts, stream(FINISHED)]
    assert await events_of(server.client) == [STARTED, FINISHED]


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (lambda: problem(429, "quota_exceeded", "3600"), "quota_exceeded"),
        (lambda: problem(422, "invalid_input"), "invalid_input"),
        (lambda: web.Response(status=307, headers={"Location": "/elsewhere"}), "not_sureloop"),
        (lambda: web.Response(text="<html>"), "not_sureloop"),
        (lambda: stream({"type": "RUN_ERROR", "code": "busy", "message": "Busy."}), "busy"),
    ],
)
async def test_what_waiting_cannot_mend_raises_at_once(server, answer, code):
    server.answers = [answer()]
    with pytest.raises(ClientError) as raised:
        await server.client.run("a", "hi")
    assert (raised.value.code, raised.value.in_doubt, len(server.requests)) == (code, False, 1)


async def test_another_run_is_never_given_as_the_rest_of_this_one(server):
    server.answers = [stream(STARTED), stream(STARTED | {"runId": "other"}, FINISHED)]
    with pytest.raises(ClientError, match="run_lost"):
        await events_of(server.client)


async def test_what_may_have_been_done_is_repeated_only_if_that_is_harmless(server):
    for unsafe in (server.client.cancel("t"), server.client.request("POST", "/v1/schedules", {})):
        server.answers = [problem(503, "unavailable"), web.Response(status=502)]
        with pytest.raises(ClientError, match="connection_lost") as raised:
            await unsafe
        assert (raised.value.in_doubt, server.answers) == (True, [])
    server.answers = [web.Response(status=502), web.json_response({"runId": "r"})]
    assert await server.client.cancel("t", "r")


async def test_an_address_that_never_answered_is_not_waited_for(server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ClientError, match=r"Connection refused.*unreachable"):
            await AsyncClient(f"127.0.0.1:{closed.getsockname()[1]}").agents()
    with pytest.raises(ClientError, match="tls_failed"):
        await AsyncClient(server.url.replace("http", "https")).agents()
    assert server.pauses == []


async def test_a_run_that_is_interrupted_on_its_way_is_cancelled_once_it_has_arrived(server):
    server.answers = [
        web.Response(status=502),
        problem(404, "thread_not_found"),
        web.json_response({"status": "running"}),
        web.json_response({"runId": "r"}),
    ]
    client = AsyncClient(server.url, on_retry=lambda _: running.cancel())
    running = asyncio.create_task(client.run("a", "hi"))
    with pytest.raises(asyncio.CancelledError):
        await running
    assert [method for method, *_ in server.requests] == ["POST", "GET", "GET", "POST"]


async def test_a_sub_agents_words_and_calls_are_not_the_turns_but_its_question_is(server):
    child = {"subagentRunId": "s"}
    asked = {"id": "i", "reason": "tool_call", "toolCallId": "c2", "message": "Pay?", **child}
    made = [{"id": "c1", "function": {"name": "billing", "arguments": "{}"}}]
    messages = [
        {"id": "m1", "role": "assistant", "content": "Asking billing.", "toolCalls": made},
        {"id": "m2", "role": "assistant", "content": "Hmm.", "toolCalls": [made[0] | {"id": "c2"}], **child},
    ]
    server.answers = [
        stream(
            STARTED,
            {"type": "TEXT_MESSAGE_CONTENT", "messageId": "m2", "delta": "Hmm.", **child},
            {"type": "TOOL_CALL_ARGS", "toolCallId": "c2", "delta": '{"cents": 5}', **child},
            FINISHED | {"outcome": {"interrupts": [asked | {"metadata": {"toolName": "pay"}}]}},
        ),
        web.json_response({"status": "waiting", "messages": messages}),
        web.json_response({"messages": messages, "pending": [], "nextCursor": None}),
        stream(STARTED, FINISHED),
        web.json_response({"status": "completed", "messages": []}),
    ]
    turn = await server.client.run("a", "hi")
    assert (turn.text, [call.name for call in turn.calls]) == ("Asking billing.", ["billing"])
    assert [(it.name, it.arguments, it.question.message) for it in turn.approvals] == [
        ("pay", {"cents": 5}, "Pay?")
    ]
    await server.client.approve(turn)
    [entry] = json.loads(server.requests[3][2])["resume"]
    assert entry == {"interruptId": "i", "status": "resolved", "payload": {"approved": True}}
