"""A recorded thread passes against its own agent, and fails where the agent has changed."""

from pathlib import Path

import pytest

from sureloop import OpenApiToolset
from sureloop.protocol.events import FrontendResult, UserMessage
from sureloop.protocol.record import replace
from sureloop.protocol.values import FrontendTool, Outcome
from sureloop_cli.evals.run import replayed
from sureloop_cli.evals.threads import Project
from sureloop_platform.cases.files import case_from
from sureloop_platform.thread import entries as e
from tests.agent_loop.core.table import TOOLS
from tests.agent_loop.core.team import Member, agents_of, team
from tests.cli.evals.support import play, recorded

STAGES = {"stages": [{"name": "find", "tools": ["look"]}, {"name": "act", "tools": ["save", "pay"]}]}
RULE = {"finish": {"requires": [{"tool": "audit"}]}}


def plain():
    table = team(agent={})
    table.reply("Hello.")
    return table, {}


def staged():
    table = team(agent=STAGES)
    table.use("look", n=1)
    table.reply("A brief.")
    table.use("save", n=2)
    table.reply("Saved.")
    return table, STAGES


def sent_back():
    table = team(agent=RULE)
    table.reply("Done.")
    table.use("audit")
    table.reply("Done, and audited.")
    return table, RULE


def repeating():
    table = team(agent={})
    for _ in range(3):
        table.use("look", Outcome.failure("tool_failed", "No."), n=1)
    table.reply("It keeps failing.")
    return table, {}


def approved():
    table = team(agent={})
    table.reply("", ("pay", {"n": 5}))
    table.decide_on(call_id := table.state.turn.calls[0].id, edited_arguments={"n": 4})
    table.answer(call_id, "Paid.")
    table.reply("Paid 4.")
    return table, {}


THREADS = [plain, staged, sent_back, repeating, approved]
RELAXED_PAY = TOOLS | {
    "shop": tuple(replace(it, approval="never") if it.name == "pay" else it for it in TOOLS["shop"])
}


@pytest.mark.parametrize(
    ("keys", "toolsets", "failing", "words"),
    [
        ({}, TOOLS, [], ""),
        ({"instructions": "Other words."}, TOOLS, [], ""),
        (
            {"guards": {"identical_failures": 1}},
            TOOLS,
            [repeating],
            "a call to look is refused (repeated_call)",
        ),
        ({"guards": {"identical_failures": 5}}, TOOLS, [repeating], "says that a call to look is refused"),
        ({"limits": {"steps": 3}}, TOOLS, [staged, repeating], "the run ends as step_limit"),
        ({}, RELAXED_PAY, [approved], "says that a person is asked to approve pay"),
    ],
)
def test_a_change_fails_just_the_cases_that_it_concerns(keys, toolsets, failing, words):
    for thread in THREADS:
        table, own = thread()
        difference = play(recorded(table), toolsets, agent=own | keys)
        assert (words in difference and difference) if thread in failing else not difference, (
            thread,
            difference,
        )


def test_a_tool_that_has_left_its_stage_is_named_with_the_platforms_reason():
    moved = {"stages": [{"name": "find", "tools": ["look", "save"]}, {"name": "act", "tools": ["pay"]}]}
    assert play(recorded(staged()[0]), agent=moved).splitlines() == [
        "steps[5]: The case holds the call save(n=2), which was not made.",
        "  Instead, a call to save is refused (not_allowed).",
        "  Instead, the model is told: save cannot be used at this stage.",
    ]


def test_a_finish_rule_that_is_added_or_taken_away_is_noticed():
    assert "You must still: call audit" in play(recorded(plain()[0]), agent=RULE)
    assert "says that an answer is withheld by the `finish` rule" in play(recorded(sent_back()[0]))


def test_a_call_that_the_case_does_not_hold_is_shown_beside_the_nearest():
    case = recorded(staged()[0])
    case["steps"][1]["calls"][0]["arguments"] = {"n": 9}
    assert "made:    look(n=9)\n    nearest: look(n=1)" in play(case, agent=STAGES)
    assert not play(case | {"ignore": ["look.n"]}, agent=STAGES)


def test_results_are_matched_by_their_arguments_wherever_they_are_listed():
    calls = [{"tool": "look", "arguments": {"n": n}} for n in (1, 2)]
    first, second = ({**call, "result": call["arguments"]["n"]} for call in calls)
    steps = [{"user": "Hi"}, second, {"model": "", "calls": calls}, {"model": "Both."}, first]
    assert not play({"agent": "agent", "steps": steps})


def test_the_core_runs_under_the_cases_clock():
    case = recorded(approved()[0])
    next(step for step in case["steps"] if "approve" in step)["at"] = 86_401
    assert play(case)


def test_edits_new_answers_and_a_frontends_results_are_played():
    table, where = Member(agents_of(agent={})), (FrontendTool(name="ui.where", parameters={}),)
    table.say(tools=where)
    [call] = table.reply("", "ui_where")[0].calls
    table.request(results=(FrontendResult(call_id=call.id, message_id="r", content="Oslo"),), tools=where)
    table.reply("In Oslo.")
    table.request(replaces="m0", messages=(UserMessage(id="new", text="No"),))
    table.reply("First.")
    table.request(repeats="new")
    table.reply("Second.")
    case = recorded(table)
    assert [next(iter(step)) for step in case["steps"] if "ends" not in step] == [
        *("user", "model", "app", "model", "user", "model", "again", "model")
    ]
    assert not play(case | {"expect": {"words": ["Second"], "no_words": ["First"]}})


def test_a_call_whose_arguments_could_not_be_read_stays_refused():
    table = team(agent={})
    table.reply("", ("save", "not json at all"))
    table.reply("Sorry.")
    assert not table.of(e.CallSent)
    assert not play(recorded(table))


def test_a_toolset_that_the_project_lacks_comes_from_the_case():
    assert not play(recorded(approved()[0]), {})


@pytest.mark.parametrize(
    ("expect", "words"),
    [
        (
            {"calls": [{"tool": "pay", "arguments": {"n": 6}}]},
            "pay(n=6) was not called.\n  The calls were: pay(n=5)",
        ),
        ({"calls": ["pay", "pay"]}, "pay() was not called"),
        ({"no_calls": "pay"}, "the model called pay(n=5)"),
        ({"approvals": []}, "asked about pay, and the case says nothing"),
        ({"ending": "cancelled"}, "ended as completed"),
        ({"words": ["refunded"]}, "lacks 'refunded'"),
        ({"no_words": ["PAID"]}, "has 'PAID'"),
    ],
)
def test_each_expectation_can_fail(expect, words):
    assert words in play(recorded(approved()[0]) | {"expect": expect})


def test_an_ignored_argument_is_still_held_to_its_pattern():
    def expecting(pattern):
        return {
            "ignore": ["n"],
            "expect": {"calls": [{"tool": "pay", "arguments": {"n": {"$matches": pattern}}}]},
        }

    case = recorded(approved()[0])
    assert (bool(play(case | expecting("^5$"))), bool(play(case | expecting("^6$")))) == (False, True)


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({"overrides": {"pay": {"approval": "always"}}}, "passed"),
        ({"overrides": {"POST /pay": {"approval": "always"}}}, "passed"),
        ({}, "failed"),
        ({"defaults": {"approval": "always"}, "only": ["look"]}, "failed"),
    ],
)
def test_an_apis_options_apply_to_the_tools_that_the_case_brings(options, outcome):
    api = OpenApiToolset("shop", "http://api.invalid/openapi.json", **options)
    project = Project(agents_of(agent={}), {}, listed={"shop": api})
    assert replayed("case", case_from(recorded(approved()[0]), Path("case")), project).outcome == outcome
