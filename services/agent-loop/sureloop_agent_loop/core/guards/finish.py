"""The completion guard: a model's word that it has finished counts only if the calls bear it out."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from sureloop.protocol.values import Outcome
from sureloop_platform.agents.spec import Agent, Finish, Requirement, Stage
from sureloop_platform.thread.state import Evidence


def conditions_on(agent: Agent, tool: str) -> set[str]:
    return {r.where for r in _requirements(agent) if r.where and _names(tool, r.tool)}


def conditions_met(agent: Agent, tool: str, outcome: Outcome, whole: str | None) -> tuple[str, ...] | None:
    """Judged once, while the whole result is at hand. None if no rule cares about this tool."""
    if not any(_names(tool, (*r.tool, *r.voided_by)) for r in _requirements(agent)):
        return None
    conditions, text = conditions_on(agent, tool), whole if outcome.rest else outcome.content
    if outcome.error or not conditions or text is None:
        return ()
    try:
        result = json.loads(text)
    except (ValueError, RecursionError):
        result = text
    return tuple(sorted(condition for condition in conditions if _holds(condition, result)))


def missing(rule: Finish, evidence: Sequence[Evidence], turn_began: int) -> str | None:
    """What the model must still do, in words for it. None if the rule is met."""
    since = turn_began if rule.within == "run" else 0
    calls = sorted((e for e in evidence if e.reply_seq > since), key=lambda e: (e.reply_seq, e.position))
    met = 0
    for _, reply in groupby(calls, key=lambda e: e.reply_seq):
        met = _after_reply(rule.requires, met, list(reply))
    if met == len(rule.requires):
        return None
    steps = "; then ".join(_describe(requirement) for requirement in rule.requires[met:])
    way_out = (
        f' If that is impossible, say why, in an answer that contains "{rule.give_up}".'
        if rule.give_up
        else ""
    )
    return (
        f"Your answer was not delivered, because the task is not finished. You must still: {steps}.{way_out}"
    )


def gives_up(stages_so_far: Sequence[Stage], answer: str) -> bool:
    """A stage before the rule's own may only be quoting an earlier turn."""
    # Models swap full-width and plain punctuation freely.
    said = unicodedata.normalize("NFKC", answer)
    phrases = [stage.finish.give_up for stage in stages_so_far if stage.finish and stage.finish.give_up]
    return any(unicodedata.normalize("NFKC", phrase) in said for phrase in phrases)


def _requirements(agent: Agent) -> list[Requirement]:
    return [requirement for stage in agent.plan if stage.finish for requirement in stage.finish.requires]


def _after_reply(requires: Sequence[Requirement], met: int, reply: list[Evidence]) -> int:
    for call in reply:
        for index, requirement in enumerate(requires[: met + 1]):
            if call.succeeded and _names(call.tool, requirement.tool):
                if requirement.where and requirement.where not in call.holds:
                    # A check that now fails undoes its earlier pass, unless a later step asks for this call.
                    wanted_next = met < len(requires) and index < met and _satisfies(call, requires[met])
                    met = met if wanted_next else min(met, index)
                elif index == met:
                    met += 1
                    break
    # One reply's reads run beside its effects, so a change among them may have come after any check.
    voided = [i for i, r in enumerate(requires) if any(_names(call.tool, r.voided_by) for call in reply)]
    return min([met, *voided])


def _satisfies(call: Evidence, requirement: Requirement) -> bool:
    return _names(call.tool, requirement.tool) and (not requirement.where or requirement.where in call.holds)


def _describe(requirement: Requirement) -> str:
    step = f"call {' or '.join(map(_bare, requirement.tool))}"
    step += f" and get a result where `{requirement.where}` is true" if requirement.where else " successfully"
    return step + (
        f" (again after any {' or '.join(map(_bare, requirement.voided_by))})"
        if requirement.voided_by
        else ""
    )


def _holds(condition: str, result: Any) -> bool:
    try:
        return bool(jmespath.search(condition, result))
    except (JMESPathError, TypeError, ValueError, ArithmeticError, RecursionError):
        return False


def _names(tool: str, names: Iterable[str]) -> bool:
    return tool in map(_bare, names)


def _bare(name: str) -> str:
    return name.rpartition(".")[2]
