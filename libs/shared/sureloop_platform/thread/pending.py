"""A pending call as clients and models are shown it."""

from typing import Any

from sureloop_platform.locales import iso_time
from sureloop_platform.thread.state import Asked, AwaitsCallback, Pending, Sent
from sureloop_platform.thread.team_state import Delegated


def described(pending: Pending) -> dict[str, Any]:
    call = pending.call
    phase, on = call.phase, "approval"
    if isinstance(phase, Delegated):
        assert phase.pending is not None
        return phase.pending
    if isinstance(phase, AwaitsCallback):
        on, message, expires_at = "callback", phase.message, phase.expires_at
    elif isinstance(phase, Asked):
        message, expires_at = phase.question.message or phase.question.text or "", phase.expires_at
    else:
        # It has been approved, and is with its runner.
        assert call.shown is not None
        assert isinstance(phase, Sent)
        message, expires_at = call.shown.question.message or call.shown.question.text or "", phase.deadline
    return {"id": call.question_id, "on": on, "message": message, "expiresAt": iso_time(expires_at)}
