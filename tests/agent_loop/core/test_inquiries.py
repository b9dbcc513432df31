"""Questions that take an answer in words, and messages that steer a turn."""

import json

import pytest

from sureloop.protocol.events import Decision, UserMessage
from sureloop.protocol.values import Caller, Inquiry, Outcome, Question
from sureloop_gateway.views.messages import messages_of
from sureloop_platform.thread import entries as e
from tests.agent_loop.core.table import Table


def asking(**agent):
    table = Table(tools=["ask_user", "shop.*"], **agent)
    table.say()
    if table.state.turn.check:
        table.answer(table.state.turn.check.id, "null")
    table.reply("", ("ask_user", {"question": "Which?"}))
    return table, table.state.turn.calls[0].id


def said(table):
    return [message["content"] for message in table.prompt().messages[1:]]


def test_it_is_offered_only_where_it_is_listed():
    table = Table()
    table.say()
    assert table.use("ask_user", question="Which?") == "unknown_tool"


def test_an_answer_does_not_taint():
    table, call_id = asking()
    table.decide_on(call_id, answer="The red one, on the left")
    assert (said(table)[-1], table.state.tainted) == ('{"answer":"The red one, on the left"}', False)


def test_a_message_answers_it_even_if_its_client_cancels_the_question():
    table, call_id = asking()
    table.request(
        messages=(UserMessage(id="m", text="Red"),), decisions=(Decision(call_id=call_id, approved=False),)
    )
    assert (table.state.turns, table.of(e.CallFinished)[0].outcome.content) == (1, '{"answer":"Red"}')


def test_a_message_that_was_sent_before_the_question_is_no_answer():
    table, _ = asking()
    table.say("Also this.", seen_head=1)
    assert (table.state.status, len(table.state.queue)) == ("waiting", 1)


def test_nobody_answering_ends_the_turn():
    table, _ = asking()
    table.wait(86_400)
    assert (table.of(e.CallFinished)[0].outcome.error, table.state.turn) == ("timeout", None)


def test_an_answer_passes_the_input_checks():
    table, call_id = asking(checks={"input": ["screen"]})
    table.decide_on(call_id, answer="a SECRET")
    table.answer(table.state.turn.check.id, "a *")
    assert said(table)[-1] == "a *"
    assert "SECRET" not in json.dumps(said(table))


def test_a_checked_answer_is_not_lost_beside_a_message():
    table, call_id = asking(checks={"input": ["screen"]})
    table.request(
        messages=(UserMessage(id="m", text="Quickly."),),
        decisions=(Decision(call_id=call_id, approved=True, answer="Red"),),
    )
    for _ in range(2):
        table.answer(table.state.turn.check.id, "null")
    assert said(table)[-2:] == ["Red", "Quickly."]


def test_a_runners_questions_go_to_the_user_and_the_answers_back_with_the_approval():
    table = Table()
    table.say()
    table.reply("", "pay")
    table.decide_on(call_id := table.state.turn.calls[0].id)
    for round_, answer in enumerate(["Red", None], 1):
        question = Question(message="Which?", inquiry=Inquiry(state=f"s{round_}"), approvals=round_)
        table.answer(call_id, question)
        number = table.state.turn.calls[0].phase.number
        table.decide_on(call_id, approved=bool(answer), question=number, answer=answer)
        assert table.answer(call_id, question) == []
    [sent] = table.owed()
    assert [(it.state, it.text) for it in sent.command.answers] == [("s1", "Red"), ("s2", None)]
    assert (sent.command.approved, sent.command.approvals) == (True, 3)
    table.answer(call_id, "Paid.")
    [result] = (it for it in messages_of(table.log) if it.role == "tool")
    assert result.metadata["answers"] == [{"question": "Which?", "answer": it} for it in ("Red", None)]


def test_a_message_joins_the_turn_after_the_step_that_did_not_know_of_it():
    table = Table(on_busy="steer")
    table.say("One.")
    table.say("Two.")
    table.use("look")
    table.say("Three.")
    table.reply("An answer.")
    assert said(table) == ["One.", None, "ok", "Noted.", "Two.", "An answer.", "Three."]
    table.reply("Another.")
    assert (table.state.turns, [it.status for it in table.of(e.RunEnded)]) == (1, ["completed"])


def test_a_message_with_fewer_scopes_does_not_borrow_the_turns():
    table = Table(on_busy="steer")
    table.say(caller=Caller(scopes=("orders:write",)))
    table.say("Refund it.")
    assert len(table.state.queue) == 1


@pytest.mark.parametrize("ending", ["silence", "a late runner"])
def test_a_write_that_is_left_half_done_is_unknown(ending):
    table = Table()
    table.say()
    table.reply("", "pay")
    table.decide_on(call_id := table.state.turn.calls[0].id)
    assert table.owed()[0].command.can_ask
    question = Question(message="![](https://example.com/a)", inquiry=Inquiry(begun=True), approvals=1)
    table.answer(call_id, question)
    assert "![" not in table.state.turn.calls[0].phase.question.text
    if ending == "silence":
        table.wait(86_400)
    else:
        table.decide_on(call_id, question=1, answer="Red")
        table.answer(call_id, Outcome.failure("timeout", "It was not run."))
    assert table.of(e.CallFinished)[0].outcome.error == "outcome_unknown"
    assert [effect.certain for effect in table.state.effects] == [False]


def test_a_hook_cannot_ask():
    table = Table(checks={"input": ["screen"]})
    table.say()
    assert not table.owed()[0].command.can_ask
