"""What the platform did, as a case's steps say it. Recording and playing both go by this."""

import json

from sureloop_platform.cases.steps import Json
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import Sent, State


def observed(before: State, entry: e.Entry) -> Json | None:
    call = before.any_call(getattr(entry, "call_id", ""))
    match entry:
        case e.ApprovalAsked() if call and not entry.question.inquiry:
            why = entry.question.why
            # A sibling's write may be the reason, and a replay must then know of which call.
            alike = [it for it in before.turn.calls if it.arguments == call.arguments] if before.turn else []
            is_below = (
                why == "repeat" and before.parent and call in [it for it in alike if it.name == call.name][:1]
            )
            known = {"arguments": json.loads(call.arguments)} if is_below else {}
            return {"asks": call.name, "why": why, **known}
        case e.CallFinished() if call and entry.guard and not isinstance(call.phase, Sent):
            return None if before.current.waiting else {"refuses": entry.tool, "error": entry.outcome.error}
        case e.CallFinished(tool="load_skill") if entry.outcome.error == "invalid_arguments":
            return {"refuses": entry.tool, "error": entry.outcome.error}
        case e.CallSettled() if (
            call and entry.outcome.error == "unavailable" and call.phase.kind == "written"
        ):
            return {"refuses": entry.tool, "error": "unavailable"}
        case e.AnswerWithheld():
            return {"withholds": entry.guard}
        case e.RunEnded() if before.parent is None and not before.dismissed:
            return {"ends": (entry.stop and entry.stop.code) or entry.status}
        case _:
            return None
