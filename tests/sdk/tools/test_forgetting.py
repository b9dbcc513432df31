"""A ledger gives up a call's words, and still never lets the call run twice."""

import asyncio

from sqlalchemy import select

from sureloop import Ask, ToolError
from sureloop.protocol.events import CancelCall
from sureloop.protocol.values import Question
from sureloop.tools.runner.long_replies import parts
from tests.harness.ports import PATIENCE, unique
from tests.sdk.bench import THREAD, gist, message

GONE = "This call ran, and succeeded. Its result is no longer kept."


async def emptied(bench, call):
    async with asyncio.timeout(PATIENCE):
        while not (row := await bench.row(call)).emptied:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return row


async def forget(bench, replica, call):
    await replica.send(
        CancelCall(thread=THREAD, call_id=call.call_id, tool=call.tool, effect="write", forget=True)
    )
    return await emptied(bench, call)


async def test_results_refusals_and_questions_go_and_a_late_copy_is_told_the_truth(bench):
    word = unique()

    def tell(how: str) -> str:
        bench.starts.append(how)
        if how == "refuse":
            raise ToolError(word)
        return word * 20_000  # MySQL keeps this in parts.

    bench.toolset.add(tell, approval=lambda _, args: Ask(word) if args.how == "ask" else None)
    replica = await bench.start()
    calls = done, refused, asked = [bench.call("tell", {"how": how}) for how in ("do", "refuse", "ask")]
    for call in calls:
        assert word in repr(await replica.answer(call))
        assert word not in repr(await forget(bench, replica, call))
    assert gist(await replica.answer(done)) == GONE
    assert (gist(said := await replica.answer(refused)), word in message(said)) == ("tool_failed", False)
    assert (await replica.answer(asked), bench.starts) == (Question(), ["do", "refuse"])
    if bench.database.is_mysql:
        async with bench.database.connect() as connection:
            assert not await connection.scalar(select(parts.c.reply_id).where(parts.c.text.contains(word)))


async def test_the_result_of_a_call_that_was_still_running_is_never_kept(bench):
    bench.declare("write")
    replica, call = await bench.start(), bench.call()
    await bench.begin(replica, call)
    await forget(bench, replica, call)
    bench.gate.set()
    assert gist(await replica.reply(call)) == "try 1"
    assert (gist(await (await bench.start()).answer(call)), bench.starts) == (GONE, [call.call_id])


async def test_a_call_whose_runner_died_stays_in_doubt(lite):
    lite.declare("write")
    await lite.crash_during(call := lite.call())
    replica = await lite.start()
    for _ in range(2):
        await forget(lite, replica, call)
        assert gist(await replica.answer(call)) == "outcome_unknown"
    assert lite.starts == [call.call_id]


async def test_without_being_told_a_new_runner_empties_what_is_a_day_old(bench):
    bench.declare("write")
    bench.declare("write", name="ask", approval="always")
    bench.gate.set()
    replica, old, recent, waiting = await bench.start(), bench.call(), bench.call(), bench.call("ask")
    for call, days in ((old, 1.1), (recent, 0.9), (waiting, 1.2)):
        await replica.answer(call)
        await bench.lapse(call, days_ago=days)
    await replica.stop()
    replica = await bench.start()
    await emptied(bench, old)
    await emptied(bench, waiting)
    assert [gist(await replica.answer(call)) for call in (old, recent)] == [GONE, "try 1"]
    # An approval may come days later. Its result is then needed like any other.
    approved = waiting.model_copy(update={"approved": True})
    assert (
        gist(await replica.answer(approved)) == gist(await (await bench.start()).answer(approved)) == "try 1"
    )
