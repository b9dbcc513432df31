"""What a child's log and state say: how it stands, what it did, and its answer."""

from collections.abc import Iterator, Sequence
from typing import Any

from sureloop.protocol.failures import CallCode
from sureloop.protocol.record import replace
from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core.inputs import ChildSeen
from sureloop_platform.thread import branches
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from sureloop_platform.thread.pending import described
from sureloop_platform.thread.state import State
from sureloop_platform.thread.team_state import Delegated
from sureloop_platform.thread.values import Budget, ChildStatus, Effected, ToolCall

_MOST_FILES = 10


def has_news(child: Delegated, state: State) -> bool:
    """An erased user's threads go in any order, so a child may be gone before its parent."""
    return state.news > child.seen or state.epoch > 0


def report(child: Delegated, seen: ChildSeen) -> t.ChildReported:
    state, status = seen.state, _status(child, seen.state)
    new = [entry for entry in seen.entries if entry.seq > child.seen]
    spending = [it for it in new if isinstance(it, e.Spending)]
    below = [it for it in new if isinstance(it, t.ChildReported)]
    asking = state.turn if status == "asking" else None
    # A write that is still with its runner would look like one whose outcome is unknown.
    effects = () if status == "running" else branches.effects_in(seen.entries)
    left_out = {*(it.call_id for it in child.effects), *(it.call.id for it in state.pending)}
    return t.ChildReported(
        call_id=seen.call_id,
        through=state.head,
        status=status,
        taints=state.tainted,
        spent=Budget(
            tokens=sum(it.tokens for it in spending) + sum(it.spent.tokens for it in below),
            tool_calls=sum(len(it.calls) for it in spending if isinstance(it, e.ModelReplied))
            + sum(it.spent.tool_calls for it in below),
        ),
        usage=(*(it.usage for it in spending if it.usage), *(usage for it in below for usage in it.usage)),
        effects=tuple(it for it in effects if it.call_id not in left_out),
        failed=tuple(it.tool for it in state.last.unmet)
        if state.last and status in ("over", "pending")
        else (),
        questions=tuple(replace(it, path=(child.child, *it.path)) for it in asking.questions)
        if asking
        else (),
        paused_seq=asking.paused_seq if asking else 0,
        pending=first_pending(state),
        pending_keys=(
            *(it.key for it in state.pending),
            *(key for it in seen.entries if isinstance(it, t.ChildReported) for key in it.pending_keys),
        ),
    )


def first_pending(state: State) -> dict[str, Any] | None:
    """Its own, or else one that a child which it waits for has had."""
    if state.pending:
        return described(state.pending[0])
    phases = [call.phase for call in state.turn.calls] if state.turn else []
    return next((it.pending for it in phases if isinstance(it, Delegated) and it.pending), None)


def to_show(child: Delegated, seen: ChildSeen, reported: t.ChildReported) -> Iterator[t.OfSubagent]:
    edits = e.edits_in(seen.entries)
    for entry in (it for it in seen.entries if it.seq > child.seen):
        if isinstance(entry, e.CallFinished) and entry.call_id in child.shown:
            yield t.SubagentGotResult(
                path=(child.child,),
                call_id=entry.call_id,
                outcome=_for_client(entry.outcome),
                edited_arguments=edits.get(entry.call_id),
            )
        elif isinstance(entry, t.SubagentBegan | t.SubagentEnded) or (
            isinstance(entry, t.SubagentGotResult) and entry.call_id in child.shown
        ):
            yield entry.model_copy(update={"path": (child.child, *entry.path)})
    for it in reported.questions:
        if it.call_id not in child.shown:
            yield t.SubagentCalled(
                path=it.path, call=ToolCall(id=it.call_id, name=it.tool, arguments=it.arguments)
            )


def outcome(child: Delegated, seen: ChildSeen) -> Outcome:
    """Of its latest turn. Its taint is in the report, so the words themselves are trusted."""
    last, state = seen.state.last, seen.state
    if last is None or state.dismissed or last.status == "cancelled":
        return unfinished("cancelled", "It was stopped.", child.effects)
    words = "\n\n".join(
        entry.text
        for entry in branches.current(seen.entries)
        if entry.turn == last.number
        and (
            isinstance(entry, e.NoticeGiven)
            or (isinstance(entry, e.ModelReplied) and entry.shown and not entry.calls)
        )
    )
    if last.status == "failed":
        return Outcome.failure("tool_failed", words)
    files = [
        it
        for entry in seen.entries
        if isinstance(entry, e.CallFinished | e.CallSettled)
        for it in entry.outcome.files
    ]
    return Outcome(content=words, files=tuple(files[-_MOST_FILES:]), trusted=True)


def unfinished(
    code: CallCode, why: str, effects: Sequence[Effected], *, has_pending: bool = False
) -> Outcome:
    """`has_pending` is for a child that has yet to stop, and whose pending calls go on while it waits."""
    done = [f"{it.tool} {it.gist}" + ("" if it.certain else " (outcome unknown)") for it in effects]
    did = f" It had made these calls: {'; '.join(done)}." if done else ""
    did += " A call of its that was pending may have taken effect." if has_pending else ""
    return Outcome.failure(
        code, f"The agent did not finish. {why}{did or ' None of its calls had an effect.'}"
    )


def _status(child: Delegated, state: State) -> ChildStatus:
    if state.is_idle:
        return "over"
    if state.is_closing or not (turn := state.turn):
        return "pending" if state.pending and not state.is_closing else "running"
    is_answered = child.answers is not None and child.answers.paused_seq == turn.paused_seq
    return "asking" if turn.waiting and not is_answered else "running"


def _for_client(outcome: Outcome) -> Outcome:
    card_type = None if outcome.rest else outcome.card_type
    return Outcome(content=outcome.content, card_type=card_type, error=outcome.error)
