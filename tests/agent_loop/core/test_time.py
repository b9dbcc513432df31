"""Deadlines, backoff and leases, on a clock that the test turns."""

import pytest

from sureloop.protocol.events import CancelRun
from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core.inputs import Tick
from sureloop_platform.thread import entries as e
from tests.agent_loop.core.table import THREAD, Table


def started(**agent):
    table = Table(**agent)
    table.say()
    return table


def sent(table, name):
    table.reply("", name)
    return table.state.turn.calls[0].id


def test_retry_after_is_honoured():
    t = started()
    t.fail("rate_limited", retry_after=20)
    assert (t.due_in, t.wait(19.9)) == (20, [])
    assert isinstance(t.wait(0.2)[0], e.AttemptStarted)


def test_a_retry_after_beyond_the_time_budget_goes_to_the_fallback_at_once():
    t = started(model={"name": "first", "fallbacks": ["second"]})
    t.fail("rate_limited", retry_after=3600)
    assert t.state.turn.attempt.model == "second"


def test_each_model_gets_two_retries_with_growing_pauses():
    t = started(model={"name": "first", "fallbacks": ["second"]})
    pauses = []
    while t.state.turn:
        t.fail("unreachable")
        if t.state.turn and not t.state.turn.attempt:
            pauses.append(t.due_in)
            t.wait(t.due_in)
    assert [attempt.model for attempt in t.of(e.AttemptStarted)] == ["first"] * 3 + ["second"] * 3
    assert 0.25 <= pauses[0] <= 0.5 <= pauses[1] <= 1
    assert t.ending == "model_failed"


def test_lost_workers_use_up_no_retries_but_cannot_go_on_for_ever():
    t = started(guards={"retries": 0})
    while t.state.turn:
        t.take(Tick(lease_lapsed=True))
    assert (len(t.of(e.AttemptStarted)), t.ending) == (6, "model_failed")


def test_a_draining_worker_leaves_the_next_attempt_due_at_once():
    t = Table()
    t.change(takes_attempts=False)
    t.say()
    assert (t.state.turn.attempt, t.due_in) == (None, 0)


def test_time_spent_waiting_for_a_person_is_not_counted():
    t = started(limits={"seconds": 100})
    t.wait(60)
    call_id = sent(t, "pay")
    assert t.due_in == 86_400
    t.wait(80_000)
    t.decide_on(call_id)
    t.answer(call_id, "paid")
    t.wait(39)
    assert t.state.status == "running"
    t.wait(2)
    assert t.ending == "deadline_exceeded"


def test_a_late_approval_runs_nothing_even_before_any_sweep():
    t = started()
    call_id = sent(t, "pay")
    t.change(now=t.world.now + 86_401)
    t.decide_on(call_id)
    assert (t.of(e.CallSent), t.of(e.CallFinished)[0].outcome.error) == ([], "approval_expired")


def test_a_message_sent_before_the_question_appeared_denies_nothing():
    t = started()
    seen = t.state.head
    sent(t, "pay")
    t.say("and another thing", seen_head=seen)
    assert (t.state.status, len(t.state.queue)) == ("waiting", 1)


@pytest.mark.parametrize(("tool", "code"), [("look", "timeout"), ("save", "outcome_unknown")])
def test_an_unanswered_call_is_resent_until_its_deadline_which_an_outage_defers(tool, code):
    t = started()
    sent(t, tool)
    assert (t.due_in, t.wait(59), len(t.owed())) == (3, [], 1)
    t.change(in_outage_grace=True)
    assert (t.wait(30), t.due_in) == ([], 1)
    t.change(in_outage_grace=False)
    t.wait(1)
    assert t.of(e.CallFinished)[0].outcome.error == code


def test_a_toolset_with_no_live_runner_fails_fast():
    t = started()
    t.change(offline=frozenset({"shop"}))
    assert t.use("save") == "unavailable"


def test_a_late_result_is_a_note_for_the_next_turn_and_not_a_second_result():
    t = started()
    call_id = sent(t, "save")
    t.take(CancelRun(thread=THREAD, run_id=t.state.turn.run_id))
    assert t.owed()[0].command.kind == "cancel_call"
    t.wait(5)
    assert (t.ending, t.of(e.CallFinished)[0].outcome.error) == ("cancelled", "outcome_unknown")
    for reply in (Outcome.failure("outcome_unknown", "?"), "saved as 17", "saved as 17"):
        t.answer(call_id, reply)
    t.say("did it work?")
    assert (len(t.of(e.CallFinished)), len(t.of(e.ResultCameLate))) == (1, 1)
    assert "saved as 17" in t.prompt().messages[-2]["content"]


def test_a_cancel_that_names_an_earlier_run_stops_nothing():
    t = started()
    first = t.state.turn.run_id
    t.reply("Hello.")
    t.say()
    assert t.take(CancelRun(thread=THREAD, run_id=first)) == []


def test_a_reply_that_comes_too_late_starts_no_call():
    t = started(limits={"seconds": 10})
    t.change(now=t.world.now + 11)
    t.reply("", "save")
    assert (t.of(e.CallSent), t.ending) == ([], "deadline_exceeded")


def test_an_approved_call_gets_its_tools_whole_timeout():
    t = started(limits={"seconds": 10})
    t.wait(9.9)
    t.decide_on(sent(t, "pay"))
    t.wait(29)
    assert t.state.turn.stop is None


def test_after_a_long_wait_the_model_is_told_the_time():
    t = started()
    call_id = sent(t, "pay")
    t.wait(22 * 3600)
    t.decide_on(call_id, approved=False)
    assert t.prompt().messages[-1]["content"].endswith("It is now Saturday 2027-01-16 06:00.")


def test_a_message_that_was_cancelled_in_the_queue_can_be_sent_again():
    t = started()
    t.say("second")
    t.take(CancelRun(thread=THREAD, run_id=t.state.queue[0].run_id))
    t.reply("First.")
    t.request(repeats=t.of(e.UserSaid)[-1].message_id)
    assert t.prompt().messages[-1]["content"] == "second"


def test_no_call_expires_while_its_result_may_be_waiting_for_storage_unless_the_run_is_over():
    t = started()
    sent(t, "save")
    t.change(storage_in_outage_grace=True)
    assert t.wait(200) == []
    t.wait(701)
    t.wait(5)
    assert (t.ending, t.of(e.CallFinished)[0].outcome.error) == ("deadline_exceeded", "outcome_unknown")
