"""Answers that must fit a schema."""

import pytest

from sureloop_gateway.views.messages import messages_of
from sureloop_gateway.views.timeline import timeline_of
from sureloop_platform.thread import entries as e
from tests.agent_loop.core.table import NUMBER, Table


def asked(output=NUMBER, **agent):
    table = Table(output=output, **agent)
    table.say()
    return table


def shown(table):
    return [it.content for it in messages_of(table.log) if it.role == "assistant" and it.content]


@pytest.mark.parametrize(
    "misfit", ["SECRET", '{"n":"SECRET"}', '{"n":1} SECRET', '{"n":NaN}', '{"n":1', "[]"]
)
def test_one_that_does_not_fit_is_sent_back_and_never_shown(misfit):
    table = asked()
    assert table.state.turn.attempt.showing == "hidden"
    table.reply("A SECRET remark.", "look")
    table.answer(table.state.turn.calls[0].id, "ok")
    table.reply(misfit)
    assert "Answer again" in table.prompt().messages[-1]["content"]
    table.reply('```json\n{"n": 2}\n```')
    assert shown(table) == [table.of(e.RunEnded)[0].result] == ['{"n": 2}']
    assert "SECRET" not in str(timeline_of(table.log))


@pytest.mark.parametrize(("agent", "tries"), [({}, 4), ({"finish": {"refusals": 1}}, 2)])
def test_the_run_ends_if_none_fits(agent, tries):
    table = asked(**agent)
    for _ in range(tries):
        table.reply("No.")
    assert (table.ending, table.of(e.RunEnded)[0].result) == ("incomplete", None)


def test_the_empty_schema_still_wants_json():
    table = asked({})
    table.reply("No.")
    table.reply("false")
    assert shown(table) == ["false"]


@pytest.mark.parametrize(("left", "result"), [('{"n":0}', '{"n":0}'), ('{"n":[card]}', None)])
def test_what_an_output_check_leaves_must_fit_too(left, result):
    table = asked(checks={"output": ["redact"]})
    table.reply('{"n":4111}')
    table.answer(table.state.turn.check.id, left)
    assert (table.of(e.RunEnded)[0].result, left in shown(table)) == (result, bool(result))


def test_a_check_reads_the_words_and_not_their_escapes():
    table = asked({"additionalProperties": {"type": "array"}}, checks={"output": ["redact"]})
    table.reply(r'{"\ud83d": ["M\u00fcller", "\"\\u00fc", 1.10]}')
    assert table.state.turn.unchecked[0].text == r'{"�": ["Müller", "\"\\u00fc", 1.10]}'


def test_only_the_answer_is_held_to_it():
    table = asked(stages=[{"name": "plan"}, {"name": "answer"}])
    assert (table.prompt().output_schema, "JSON" in table.prompt().messages[0]["content"]) == (None, False)
    table.reply("A plan.")
    assert (table.prompt().output_schema, "JSON" in table.prompt().messages[0]["content"]) == (NUMBER, True)
