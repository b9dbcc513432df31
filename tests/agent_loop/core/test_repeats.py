import pytest

from sureloop.protocol.values import Outcome
from sureloop_platform.thread import entries as e
from tests.agent_loop.core.table import Table

FAILURE = Outcome.failure("tool_failed", "No.")


def table(**agent):
    table = Table(limits={"steps": 100}, **agent)
    table.say()
    return table


def test_polling_whose_answer_changes_is_left_alone():
    t = table()
    assert [t.use("look", f"{percent}%") for percent in (0, 0, 10, 10, 30, 50, 90, 100)] == [None] * 8


def test_the_same_tool_with_other_arguments_is_left_alone():
    t = table()
    assert {t.use("look", FAILURE, n=n) for n in range(10)} == {"tool_failed"}


def test_a_failed_call_may_be_tried_again_after_progress():
    t = table()
    for n in range(4):
        assert [t.use("audit", FAILURE), t.use("audit", FAILURE)] == ["tool_failed"] * 2
        assert t.use("save", n=n) is None


def test_an_unchanged_check_after_each_piece_of_work_is_left_alone():
    t = table()
    assert {t.use(name, n=n if name == "save" else 0) for n in range(8) for name in ("save", "look")} == {
        None
    }


def test_failures_are_identical_whatever_they_say_and_however_the_arguments_are_spelt():
    t = table()
    for n, arguments in enumerate(['{"n":1}', '{ "n" : 1 }', '[{"n": 1}]']):
        for sent in t.reply("", ("look", arguments)):
            if isinstance(sent, e.CallSent):
                t.answer(sent.call_id, Outcome.failure("tool_failed", f"Request {n} failed."))
    assert t.of(e.CallFinished)[-1].outcome.error == "repeated_call"


def test_many_copies_of_a_failed_call_in_one_reply_run_once_more():
    t = table()
    t.use("look", FAILURE)
    t.reply("", *["look"] * 5)
    assert len(t.of(e.CallSent)) == 2


def test_a_repeat_beside_a_new_call_does_not_end_the_run():
    t = table()
    assert [t.use("look", FAILURE) for _ in range(3)][-1] == "repeated_call"
    t.reply("", "look", "report")
    assert t.state.turn.stop is None


def test_an_agent_may_allow_more_repeats():
    t = table(guards={"identical_successes": 6})
    assert [t.use("look", "pending") for _ in range(7)] == [None] * 6 + ["repeated_call"]


def test_a_new_turn_may_repeat_the_last_ones_calls():
    t = table()
    assert [t.use("look", FAILURE) for _ in range(3)][-1] == "repeated_call"
    t.reply("It failed.")
    t.say("try again")
    assert t.use("look") is None


def test_one_reply_may_repeat_a_read_freely_but_not_a_write():
    t = table()
    t.reply("", *["look"] * 5, *["save"] * 5)
    while sent := [call for call in t.state.turn.calls if call.phase.kind == "sent"]:
        t.answer(sent[0].id, "ok")
    assert [sent.effect for sent in t.of(e.CallSent)] == ["read"] * 5 + ["write"]
    assert (len(t.of(e.ApprovalAsked)), [end.guard for end in t.of(e.CallFinished)].count("repeat")) == (2, 2)


def test_what_one_stage_was_refused_the_next_may_do():
    t = table(stages=[{"name": "intent", "tools": []}, {"name": "act"}])
    assert [t.use("look"), t.use("look")] == ["not_allowed"] * 2
    t.reply("Look it up.")
    assert t.use("look") is None


@pytest.mark.parametrize(
    ("think", "thought", "runs"), [("look", "null", 2), ("look", "Noted.", 3), ("save", "null", 4)]
)
def test_a_tool_that_only_thinks_does_not_hide_a_loop(think, thought, runs):
    t = table()
    for n in range(10):
        if t.state.turn:
            t.use("audit", Outcome.failure("tool_failed", f"Request r{n} failed."))
        if t.state.turn:
            t.use(think, thought, n=n)
    tried = [x for x in t.of(e.CallFinished) if x.outcome.error == "tool_failed"]
    assert (t.ending, len(tried)) == ("loop_detected", runs)


def test_thinking_in_the_same_reply_does_not_hide_it_either():
    t = table()
    while t.state.turn:
        for sent in t.reply("", "audit", ("look", {"n": len(t.log)})):
            if isinstance(sent, e.CallSent):
                t.answer(sent.call_id, FAILURE if t.state.open_call(sent.call_id).name == "audit" else "null")
    assert t.ending == "loop_detected"


def test_silent_fixes_that_change_the_failure_are_left_alone():
    t = table()
    for n, cause in enumerate(["syntax", "import", "type", "name", "key", "index"]):
        assert t.use("audit", Outcome.failure("tool_failed", f"A {cause} error.")) == "tool_failed"
        t.use("save", "null", n=n)
