"""What a state still owes, and when to look at it again. Doing any of it twice is harmless."""

from sureloop.protocol.events import Approval, CallCommand, CancelCall, RunCall, Transcribe
from sureloop.protocol.text import wire_size
from sureloop.protocol.values import Thread
from sureloop_platform.thread.state import Asked, Clip, OpenCall, Sent, State, Turn, WithFrontend

RESEND_SECONDS = 3
# How long a stopped turn waits for runners to say what became of their calls.
CANCEL_SECONDS = 5
_ERASE_AGAIN_SECONDS = 5
# What an event has room for, beside the edited arguments.
_MOST_UNEDITED_BYTES = 128 * 1024


def pending_calls(thread: Thread, state: State) -> list[tuple[str, CallCommand]]:
    """The commands that runners are owed, each with its toolset."""
    turn = state.turn
    if turn is None:
        return []
    return [
        (call.phase.toolset, _command(thread, turn, call, call.phase))
        for call in turn.calls
        if isinstance(call.phase, Sent)
    ]


def clips_with_asr(thread: Thread, state: State) -> dict[str, Clip]:
    """By id. One that is sent anew gets a new id, so that no remembered failure answers it."""
    if state.turn is None or state.turn.speech.deadline is None:
        return {}
    return {f"{thread.key}-{state.turn.began_seq}-{clip.seq}": clip for clip in state.turn.speech.clips}


def pending_speech(thread: Thread, state: State) -> list[Transcribe]:
    if (turn := state.turn) is None or (deadline := turn.speech.deadline) is None:
        return []
    return [
        Transcribe(
            thread=thread,
            clip_id=clip_id,
            file=clip.audio.file,
            language=clip.audio.language,
            deadline=deadline,
            run_id=turn.run_id,
            traceparent=turn.traceparent,
        )
        for clip_id, clip in clips_with_asr(thread, state).items()
    ]


def due_at(state: State, now: float, lease_until: float) -> float | None:
    turn = state.turn
    erasure = [now + _ERASE_AGAIN_SECONDS] if has_erasure_to_do(state) else []
    if turn is None or turn.waiting:
        return min([*erasure, *([wait_expires_at(turn)] if turn else [])], default=None)
    if turn.attempt:
        return lease_until
    if turn.speech.deadline:
        return now + RESEND_SECONDS
    deadlines = [call_expires_at(turn, call.phase) for call in turn.calls if isinstance(call.phase, Sent)]
    next_move = min(now + RESEND_SECONDS, *deadlines) if deadlines else turn.retry.not_before
    # A deadline that has passed and was not enforced is looked at again soon, but not in a tight loop.
    soonest = now + 1 if deadlines and min(deadlines) <= now else now
    return max(soonest, next_move if turn.stop else min(next_move, now + seconds_left(turn, now)))


def log_is_to_be_erased(state: State) -> bool:
    return state.deleting and state.turn is None


def has_erasure_to_do(state: State) -> bool:
    return log_is_to_be_erased(state) or bool(state.unerased)


def seconds_left(turn: Turn, now: float) -> float:
    until = turn.speech.sent_at or now
    return turn.seconds_left - (0 if turn.running_since is None else until - turn.running_since)


def time_is_up(turn: Turn, now: float) -> bool:
    return not turn.waiting and seconds_left(turn, now) <= 0


def wait_expires_at(turn: Turn) -> float:
    return min(call.phase.expires_at for call in turn.calls if isinstance(call.phase, Asked | WithFrontend))


def call_expires_at(turn: Turn, sent: Sent) -> float:
    return min(sent.deadline, turn.stop_at + CANCEL_SECONDS) if turn.stop else sent.deadline


def _approval(call: OpenCall) -> Approval | None:
    if not (call.approved and call.shown):
        return None
    before = call.shown.unedited_arguments
    return Approval(
        number=call.approvals,
        question=call.shown.question.identity,
        edited=before is not None,
        unedited_arguments=before if wire_size(before or "") <= _MOST_UNEDITED_BYTES else None,
    )


def _command(thread: Thread, turn: Turn, call: OpenCall, sent: Sent) -> CallCommand:
    if turn.stop:
        return CancelCall(
            thread=thread, call_id=call.id, tool=call.name, effect=sent.effect, traceparent=turn.traceparent
        )
    return RunCall(
        thread=thread,
        call_id=call.id,
        tool=call.name,
        effect=sent.effect,
        arguments=call.arguments,
        caller=turn.caller,
        requested_at=turn.requested_at,
        deadline=sent.deadline,
        approved=call.approved,
        approval=_approval(call),
        tainted=sent.tainted,
        check_only=sent.check_only,
        run_id=turn.run_id,
        traceparent=turn.traceparent,
    )
