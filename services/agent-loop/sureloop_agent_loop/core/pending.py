"""Calls that outlive their turn: they wait for an approver or a callback while the chat goes on.

When one settles, the platform opens a run in which the model is told of it.
"""

from collections.abc import Iterable

from sureloop.protocol.events import DecideApproval
from sureloop.protocol.record import replace
from sureloop.protocol.text import dump_json
from sureloop.protocol.values import Answer, Cleared, Outcome, Question, holds
from sureloop_agent_loop.core import approvals, calls, shared_state
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards import circuit, taint
from sureloop_agent_loop.core.guards.writes import effect_key
from sureloop_agent_loop.core.toolbox import announced
from sureloop_platform.agents.tool_matching import ServerTool
from sureloop_platform.thread import denials
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.pending import described
from sureloop_platform.thread.state import Asked, AwaitsCallback, OpenCall, Pending, Sent
from sureloop_platform.thread.team_state import Delegated
from sureloop_platform.thread.values import Decider, Origin

MAX_PENDING = 20

EXPIRED = Outcome.failure("approval_expired", "No approver decided in time, so this call was not run.")
_WITHDRAWN = Outcome.failure("cancelled", "The user withdrew this request, so it was not run.")
TOO_MANY = Outcome.failure(
    "unavailable", f"{MAX_PENDING} calls are pending already, so this one was not made."
)
GONE = Outcome.failure("unknown_tool", "The tool no longer exists.")
# In the place of the tool's own message, which may quote outside content.
_NOT_RUN = (
    "This call has NOT run. It waits for someone else's approval, and you will be told the outcome. "
    "Tell the user so, and do not make the call again."
)
_BEGUN = (
    "This has been begun, and you will be told its result. Tell the user so, and do not make the call again."
)
_ASKS_USER = Outcome.failure(
    "outcome_unknown", "The tool asked a question half way, which nobody could answer."
)


def ask(draft: Draft, call: OpenCall, tool: ServerTool, question: Question) -> None:
    """`question` names an approver."""
    if joins_identical(draft, call, tool):
        return
    if has_too_many(draft, call):
        calls.close(draft, call, TOO_MANY, guard="budget")
        return
    draft.add(approvals.asked(draft, draft.turn, call, tool.spec, question))
    key = effect_key(call, tool.spec)
    draft.add(e.CallDeferred(call_id=call.id, toolset=tool.toolset, effect=tool.spec.effect, key=key))
    answer_as_pending(draft, call, draft.state.pending[-1])


def has_too_many(draft: Draft, call: OpenCall) -> bool:
    """A deferred call cannot be refused once it has begun, so we go by what its tool has done before."""
    pending = draft.state.pending
    return len(pending) >= MAX_PENDING and any(it.call.name == call.name for it in pending)


def joins_identical(draft: Draft, call: OpenCall, tool: ServerTool) -> bool:
    """If the same call is pending, this one gets the same result, and starts nothing."""
    for pending in draft.state.pending:
        if pending.toolset == tool.toolset and pending.key == effect_key(call, tool.spec):
            answer_as_pending(draft, call, pending)
            return True
    return False


def take_decision(draft: Draft, decided: DecideApproval) -> None:
    """The first one wins. The gateway has checked who may decide, and the runner will check it again."""
    decision, pending = decided.decision, draft.state.pending_call(decided.decision.call_id)
    if not (pending and isinstance(asked := pending.call.phase, Asked)):
        return
    if (asked.number, pending.call.approvals) != (decision.question, decided.approvals):
        return
    by = Decider(user_id=decided.by, decision_id=decided.id)
    if decided.by == draft.world.user_id:
        if not decision.approved:
            settle(draft, pending, _WITHDRAWN, by=by)
    elif not holds(decided.scopes, asked.question.approver or ""):
        pass
    elif decision.approved:
        edited = None if decision.edited_arguments is None else dump_json(decision.edited_arguments)
        by = replace(by, scopes=decided.scopes)
        add(draft, pending, e.CallApproved(call_id=pending.call.id, edited_arguments=edited, by=by))
        # An edit is checked first, so that the approver hears at once if it is refused.
        _send(draft, pending.call.id, check_only=edited is not None)
    else:
        denied = denials.denied(denials.BY_APPROVER, decision.reason)
        # Their words would otherwise steer a model that acts with the requester's authority.
        settle(draft, pending, denied, by=by, taints=bool(decision.reason))


def take_answer(draft: Draft, pending: Pending, reply: Answer) -> None:
    call = pending.call
    if not isinstance(call.phase, Sent):
        pass
    elif isinstance(reply, Outcome):
        settle(draft, pending, (reply.error == "outcome_unknown" and call.early) or reply)
    elif calls.is_echo(reply, call, call.phase):
        pass
    elif draft.state.is_closing:
        settle(draft, pending, _WITHDRAWN)
    elif isinstance(reply, Cleared):
        _send(draft, call.id)
    elif reply.inquiry:
        settle(draft, pending, _ASKS_USER)
    elif pending.edited_away:
        settle(draft, pending, _WITHDRAWN, tells=False)
    else:
        assert call.shown is not None
        # The requester has no turn to answer in, so whatever the tool asks now is an approver's to decide.
        question = replace(reply, approver=reply.approver or call.shown.question.approver)
        spec = announced(draft.world.toolsets, pending.toolset, call.name)
        add(draft, pending, approvals.asked(draft, pending, call, spec, question))


def withdraw(draft: Draft, which: Iterable[Pending]) -> None:
    """For turns that are edited away or deleted. What has been approved goes on, unless a child has it."""
    for pending in which:
        if isinstance(pending.call.phase, Asked | Delegated):
            settle(draft, pending, _WITHDRAWN, tells=False)


def settle(
    draft: Draft,
    pending: Pending,
    outcome: Outcome,
    *,
    by: Decider | None = None,
    tells: bool = True,
    taints: bool = False,
) -> None:
    call, agent = pending.call, draft.world.agents[pending.agent_version]
    spec = announced(draft.world.toolsets, pending.toolset, call.name)
    key = None if pending.effect == "read" else effect_key(call, spec)
    is_callback = isinstance(call.phase, AwaitsCallback)
    always = is_callback or (isinstance(call.phase, Sent) and call.phase.untrusted)
    taints = taints or taint.by_result(outcome, always=always)
    outcome, shared = shared_state.after(draft.state.shared, outcome)
    settled = e.CallSettled(
        call_id=call.id,
        tool=call.name,
        outcome=outcome,
        by=by,
        taints=taints,
        effect_key=key,
        holds=calls.evidence(draft, agent, call, outcome),
        shared_state=shared,
    )
    if not tells or draft.state.is_closing:
        add(draft, pending, settled)
        return
    # Its id follows from its cause, as it can have only one.
    is_childs = isinstance(call.phase, Delegated) and described(pending)["on"] == "callback"
    origin: Origin = "callback" if is_callback or is_childs else "approval"
    turn, run_id = draft.state.turns + 1, f"{origin}-{call.id}"
    run = e.RunAccepted(
        purpose="ask",
        origin=origin,
        chained=True,
        agent=pending.agent,
        agent_version=pending.agent_version,
        caller=pending.caller,
        traceparent=pending.traceparent,
        sequel=pending.sequel,
    )
    draft.add(run, turn=turn, run_id=run_id)
    add(draft, pending, settled)
    is_edited = call.approved and call.shown and call.shown.unedited_arguments
    told = e.OutcomeTold(
        call_id=call.id,
        tool=call.name,
        outcome=outcome,
        edited_arguments=call.arguments if is_edited else None,
        effect_key=key,
    )
    draft.add(told, turn=turn, run_id=run_id)


def _send(draft: Draft, call_id: str, *, check_only: bool = False) -> None:
    pending, world = draft.state.pending_call(call_id), draft.world
    assert pending is not None
    if (spec := announced(world.toolsets, pending.toolset, pending.call.name)) is None:
        settle(draft, pending, GONE)
    elif why := circuit.why_unavailable(world, ServerTool(pending.toolset, spec)):
        settle(draft, pending, Outcome.failure("unavailable", why))
    else:
        sent = e.CallSent(
            call_id=call_id,
            toolset=pending.toolset,
            effect=spec.effect,
            untrusted=spec.untrusted,
            tainted=draft.state.tainted,
            check_only=check_only and spec.runner_checks,
            deadline=world.now + spec.timeout + world.call_allowance,
            secret=draft.new_secret(),
        )
        add(draft, pending, sent)


def answer_as_pending(
    draft: Draft, call: OpenCall, pending: Pending, *, taints: bool = False, words: str | None = None
) -> None:
    """`words` are a sub-agent's answer so far."""
    shown, is_childs = described(pending), isinstance(pending.call.phase, Delegated)
    # Only that message has been judged for outside content.
    says_tools_words = shown["on"] == "callback" and pending.call.id == call.id and not is_childs
    message = _NOT_RUN if shown["on"] == "approval" and not is_childs else _BEGUN
    for_model = shown | ({"note": message} if says_tools_words else {"message": message})
    for_model |= {"answerSoFar": words} if words else {}
    outcome = Outcome(
        content=dump_json({"pending": shown}), for_model=dump_json({"pending": for_model}), trusted=True
    )
    draft.add(
        e.CallFinished(
            call_id=call.id, tool=call.name, outcome=outcome, pending=pending.call.id, taints=taints
        )
    )


def add(draft: Draft, pending: Pending, entry: e.Entry) -> None:
    draft.add(entry, turn=pending.turn, run_id=pending.run_id)
