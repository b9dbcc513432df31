"""Passing a conversation to another agent, or to staff."""

import json

import pytest

from sureloop.protocol.events import OpenRun, UserMessage, WriteAsStaff
from sureloop.protocol.values import Caller
from sureloop_agent_loop.core.handoffs import MAX_HANDOFFS
from sureloop_agent_loop.core.inputs import Opened, StaffWrote
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from tests.agent_loop.core.table import THREAD
from tests.agent_loop.core.team import Member, agents_of, team

BILLING = {"instructions": "You do billing.", "tools": ["pay"], "handoffs": ["agent"]}


def triage(billing=None, **keys):
    return team(agent={"handoffs": ["billing"]} | keys, billing=BILLING | (billing or {}))


def test_the_other_agent_finishes_the_turn_and_keeps_the_thread():
    table = triage()
    table.reply("One moment.", "transfer_to_billing")
    assert table.prompt().messages[0]["content"].startswith("You do billing.")
    assert table.tools == ["pay", "transfer_to_agent"]
    table.reply("Hello from billing.")
    table.say()
    assert (table.state.agent, table.tools[0]) == ("billing", "pay")


def test_a_message_that_was_queued_goes_to_the_new_agent_too():
    table = triage()
    table.say("And this")
    table.reply("", "transfer_to_billing")
    table.reply("Hello.")
    assert (table.state.turn.number, table.state.turn.agent) == (2, "billing")


def test_the_replys_other_calls_end_first_under_the_old_agent():
    table = triage()
    reply, *_ = table.reply("", "transfer_to_billing", "save", "transfer_to_billing")
    assert (table.state.turn.agent, table.result.error) == ("agent", "not_allowed")
    table.answer(reply.calls[1].id, "ok")
    assert table.state.turn.agent == "billing"


def test_handoffs_are_bounded_in_a_turn():
    table = triage(guards={"identical_successes": 9})
    for _ in range(MAX_HANDOFFS + 1):
        table.reply("", table.tools[-1])
    assert (len(table.of(t.HandedOff)), table.result.error) == (MAX_HANDOFFS, "not_allowed")


def test_the_caller_must_be_allowed_the_agent_that_takes_over():
    table = triage({"scopes": ["billing"]})
    assert "transfer_to_billing" not in table.tools
    table.reply("", "transfer_to_billing")
    assert (table.result.error, table.state.agent) == ("not_allowed", "agent")


def test_a_caller_who_has_lost_the_scope_gets_the_first_agent_again():
    table = Member(agents_of(agent={"handoffs": ["billing"]}, billing=BILLING | {"scopes": ["billing"]}))
    table.say(caller=Caller(scopes=("billing",)))
    table.reply("", "transfer_to_billing")
    table.reply("Hello.")
    table.say()
    assert (table.state.agent, table.state.handoffs) == ("agent", ())


def test_no_handoff_gets_round_a_check():
    table = triage({"checks": {"output": ["redact"]}})
    table.reply("", "transfer_to_billing")
    assert table.result.error == "not_allowed"


def test_the_new_agent_begins_at_its_own_first_stage_with_its_own_context():
    stages = [{"name": "one"}, {"name": "two"}]
    table = triage({"context": ["customer"]}, stages=stages)
    table.reply("A brief.")
    table.reply("", "transfer_to_billing")
    table.answer(table.of(e.HookSent)[0].call_id, "gold")
    said = json.dumps(table.prompt().messages)
    assert ("gold" in said, "A brief." in said) == (True, False)


@pytest.mark.parametrize(
    "redo", [{"repeats": "m0"}, {"replaces": "m0", "messages": (UserMessage(id="new", text="No"),)}]
)
def test_an_edit_or_a_new_answer_undoes_its_turns_handoff(redo):
    table = triage()
    table.reply("", "transfer_to_billing")
    table.reply("Hello.")
    table.request(**redo)
    assert table.state.turn.agent == "agent"


def with_staff(**keys):
    table = team(agent={"tools": ["hand_to_staff", "save"]} | keys)
    table.reply("", ("hand_to_staff", {"reason": "Wants a person"}))
    return table


def write(table, text, handover_id=None):
    id_ = handover_id or table.of(t.HandedToStaff)[-1].handover_id
    request = WriteAsStaff(
        thread=THREAD, handover_id=id_, run_id=f"s{len(table.log)}", text=text, accept_by=0
    )
    return table.take(StaffWrote(request))


def remind(table):
    given = {"agent": "agent", "caller": Caller(scopes=("own",)), "text": "Remind them", "accept_by": 0}
    table.take(Opened(OpenRun(thread=THREAD, run_id="firing", origin="schedule", **given), table.agent))


def test_with_staff_messages_are_stored_and_no_model_is_called():
    table = with_staff()
    assert "member of staff" in table.of(e.NoticeGiven)[0].text
    table.say("Hello?")
    write(table, "I am here.")
    assert (table.state.status, table.ending, len(table.of(e.AttemptStarted))) == (
        "with_staff",
        "completed",
        1,
    )


def test_after_a_release_the_model_sees_what_was_said_and_asks_before_it_acts_on_it():
    table = with_staff()
    table.say("Hello?")
    write(table, "I have refunded you.")
    write(table, None)
    assert (table.state.status, len(table.of(e.AttemptStarted))) == ("completed", 1)
    table.say("Thanks")
    said = json.dumps(table.prompt().messages)
    assert said.index("Hello?") < said.index("staff wrote to the user: I have refunded you.")
    table.reply("", "save")
    assert table.ending == "waiting"


def test_a_late_reply_is_refused_also_when_the_thread_is_with_staff_again():
    table = with_staff()
    first = table.state.staff.id
    write(table, None)
    table.say()
    table.reply("", ("hand_to_staff", {"reason": "Again"}))
    assert [type(it) for it in write(table, "Late", first)] == [e.RunRefused]


def test_nobody_answering_ends_the_wait_with_a_notice():
    table = with_staff(limits={"staff_seconds": 60}, notices={"staff_expired": "We are closed."})
    table.wait(30)
    table.say("Hello?")
    assert table.due_in == 30
    table.wait(30)
    assert (table.of(t.StaffSaid)[-1].text, table.state.status, table.due_in) == (
        "We are closed.",
        "completed",
        None,
    )


def test_each_reply_renews_the_wait_and_one_that_had_the_last_word_is_not_called_silence():
    table = with_staff(limits={"staff_seconds": 60})
    table.wait(50)
    write(table, "Done.")
    assert table.due_in == 60
    table.wait(60)
    assert "handed this conversation back" in table.of(t.StaffSaid)[-1].text


def test_a_reminder_that_came_meanwhile_is_taken_up_after_the_release():
    table = with_staff()
    remind(table)
    assert table.state.status == "with_staff"
    write(table, None)
    assert "Remind them" in json.dumps(table.prompt().messages)
    assert table.state.turn.caller.scopes == ("own",)


def test_what_staff_have_read_cannot_be_edited_or_answered_again():
    table = with_staff()
    table.say("Hello?")
    latest = table.of(e.UserSaid)[-1].message_id
    [refused] = table.request(replaces="m0", messages=(UserMessage(id="new", text="No"),))
    assert refused.code == "busy"
    assert [type(it) for it in table.request(repeats=latest)] == [e.RunJoined]
