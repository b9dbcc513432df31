"""Both adapters name each failure alike, after exactly one request."""

import asyncio
import socket
import time
import traceback
from email.utils import formatdate

import pytest

from sureloop.testing import Hold, HttpError, Reply
from tests.agent_loop.models.stand_in import DONE, KEY, chunk, event
from tests.harness.ports import until

FAILURES = [
    (Reply("One", cut=True), "cut"),
    (Reply("One", finish=None, usage=None), "cut"),
    (Reply("One", finish="error"), "cut"),
    (Reply(native_finish="MALFORMED_FUNCTION_CALL"), "malformed"),
    (Reply(finish="error", native_finish="MALFORMED_FUNCTION_CALL"), "malformed"),
    (Reply("One", finish="content_filter"), "content_refused"),
    *[(HttpError(status, "Sorry"), "unreachable") for status in (408, 500, 502, 503, 529)],
    *[(HttpError(status, "No"), "unauthorized") for status in (401, 402, 403)],
    *[(HttpError(status, "No"), "rejected") for status in (400, 404, 422)],
    (HttpError(429, "Too many tokens per minute for this context length"), "rate_limited"),
    (HttpError(429, "You exceeded your current quota", "insufficient_quota"), "unauthorized"),
    (HttpError(429, "Allocated quota exceeded", "insufficient_quota"), "rate_limited"),
    (HttpError(400, "Access denied", "Arrearage"), "unauthorized"),
    (HttpError(400, "Too much", "context_length_exceeded"), "context_length"),
    (HttpError(400, "This model's maximum context length is 8192 tokens"), "context_length"),
    (HttpError(400, "prompt is too long: 210000 tokens > 200000 maximum"), "context_length"),
    (HttpError(400, "The input token count (9) exceeds the maximum number of tokens"), "context_length"),
    (HttpError(400, "Range of input length should be [1, 30720]"), "context_length"),
    (HttpError(400, "the request exceeds the available context size"), "context_length"),
    (HttpError(500, "Context size has been exceeded."), "context_length"),
    (HttpError(413, "Request Entity Too Large"), "context_length"),
    (HttpError(400, "No", "data_inspection_failed"), "content_refused"),
    (HttpError(400, "No", "content_policy_violation"), "content_refused"),
    (HttpError(403, "Your input was flagged for violence"), "content_refused"),
]


async def test_each_failure_has_its_fault_and_is_not_retried(client, scripted):
    faults = []
    for step, _ in FAILURES:
        scripted.add(step)
        faults.append((step, (await client.ask(scripted)).fault))
    assert faults == FAILURES
    assert len(scripted.requests) == len(FAILURES)


@pytest.mark.parametrize(
    ("block", "fault"),
    [
        ({"error": {"message": "Upstream died", "code": 502}}, "cut"),
        ({"error": "Upstream died"}, "cut"),
        ({"error": {"message": "Slow down", "code": 429}}, "rate_limited"),
        ({"error": {"message": "No", "code": "data_inspection_failed"}}, "content_refused"),
        (b'error: {"code": 400, "message": "exceeds the available context size"}\n\n', "context_length"),
        (chunk(choice={"error": {"message": "Upstream died"}}), "cut"),
        (chunk(choice={"native_finish_reason": "MALFORMED_FUNCTION_CALL"}), "malformed"),
        (b"data: {broken\n\n", "cut"),
        ({"choices": [{"delta": {"content": 5}}]}, "cut"),
    ],
)
async def test_a_failure_inside_the_stream_outweighs_a_later_stop(client, stand_in, block, fault):
    stand_in.answer(chunk(content="One"), block, chunk("stop"), DONE)
    assert (await client.ask(stand_in)).fault == fault


async def test_retry_after_is_seconds_or_a_date(client, scripted):
    waits = []
    for value in [
        "7",
        formatdate(0, usegmt=True),
        "soon",
        "inf",
        formatdate(time.time() + 9000, usegmt=True),
    ]:
        scripted.add(HttpError(429, headers={"Retry-After": value}))
        waits.append((await client.ask(scripted)).error.retry_after)
    assert waits == [7, 0, None, None, pytest.approx(9000, abs=600)]


@pytest.mark.parametrize(
    "keep_alive", [b": processing\n\n", event(chunk(content=""))], ids=["comment", "empty"]
)
async def test_keeping_the_connection_alive_is_not_progress(client, stand_in, keep_alive):
    stand_in.answer(chunk(content="One"), forever=keep_alive)
    assert (await client.ask(stand_in, silence_seconds=0.2)).fault == "stalled"
    await until(lambda: stand_in.hung_up or not stand_in.bodies)


async def test_cancelling_the_reader_closes_the_connection(client, scripted):
    hold = Hold()
    scripted.add(Reply(hold))
    task = asyncio.create_task(client.ask(scripted))
    await until(hold.reached.is_set)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await until(lambda: scripted.requests[0].abandoned)


async def test_a_refused_connection_is_unreachable(client, scripted):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        outcome = await client.ask(scripted, base_url=f"http://127.0.0.1:{ours.getsockname()[1]}/v1")
    assert outcome.fault == "unreachable"


@pytest.mark.parametrize("given", [KEY, None], ids=["request", "environment"])
async def test_an_echoed_key_is_in_no_error(client, scripted, monkeypatch, given):
    if not given:
        monkeypatch.setenv(f"{client.name.split('/')[0].upper()}_API_KEY", KEY)
    scripted.add(HttpError(401, f"Incorrect API key provided: {KEY}"))
    error = (await client.ask(scripted, api_key=given)).error
    assert "Incorrect API key" in str(error)
    assert KEY not in "".join(traceback.format_exception(error))
