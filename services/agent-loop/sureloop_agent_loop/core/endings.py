"""Every way in which a turn ends."""

from sureloop.protocol.failures import StopCode
from sureloop.protocol.record import replace
from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core import calls, children, notices
from sureloop_agent_loop.core.draft import Draft
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import Asked, Queued, Sent
from sureloop_platform.thread.team_state import Delegated
from sureloop_platform.thread.values import Stop


def complete(draft: Draft, answer: str) -> None:
    if draft.turn.steered:
        return  # The user has written since the model began that answer, so it is asked again.
    if shortfall := notices.shortfall(draft.state):
        draft.add(e.NoticeGiven(message_id=draft.new_id("msg"), text=shortfall))
    draft.add(e.RunEnded(status="completed", result=None if draft.agent.output is None else answer))
    draft.add(e.TurnEnded(status="completed"))


def end_unanswered(draft: Draft) -> None:
    draft.add(e.RunEnded(status="completed"))
    draft.add(e.TurnEnded(status="completed"))


def cancel(draft: Draft, run_id: str) -> None:
    if draft.state.turn and run_id in draft.turn.run_ids:
        _halt(draft, Stop())
    for queued in draft.state.queue:
        if queued.run_id == run_id:
            draft.add(e.RunEnded(status="cancelled"), turn=queued.number, run_id=run_id)
            draft.add(e.TurnEnded(status="cancelled"), turn=queued.number, run_id=run_id)


def stop(
    draft: Draft, code: StopCode, message: str | None = None, *, refused: bool = False, objected: bool = False
) -> None:
    locale = draft.turn.caller.locale
    message = notices.own_words(draft.agent, code, locale) or message or notices.stopped(code, locale)
    _halt(draft, Stop(code=code, message=message, refused=refused, objected=objected or refused))


def stop_if_over_budget(draft: Draft) -> bool:
    """Asked before each model call."""
    turn, limits, budget = draft.turn, draft.agent.limits, draft.budget
    if turn.is_out_of_time(draft.world.now):
        stop(draft, "deadline_exceeded")
    elif turn.tool_calls > budget.tool_calls or turn.tokens >= budget.tokens:
        stop(draft, "budget_exceeded")
    elif turn.steps >= limits.steps:
        stop(draft, "step_limit")
    elif turn.unattended > limits.unattended_runs:
        stop(draft, "budget_exceeded", notices.in_language(turn.caller.locale, notices.UNATTENDED))
    return draft.turn.stop is not None


def end_stopped_turn(draft: Draft) -> None:
    stopped = draft.turn.stop
    assert stopped is not None
    # A model that gives up has said why in its own words.
    if stopped.code not in (None, "task_failed"):
        stopped = replace(stopped, message=notices.with_effects(stopped.message, draft.state))
        draft.add(e.NoticeGiven(message_id=draft.new_id("msg"), text=stopped.message))
    draft.add(e.RunEnded(status="failed" if stopped.code else "cancelled", stop=stopped))
    draft.add(e.TurnEnded(status="failed" if stopped.code else "cancelled", refused=stopped.refused))


def give_up_waiting(draft: Draft) -> None:
    """Nobody is there to read an answer, so no model is asked for one."""
    turn = draft.turn
    for call in turn.calls:
        if isinstance(call.phase, Delegated):
            children.abandon(draft, call, "approval_expired", "Nobody answered its question in time.")
            continue
        if isinstance(call.phase, Asked) and call.phase.question.inquiry:
            outcome = Outcome.failure("timeout", "The user never answered the question.")
        elif isinstance(call.phase, Asked):
            outcome = Outcome.failure(
                "approval_expired", "Nobody approved this call in time, so it was not run."
            )
        elif isinstance(call.phase, Queued):
            outcome = calls.NEVER_REACHED
        else:
            outcome = Outcome.failure("timeout", "The app never answered this call.")
        calls.close(draft, call, outcome, guard="approval")
    own = notices.own_words(draft.agent, "approval_expired", turn.caller.locale)
    text = notices.with_effects(own or notices.in_language(turn.caller.locale, notices.EXPIRED), draft.state)
    draft.add(e.NoticeGiven(message_id=draft.new_id("msg"), text=text))
    draft.add(e.TurnEnded(status="cancelled"))


def _halt(draft: Draft, stopped: Stop) -> None:
    """Close all that can be closed now. Calls that runners or children hold are theirs to report on."""
    turn = draft.turn
    if turn.stop:
        return
    if attempt := turn.attempt:
        progress = draft.world.progress
        usage, tokens = progress.usage_of(attempt.model), progress.tokens
        if progress.shown.strip():
            draft.add(
                e.ModelReplied(
                    message_id=attempt.id, text=progress.shown, cut_short=True, usage=usage, tokens=tokens
                )
            )
        else:
            spent = usage if tokens else None
            draft.add(e.AttemptFailed(attempt_id=attempt.id, fault=None, usage=spent, tokens=tokens))
    for call in turn.calls:
        if isinstance(call.phase, Delegated) and turn.waiting:
            children.abandon(draft, call, "cancelled", "The run was stopped.")
        elif not isinstance(call.phase, Sent | Delegated):
            calls.close(draft, call, calls.CANCELLED)
    # A waiting turn's run has had its one ending.
    draft.add(e.TurnEnded(status="cancelled") if turn.waiting else e.StopDecided(stop=stopped))
