"""The part of the fold that follows calls, from one phase to the next and to their results."""

from sureloop.protocol.record import replace
from sureloop.protocol.values import Inquiry, UserAnswer
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import fold_team
from sureloop_platform.thread import state as s
from sureloop_platform.thread.summaries import gist, past_call
from sureloop_platform.thread.team_state import Delegated
from sureloop_platform.thread.values import Effected, Sequel

# How much of the past a state remembers.
_PAST_CALLS = 100
_EVIDENCE = 200
_UNKNOWN_OUTCOMES = 20
_EFFECTS = 20
_FOUND_TOOLS = 128
# The user knows that these did not run, or an identical call has run, or it is reported as unknown.
_NOT_FAILURES = ("denied", "cancelled", "approval_expired", "repeated_call", "outcome_unknown")

_Move = (
    e.CallQueued
    | e.CallSent
    | e.ApprovalAsked
    | e.CallApproved
    | e.InquiryAnswered
    | e.CallbackAwaited
    | e.CalledBackEarly
    | e.FrontendAsked
)


def move(state: s.State, entry: _Move) -> s.State:
    if pending := state.pending_call(entry.call_id):
        moved = replace(pending, call=_moved(pending.call, entry))
        return replace(state, pending=tuple(moved if other is pending else other for other in state.pending))
    turn = state.current
    calls = tuple(_moved(call, entry) if call.id == entry.call_id else call for call in turn.calls)
    if isinstance(entry, e.CallSent):
        had_effects = turn.had_effects or entry.effect != "read"
        turn = replace(turn, had_effects=had_effects, seconds_left=turn.seconds_left + entry.extra_seconds)
    elif isinstance(entry, e.FrontendAsked):
        # A frontend's tool may do anything.
        turn = replace(turn, had_effects=True)
    return replace(state, turn=replace(turn, calls=calls))


def defer(state: s.State, entry: e.CallDeferred) -> s.State:
    call, turn = state.open_call(entry.call_id), state.current
    assert call is not None
    pending = s.Pending(
        call=call,
        toolset=entry.toolset,
        effect=entry.effect,
        key=entry.key,
        turn=turn.number,
        run_id=turn.run_id,
        agent=turn.agent,
        agent_version=turn.agent_version,
        caller=turn.caller,
        requested_at=turn.requested_at,
        traceparent=turn.traceparent,
        sequel=Sequel(stage=turn.stage, since=turn.since or turn.began_seq),
    )
    return replace(state, pending=(*state.pending, pending), turn=replace(turn, had_effects=True))


def settle(state: s.State, entry: e.CallSettled) -> s.State:
    pending = state.pending_call(entry.call_id)
    assert pending is not None

    def warned(turn: s.Turn) -> s.Turn:
        """It has not been told yet, and may make the same call."""
        if isinstance(child := pending.call.phase, Delegated):
            return fold_team.warned(turn, child.effects)
        if entry.outcome.error == "outcome_unknown":
            return replace(turn, doubted_tools=(*turn.doubted_tools, entry.tool))
        return turn if entry.outcome.error else replace(turn, effect_keys=(*turn.effect_keys, pending.key))

    return replace(
        _remember(fold_team.let_go(state, pending.call), pending.call, entry),
        turn=state.turn and warned(state.turn),
        queue=tuple(map(warned, state.queue)),
        pending=tuple(other for other in state.pending if other is not pending),
        tainted=state.tainted or entry.taints,
    )


def take_over(turn: s.Turn, told: e.OutcomeTold) -> s.Turn:
    """The turn that tells of a call counts it as its own, so its notices do not rest on the model's word."""
    if told.effect_key is None:
        return turn
    call = s.OpenCall(id=told.call_id, name=told.tool, arguments="{}", reply_seq=0, position=0)
    return replace(_count_effect(turn, call, told.effect_key, told.outcome.error), had_effects=True)


def finish(state: s.State, entry: e.CallFinished) -> s.State:
    call, turn = state.open_call(entry.call_id), state.current
    assert call is not None
    is_unknown = entry.outcome.error == "outcome_unknown"
    turn = replace(
        _count_effect(turn, call, entry.effect_key, entry.outcome.error) if entry.effect_key else turn,
        calls=tuple(other for other in turn.calls if other is not call),
        past_calls=(*turn.past_calls, past_call(call, entry.outcome))[-_PAST_CALLS:],
        doubted_tools=turn.doubted_tools + (call.name,) * is_unknown,
    )
    state = state if entry.pending else fold_team.let_go(state, call)
    return replace(_remember(state, call, entry), turn=turn, tainted=state.tainted or entry.taints)


def settle_late(state: s.State, late: e.ResultCameLate) -> s.State:
    unknown = next(unknown for unknown in state.doubts if unknown.call_id == late.call_id)
    effects = tuple(
        replace(effect, certain=True) if effect.call_id == late.call_id else effect
        for effect in state.effects
        if effect.call_id != late.call_id or late.outcome.error is None
    )
    return replace(
        state,
        doubts=tuple(other for other in state.doubts if other is not unknown),
        effects=effects,
        tainted=state.tainted or unknown.untrusted or late.taints,
    )


def _moved(call: s.OpenCall, entry: _Move) -> s.OpenCall:
    match entry:
        case e.CallQueued():
            return replace(call, phase=s.Queued(tainted=entry.tainted, checked=entry.checked))
        case e.CallSent():
            return replace(call, phase=_sent(entry))
        case e.ApprovalAsked():
            return _asked(call, entry)
        case e.CallApproved():
            return _approved(call, entry)
        case e.InquiryAnswered():
            assert isinstance(call.phase, s.Asked)
            inquiry = call.phase.question.inquiry or Inquiry()
            answer = UserAnswer(state=inquiry.state, text=entry.text, begun=inquiry.begun)
            return replace(call, phase=s.Written(), answers=(*call.answers, answer))
        case e.CallbackAwaited():
            return replace(call, phase=s.AwaitsCallback(message=entry.message, expires_at=entry.expires_at))
        case e.CalledBackEarly():
            return replace(call, early=entry.outcome)
        case e.FrontendAsked():
            return replace(call, phase=s.WithFrontend(expires_at=entry.expires_at))


def _sent(entry: e.CallSent) -> s.Sent:
    return s.Sent(
        toolset=entry.toolset,
        effect=entry.effect,
        untrusted=entry.untrusted,
        tainted=entry.tainted,
        check_only=entry.check_only,
        sent_at=entry.at,
        deadline=entry.deadline,
        callback=entry.secret and f"{entry.seq}.{entry.secret}",
    )


def _asked(call: s.OpenCall, entry: e.ApprovalAsked) -> s.OpenCall:
    number = call.shown.number if call.shown else 0
    # After a refused edit it is the same question. After any other approval, or an answer, it is a new one.
    if entry.restored is None:
        number += bool(call.shown) + len(call.answers)
    asked = s.Asked(question=entry.question, expires_at=entry.expires_at, number=number)
    approved = call.approved and entry.question.inquiry is not None
    return replace(call, phase=asked, approved=approved, arguments=entry.restored or call.arguments)


def _approved(call: s.OpenCall, entry: e.CallApproved) -> s.OpenCall:
    edited = entry.edited_arguments
    assert isinstance(call.phase, s.Asked)
    shown = s.Shown(
        question=call.phase.question,
        number=call.phase.number,
        unedited_arguments=edited and call.arguments,
        review=entry.review,
        by=entry.by,
    )
    arguments, approvals = edited or call.arguments, call.approvals + 1
    return replace(
        call, phase=s.Written(), approved=True, approvals=approvals, arguments=arguments, shown=shown
    )


def _count_effect(turn: s.Turn, call: s.OpenCall, key: str, error: str | None) -> s.Turn:
    """A call counts as a retry of one call to the same tool that failed in an earlier reply."""
    unmet = list(turn.unmet)
    earlier = [failed for failed in unmet if failed.tool == call.name and failed.reply_seq < call.reply_seq]
    if earlier and error != "repeated_call":
        unmet.remove(earlier[0])
    if error is None:
        done = turn.done | {call.name: turn.done.get(call.name, 0) + 1}
        turn = replace(turn, done=done, effect_keys=(*turn.effect_keys, key))
    elif error not in _NOT_FAILURES:
        unmet.append(s.Unmet(tool=call.name, reply_seq=call.reply_seq))
    return replace(turn, unmet=tuple(unmet))


def _remember(state: s.State, call: s.OpenCall, entry: e.CallFinished | e.CallSettled) -> s.State:
    """What a finished call means beyond its own turn."""
    error = entry.outcome.error
    if entry.holds is not None:
        evidence = s.Evidence(
            tool=call.name,
            reply_seq=call.reply_seq,
            position=call.position,
            succeeded=error is None,
            holds=entry.holds,
        )
        state = replace(state, evidence=(*state.evidence, evidence)[-_EVIDENCE:])
    if error == "outcome_unknown" and isinstance(call.phase, s.Sent | s.AwaitsCallback):
        untrusted = isinstance(call.phase, s.AwaitsCallback) or call.phase.untrusted
        unknown = s.UnknownOutcome(call_id=call.id, tool=call.name, untrusted=untrusted)
        state = replace(state, doubts=(*state.doubts, unknown)[-_UNKNOWN_OUTCOMES:])
    if entry.effect_key and error in (None, "outcome_unknown"):
        effect = Effected(call_id=call.id, tool=call.name, gist=gist(call.arguments), certain=error is None)
        state = replace(state, effects=(*state.effects, effect)[-_EFFECTS:])
    if isinstance(entry, e.CallFinished) and (found := entry.found_tools):
        earlier = [name for name in state.found_tools if name not in found]
        state = replace(state, found_tools=(*earlier, *found)[-_FOUND_TOOLS:])
    return state
