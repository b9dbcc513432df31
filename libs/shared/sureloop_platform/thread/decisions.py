"""What the guards decided, as the timeline shows it and the metrics count it."""

from collections.abc import Iterator
from typing import NamedTuple

from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t


class GuardDecision(NamedTuple):
    guard: str
    decision: str
    reason: str | None = None
    call_id: str | None = None


def decisions_in(entry: e.Entry) -> Iterator[GuardDecision]:
    match entry:
        case e.AttemptFailed() if entry.fault:
            yield GuardDecision("provider", "try_again" if entry.retry else "give_up", entry.fault)
        case e.ModelReplied():
            if entry.window:
                yield GuardDecision("context", "trimmed" if entry.window.is_trimmed else "restored")
            yield from (
                GuardDecision("arguments", "repaired", c.repair, c.id) for c in entry.calls if c.repair
            )
        case e.ApprovalAsked() if entry.question.inquiry:
            yield GuardDecision("question", "asked", call_id=entry.call_id)
        case e.CallbackAwaited():
            yield GuardDecision("callback", "awaited", call_id=entry.call_id)
        case e.UserSaid(steers=True):
            yield GuardDecision("busy", "steered")
        case e.ApprovalAsked():
            decision = "asked" if entry.restored is None else "edit_refused"
            guard = "approver" if entry.question.approver else "approval"
            yield GuardDecision(guard, decision, entry.question.why, entry.call_id)
        case e.CallApproved():
            decision = "approved" if entry.edited_arguments is None else "edited"
            yield GuardDecision("approver" if entry.by else "approval", decision, call_id=entry.call_id)
        case e.CallSettled() if entry.outcome.error in ("denied", "approval_expired", "cancelled"):
            yield GuardDecision("approver", entry.outcome.error, call_id=entry.call_id)
        case e.TextChecked():
            guard = "input_check" if entry.held == "input" else "output_check"
            yield GuardDecision(guard, entry.verdict, call_id=entry.call_id)
        case e.CallQueued(checked=False):
            yield GuardDecision("order", "queued", call_id=entry.call_id)
        case e.CallFinished() if entry.guard or entry.outcome.error == "denied":
            yield GuardDecision(entry.guard or "approval", entry.outcome.error or "", call_id=entry.call_id)
        case e.PresenceChanged():
            yield GuardDecision("disconnect", "left" if entry.left else "attached")
        case t.ChildStarted():
            yield GuardDecision("subagent", "started", call_id=entry.child.id)
        case t.Dismissed():
            yield GuardDecision("subagent", "dismissed")
        case t.HandedOff():
            yield GuardDecision("handoff", "transferred", entry.agent)
        case t.HandedToStaff():
            yield GuardDecision("staff", "handed")
        case t.StaffSaid():
            yield GuardDecision("staff", entry.what)
        case e.SummaryWritten():
            yield GuardDecision("summary", "written")
        case e.SummaryFailed():
            yield GuardDecision("summary", "failed", entry.fault)
        case e.AnswerWithheld():
            # What is said of a misfit quotes it, and users may read the timeline.
            yield GuardDecision(entry.guard, "withheld", entry.missing if entry.guard == "finish" else None)
        case _:
            pass
