"""A run's entries about sub-agents, as AG-UI events.

Clients know a sub-agent only within one run, and refuse the run's end while one is open. So each is started
again where a later run first mentions it, and suspended as a run pauses.
"""

from collections.abc import Iterator, Sequence

from ag_ui import core as ag

from sureloop_gateway.views.messages import carrier_id, path_of, result_metadata
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from sureloop_platform.thread.values import OpenQuestion, Subagent


class Subagents:
    def __init__(self) -> None:
        # By id, each with the path down to it.
        self._open: dict[str, Sequence[Subagent]] = {}
        self._questions: dict[str, Sequence[OpenQuestion]] = {}

    def events(
        self, entry: t.OfSubagent | t.ChildAnswered | t.ChildReported | e.RunEnded
    ) -> Iterator[ag.BaseEvent]:
        if isinstance(entry, t.OfSubagent):
            yield from self._start(entry.path)
        match entry:
            case t.ChildAnswered():
                yield from self._start([entry.child])
            case t.ChildReported():
                self._questions[entry.call_id] = entry.questions
            case t.SubagentCalled():
                yield from _call_events(entry)
            case t.SubagentGotResult():
                yield ag.ToolCallResultEvent(
                    message_id=e.result_id(entry.call_id),
                    tool_call_id=entry.call_id,
                    content=entry.outcome.content,
                    role="tool",
                    subagent_run_id=entry.path[-1].id,
                    metadata=result_metadata(entry.outcome) or None,
                )
            case t.SubagentEnded():
                for id_, path in reversed(list(self._open.items())):
                    if entry.path[-1] in path:
                        del self._open[id_]
                        yield _end(path[-1], entry.error)
            case e.RunEnded():
                yield from map(self._suspend, reversed(self._open))
            case t.SubagentBegan():
                pass

    def _start(self, path: Sequence[Subagent]) -> Iterator[ag.BaseEvent]:
        for depth, it in enumerate(path):
            if it.id not in self._open:
                self._open[it.id] = path[: depth + 1]
                yield ag.SubagentStartedEvent(
                    subagent_run_id=it.id,
                    name=it.name,
                    parent_subagent_run_id=path[depth - 1].id if depth else None,
                    # Clients are not shown the calls that begin the deeper ones.
                    parent_tool_call_id=None if depth else it.id,
                )

    def _suspend(self, id_: str) -> ag.BaseEvent:
        path = self._open[id_]
        asked = [it.id for it in self._questions.get(path[0].id, ()) if path[-1] in it.path]
        outcome = ag.SubagentFinishedSuspendedOutcome(interrupt_ids=asked or None)
        return ag.SubagentFinishedEvent(subagent_run_id=id_, outcome=outcome)


def _end(subagent: Subagent, error: str | None) -> ag.BaseEvent:
    if error:
        message = f"The agent {subagent.name} did not finish."
        return ag.SubagentErrorEvent(subagent_run_id=subagent.id, code=error, message=message)
    return ag.SubagentFinishedEvent(subagent_run_id=subagent.id, outcome=ag.SubagentFinishedSuccessOutcome())


def _call_events(called: t.SubagentCalled) -> Iterator[ag.BaseEvent]:
    call, message_id, by = called.call, carrier_id(called.call.id), called.path[-1].id
    # Even a message with only a call is opened, or assistant-ui shows the call twice.
    yield ag.TextMessageStartEvent(
        message_id=message_id, role="assistant", subagent_run_id=by, metadata=path_of(called)
    )
    yield ag.TextMessageEndEvent(message_id=message_id, subagent_run_id=by)
    yield ag.ToolCallStartEvent(
        tool_call_id=call.id, tool_call_name=call.name, parent_message_id=message_id, subagent_run_id=by
    )
    yield ag.ToolCallArgsEvent(tool_call_id=call.id, delta=call.arguments, subagent_run_id=by)
    yield ag.ToolCallEndEvent(tool_call_id=call.id, subagent_run_id=by)
