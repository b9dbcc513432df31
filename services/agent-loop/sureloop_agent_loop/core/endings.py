"""Every way in which a turn ends."""

from sureloop.protocol.failures import StopCode
from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core import calls, notices
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.pending import time_is_up, wait_expires_at
from sureloop_platform.thread.entries import (
    AttemptFailed,
    ModelReplied,
    NoticeGiven,
    RunEnded,
    Stop,
    StopDecided,
    TurnEnded,
    Usage,
)
from sureloop_platform.thread.state import Asked, Queued, Sent


def complete(draft: Draft) -> None:
    if shortfall := notices.shortfall(draft.state):
        draft.add(NoticeGiven(message_id=draft.new_id("msg"), text=shortfall))
    draft.add(RunEnded(status="completed"))
    draft.add(TurnEnded(status="completed"))


def cancel(draft: Draft, run_id: str) -> None:
    if draft.state.turn and run_id in draft.turn.run_ids:
        _halt(draft, Stop())
    for queued in draft.state.queue:
        if queued.run_id == run_id:
            draft.add(RunEnded(status="cancelled"), turn=queued.number, run_id=run_id)
            draft.add(TurnEnded(status="cancelled"), turn=queued.number, run_id=run_id)


def stop(
    draft: Draft, code: StopCode, message: str | None = None, *, refused: bool = False, objected: bool = False
) -> None:
    message = message or notices.stopped(code, draft.turn.caller.locale)
    _halt(draft, Stop(code=code, message=message, refused=refused, objected=objected or refused))


def stop_if_over_budget(draft: Draft) -> bool:
    """Asked before each model call."""
    turn, limits = draft.turn, draft.agent.limits
    if time_is_up(turn, draft.world.now):
        stop(draft, "deadline_exceeded")
    elif turn.tool_calls > limits.tool_calls or turn.tokens >= limits.tokens:
        stop(draft, "budget_exceeded")
    elif turn.steps >= limits.steps:
        stop(draft, "step_limit")
    return draft.turn.stop is not None


def end_stopped_turn(draft: Draft) -> None:
    stopped = draft.turn.stop
    assert stopped is not None
    # A model that gives up has said why in its own words.
    if stopped.code not in (None, "task_failed"):
        stopped = stopped.model_copy(update={"message": notices.with_effects(stopped.message, draft.state)})
        draft.add(NoticeGiven(message_id=draft.new_id("msg"), text=stopped.message))
    draft.add(RunEnded(status="failed" if stopped.code else "cancelled", stop=stopped))
    draft.add(TurnEnded(status="failed" if stopped.code else "cancelled", refused=stopped.refused))


def expire_wait(draft: Draft) -> bool:
    """Nobody is there to read an answer, so no model is asked for one."""
    turn = draft.state.turn
    if turn is None or not turn.waiting or wait_expires_at(turn) > draft.world.now:
        return False
    for call in turn.calls:
        if isinstance(call.phase, Asked):
            outcome = Outcome.failure(
                "approval_expired", "Nobody approved this call in time, so it was not run."
            )
        elif isinstance(call.phase, Queued):
            outcome = calls.NEVER_REACHED
        else:
            outcome = Outcome.failure("timeout", "The app never answered this call.")
        calls.close(draft, call, outcome, guard="approval")
    text = notices.with_effects(notices.expired(turn.caller.locale), draft.state)
    draft.add(NoticeGiven(message_id=draft.new_id("msg"), text=text))
    draft.add(TurnEnded(status="cancelled"))
    return True


def _halt(draft: Draft, stopped: Stop) -> None:
    """Close all that can be closed now. Calls that runners hold are theirs to report on."""
    turn = draft.turn
    if turn.stop:
        return
    if attempt := turn.attempt:
        if (seen := draft.world.partial_text).strip():
            draft.add(
                ModelReplied(
                    message_id=attempt.id, text=seen, cut_short=True, usage=Usage(model=attempt.model)
                )
            )
        else:
            draft.add(AttemptFailed(attempt_id=attempt.id, fault=None))
    for call in turn.calls:
        if not isinstance(call.phase, Sent):
            calls.close(draft, call, calls.CANCELLED)
    # A waiting turn's run has had its one ending.
    draft.add(TurnEnded(status="cancelled") if turn.waiting else StopDecided(stop=stopped))
