"""Whether what was played is what the case says matters."""

import difflib
import json
from collections.abc import Iterator

from sureloop.protocol.text import dump_json, shorten
from sureloop_cli.evals.threads import Played, Project, in_order, shown
from sureloop_cli.project.folders import platform_tools
from sureloop_platform.cases.arguments import MATCHES, fits
from sureloop_platform.cases.files import ExpectedCall
from sureloop_platform.thread import branches
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.values import ToolCall


def unmet(root: Played) -> Iterator[str]:
    expect, entries = root.case.expect, [entry for played in root.family for entry in played.log]
    calls = [call for it in entries if isinstance(it, e.ModelReplied) for call in it.calls]
    passed = {it.call_id for it in entries if isinstance(it, e.CallSent | e.ApprovalAsked)}
    refused = {it.call_id for it in entries if isinstance(it, e.CallFinished) and it.guard} - passed
    left = [call for call in calls if call.id not in refused]
    # The most exact first, so that a looser one does not take its call.
    for wanted in sorted(expect.calls, key=lambda it: -len(it.arguments)):
        if found := next((call for call in left if _is(root, wanted, call)), None):
            left.remove(found)
        else:
            made = (
                ", ".join(shown(it.name, it.arguments) + " (refused)" * (it.id in refused) for it in calls)
                or "none"
            )
            missing = shown(wanted.tool, wanted.arguments)
            yield f"expect.calls: {missing} was not called.\n  The calls were: {shorten(made, 1000)}"
    for call in calls:
        if any(_is(root, unwanted, call) for unwanted in expect.no_calls):
            yield f"expect.no_calls: the model called {shown(call.name, call.arguments)}."

    asked = {it.call_id for it in entries if isinstance(it, e.ApprovalAsked) and not it.question.inquiry}
    approvals = {call.name for call in calls if call.id in asked}
    if expect.approvals is not None and approvals != set(expect.approvals):
        got, named = (", ".join(sorted(it)) or "nothing" for it in (approvals, expect.approvals))
        yield f"expect.approvals: a person was asked about {got}, and the case says {named}."
    endings = [(it.stop and it.stop.code) or it.status for it in root.log if isinstance(it, e.RunEnded)]
    if expect.ending and (ending := endings[-1] if endings else None) != expect.ending:
        yield f"expect.ending: the last run ended as {ending}, and not {expect.ending}."

    answer = answer_of(root)
    for key, words, wanted_in in (("words", expect.words, True), ("no_words", expect.no_words, False)):
        for word in (it for it in words if (it.casefold() in answer.casefold()) != wanted_in):
            verb = "lacks" if wanted_in else "has"
            yield f"expect.{key}: the answer {verb} {word!r}.\n  It was: {shorten(answer, 500)!r}"


def unchecked(root: Played, project: Project) -> Iterator[str]:
    """Why a pass may say less than it seems to. Neither need be a mistake."""
    for name in sorted(root.case.tools.keys() - project.toolsets.keys() - project.listed.keys()):
        yield f"The project has no toolset {name}, so the case's own declarations stood in for it."
    known = {spec.name for specs in root.world.toolsets.values() for spec in specs}
    known |= {spec.name for agent in project.agents.values() for spec in agent.colleague_tools}
    known |= {it.name for step in root.case.steps for it in getattr(step, "app_tools", None) or ()}
    known |= {name.rpartition(".")[2] for name in platform_tools(has_skills=True)}
    for name in (it.tool for it in root.case.expect.no_calls if it.tool not in known):
        hint = "".join(f" Did you mean `{it}`?" for it in difflib.get_close_matches(name, known, n=1))
        yield f"expect.no_calls: no model is offered a tool called {name} here.{hint}"


def answer_of(root: Played) -> str:
    """All that the user was told in the last turn."""
    return "\n".join(
        entry.text
        for entry in branches.current(in_order(root.log))
        if entry.turn == root.state.turns
        and (isinstance(entry, e.NoticeGiven) or (isinstance(entry, e.ModelReplied) and entry.shown))
    )


def _is(root: Played, wanted: ExpectedCall, call: ToolCall) -> bool:
    ignored, given = {it.removeprefix(f"{call.name}.") for it in root.case.ignore}, json.loads(call.arguments)
    # A pattern says what matters of an argument whose exact value does not.
    checked = {
        key: value
        for key, value in wanted.arguments.items()
        if key not in ignored or MATCHES in dump_json(value)
    }
    return wanted.tool in (call.name, call.alias) and all(
        fits(value, given.get(key)) for key, value in checked.items()
    )
