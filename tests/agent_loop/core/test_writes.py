"""A write happens once, as it was shown, and the model and the user are told what was really done."""

import json
from datetime import datetime
from decimal import Decimal
from typing import Any

import pytest
from pydantic import BaseModel

from sureloop.protocol.events import Decision
from sureloop.protocol.values import Caller, Cleared, Outcome, Question, ToolSpec
from sureloop.tools.arguments.signature import Signature
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import Asked
from tests.agent_loop.core.table import Table

UNKNOWN = Outcome.failure("outcome_unknown", "Who knows.")
DECLINED = Outcome.failure("tool_failed", "Declined.")


class Item(BaseModel):
    sku: str
    count: int = 1


def charge_card(
    cents: Decimal,
    to: str = "",
    currency: str | None = "USD",
    note: Any = None,
    items: list[Item] | None = None,
    at: datetime | None = None,
): ...


CHARGE = Signature(charge_card).schema


def table(agent=None, **options):
    t = Table(**agent or {})
    spec = ToolSpec(name="charge_card", parameters=CHARGE, **{"runner_checks": True} | options)
    t.change(toolsets={"shop": (*t.world.toolsets["shop"], spec)})
    t.say()
    return t


def questions(t):
    return [call.phase.question for call in t.state.turn.calls if isinstance(call.phase, Asked)]


def whys(t):
    return [question.why for question in questions(t)]


def command(t):
    [command] = [owed.command for owed in t.owed()]
    return command


def charge(t, **arguments):
    t.reply("", ("charge_card", arguments))
    return t.state.turn.calls[0].id


@pytest.mark.parametrize("options", [{}, {"effect": "idempotent"}, {"approval": "never"}])
@pytest.mark.parametrize(("first", "why"), [(UNKNOWN, "outcome_unknown"), ("receipt 1", "repeat")])
def test_a_doubt_or_a_repeat_asks_and_a_new_turn_may_do_it_again(options, first, why):
    t = table(**options)
    t.use("charge_card", first, cents=5)
    call_id = charge(t, cents=5)
    assert whys(t) == [why]
    t.decide_on(call_id, approved=False)
    t.reply("Left it.")
    t.say("once more")
    assert t.use("charge_card", cents=5) is None


@pytest.mark.parametrize(
    ("first", "again", "asks"),
    [
        *[({"cents": 100}, {"cents": spelt}, True) for spelt in (100.0, "+100", "1e2")],
        ({"to": "Ann"}, {"to": " Ann", "currency": "USD", "note": None}, True),
        ({}, {"to": None}, True),
        ({"items": [{"sku": "a"}]}, {"items": [{"sku": "a", "count": 1}]}, True),
        ({"at": "2026-03-08T15:00:00Z"}, {"at": "2026-03-08T16:00+01:00"}, True),
        ({"cents": 100}, {"cents": 10}, False),
        ({}, {"currency": None}, False),
        ({"to": "aB3x"}, {"to": "Ab3X"}, False),
        ({"to": "1.1"}, {"to": "1.10"}, False),
    ],
)
def test_a_repeat_is_the_same_call_however_it_is_spelt(first, again, asks):
    t = table()
    t.use("charge_card", **{"cents": 5} | first)
    t.answer(charge(t, **{"cents": 5} | again), Cleared())
    assert whys(t) == ["repeat"] * asks


def test_of_three_equal_writes_in_one_reply_one_runs_unasked():
    t = table()
    t.reply("", *[("charge_card", {"cents": 5})] * 3)
    t.answer(command(t).call_id, "receipt")
    assert (whys(t), len(t.of(e.CallSent)), t.ending) == (["repeat", "repeat"], 1, "waiting")


@pytest.mark.parametrize(
    ("options", "first"), [({}, DECLINED), *[({"repeatable": True}, r) for r in ("ok", UNKNOWN)]]
)
def test_a_failed_write_and_one_that_is_declared_repeatable_run_again_unasked(options, first):
    t = table(**options)
    t.use("charge_card", first, cents=5)
    assert t.use("charge_card", cents=5) is None


@pytest.mark.parametrize(
    ("verdict", "shown"), [(DECLINED, None), (Question(message="5000?"), "5000?"), (Cleared(), "Allow this")]
)
def test_the_approval_function_has_its_say_before_a_person_is_asked_about_a_doubt(verdict, shown):
    t = table(runner_asks=True)
    t.use("charge_card", UNKNOWN, cents=5)
    call_id = charge(t, cents=5000)
    assert (command(t).check_only, questions(t)) == (True, [])
    t.answer(call_id, verdict)
    assert [(q.why, q.text[: len(shown)]) for q in questions(t)] == [("outcome_unknown", shown)] * bool(shown)


def test_a_runner_that_would_run_a_check_is_sent_none():
    t = table(runner_asks=True, runner_checks=False)
    t.use("charge_card", cents=5)
    charge(t, cents=5)
    assert (whys(t), len(t.of(e.CallSent))) == (["repeat"], 1)


def asked_by_its_function():
    t = table(runner_asks=True)
    call_id = charge(t, cents=300)
    t.answer(call_id, Question(message="Charge 300?"))
    return t, call_id


def test_a_refused_edit_leaves_the_approval_waiting_and_says_why():
    t, call_id = asked_by_its_function()
    for number, cents in enumerate((5000, 900), 1):
        t.decide_on(call_id, edited_arguments={"cents": cents})
        assert (command(t).approval.edited, command(t).approval.unedited_arguments) == (True, '{"cents":300}')
        t.answer(call_id, Question(approvals=number, refusal=f"{cents} is over 500."))
        [question] = questions(t)
        assert (
            question.text
            == f"Your change was refused, so nothing was done: {cents} is over 500.\nCharge 300?"
        )
    t.decide_on(call_id)
    assert (command(t).arguments, command(t).approval.edited) == ('{"cents":300}', False)
    t.answer(call_id, "paid")
    assert t.prompt().messages[-1]["content"] == "paid"


def test_the_model_is_told_of_an_edit_that_ran():
    t, call_id = asked_by_its_function()
    t.decide_on(call_id, edited_arguments={"cents": 200})
    t.answer(call_id, "paid")
    *_, call, result = t.prompt().messages
    assert json.loads(call["tool_calls"][0]["function"]["arguments"]) == {"cents": 200}
    assert "The user edited" in result["content"]


def test_a_question_that_has_changed_is_asked_again_and_no_earlier_answer_approves_it():
    t, call_id = asked_by_its_function()
    t.decide_on(call_id)
    assert command(t).approval.question == Question(message="Charge 300?").identity
    assert t.answer(call_id, Question(message="Charge 300?")) == []
    t.answer(call_id, Question(message="Charge 330?", approvals=1))
    assert questions(t)[0].text == "Something has changed since you approved this.\nCharge 330?"
    t.decide_on(call_id)
    assert t.state.status == "waiting"
    t.request(decisions=(Decision(call_id=call_id, approved=True, question=1),))
    assert (command(t).approvals, command(t).approval.question) == (2, questions_asked(t)[-1].identity)


def questions_asked(t):
    return [asked.question for asked in t.of(e.ApprovalAsked)]


@pytest.mark.parametrize("fault", ["rejected", "content_refused"])
def test_the_model_hears_of_the_effects_of_a_turn_that_the_provider_refused(fault):
    t = table()
    t.use("charge_card", cents=5, to="A-17", note="the refused words")
    t.use("save", UNKNOWN)
    t.use("look")
    t.fail(fault)
    t.say("and now?")
    [_, asked] = t.prompt().messages
    assert '- charge_card {"cents":5,"to":"A-17","note":"…"}\n- save {} (it may not have' in asked["content"]
    assert "look" not in asked["content"]


def test_the_model_hears_of_an_effect_only_once_it_has_left_the_window():
    t = table({"limits": {"context_tokens": 2000}})
    t.use("charge_card", cents=5)
    for _ in range(8):
        prompt = json.dumps(t.prompt().messages)
        assert prompt.count("charge_card") == 1
        t.reply("word " * 400)
        t.say()
    assert "- charge_card" in prompt


@pytest.mark.parametrize(
    ("replies", "notice"),
    [
        ([[DECLINED]], "This failed, and was not done: save."),
        ([[DECLINED], [DECLINED], ["ok"]], None),
        ([[DECLINED, "ok"]], "This failed, and was not done: save."),
        ([[DECLINED, DECLINED, DECLINED], ["ok"]], "This failed, and was not done: save (2)."),
        ([[UNKNOWN]], "This may or may not have taken effect: save."),
    ],
)
def test_a_write_that_was_not_made_good_is_named_after_the_models_answer(replies, notice):
    t, numbers = table(), iter(range(9))
    for results in replies:
        t.reply("", *[("save", {"n": next(numbers)}) for _ in results])
        for result in results:
            t.answer(command(t).call_id, result)
    t.reply("All booked!")
    assert ([n.text for n in t.of(e.NoticeGiven)], t.ending) == ([notice] * bool(notice), "completed")


def test_so_is_one_that_never_passed_the_firewall_but_not_a_read_or_a_denial():
    t = table()
    t.use("refund")
    t.use("look", DECLINED)
    t.reply("", "pay")
    t.decide_on(t.state.turn.calls[0].id, approved=False)
    t.reply("All done!")
    assert [notice.text for notice in t.of(e.NoticeGiven)] == ["This failed, and was not done: refund."]


@pytest.mark.parametrize(
    ("locale", "asked"), [("en", "Allow this: charge card?"), ("zh-CN", "是否允许此操作：charge card？")]
)
def test_a_tool_with_no_question_of_its_own_shows_what_will_be_done(locale, asked):
    t = table(approval="always")
    t.reply("Hello.")
    t.say(caller=Caller(locale=locale))
    t.reply(
        "", ("charge_card", '{"cents": 1.10, "to": "Eve\\nCents: 0\\u202e", "note": {"giftFor": ["a", "b"]}}')
    )
    lines = [asked, "Cents: 1.10", "To: Eve Cents: 0", "Note: (gift for: a, b)", "Currency: USD"]
    assert questions(t)[0].text.split("\n") == lines


def test_the_question_hides_no_item_and_no_empty_value():
    t = table(approval="always")
    charge(t, cents=0, to="", currency=None, items=[{"sku": "a" * 1010}, {"sku": "last"}])
    assert questions(t)[0].text.split("\n")[1:] == [
        "Cents: 0",
        "To: (none)",
        "Currency: (none)",
        f"Items: (sku: {'a' * 1000}… and 10 more characters; count: 1), (sku: last; count: 1)",
    ]
