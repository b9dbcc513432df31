"""A pending call as clients and models are shown it."""

from typing import Any

from sureloop_platform.locales import iso_time
from sureloop_platform.thread.state import Asked, Pending, Sent


def described(pending: Pending) -> dict[str, Any]:
    call = pending.call
    if isinstance(call.phase, Asked):
        question, expires_at = call.phase.question, call.phase.expires_at
    else:
        # It has been approved, and is with its runner.
        assert call.shown is not None
        assert isinstance(call.phase, Sent)
        question, expires_at = call.shown.question, call.phase.deadline
    message = question.message or question.text
    return {"id": call.question_id, "on": "approval", "message": message, "expiresAt": iso_time(expires_at)}
