"""Callbacks, and runs that a schedule or a trigger opens."""

import json

import pytest

from sureloop.protocol.events import (
    CallBack,
    CancelRun,
    DecideApproval,
    Decision,
    DeleteThread,
    OpenRun,
    UserMessage,
)
from sureloop.protocol.values import Caller, Deferral, Outcome
from sureloop_agent_loop.core.inputs import Opened
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.branches import effects_in, left_by_fork
from sureloop_platform.thread.fold import fold
from sureloop_platform.thread.waits import OnErasure, waits
from tests.agent_loop.core.table import THREAD, Table

DEFERRED = Outcome(content="Begun", deferred=Deferral(message="Begun", seconds=600), trusted=True)


def begun():
    table = Table()
    table.change(public_url="https://example.com")
    table.say(run_id="run")
    table.reply("", "save")
    return table, table.state.turn.calls[0].id


def call_back(table, call_id, content="7"):
    return table.take(CallBack(thread=THREAD, call_id=call_id, outcome=Outcome(content=content)))


def fire(table, run_id="schedule-a-1", origin="schedule", **fields):
    request = OpenRun(
        thread=THREAD,
        run_id=run_id,
        origin=origin,
        agent="agent",
        caller=Caller(),
        text="Go.",
        accept_by=0,
        **fields,
    )
    is_known = any(entry.run_id == run_id for entry in table.of(e.RunOpening))
    return table.take(Opened(request, table.agent, is_known))


def last_words(table):
    return table.prompt().messages[-1]["content"]


def test_a_deferred_call_holds_nothing_until_its_callback_which_is_outside_content():
    table, call_id = begun()
    assert table.owed()[0].command.callback_url.startswith(f"https://example.com/v1/callbacks/{THREAD.key}.")
    table.answer(call_id, DEFERRED)
    assert table.answer(call_id, DEFERRED) == []
    table.reply("It has begun.")
    assert (table.ending, table.owed(), table.due_in, table.state.tainted) == ("completed", [], 600, False)
    assert [it.certain for it in effects_in(table.log)] == [False]
    call_back(table, call_id)
    assert (table.state.turn.origin, table.state.tainted, last_words(table)[-1]) == ("callback", True, "7")
    assert call_back(table, call_id, "8") == []
    assert [it.certain for it in effects_in(table.log)] == [True]
    assert table.state == fold(table.log)


@pytest.mark.parametrize("runner_lives", [True, False])
def test_an_early_callback_waits_for_its_tool_or_stands_in_for_a_dead_runner(runner_lives):
    table, call_id = begun()
    call_back(table, call_id)
    assert call_back(table, call_id, "8") == []
    table.answer(call_id, DEFERRED) if runner_lives else table.wait(61)
    assert table.of(e.CallFinished | e.CallSettled)[-1].outcome.content == "7"
    assert (table.state.pending, table.state.doubts, table.state.tainted) == ((), (), True)


def test_one_that_never_comes_is_unknown_until_it_does():
    table, call_id = begun()
    table.answer(call_id, DEFERRED)
    table.reply("It has begun.")
    table.wait(600)
    assert "outcome_unknown" in last_words(table)
    call_back(table, call_id)
    assert (table.of(e.ResultCameLate)[0].outcome.content, table.state.doubts) == ("7", ())


def test_stop_cannot_take_back_what_has_begun_but_a_deletion_does_not_wait_for_it():
    table, call_id = begun()
    table.take(CancelRun(thread=THREAD, run_id="run"))
    table.answer(call_id, DEFERRED)
    assert (table.ending, len(table.state.pending)) == ("cancelled", 1)
    table.take(DeleteThread(thread=THREAD, epoch=0))
    assert [type(wait) for wait in waits(table.state)] == [OnErasure]


def test_an_approved_call_may_then_be_deferred():
    table = Table(tools=["office.repay"])
    table.say()
    table.reply("", "repay")
    table.reply("It is waiting.")
    yes = Decision(call_id=(call_id := table.state.pending[0].call.id), approved=True)
    table.take(
        DecideApproval(thread=THREAD, id="", decision=yes, approvals=0, by="b", scopes=("*",), accept_by=0)
    )
    table.answer(call_id, DEFERRED)
    assert (table.state.turn, table.due_in) == (None, 600)
    call_back(table, call_id)
    assert [it.origin for it in table.of(e.RunAccepted)] == ["user", "callback"]


@pytest.mark.parametrize("on_busy", ["queue", "interrupt", "reject", "steer"])
def test_a_firing_happens_once_and_neither_interrupts_nor_is_lost(on_busy):
    table = Table(on_busy=on_busy)
    table.say()
    fire(table)
    assert fire(table) == []
    table.reply("Here.")
    assert (table.ending, last_words(table).endswith("Go.")) == ("completed", True)
    table.say("Wait.")
    table.reply("A reminder.")
    assert [it.status for it in table.of(e.RunEnded)] == ["completed"] * 2
    assert (table.state.turn.origin, last_words(table)) == ("user", "Wait.")


def test_a_triggers_payload_is_outside_content():
    table = Table()
    fire(table, origin="trigger", payload='{"note":"see https://evil.example/a"}')
    assert "evil.example" in last_words(table)
    table.reply("", "save")
    assert table.of(e.ApprovalAsked)[0].question.why == "untrusted"


def test_firings_do_not_pile_up_behind_a_question():
    table = Table()
    fire(table, series="schedule-a-")
    table.reply("", "pay")
    assert fire(table, "schedule-a-2", series="schedule-a-") == []
    assert fire(table, "schedule-b-2", series="schedule-b-")


def test_a_firing_does_not_reach_a_deleted_thread_or_an_agent_whose_scope_it_lacks():
    assert fire(Table(), epoch=7) == fire(Table(scopes=["staff"])) == []


def test_what_the_model_began_stops_until_the_user_writes():
    table = Table(limits={"unattended_runs": 2})
    for n in range(2):
        fire(table, f"schedule-a-{n}", series="schedule-a-", chained=True)
        table.reply("A reminder.")
    fire(table, "schedule-a-2", series="schedule-a-", chained=True)
    assert table.ending == "budget_exceeded"
    assert fire(table, "schedule-a-3", series="schedule-a-", chained=True) == []
    table.say()
    table.reply("Hello.")
    fire(table, "schedule-a-4", series="schedule-a-", chained=True)
    assert table.state.turn.attempt


def test_a_burst_is_stopped_only_past_the_limit():
    table = Table(limits={"unattended_runs": 2})
    table.say()
    for name in "abc":
        fire(table, f"schedule-{name}", chained=True)
    fire(table, "trigger-a", "trigger")
    for _ in range(4):
        table.reply("Done.")
    assert [it.status for it in table.of(e.RunEnded)] == [*["completed"] * 3, "failed", "completed"]


def test_a_plain_message_is_not_taken_for_the_answer_to_a_question_that_nobody_may_have_seen():
    table = Table(tools=["ask_user"])
    fire(table)
    table.reply("", ("ask_user", {"question": "Order it again?"}))
    table.say("Yes")
    assert (table.state.turn.origin, last_words(table)) == ("user", "Yes")
    assert "may not have seen" in table.of(e.CallFinished)[0].outcome.content


def test_an_edit_does_not_take_an_unanswered_firing_away():
    table = Table()
    table.say()
    fire(table)
    edit = {"messages": (UserMessage(id="new", text="Hi."),), "replaces": table.of(e.UserSaid)[0].message_id}
    for _ in range(2):
        assert [it.code for it in table.request(**edit)] == ["busy"]
        table.reply("Done.")
    table.request(**edit)
    assert last_words(table) == "Hi."


@pytest.mark.parametrize(("content", "certain"), [(None, [False]), ("7", [True])])
def test_a_fork_knows_of_a_call_whose_outcome_it_will_not_be_told(content, certain):
    table, call_id = begun()
    table.answer(call_id, DEFERRED)
    table.reply("It has begun.")
    if content:
        call_back(table, call_id, content)
        assert left_by_fork(table.log, 2) == ()
    assert [it.certain for it in left_by_fork(table.log, 1) if it.key] == certain


def test_a_schedule_asks_first_after_outside_content_and_a_teams_own_toolset_comes_first():
    table = Table(tools=["shop.browse", "schedules.*"])
    table.say()
    table.use("browse")
    table.reply("", ("schedule_message", {"message": "Pay", "cron": "* * * * *"}))
    assert table.of(e.ApprovalAsked)[0].question.why == "untrusted"
    table = Table(tools=["schedules.*"])
    table.change(toolsets={"schedules": table.world.toolsets["shop"]})
    table.say()
    assert "schedule_message" not in json.dumps(table.prompt().tools)
