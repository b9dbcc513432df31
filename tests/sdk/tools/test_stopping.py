"""Cancels, timeouts, concurrency limits and draining."""

import asyncio
import time

import pytest

from sureloop import Ask, ToolContext
from tests.harness.ports import PATIENCE, until
from tests.sdk.bench import gist

only_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


async def test_a_cancel_that_overtakes_its_call_stops_it_on_every_runner(bench):
    bench.declare("write")
    call, first, second = bench.call(approved=True), await bench.start(), await bench.start()
    await first.cancel(call)
    assert gist(await first.reply(call)) == gist(await second.answer(call)) == "cancelled"
    assert bench.starts == []


async def test_a_cancel_after_a_question_stops_the_approved_copy(bench):
    bench.declare("write", approval=lambda ctx, args: Ask("Sure?"))
    call, first, second = bench.call(), await bench.start(), await bench.start()
    assert gist(await first.answer(call)) == "question"
    await first.cancel(call)
    assert gist(await first.reply(call)) == "cancelled"
    assert gist(await second.answer(call.model_copy(update={"approved": True}))) == "cancelled"


async def test_a_cancel_that_comes_too_late_gets_the_real_result(bench):
    bench.declare("write")
    bench.gate.set()
    call, first, second = bench.call(), await bench.start(), await bench.start()
    await first.answer(call)
    await second.cancel(call)
    assert gist(await second.reply(call)) == "try 1"


@pytest.mark.parametrize(
    ("kind", "end"),
    [
        ("read", "cancelled"),
        ("idempotent", "outcome_unknown"),
        ("write", "outcome_unknown"),
        ("transactional", "cancelled"),
    ],
)
async def test_a_cancel_stops_an_async_tool_and_admits_what_it_may_have_done(bench, kind, end):
    bench.declare(kind)
    call, replica = bench.call(), await bench.start(drain=PATIENCE)
    await bench.begin(replica, call)
    await replica.cancel(call)
    outcome = await replica.reply(call)
    assert (outcome.error, outcome.fault) == (end, False)
    await replica.stop()  # With the gate shut, only a stopped tool lets the runner drain.
    assert replica.unread(call) == []


@pytest.mark.parametrize(("kind", "end"), [("read", "timeout"), ("write", "outcome_unknown")])
async def test_a_timeout_stops_an_async_tool_and_counts_as_a_fault(bench, kind, end):
    bench.declare(kind, timeout=0.05)
    replica = await bench.start(drain=PATIENCE)
    outcome = await replica.answer(bench.call())
    assert (outcome.error, outcome.fault) == (end, True)
    await replica.stop()


@pytest.mark.parametrize("stop", ["cancel", "timeout"])
async def test_a_blocking_write_that_was_given_up_on_reports_its_result_late(bench, stop):
    bench.declare_blocking(timeout=0.05 if stop == "timeout" else PATIENCE)
    call, replica = bench.call("block"), await bench.start()
    await bench.begin(replica, call)
    if stop == "cancel":
        await replica.cancel(call)
    assert gist(await replica.reply(call)) == "outcome_unknown"
    bench.gate.set()
    assert gist(await replica.reply(call)) == "done at last"
    assert gist(await (await bench.start()).answer(call)) == "done at last"
    assert len(bench.starts) == 1


async def test_an_error_caused_by_our_own_cancel_does_not_pass_for_the_outcome(bench):
    @bench.toolset.tool
    async def work(ctx: ToolContext):
        bench.starts.append(ctx.call_id)
        try:
            await asyncio.Future()
        finally:
            raise ConnectionError("closed half way through the request")

    call, replica = bench.call(), await bench.start(drain=PATIENCE)
    await bench.begin(replica, call)
    await replica.cancel(call)
    assert gist(await replica.reply(call)) == "outcome_unknown"
    await replica.stop()
    assert replica.unread(call) == []


@only_sqlite
@pytest.mark.parametrize("hanging", ["block", "work"])
async def test_a_tool_that_hangs_takes_neither_all_threads_nor_all_connections(bench, tmp_path, hanging):
    bench.toolset.migrations = tmp_path
    bench.declare_blocking(effect="read", concurrency=50, timeout=3600)
    bench.declare("read", concurrency=50, timeout=3600)
    bench.toolset.add(lambda: "plain", name="plain", effect="read")

    @bench.toolset.tool(effect="read")
    async def query(ctx: ToolContext):
        return (await ctx.db.exec_driver_sql("SELECT 'queried'")).scalar()

    replica = await bench.start()
    await replica.send(*(bench.call(hanging, deadline=time.time() + 9999) for _ in range(50)))
    await until(lambda: len(bench.starts) == (50 if hanging == "block" else 20))
    assert gist(await replica.answer(bench.call("plain"))) == "plain"
    assert gist(await replica.answer(bench.call("query"))) == "queried"


@only_sqlite
async def test_a_tool_whose_every_slot_hangs_is_unavailable_until_one_ends(bench):
    bench.declare_blocking(effect="read", concurrency=1, timeout=0.05)
    replica = await bench.start()
    assert gist(await replica.answer(bench.call("block"))) == "timeout"
    assert gist(await replica.answer(bench.call("block"))) == "unavailable"
    bench.gate.set()

    async def works_again():
        return gist(await replica.answer(bench.call("block"))) == "done at last"

    await until(works_again)


async def test_calls_beyond_the_limit_wait_unless_cancelled_or_short_of_time(bench):
    bench.declare("write", concurrency=2, timeout=PATIENCE)
    replica = await bench.start()
    calls, cancelled = [bench.call() for _ in range(5)], bench.call()
    await replica.send(*calls, cancelled)
    await until(lambda: len(bench.starts) == 2)
    await replica.cancel(cancelled)
    assert gist(await replica.reply(cancelled)) == "cancelled"
    assert gist(await replica.answer(bench.call(deadline=time.time() + PATIENCE))) == "unavailable"
    assert len(bench.starts) == 2

    bench.gate.set()
    assert [gist(await replica.reply(call)) for call in calls] == ["try 1"] * 5
    assert len(bench.starts) == 5


async def test_a_draining_runner_finishes_what_it_began_and_leaves_its_queue_to_another(bench):
    bench.declare("write", concurrency=1)
    replica, running, queued = await bench.start(drain=PATIENCE), bench.call(), bench.call()
    await bench.begin(replica, running)
    await replica.send(queued)
    await replica.catch_up()
    stopping = asyncio.create_task(replica.stop())
    await until(lambda: replica.runner._resources.draining)
    bench.gate.set()
    await stopping
    assert (replica.unread(running), replica.unread(queued)) == (["try 1"], [])
    assert gist(await (await bench.start()).answer(queued)) == "try 1"


async def test_a_stopping_runner_gives_a_write_its_timeout_and_a_read_only_the_drain(lite, caplog):
    lite.declare("write")
    lite.declare("read", name="look")
    replica, write, read = await lite.start(drain=0.001), lite.call(), lite.call("look")
    await lite.begin(replica, read)
    await replica.stop()
    assert (replica.unread(read), caplog.text) == ([], "")

    replica = await lite.start(drain=0.001)
    await lite.begin(replica, write)
    # As when Ctrl-C interrupts a reload, which was stopping the runner already.
    reloading = asyncio.create_task(replica.runner.stop())
    await until(lambda: "for shop.work to finish" in caplog.text)
    reloading.cancel()
    stopping = asyncio.create_task(replica.stop())
    await asyncio.wait([reloading])
    lite.gate.set()
    await stopping
    assert replica.unread(write) == ["try 1"]


async def test_a_write_that_hangs_holds_a_stopping_runner_only_until_its_timeout(lite, monkeypatch):
    monkeypatch.setattr("sureloop.tools.runner.calls._REPORT_SECONDS", 0.5)
    lite.declare_blocking(timeout=0.5)
    replica, call = await lite.start(drain=0.001), lite.call("block")
    await lite.begin(replica, call)
    await asyncio.wait_for(replica.stop(), PATIENCE)
    assert gist(await (await lite.start()).answer(call)) == "outcome_unknown"
