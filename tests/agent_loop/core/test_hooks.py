"""An agent's `claims`, `context` tools and `checks`."""

import json

import pytest

from sureloop.protocol.events import CancelRun
from sureloop.protocol.values import Caller, Outcome, Question
from sureloop_agent_loop.core.prompt.conversation import texts_of
from sureloop_gateway.views.messages import messages_of
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.fold import fold
from tests.agent_loop.core.table import THREAD, Table

PASS = "null"
REFUSAL = Outcome.failure("tool_failed", "Not that: SECRET.")
BREAKAGES = [
    lambda table: verdict(table, Outcome.failure("tool_failed", "The tool failed.", fault=True)),
    lambda table: verdict(table, "false"),
    lambda table: verdict(table, Question()),
    lambda table: table.wait(61),
]


def verdict(table, reply):
    """Answers the check that is out, and returns its name and the text that it was given."""
    check = table.state.turn.check
    table.answer(check.id, reply)
    return check.name, json.loads(check.arguments)["text"]


def prompt(table):
    return json.dumps(table.prompt().messages)


def shown(table):
    return [it.content for it in messages_of(table.log) if it.role == "assistant" and it.content]


def test_the_model_gets_only_the_claims_that_are_listed():
    table = Table(claims=["tier", "absent"])
    table.say(caller=Caller(claims={"tier": "gold", "email": "SECRET"}))
    assert '{"tier":"gold"}' in table.prompt().messages[0]["content"]
    assert "SECRET" not in prompt(table)


def test_context_is_read_once_for_each_turn_before_the_model_is_called():
    table = Table(context=["office.customer", "dossier", "office.gone", "shop.save"])
    for words in ("First", "Second"):
        table.say()
        [sent] = table.owed()
        assert (sent.command.tool, table.state.turn.attempt) == ("customer", None)
        table.answer(sent.command.call_id, words)
        table.use("look")
        assert f"[Data from customer: {words}]" in prompt(table)
        assert "No toolset offers office.gone" in prompt(table)
        assert "dossier" not in prompt(table)
        assert "customer" not in json.dumps(table.prompt().tools)
        table.reply("Done.")
    table.say()
    table.wait(61)
    assert "did not answer in time" in prompt(table)
    assert "Second" not in prompt(table)


def test_free_text_in_the_context_is_outside_content():
    table = Table(context=["customer"])
    table.say()
    table.answer(table.owed()[0].command.call_id, Outcome(content="A customer's note"))
    assert table.state.tainted


def test_each_input_check_gets_what_the_last_one_left():
    table = Table(checks={"input": ["screen", "redact"]})
    table.say("a SECRET")
    assert verdict(table, "a *") == ("screen", "a SECRET")
    assert table.state.turn.attempt is None
    assert verdict(table, PASS) == ("redact", "a *")
    assert table.prompt().messages[-1]["content"] == "a *"
    assert "SECRET" not in json.dumps(texts_of(table.log))
    assert table.state == fold(table.log)


@pytest.mark.parametrize("end", [lambda table: verdict(table, REFUSAL), *BREAKAGES])
def test_a_message_that_does_not_pass_never_reaches_a_model(end):
    table = Table(checks={"input": ["screen"]})
    table.say("SECRET")
    end(table)
    assert (table.ending, table.of(e.AttemptStarted)) == ("content_refused", [])
    table.say("Next.")
    assert verdict(table, PASS) == ("screen", "Next.")
    assert "SECRET" not in prompt(table)


@pytest.mark.parametrize("world", [{"offline": {"office"}}, {"switched_off": {"office.*"}}, {"toolsets": {}}])
def test_a_check_that_cannot_be_reached_refuses(world):
    table = Table(checks={"input": ["office.screen"]})
    table.change(**world)
    table.say()
    assert (table.ending, table.of(e.AttemptStarted)) == ("content_refused", [])


def test_a_message_is_not_refused_for_an_earlier_one_that_was_stopped_before_its_check():
    table = Table(checks={"input": ["screen"]})
    table.say("SECRET")
    table.take(CancelRun(thread=THREAD, run_id=table.state.turn.run_id))
    table.say("Next.")
    assert [verdict(table, REFUSAL), verdict(table, PASS)] == [("screen", "SECRET"), ("screen", "Next.")]
    assert "SECRET" not in prompt(table)
    table.reply("Yes.")
    assert (table.ending, table.state.unchecked) == ("completed", ())


def test_asking_again_after_a_broken_check_checks_the_message_again():
    table = Table(checks={"input": ["screen"]})
    table.say("Hello.")
    table.wait(61)
    table.request(repeats=table.of(e.UserSaid)[0].message_id)
    assert verdict(table, PASS) == ("screen", "Hello.")
    assert table.prompt().messages[-1]["content"].endswith("Hello.")


def test_an_interrupted_message_is_checked_with_the_next():
    table = Table(checks={"input": ["screen"]}, on_busy="interrupt")
    table.say("a SECRET")
    table.say("Also this.")
    assert [verdict(table, reply)[1] for reply in ("a *", PASS)] == ["a SECRET", "Also this."]
    assert [it["content"] for it in table.prompt().messages[1:]] == ["a *", "Also this."]


def test_a_refused_message_does_not_fail_those_behind_it():
    table = Table(checks={"input": ["screen"]})
    table.say("SECRET")
    table.say("Next.")
    assert [verdict(table, reply)[1] for reply in (REFUSAL, PASS)] == ["SECRET", "Next."]
    assert "SECRET" not in prompt(table)


def test_an_agent_without_input_checks_leaves_an_unchecked_message_alone():
    table = Table(checks={"input": ["screen"]})
    table.say("SECRET", run_id="run")
    table.take(CancelRun(thread=THREAD, run_id="run"))
    table.agent = Table(checks={"output": ["redact"]}).agent
    table.change(agents={table.agent.version: table.agent})
    table.say("Next.")
    assert "SECRET" not in prompt(table)
    table.reply("Yes.")
    assert (verdict(table, PASS), table.ending) == (("redact", "Yes."), "completed")


def test_a_turn_does_not_check_a_later_turns_message_which_a_fork_would_lack():
    table = Table(checks={"input": ["screen"]})
    for words in ("One", "Two", "Three"):
        table.say(words, run_id=words)
    table.take(CancelRun(thread=THREAD, run_id="Three"))
    for words in ("One", "Two"):
        assert verdict(table, PASS)[1] == words
        table.reply("Yes.")
    assert fold(entry for entry in table.log if entry.turn <= 2).last.status == "completed"


def test_the_reason_for_a_denial_passes_the_input_checks():
    table = Table(checks={"input": ["screen"]})
    table.say()
    verdict(table, PASS)
    table.reply("", "pay")
    table.decide_on(table.state.turn.calls[0].id, approved=False, reason="a SECRET")
    verdict(table, "a *")
    assert table.prompt().messages[-1]["content"] == "a *"
    assert "SECRET" not in prompt(table)


def test_an_agent_with_output_checks_cannot_ask_past_them():
    with pytest.raises(ValueError, match="would reach the user without"):
        Table(checks={"output": ["redact"]}, tools=["ask_user"])


def test_an_answer_is_shown_only_as_its_checks_leave_it():
    table = Table(checks={"output": ["redact"]})
    table.say()
    assert table.state.turn.attempt.showing == "hidden"
    table.reply("One SECRET.", "look", reasoning="SECRET")
    table.answer(table.state.turn.calls[0].id, "ok")
    assert (shown(table), table.state.turn.attempt) == ([], None)
    verdict(table, "One *.")
    table.reply("Two SECRET.")
    assert table.state.status == "running"
    verdict(table, "Two *.")
    assert (table.ending, shown(table)) == ("completed", ["One *.", "Two *."])
    table.say()
    assert "SECRET" not in prompt(table) + str(messages_of(table.log))


@pytest.mark.parametrize(
    "end",
    [
        lambda table: verdict(table, REFUSAL),
        lambda table: table.take(CancelRun(thread=THREAD, run_id="run")),
        *BREAKAGES,
    ],
)
def test_an_answer_that_does_not_pass_is_never_shown(end):
    table = Table(checks={"output": ["redact"]})
    table.say(run_id="run")
    table.reply("SECRET")
    check = table.state.turn.check
    end(table)
    assert table.answer(check.id, PASS) == []
    assert (table.state.turn, table.due_in) == (None, None)
    assert "SECRET" not in str(messages_of(table.log)) + str(table.of(e.RunEnded))


def test_giving_up_is_checked_too():
    table = Table(
        checks={"output": ["redact"]}, finish={"requires": [{"tool": "look"}], "give_up": "I cannot"}
    )
    table.say()
    table.reply("I cannot, SECRET.")
    verdict(table, "I cannot.")
    assert (table.ending, shown(table)) == ("task_failed", ["I cannot."])
