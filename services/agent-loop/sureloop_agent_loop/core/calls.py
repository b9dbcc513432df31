"""How a call gets its one result: from its runner, or from a deadline."""

from sureloop.protocol.values import Answer, Cleared, Outcome, Question
from sureloop_agent_loop.core import shared_state
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards import finish, taint
from sureloop_agent_loop.core.guards.writes import effect_key
from sureloop_agent_loop.core.toolbox import tool_of
from sureloop_platform.agents.own_tools import PLATFORM
from sureloop_platform.agents.spec import Agent
from sureloop_platform.thread.entries import CallFinished, ResultCameLate
from sureloop_platform.thread.state import AwaitsCallback, OpenCall, Sent, WithFrontend
from sureloop_platform.thread.team_state import Delegated
from sureloop_platform.thread.values import Guard

CANCELLED = Outcome.failure("cancelled", "The run was stopped before this call finished.")
NEVER_REACHED = Outcome.failure("cancelled", "A call before this one was not approved, so this was not run.")
_LEFT_HALF_DONE = Outcome.failure(
    "outcome_unknown",
    "The call stopped to ask the user, and never went on. It may or may not have taken effect.",
)


def is_echo(reply: Question | Cleared, call: OpenCall, sent: Sent) -> bool:
    """Whether it answers an earlier copy: one from before an approval, or one that was only to be checked."""
    if isinstance(reply, Cleared):
        return not sent.check_only
    return reply.approvals < max(call.approvals, call.approved) + len(call.answers)


def close(
    draft: Draft,
    call: OpenCall,
    outcome: Outcome,
    *,
    guard: Guard | None = None,
    run_id: str | None = None,
    client_message_id: str | None = None,
    found_tools: tuple[str, ...] = (),
    taints: bool = False,
) -> None:
    tool = None if isinstance(call.phase, WithFrontend) else tool_of(draft, call)
    spec = tool.spec if tool else None
    effect = spec.effect if spec else "read"
    is_tools_word = isinstance(call.phase, Sent) and (outcome.settles or outcome.error == "outcome_unknown")
    if call.is_half_done and not is_tools_word:
        outcome = _LEFT_HALF_DONE
    if isinstance(sent := call.phase, Sent):
        effect = sent.effect
        # The built-in tools give the author's words, or what the thread already holds.
        is_built_in = sent.toolset == PLATFORM and spec is None
        taints = not is_built_in and taint.by_result(outcome, always=sent.untrusted)
    outcome, shared = shared_state.after(draft.state.shared, outcome)
    finished = CallFinished(
        call_id=call.id,
        tool=call.name,
        outcome=outcome,
        guard=guard,
        taints=taints,
        effect_key=None if effect == "read" else effect_key(call, spec),
        holds=evidence(draft, draft.agent, call, outcome),
        client_message_id=client_message_id,
        found_tools=found_tools,
        shared_state=shared,
    )
    draft.add(finished, run_id=run_id)


def evidence(draft: Draft, agent: Agent, call: OpenCall, outcome: Outcome) -> tuple[str, ...] | None:
    """Only a runner's or a sub-agent's word is evidence, never a frontend's."""
    if not isinstance(call.phase, Sent | AwaitsCallback | Delegated):
        return None
    is_read = isinstance(call.phase, Sent) and call.phase.effect == "read"
    holds = finish.conditions_met(agent, call.name, outcome, draft.world.whole_result)
    # Even a write that no rule of this agent names is recorded, since it may void earlier evidence.
    return () if holds is None and draft.state.evidence and not is_read else holds


def note_if_late(draft: Draft, call_id: str, reply: Answer) -> None:
    doubt = next((doubt for doubt in draft.state.doubts if doubt.call_id == call_id), None)
    latest = draft.state.turn or draft.state.last
    if (
        doubt
        and latest
        and not draft.state.deleting
        and isinstance(reply, Outcome)
        and reply.error != "outcome_unknown"
        # That is no result yet. Its callback may still bring one.
        and not reply.deferred
    ):
        taints = taint.by_result(reply, always=doubt.untrusted)
        outcome, shared = shared_state.after(draft.state.shared, reply)
        note = ResultCameLate(
            call_id=doubt.call_id, tool=doubt.tool, outcome=outcome, taints=taints, shared_state=shared
        )
        draft.add(note, turn=latest.number, run_id=latest.run_id)
