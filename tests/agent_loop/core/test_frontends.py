"""A client that leaves, the state that tools share with it, and the words that it is shown."""

import pytest

from sureloop.protocol.events import ClientMoved
from sureloop.protocol.values import Caller, Outcome
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import Asked, Sent
from sureloop_platform.thread.waits import DISCARD_SECONDS
from tests.agent_loop.core.table import THREAD, Table


def move(t, *, left=True, **fields):
    return t.take(ClientMoved(thread=THREAD, run_id=t.state.turn.run_id, left=left, **fields))


def left(on_disconnect="ask", **agent):
    t = Table(**agent)
    t.say(on_disconnect=on_disconnect)
    move(t)
    return t


def test_once_its_client_has_left_a_run_reads_on_and_asks_before_a_write():
    t = left()
    assert (move(t), t.use("look")) == ([], None)
    t.reply("", "save")
    [call] = t.state.turn.calls
    assert (call.phase.question.why, move(t, left=False)) == ("client_left", [])
    t.decide_on(call.id, on_disconnect="ask")
    move(t)
    t.answer(call.id, "saved")
    assert t.of(e.CallFinished)[-1].outcome.error is None


@pytest.mark.parametrize("on_disconnect", ["ask", "continue"])
def test_a_write_runs_unasked_if_a_client_has_attached_again_or_the_run_may_continue(on_disconnect):
    t = left(on_disconnect)
    if on_disconnect == "ask":
        move(t, left=False)
    assert t.use("save") is None


def test_a_watcher_counts_only_once_the_runs_own_client_has_left():
    t = Table()
    t.say(on_disconnect="ask")
    assert move(t, left=False, only_watches=True) == move(t, only_watches=True) == []
    move(t)
    for has_left in (False, True):
        move(t, left=has_left, only_watches=True)
        assert t.state.turn.client_left == has_left


def test_a_running_write_finishes_and_the_one_queued_behind_it_asks():
    t = Table()
    t.say(on_disconnect="ask")
    t.reply("", ("save", {"n": 1}), ("save", {"n": 2}))
    move(t)
    assert isinstance(t.state.turn.calls[0].phase, Sent)
    t.answer(t.state.turn.calls[0].id, "saved")
    assert isinstance(t.state.turn.calls[0].phase, Asked)


def test_leaving_cancels_a_run_but_never_the_question_that_it_ended_with():
    assert left("cancel").ending == "cancelled"
    t = Table()
    t.say(on_disconnect="cancel")
    t.reply("", "pay")
    assert (move(t), t.state.status) == ([], "waiting")


@pytest.mark.parametrize("on_busy", ["queue", "reject"])
def test_a_question_that_nobody_saw_does_not_hold_up_the_next_message(on_busy):
    t = left(on_busy=on_busy)
    t.say("never mind")
    if on_busy == "queue":
        t.reply("", "save")
    assert (t.state.turn.number, t.state.status, t.of(e.CallSent)) == (2, "running", [])


def test_results_patch_the_shared_state_and_later_calls_get_it():
    t = Table()
    t.say()
    patches = [
        {"cart": {"tea": 1, "jam": 2}, "step": 1},
        {"cart": {"jam": None, "bun": {"a": None}}, "step": [2]},
    ]
    for n, patch in enumerate([*patches, {"step": [2]}, {"big": "x" * 32_760}]):
        t.use("look", Outcome(content=str(n), trusted=True, state_patch=patch), n=n)
    whole = {"cart": {"tea": 1, "bun": {}}, "step": [2]}
    assert [end.shared_state for end in t.of(e.CallFinished)] == [patches[0], whole, None, None]
    assert "exceed 32 KiB" in t.prompt().messages[-1]["content"]
    t.reply("", "save")
    assert t.owed()[0].command.shared_state == whole


def test_a_turn_that_changed_the_shared_state_is_not_run_again():
    t = Table()
    t.say()
    t.use("look", Outcome(content="1", state_patch={"cart": ["jam"]}))
    t.reply("Added.")
    assert isinstance(t.request(repeats=t.of(e.UserSaid)[0].message_id)[0], e.RunJoined)


@pytest.mark.parametrize(
    ("locale", "words"),
    [("de-AT", "Servus"), ("de", "Servus"), ("fr", "Sorry"), ("en-GB", "Sorry"), ("zh-CN", "我暂时无法回答")],
)
def test_an_agent_has_its_own_words_for_an_ending(locale, words):
    t = Table(notices={"model_failed": {"en": "Sorry", "de_AT": "Servus"}})
    t.say(caller=Caller(locale=locale))
    t.fail("unauthorized")
    assert t.of(e.NoticeGiven)[0].text.startswith(words)


def test_a_models_failure_is_told_to_the_timeline_and_not_to_the_user():
    t = Table(guards={"retries": 2})
    t.say()
    t.fail("cut", detail="m: a chunk is not in OpenAI's format: HIDDEN words")
    t.wait(5)
    t.fail("unreachable", detail="m: the provider answered 500: see http://llm.internal/x or 10.0.0.5:80")
    t.wait(5)
    t.fail("unauthorized", detail="m: the provider answered 401: the key sk-ab***yz is wrong")
    assert [failed.cause for failed in t.of(e.AttemptFailed)] == [
        "m: a chunk is not in OpenAI's format",
        "m: the provider answered 500: see [address] or [address]",
        "m: the provider answered 401",
    ]
    assert t.of(e.NoticeGiven)[0].text == "I am unable to answer just now. Please try again later."


def test_a_throwaway_thread_is_deleted_soon_after_its_run():
    t = Table()
    t.say(thread=THREAD.throwaway("r"))
    t.reply("Hello.")
    assert (t.due_in, t.wait(DISCARD_SECONDS - 1)) == (DISCARD_SECONDS, [])
    t.wait(1)
    assert [message.label for message in t.owed()] == ["erasure"]
