import pytest

from sureloop.protocol.events import FrontendResult
from sureloop.protocol.values import FrontendTool, Outcome
from sureloop_platform.agents.spec import Agent
from sureloop_platform.thread import entries as e
from tests.agent_loop.core.table import Table

PASS, FAIL = '{"can_finish": true}', '{"can_finish": false}'
REQUIRES = [
    {"tool": "audit", "where": "can_finish", "voided_by": ["save"]},
    {"tool": ["look", "shop.report"]},
]


def table(**finish):
    table = Table(finish={"requires": REQUIRES, **finish}, limits={"steps": 100})
    table.say()
    return table


def may_finish(table):
    table.reply("Done.")
    return table.state.status == "completed"


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([("audit", PASS), ("report", "")], True),
        ([("audit", FAIL), ("save", ""), ("audit", PASS), ("look", "")], True),
        ([("audit", PASS), ("report", ""), ("audit", PASS)], True),
        ([], False),
        ([("audit", PASS)], False),
        ([("report", ""), ("audit", PASS)], False),
        ([("audit", FAIL), ("report", "")], False),
        ([("audit", "not JSON"), ("report", "")], False),
        ([("audit", '{"can_finish": 0}'), ("report", "")], False),
        ([("audit", PASS), ("report", Outcome.failure("tool_failed", "No."))], False),
        ([("audit", PASS), ("report", ""), ("save", "")], False),
        ([("audit", PASS), ("save", Outcome.failure("outcome_unknown", "?")), ("report", "")], False),
        ([("audit", PASS), ("report", ""), ("audit", FAIL)], False),
    ],
)
def test_an_answer_needs_the_required_calls_in_order(calls, expected):
    t = table()
    for name, result in calls:
        t.use(name, result)
    assert may_finish(t) is expected


def test_the_rule_judges_the_whole_result_and_not_what_the_model_saw():
    t = table()
    t.use("audit", Outcome(content=PASS, for_model="fine"))
    t.use("report")
    assert may_finish(t)


@pytest.mark.parametrize(
    ("names", "expected"), [(("audit", "report"), True), (("save", "audit", "report"), False)]
)
def test_one_replys_calls_count_as_written_but_a_change_among_them_voids_the_check(names, expected):
    t = table()
    for sent in reversed([entry for entry in t.reply("", *names) if isinstance(entry, e.CallSent)]):
        t.answer(sent.call_id, PASS)
    assert may_finish(t) is expected


@pytest.mark.parametrize(("within", "expected"), [("run", False), ("thread", True)])
def test_a_follow_up_needs_a_new_audit_unless_the_rule_spans_the_thread(within, expected):
    t = table(within=within)
    t.use("audit", PASS)
    t.use("report")
    assert may_finish(t)
    t.say("why?")
    assert may_finish(t) is expected


def test_the_model_is_told_only_what_is_still_missing():
    t = table()
    t.use("audit", PASS)
    assert not may_finish(t)
    assert t.prompt().messages[-1]["content"].endswith("You must still: call look or report successfully.")


def test_a_tools_error_does_not_excuse_the_model():
    t = table(give_up="I give up", refusals=1)
    t.use("audit", Outcome.failure("tool_failed", "Permanently down."))
    t.reply("The audit is down, so I am done.")
    t.reply("Really, I am done.")
    assert t.ending == "incomplete"


def test_the_give_up_text_is_recognised_in_either_width():
    t = table(give_up="任务未完成（工具故障）")
    t.reply("抱歉，任务未完成(工具故障)。")
    assert t.ending == "task_failed"


def test_an_agents_rule_binds_the_last_stage_that_has_tools():
    t = Table(finish={"requires": REQUIRES}, stages=[{"name": "act"}, {"name": "write", "tools": []}])
    t.say()
    t.reply("Did it.")
    assert (t.state.turn.stage, len(t.of(e.AnswerWithheld))) == (0, 1)
    t.use("audit", PASS)
    t.use("report")
    t.reply("Did it.")
    assert may_finish(t)


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ({"finish": {"requires": [{"tool": "shop.*"}]}}, "name each tool"),
        ({"finish": {"requires": [{"tool": "a", "voided_by": "shop.*"}]}}, "name each tool"),
        ({"finish": {"requires": [{"tool": "a", "where": "a[0:1] && lenght(x)"}]}}, "no function lenght"),
        ({"finish": {"give_up": " "}}, "give the words"),
        ({"finish": {"requires": REQUIRES}, "stages": [{"name": "a", "finish": {}}]}, "Keep one"),
    ],
)
def test_a_rule_that_could_never_be_met_or_never_bind_is_refused(agent, words):
    with pytest.raises(ValueError, match=words):
        Agent.model_validate({"instructions": "Help.", **agent})


def test_a_brief_that_quotes_the_give_up_text_does_not_give_up():
    t = Table(
        finish={"give_up": "I give up"},
        stages=[{"name": "intent", "tools": [], "may_answer": True}, {"name": "act"}],
    )
    t.say()
    t.reply('HANDOFF: last time we said "I give up", so try again.')
    assert t.state.turn.stage == 1


def test_a_frontend_cannot_vouch_for_a_required_call():
    t = Table(finish={"requires": [{"tool": "other.check"}]})
    t.say(tools=(FrontendTool(name="check", parameters={}),))
    t.reply("", "check")
    t.request(results=(FrontendResult(call_id=t.state.turn.calls[0].id, message_id="m", content="ok"),))
    assert not may_finish(t)


def test_another_agents_change_voids_an_audit_that_spans_the_thread():
    t, other = table(within="thread"), Table().agent
    t.use("audit", PASS)
    t.use("report")
    t.reply("Done.")
    auditor = t.agent
    t.change(agents={auditor.version: auditor, other.version: other})
    t.agent = other
    t.say()
    t.use("save")
    t.reply("Saved.")
    t.agent = auditor
    t.say()
    assert not may_finish(t)
