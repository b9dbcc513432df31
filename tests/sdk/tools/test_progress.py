import asyncio
import threading

import pytest

from sureloop import ToolContext
from sureloop.runtime.errors import Outage
from tests.harness.ports import until
from tests.sdk.bench import gist


@pytest.mark.parametrize("in_thread", [False, True])
async def test_a_flood_of_notes_is_thinned_and_the_latest_arrives_while_the_tool_runs(lite, in_thread):
    def count(ctx: ToolContext):
        for done in range(1, 5001):
            ctx.progress(f"row {done}", done / 5000)
        if in_thread:
            lite.gate.wait()
        return "counted"

    async def count_here(ctx: ToolContext):
        result = count(ctx)
        await until(lite.gate.is_set)
        return result

    lite.toolset.add(count if in_thread else count_here, name="work", effect="read")
    replica, call = await lite.start(), lite.call()
    await replica.send(call)
    await until(lambda: ("row 5000", 1.0) in replica.heard)
    lite.gate.set()
    await replica.reply(call)
    assert replica.heard[-2:] == [("row 5000", 1.0), "counted"]
    assert len(replica.heard) < 100


async def test_a_tool_that_outlives_its_reply_is_not_heard_again(lite):
    noted = threading.Event()

    @lite.toolset.tool(effect="read")
    def work(ctx: ToolContext):
        ctx.progress("begun")
        lite.gate.wait()
        ctx.progress("too late")
        noted.set()

    replica, call = await lite.start(), lite.call()
    await replica.send(call)
    await until(lambda: replica.heard)
    await replica.cancel(call)
    await replica.reply(call)
    lite.gate.set()
    await until(noted.is_set)
    await replica.catch_up()
    assert replica.heard == [("begun", None), "cancelled", "unknown_tool"]


async def test_a_note_that_cannot_be_sent_does_not_fail_the_call(lite):
    refused = asyncio.Event()

    @lite.toolset.tool(effect="read")
    async def work(ctx: ToolContext):
        ctx.progress("begun")
        await refused.wait()
        return "done"

    replica = await lite.start()
    send = replica.bus.send

    async def refuse_notes(topic, key, body):
        if b"call_progressed" in body:
            refused.set()
            raise Outage("Kafka", "it is down")
        await send(topic, key, body)

    replica.bus.send = refuse_notes
    assert gist(await replica.answer(lite.call())) == "done"


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ((), ("", None)),
        (("a\x00b", 0.5), ("ab", 0.5)),
        (("x" * 600, 50), ("x" * 499 + "…", 1.0)),
        ((7, -1), ("7", 0.0)),
        ((None, float("nan")), ("", None)),
        (("half", "half"), ("half", None)),
    ],
)
def test_any_note_is_made_fit_to_send(given, sent):
    notes = []
    ToolContext(user_id="ann", on_progress=lambda *note: notes.append(note)).progress(*given)
    ToolContext(user_id="ann").progress(*given)
    assert notes == [sent]
