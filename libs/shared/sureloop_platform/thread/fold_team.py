"""The part of the fold that follows sub-agents, handoffs and staff."""

from collections import Counter
from collections.abc import Callable, Sequence

from sureloop.protocol.record import replace
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import state as s
from sureloop_platform.thread import team_entries as t
from sureloop_platform.thread.team_state import Delegated, Handoff, WithStaff
from sureloop_platform.thread.values import Budget, Effected, Retry

_EFFECTS = 20
_HANDOFFS = 20
_NEWS = e.RunEnded | e.TurnEnded | e.CallSettled | e.CallbackAwaited | t.ChildReported | t.SubagentBegan


def apply(state: s.State, entry: t.TeamEntry) -> s.State:
    match entry:
        case t.ChildStarted():
            phase = Delegated(
                child=entry.child,
                agent_version=entry.agent_version,
                budget=entry.budget,
                tainted=entry.tainted,
            )
            turn = state.current
            calls = tuple(replace(it, phase=phase) if it.id == entry.child.id else it for it in turn.calls)
            return replace(state, turn=replace(turn, calls=calls))
        case t.ChildReported():
            return _take_report(state, entry)
        case t.ChildAnswered():
            turn = replace(state.current, seconds_left=state.current.seconds_left + entry.extra_seconds)
            return _change_child(replace(state, turn=turn), entry.child.id, lambda it: _answered(it, entry))
        case t.Dismissed():
            return replace(state, dismissed=True, news=entry.seq)
        case t.SubagentCalled() | t.SubagentGotResult():
            return _change_child(state, entry.path[0].id, lambda it: _showing(it, entry))
        case t.SubagentBegan() | t.SubagentEnded():
            return state
        case t.HandedOff():
            return _handed_off(state, entry)
        case t.HandedToStaff():
            return _handed_to_staff(state, entry)
        case t.StaffSaid():
            return _take_staff_word(state, entry)


def is_news(state: s.State, entry: e.Entry) -> bool:
    """Whether a child's parent should hear of it. `state` is from before it."""
    if isinstance(entry, e.CallFinished) and (call := state.open_call(entry.call_id)):
        return bool(call.shown or call.answers or call.questions)
    if isinstance(entry, e.CallApproved | e.ApprovalAsked):
        return state.pending_call(entry.call_id) is not None
    return isinstance(entry, _NEWS)


def let_go(state: s.State, call: s.OpenCall) -> s.State:
    """The call has its result. A child that has not ended must now be stopped."""
    if isinstance(child := call.phase, Delegated) and child.status != "over":
        return replace(state, dismissing=(*state.dismissing, child))
    return state


def warned(turn: s.Turn, effects: Sequence[Effected], keys: Sequence[str] = ()) -> s.Turn:
    """So that it repeats none of a child's effects unasked."""
    return replace(
        turn,
        effect_keys=(*turn.effect_keys, *keys, *(it.key for it in effects if it.key)),
        doubted_tools=(*turn.doubted_tools, *(it.tool for it in effects if not it.certain)),
    )


def begin_turn(state: s.State, began: e.TurnBegan) -> s.State:
    turn = state.current
    if began.agent and began.agent_version:
        turn = replace(turn, agent=began.agent, agent_version=began.agent_version)
    is_kept = turn.origin != "user" or turn.agent == state.handoffs[-1].target
    return replace(state, turn=turn, agent=turn.agent, handoffs=state.handoffs if is_kept else ())


def undo_handoffs(state: s.State, run: e.RunAccepted) -> s.State:
    """Those of the turns that an edit or a new answer replaces."""
    first = run.edit.turn if run.edit else run.turn
    return replace(state, handoffs=tuple(it for it in state.handoffs if it.turn < first))


def end_turn_with_staff(state: s.State, staff: WithStaff, ended: e.TurnEnded) -> s.State:
    turn = state.turn
    if turn is None or turn.number != ended.turn or turn.steps or turn.origin == "staff":
        return state
    if turn.origin == "user":
        return replace(state, staff=replace(staff, awaits_reply=True))
    staff = replace(
        staff, missed=True, agent=turn.agent, agent_version=turn.agent_version, caller=turn.caller
    )
    return replace(state, staff=staff)


def _take_report(state: s.State, report: t.ChildReported) -> s.State:
    state = replace(
        state, tainted=state.tainted or report.taints, effects=(*state.effects, *report.effects)[-_EFFECTS:]
    )
    if state.open_call(report.call_id):
        # An edit that has stopped the turn waits in the queue, and was stored before this was known.
        unknown = report.effects if state.current.stop else ()
        queue = tuple(warned(it, unknown) for it in state.queue)
        state = replace(state, turn=_take_over(state.current, report), queue=queue)
    else:
        turn = state.turn and warned(state.turn, report.effects)
        state = replace(state, turn=turn, queue=tuple(warned(it, report.effects) for it in state.queue))
    state = _change_child(state, report.call_id, lambda child: _reported(child, report))
    return replace(state, dismissing=tuple(it for it in state.dismissing if it.status != "over"))


def _take_over(turn: s.Turn, report: t.ChildReported) -> s.Turn:
    """The turn counts its child's calls as its own, so its notices do not rest on either model's word."""
    done = Counter(it.tool for it in report.effects if it.certain)
    unmet = list(turn.unmet)
    for tool in done.elements():
        if retried := next((it for it in unmet if it.tool == tool), None):
            unmet.remove(retried)
    return replace(
        warned(turn, report.effects, report.pending_keys),
        tokens=turn.tokens + report.spent.tokens,
        tool_calls=turn.tool_calls + report.spent.tool_calls,
        had_effects=turn.had_effects or bool(report.effects),
        done=dict(Counter(turn.done) + done),
        doubted_below=(*turn.doubted_below, *(it.tool for it in report.effects if not it.certain)),
        unmet=(*unmet, *(s.Unmet(tool=tool, reply_seq=report.seq) for tool in report.failed)),
    )


def _reported(child: Delegated, report: t.ChildReported) -> Delegated:
    left, spent = child.budget, report.spent
    return replace(
        child,
        budget=Budget(tokens=left.tokens - spent.tokens, tool_calls=left.tool_calls - spent.tool_calls),
        seen=report.through,
        status=report.status,
        # While it acts on one answer, its other questions stay open.
        questions=child.questions if report.status == "running" else report.questions,
        paused_seq=report.paused_seq,
        effects=(*child.effects, *report.effects),
        pending=report.pending or child.pending,
        pending_keys=tuple(dict.fromkeys((*child.pending_keys, *report.pending_keys))),
    )


def _answered(child: Delegated, entry: t.ChildAnswered) -> Delegated:
    decided = {it.call_id for it in entry.answers.decisions}
    left = tuple(it for it in child.questions if not (entry.answers.closes_all or it.call_id in decided))
    return replace(child, status="running", questions=left, answers=entry.answers)


def _showing(child: Delegated, entry: t.SubagentCalled | t.SubagentGotResult) -> Delegated:
    if isinstance(entry, t.SubagentCalled):
        return replace(child, shown=child.shown | {entry.call.id: entry.path})
    return replace(child, shown={id_: path for id_, path in child.shown.items() if id_ != entry.call_id})


def _change_child(state: s.State, call_id: str, change: Callable[[Delegated], Delegated]) -> s.State:
    def changed(call: s.OpenCall) -> s.OpenCall:
        if call.id == call_id and isinstance(call.phase, Delegated):
            return replace(call, phase=change(call.phase))
        return call

    return replace(
        state,
        turn=state.turn and replace(state.turn, calls=tuple(map(changed, state.turn.calls))),
        pending=tuple(replace(it, call=changed(it.call)) for it in state.pending),
        dismissing=tuple(change(it) if it.child.id == call_id else it for it in state.dismissing),
    )


def _handed_off(state: s.State, entry: t.HandedOff) -> s.State:
    handoff = Handoff(turn=entry.turn, source=state.current.agent, target=entry.agent)
    turn = replace(
        state.current,
        agent=entry.agent,
        agent_version=entry.agent_version,
        stage=0,
        refusals=0,
        retry=Retry(),
        context_calls=None,
    )
    return replace(state, turn=turn, agent=entry.agent, handoffs=(*state.handoffs, handoff)[-_HANDOFFS:])


def _handed_to_staff(state: s.State, entry: t.HandedToStaff) -> s.State:
    turn = state.current
    staff = WithStaff(
        id=entry.handover_id,
        reason=entry.reason,
        handed_at=entry.at,
        seconds=entry.seconds,
        expires_at=entry.at + entry.seconds,
        agent=turn.agent,
        agent_version=turn.agent_version,
        caller=turn.caller,
    )
    return replace(state, staff=staff)


def _take_staff_word(state: s.State, said: t.StaffSaid) -> s.State:
    is_reply, staff = said.what == "reply", state.staff
    return replace(
        state,
        staff=replace(staff, awaits_reply=False, expires_at=said.at + staff.seconds)
        if staff and is_reply
        else None,
        queue=tuple(
            replace(it, needs_answer=said.resumes) if it.number == said.turn else it for it in state.queue
        ),
        tail=s.Tail(id=said.message_id, characters=len(said.text)),
        # Their words would otherwise steer a model that acts with the user's authority.
        tainted=state.tainted or is_reply,
    )
