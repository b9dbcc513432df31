"""A parent's side of a sub-agent: a call that a child thread works on.

The parent reads from the child's log how that stands, and `parents.py` is the other side. The child's
questions become the parent's, and so do its taint, its effects and what it has spent.
"""

from collections.abc import Sequence

from sureloop.protocol.events import Decision
from sureloop.protocol.failures import CallCode
from sureloop.protocol.record import replace
from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core import approvals, calls, child_logs, pending
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards.writes import effect_key
from sureloop_agent_loop.core.inputs import ChildSeen
from sureloop_platform.agents.own_tools import PLATFORM
from sureloop_platform.agents.teams import MAX_DEPTH
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from sureloop_platform.thread.state import OpenCall
from sureloop_platform.thread.team_state import Delegated
from sureloop_platform.thread.values import AnswersForChild, Budget, Subagent

MAX_SIDE_BY_SIDE = 10

_TOO_MANY = Outcome.failure("not_allowed", f"{MAX_SIDE_BY_SIDE} agents are at work already. Ask again later.")
_CANNOT = Outcome.failure("not_allowed", "That agent cannot be given a task now.")
_ASKS_TOO_LATE = (
    "It needed the user's word on {tools}, and could not ask. Give it what is left as a new task."
)
_NOT_SHOWN = "The agent has answered."


def start(draft: Draft, call: OpenCall) -> None:
    """Its file may have changed since the turn's own agent was checked against it."""
    agent, parent = draft.world.deployed.get(call.name), draft.state.parent
    at_work = [it.phase for it in draft.turn.calls if isinstance(it.phase, Delegated)]
    if agent is None or draft.turn.caller.lacks(agent.scopes) or (parent and parent.depth >= MAX_DEPTH):
        calls.close(draft, call, _CANNOT, guard="scopes")
    elif len(at_work) >= MAX_SIDE_BY_SIDE:
        calls.close(draft, call, _TOO_MANY, guard="budget")
    else:
        child, tainted = Subagent(id=call.id, name=call.name), approvals.was_tainted(draft, call)
        budget = _share(draft, at_work)
        draft.add(t.ChildStarted(child=child, agent_version=agent.version, budget=budget, tainted=tainted))
        draft.add(t.SubagentBegan(path=(child,)))


def _share(draft: Draft, at_work: Sequence[Delegated]) -> Budget:
    """What the turn has left, in equal parts for the reply's sub-agents that have yet to start."""
    turn, whole = draft.turn, draft.budget
    parts = min(sum(it.name in draft.agent.agents for it in turn.calls), MAX_SIDE_BY_SIDE) - len(at_work)
    tokens = whole.tokens - turn.tokens - sum(max(0, it.budget.tokens) for it in at_work)
    tool_calls = whole.tool_calls - turn.tool_calls - sum(max(0, it.budget.tool_calls) for it in at_work)
    return Budget(tokens=max(0, tokens) // parts, tool_calls=max(0, tool_calls) // parts)


def take_news(draft: Draft, seen: ChildSeen) -> None:
    state, child = draft.state, draft.state.child(seen.call_id)
    if child is None or not child_logs.has_news(child, seen.state):
        return
    reported = child_logs.report(child, seen)
    if state.open_call(seen.call_id):
        # A paused turn's run has ended. Its child is looked at again when it is resumed or closed.
        if not draft.turn.waiting:
            for entry in (*child_logs.to_show(child, seen, reported), reported):
                draft.add(entry)
            _go_on(draft, seen)
    elif waiting := state.pending_call(seen.call_id):
        pending.add(draft, waiting, reported)
        _go_on_pending(draft, seen)
    else:
        latest = state.turn or state.last
        assert latest is not None
        draft.add(reported, turn=latest.number, run_id=latest.run_id)


def pass_down(draft: Draft, child: Delegated, decisions: Sequence[Decision], *, closes_all: bool) -> None:
    tools = {it.call_id: it.tool for it in child.questions}
    # The parent's checks take a reason as a message, and the child must not get it unchecked.
    own = [
        replace(it, reason=None) if draft.agent.checks.input else it
        for it in decisions
        if it.call_id in tools
    ]
    if not (own or closes_all):
        return
    approved = {tools[it.call_id] for it in own if it.approved}
    timeouts = [it.timeout for specs in draft.world.toolsets.values() for it in specs if it.name in approved]
    lacking = max(0, max(timeouts, default=0) - draft.turn.seconds_left_at(draft.world.now))
    answers = AnswersForChild(paused_seq=child.paused_seq, decisions=tuple(own), closes_all=closes_all)
    draft.add(t.ChildAnswered(child=child.child, answers=answers, extra_seconds=lacking if approved else 0))


def abandon(draft: Draft, call: OpenCall, code: CallCode, why: str, *, run_id: str | None = None) -> None:
    """A paused child begins nothing once this is stored, so its parent need not wait for it to stop."""
    assert isinstance(call.phase, Delegated)
    _stop_showing(draft, call.phase, code, run_id)
    outcome = child_logs.unfinished(code, why, call.phase.effects, has_pending=bool(call.phase.pending))
    calls.close(draft, call, outcome, run_id=run_id)


def _go_on(draft: Draft, seen: ChildSeen) -> None:
    call = draft.turn.call(seen.call_id)
    assert call is not None
    child = call.phase
    assert isinstance(child, Delegated)
    outcome, taints = child_logs.outcome(child, seen), seen.state.tainted
    if child.status == "over":
        _stop_showing(draft, child, outcome.error)
        calls.close(draft, call, _as_checks_allow(outcome, bool(draft.agent.checks.output)), taints=taints)
    elif child.status == "pending" and not draft.turn.stop:
        _stop_showing(draft, child, None)
        draft.add(
            e.CallDeferred(call_id=call.id, toolset=PLATFORM, effect="read", key=effect_key(call, None))
        )
        pending.answer_as_pending(draft, call, draft.state.pending[-1], taints=taints, words=outcome.content)


def _go_on_pending(draft: Draft, seen: ChildSeen) -> None:
    waiting = draft.state.pending_call(seen.call_id)
    assert waiting is not None
    child = waiting.call.phase
    assert isinstance(child, Delegated)
    if child.status == "over":
        has_checks = bool(draft.world.agents[waiting.agent_version].checks.output)
        outcome = _as_checks_allow(child_logs.outcome(child, seen), has_checks)
    elif child.status == "asking":
        # There is no turn to ask in. The one that this opens can give the rest as a new task.
        why = _ASKS_TOO_LATE.format(tools=", ".join(it.tool for it in child.questions))
        has_pending = bool(child_logs.first_pending(seen.state))
        outcome = child_logs.unfinished("cancelled", why, child.effects, has_pending=has_pending)
    else:
        return
    pending.settle(draft, waiting, outcome, taints=seen.state.tainted)


def _as_checks_allow(outcome: Outcome, has_checks: bool) -> Outcome:
    """Clients are shown results, and a model's words must pass the parent's output checks first."""
    if not (has_checks and outcome.settles):
        return outcome
    shown = Outcome.failure(outcome.error, "The agent failed.").content if outcome.error else _NOT_SHOWN
    return replace(outcome, content=shown, for_model=outcome.content)


def _stop_showing(draft: Draft, child: Delegated, error: str | None, run_id: str | None = None) -> None:
    for call_id, path in child.shown.items():
        draft.add(t.SubagentGotResult(path=path, call_id=call_id, outcome=calls.CANCELLED), run_id=run_id)
    draft.add(t.SubagentEnded(path=(child.child,), error=error), run_id=run_id)
