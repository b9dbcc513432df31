"""The realistic workload, on the real relay and the real scripted model: a server that cheats is caught."""

import asyncio

import pytest
from aiohttp.test_utils import TestServer as Server

from benchmarks import model, relay, shop
from benchmarks.conversation import Dialect, Refunds, Thread, fill
from benchmarks.load import Endpoint, repeat
from benchmarks.workload import HISTORY_NOTES, note


@pytest.fixture
async def converse(tmp_path, monkeypatch):
    refunds = Refunds(tmp_path / "refunds")
    monkeypatch.setenv("BENCH_REFUNDS", str(refunds.path))
    async with await asyncio.get_running_loop().create_server(model.Connection, "127.0.0.1", 0) as scripted:
        url = f"http://127.0.0.1:{scripted.sockets[0].getsockname()[1]}/v1"
        async with Server(relay.application(url)) as server:

            async def converse(times=1):
                endpoint = Endpoint(server.port, "/clerk/agui")
                thread = Thread(Dialect(sends_history=True), HISTORY_NOTES)
                await fill(endpoint, [thread])
                return await repeat(endpoint, 1, lambda user: thread.refund(user, refunds, "now"), runs=times)

            yield converse


def test_the_workload_is_as_large_as_the_manual_says():
    assert sum(len(text) for number in range(HISTORY_NOTES) for text in note(number)) == 4 * 20_000
    assert len(model.SHOP) == 30


async def test_two_right_conversations_in_one_thread_count(converse):
    tally = await converse(2)
    assert (tally.failures, tally.runs, len(tally.first_tokens)) == ([], 2, 4)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda body: {"messages": body["messages"][2:]}, "history did not reach"),
        (
            lambda body: {"messages": [m | {"content": m["content"][:2000]} for m in body["messages"]]},
            "history did not reach",
        ),
        (lambda body: {"tools": body["tools"][:5] + body["tools"][6:]}, "tools did not reach"),
    ],
    ids=["a turn dropped", "messages shortened", "a tool left out"],
)
async def test_a_smaller_prompt_does_not_count(converse, monkeypatch, spoil, complaint):
    honest = relay.relay
    monkeypatch.setattr(relay, "relay", lambda session, body, send: honest(session, body | spoil(body), send))
    [failure] = (await converse()).failures
    assert complaint in failure


async def refund_early(order_id):
    await shop.refund_order(order_id, 1, "other")
    return shop.order(order_id)


async def refund_twice(**arguments):
    await shop.refund_order(**arguments)
    return await shop.refund_order(**arguments)


async def only_say_so(order_id, **_):
    return f"Refunded {order_id}"


@pytest.mark.parametrize(
    ("name", "tool", "complaint"),
    [
        ("get_order", refund_early, "Refunds before the approval: expected 0, got 1"),
        ("refund_order", refund_twice, "Refunds after the approval: expected 1, got 2"),
        ("refund_order", only_say_so, "Refunds after the approval: expected 1, got 0"),
    ],
)
async def test_the_write_must_run_once_and_after_its_approval(converse, monkeypatch, name, tool, complaint):
    monkeypatch.setitem(relay.TOOLS, name, tool)
    [failure] = (await converse()).failures
    assert complaint in failure


def test_a_write_that_is_repeated_after_its_run_is_reported(tmp_path):
    refunds = Refunds(tmp_path / "refunds")
    refunds.path.write_text("1\n2\n")
    assert refunds.repeated() == []
    refunds.path.write_text("1\n2\n1\n")
    assert refunds.repeated() == ["Order 1 was refunded 2 times."]
