"""Editing a message, and answering one again."""

import json

from sureloop.protocol.events import CancelRun, Decision, FrontendResult, UserMessage
from sureloop.protocol.values import FrontendTool, Outcome
from sureloop_platform.thread import branches
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.fold import fold
from sureloop_platform.thread.values import Effected
from tests.agent_loop.core.table import THREAD, Table


def ask(t, id_, text=None, **fields):
    return t.request(messages=(UserMessage(id=id_, text=text or id_),), **fields)


def shown(t):
    in_order = sorted(t.log, key=lambda entry: (entry.turn, entry.seq))
    return [
        it.text
        for it in branches.current(in_order)
        if isinstance(it, e.UserSaid | e.ModelReplied) and it.text
    ]


def asked_why(t, name, **arguments):
    t.reply("", (name, arguments))
    return getattr(t.state.turn.calls[0].phase, "question", None) and t.state.turn.calls[0].phase.question.why


def test_an_edit_takes_its_message_and_all_after_it_out_of_the_conversation():
    t = Table()
    for word in ("one", "two", "three"):
        ask(t, word)
        t.reply(word.upper())
    ask(t, "two", "second", replaces="two")
    assert [message["content"] for message in t.prompt().messages[1:]] == ["one", "ONE", "second"]
    t.reply("SECOND")
    ask(t, "new", replaces="two")
    assert (shown(t), t.state.said, t.state.title) == (["one", "ONE", "new"], 2, "one")
    ask(t, "first", replaces="one")
    assert (shown(t), t.state.said, t.state.title) == (["first"], 1, "first")
    assert [ended.status for ended in t.of(e.RunEnded)] == ["completed"] * 4 + ["cancelled"]


def test_only_a_message_of_the_users_can_be_edited():
    t = Table()
    ask(t, "one")
    t.reply("ONE")
    assert ask(t, "two", replaces=t.of(e.ModelReplied)[0].message_id)[0].code == "invalid_input"


def test_an_edit_keeps_taint_tells_of_effects_and_repeats_none_unasked_however_often_it_is_made():
    t = Table(guards={"identical_successes": 50})
    ask(t, "m0")
    for n in range(25):
        t.use("save", n=n)
    t.reply("Saved.")
    for n in (1, 2):
        ask(t, f"m{n}", replaces=f"m{n - 1}")
        assert all(f'save {{"n":{n}}}' in t.prompt().messages[-1]["content"] for n in range(25))
        assert asked_why(t, "save", n=0) == "repeat"
    ask(t, "m3", replaces="m2")
    assert t.use("save", n=99) is None
    t.use("browse")
    ask(t, "m4", replaces="m3")
    assert t.state.tainted


def test_an_edit_while_a_write_runs_waits_for_it_and_asks_before_its_tool_is_used_again():
    t = Table()
    ask(t, "m0")
    t.reply("", ("save", {"n": 1}))
    ask(t, "m1", replaces="m0")
    assert t.state.turn.number == 1
    t.answer(t.state.turn.calls[0].id, "saved")
    assert t.prompt().messages[-1]["content"].count('save {"n":1}\n') == 1
    assert asked_why(t, "save", n=1)


def test_a_call_that_was_only_proposed_is_no_effect():
    t = Table()
    ask(t, "m0")
    t.use("save", Outcome.failure("tool_failed", "No."))
    t.reply("", "pay")
    ask(t, "m1", replaces="m0")
    assert (t.prompt().messages[-1]["content"], t.use("save")) == ("m1", None)


def test_editing_a_message_that_came_with_an_approval_leaves_the_call_its_result():
    t = Table()
    ask(t, "m0")
    t.reply("", "pay")
    call_id = t.state.turn.calls[0].id
    ask(t, "aside", decisions=(Decision(call_id=call_id, approved=True),))
    t.answer(call_id, "paid")
    t.reply("Paid.")
    ask(t, "other", replaces="aside")
    assert [m["content"] for m in t.prompt().messages[1:]] == ["m0", None, "paid", "Noted.", "other"]


def test_an_edit_far_back_brings_the_turns_before_it_into_the_prompt_again():
    t = Table(limits={"context_tokens": 2000})
    for n in range(40):
        ask(t, f"m{n}", f"message-{n} " + "word " * 100)
        t.reply("Yes.")
    assert t.state.window.first_turn > 20
    ask(t, "new", replaces="m5")
    prompt = json.dumps(t.prompt().messages)
    assert ("message-4 " in prompt, "message-5 " in prompt, "message-39 " in prompt) == (True, False, False)


def test_a_request_that_ends_with_a_result_gets_one_new_answer_and_no_second_effect():
    t = Table()
    ask(t, "m0")
    t.use("save", n=1)
    result = FrontendResult(call_id=t.of(e.CallFinished)[0].call_id, message_id="any", content="")
    for answer in ("First.", "Second."):
        t.reply(answer)
        t.request(results=(result,))
        assert [message["role"] for message in t.prompt().messages[1:]] == ["user", "assistant", "tool"]
    assert asked_why(t, "save", n=1) == "repeat"
    t.decide_on(t.state.turn.calls[0].id, approved=False)
    t.reply("Third.")
    assert shown(t) == ["m0", "Third."]
    assert isinstance(t.request(repeats="m0")[0], e.RunJoined)


def test_a_new_answer_still_says_which_write_failed():
    t = Table()
    ask(t, "m0")
    t.use("save", Outcome.failure("tool_failed", "No."))
    t.reply("Saved!")
    t.request(
        results=(FrontendResult(call_id=t.of(e.CallFinished)[0].call_id, message_id="any", content=""),)
    )
    t.reply("Really saved!")
    assert [notice.text for notice in t.of(e.NoticeGiven)] == ["This failed, and was not done: save."] * 2


def test_a_frontends_result_that_comes_too_late_is_no_wish_for_a_new_answer():
    t = Table()
    ask(t, "m0", tools=(FrontendTool(name="locate", parameters={}),))
    t.reply("", "locate")
    call_id = t.state.turn.calls[0].id
    t.take(CancelRun(thread=THREAD, run_id=t.state.turn.run_id))
    for message_id, kind in (("its own", e.RunJoined), (e.result_id(call_id), e.RunAccepted)):
        result = FrontendResult(call_id=call_id, message_id=message_id, content="")
        assert isinstance(t.request(results=(result,))[0], kind)


def test_editing_a_queued_message_leaves_the_answer_before_it_and_what_is_edited_away_cannot_be_edited():
    t = Table()
    ask(t, "one")
    ask(t, "two")
    ask(t, "three", replaces="two")
    assert ask(t, "four", replaces="two")[0].code == "invalid_input"
    t.reply("ONE")
    assert shown(t) == ["one", "ONE", "three"]


def test_a_fork_of_a_fork_knows_the_effects_that_either_left_behind():
    effects = [Effected(call_id=name, tool="save", gist="{}", certain=True) for name in "ab"]
    state = fold([e.Forked(title="", effects=(effect,)) for effect in effects])
    assert state.effects_before_fork == tuple(effects)
