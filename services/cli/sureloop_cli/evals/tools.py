"""Answering calls from a case. They are matched by tool and arguments, never by id."""

import difflib
import json
from collections.abc import Iterator, Sequence

from sureloop.protocol.events import CallAnswered
from sureloop.protocol.text import dump_json
from sureloop.protocol.values import Answer, Cleared, Deferral, Inquiry, Outcome, Question
from sureloop_cli.evals.threads import Differs, Played, shown
from sureloop_platform.agents.tool_matching import Toolsets
from sureloop_platform.cases import steps as s
from sureloop_platform.cases.arguments import calls_under_way, is_call
from sureloop_platform.cases.results import outcome_of
from sureloop_platform.thread.state import OpenCall, Sent


def flattened(steps: Sequence[s.Step]) -> Iterator[s.Step]:
    for step in steps:
        yield from flattened(step.steps) if isinstance(step, s.Delegates) else [step]


def with_runners(played: Played) -> list[OpenCall]:
    return [call for call in calls_under_way(played.state) if isinstance(call.phase, Sent)]


def answer(played: Played, call: OpenCall, reply: Answer) -> None:
    played.take(CallAnswered(thread=played.thread, call_id=call.id, reply=reply, at=0))


class Tools:
    def __init__(self, steps: Sequence[s.Step]) -> None:
        self._held = [step for step in flattened(steps) if isinstance(step, s.ToolAnswers)]
        # By identity, since two steps may be equal.
        self._used: set[int] = set()

    def is_used(self, step: s.ToolAnswers) -> bool:
        return id(step) in self._used

    def play(self, played: Played, step: s.ToolAnswers) -> bool:
        """False if no call waits for it."""
        alike = [
            it for it in with_runners(played) if is_call(it, step.tool, step.arguments, played.case.ignore)
        ]
        if not alike or not _suits(step, call := alike[min(step.nth, len(alike)) - 1]):
            return False
        self._use(played, call, step)
        return True

    def answer_from_case(self, played: Played, call: OpenCall, *, reads_repeat: bool) -> bool:
        """False if the case does not hold it. A write's result is given once, so a repeat is noticed."""
        assert isinstance(call.phase, Sent)
        alike = [it for it in self._held if is_call(call, it.tool, it.arguments, played.case.ignore)]
        fitting = [it for it in alike if _suits(it, call)]
        again = fitting[-1:] if reads_repeat and call.phase.effect == "read" else []
        if step := next(iter([it for it in fitting if not self.is_used(it)] or again), None):
            self._use(played, call, step)
        elif call.phase.check_only and alike:
            answer(played, call, Cleared())
        else:
            return False
        return True

    def not_held(self, call: OpenCall) -> Differs:
        made = shown(call.name, call.arguments)
        held = [shown(it.tool, it.arguments) for it in self._held if it.tool == call.name]
        if made in held:
            return Differs(f"The agent called {made} more often than the case holds it.")
        nearest = difflib.get_close_matches(made, held, n=1, cutoff=0)
        lines = [f"The agent made a call that the case does not hold.\n  made:    {made}"]
        return Differs("\n".join([*lines, *(f"  nearest: {it}" for it in nearest)]))

    def _use(self, played: Played, call: OpenCall, step: s.ToolAnswers) -> None:
        self._used.add(id(step))
        if not step.error:
            _require_declared(played, call)
        answer(played, call, _reply(played, call, step))


def _require_declared(played: Played, call: OpenCall) -> None:
    """Only names are compared, since a tool's own types may convert a value."""
    assert isinstance(call.phase, Sent)
    toolset, given = call.phase.toolset, json.loads(call.arguments).keys()

    def misfits(toolsets: Toolsets) -> set[str]:
        schema = next((it.parameters for it in toolsets.get(toolset, ()) if it.name == call.name), {})
        is_closed = schema.get("additionalProperties") is False
        unknown = given - schema.get("properties", {}).keys() if is_closed else ()
        missing = set(schema.get("required", ())) - given
        return {*(f"needs `{it}`" for it in missing), *(f"has no argument `{it}`" for it in unknown)}

    if new := sorted(misfits(played.world.toolsets) - misfits(played.case.tools)):
        made = shown(call.name, call.arguments)
        raise Differs(f"The case answers {made}, but that tool {' and '.join(new)}.")


def _suits(step: s.ToolAnswers, call: OpenCall) -> bool:
    """A call that is only being checked has not run, so it has no result but a refusal."""
    assert isinstance(call.phase, Sent)
    return bool(step.cleared or step.question or step.error) if call.phase.check_only else not step.cleared


def _reply(played: Played, call: OpenCall, step: s.ToolAnswers) -> Answer:
    if step.cleared:
        return Cleared()
    if asked := step.question:
        return Question(
            **asked.model_dump(exclude={"choices", "begun"}),
            inquiry=None if asked.choices is None else Inquiry(choices=asked.choices, begun=asked.begun),
            approvals=max(call.approvals, call.approved) + len(call.answers),
        )
    if step.deferred:
        deferred = Deferral(**step.deferred.model_dump())
        return Outcome(content=dump_json(deferred.message), deferred=deferred, trusted=bool(step.trusted))
    return outcome_of(step, played.files)
