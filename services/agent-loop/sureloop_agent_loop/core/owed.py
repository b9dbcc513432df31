"""The message that each wait is owed. It is sent until it is answered, so a repeat must be harmless."""

from dataclasses import dataclass

from sureloop.protocol.events import Approval, CallCommand, CancelCall, RunCall, Transcribe
from sureloop.protocol.text import wire_size
from sureloop.protocol.values import Thread
from sureloop_platform.thread.state import OpenCall, State, Turn
from sureloop_platform.thread.waits import (
    OnApprover,
    OnCallback,
    OnChild,
    OnDiscard,
    OnErasure,
    OnFrontend,
    OnRunner,
    OnSpeech,
    OnStaff,
    OnSummary,
    OnUser,
    Wait,
)

# What an event has room for, beside the edited arguments.
_MOST_UNEDITED_BYTES = 128 * 1024


@dataclass(frozen=True)
class ToRunner:
    toolset: str
    command: CallCommand


Owed = ToRunner | Transcribe | OnErasure | OnChild


def owed(thread: Thread, state: State, wait: Wait, public_url: str | None = None) -> Owed | None:
    match wait:
        case OnRunner():
            return ToRunner(wait.sent.toolset, _command(thread, state, wait, public_url))
        case OnSpeech():
            return _transcribe(thread, state.current, wait)
        case OnErasure() | OnChild():
            return wait
        case OnUser() | OnFrontend() | OnApprover() | OnStaff():
            return None  # The gateway reads their questions from the log.
        case OnCallback() | OnSummary() | OnDiscard():
            return None


def clip_id(thread: Thread, turn: Turn, wait: OnSpeech) -> str:
    """A clip that a later turn sends again gets a new id, so that no remembered failure answers it."""
    return f"{thread.key}-{turn.began_seq}-{wait.clip.seq}"


def _transcribe(thread: Thread, turn: Turn, wait: OnSpeech) -> Transcribe:
    return Transcribe(
        thread=thread,
        clip_id=clip_id(thread, turn, wait),
        file=wait.clip.audio.file,
        language=wait.clip.audio.language,
        deadline=wait.expires_at,
        run_id=turn.run_id,
        traceparent=turn.traceparent,
    )


def _command(thread: Thread, state: State, wait: OnRunner, public_url: str | None) -> CallCommand:
    turn, call, sent = state.pending_call(wait.call.id) or state.current, wait.call, wait.sent
    if wait.cancelled:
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
        shared_state=state.shared,
        callback_url=public_url
        and sent.callback
        and f"{public_url}/v1/callbacks/{thread.key}.{sent.callback}",
        can_ask=isinstance(turn, Turn) and call not in turn.hooks,
        answers=call.answers,
        run_id=turn.run_id,
        traceparent=turn.traceparent,
    )


def _approval(call: OpenCall) -> Approval | None:
    if not (call.approved and call.shown):
        return None
    before = call.shown.unedited_arguments
    if call.shown.review:
        # No question has this identity, so the runner asks whatever its tool has to say of the edit.
        return Approval(number=call.approvals, question="", edited=before is not None)
    by = call.shown.by
    return Approval(
        by=by.user_id if by else None,
        scopes=by.scopes if by else (),
        number=call.approvals,
        question=call.shown.question.identity,
        edited=before is not None,
        unedited_arguments=before if wire_size(before or "") <= _MOST_UNEDITED_BYTES else None,
    )
