"""The rows of the approvals inbox that an entry leads to."""

from collections.abc import Iterator
from typing import Any

from sureloop.protocol.record import replace
from sureloop.protocol.text import dump_json
from sureloop.protocol.values import Question, Thread
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from sureloop_platform.thread.state import Asked, State
from sureloop_platform.thread.values import OpenQuestion
from sureloop_platform.users.ids import tenant_of

Row = dict[str, Any]
AboutCall = e.CallSent | e.ApprovalAsked | e.CallApproved | e.CallFinished | e.CallSettled | e.ResultCameLate
AboutQuestion = AboutCall | t.ChildReported | t.ChildAnswered
_STATUSES = {"denied": "denied", "approval_expired": "expired"}


def approval_rows(thread: Thread, before: State, entry: AboutQuestion, after: State) -> Iterator[Row]:
    """For the questions that this entry asks or closes. A child's for the user are its root's."""
    if isinstance(entry, AboutCall):
        yield from (
            it for it in _approval(thread, before, entry, after) if it["approver"] or not thread.is_child
        )
    if not (thread.is_child or isinstance(entry, e.CallSent | e.ApprovalAsked | e.CallApproved)):
        yield from _relayed(thread, before, entry, after)


def _relayed(thread: Thread, before: State, entry: AboutQuestion, after: State) -> Iterator[Row]:
    old, new = (
        {
            it.id: it
            for it in (state.turn.questions if state.turn else ())
            if it.path and not it.question.inquiry
        }
        for state in (before, after)
    )
    decisions = (
        {it.call_id: it for it in entry.answers.decisions} if isinstance(entry, t.ChildAnswered) else {}
    )
    refuses = decisions or (isinstance(entry, t.ChildAnswered) and entry.answers.closes_all)
    error = entry.outcome.error if isinstance(entry, e.CallFinished) else "denied" if refuses else None
    for asked in (it for id_, it in (old | new).items() if (id_ in old) != (id_ in new)):
        status = "waiting" if asked.id in new else _STATUSES.get(error or "", "withdrawn")
        if (decision := decisions.get(asked.call_id)) and decision.approved:
            status, edited = "approved", decision.edited_arguments
            asked = replace(asked, arguments=asked.arguments if edited is None else dump_json(edited))
        yield _approval_row(
            thread, asked, entry, status, thread.user_id if status in ("approved", "denied") else None
        )


def _approval(thread: Thread, before: State, entry: AboutCall, after: State) -> Iterator[Row]:
    call, now = before.any_call(entry.call_id), after.any_call(entry.call_id)
    status, decided_by = "waiting", None
    if isinstance(entry, e.ApprovalAsked):
        call = now
    elif now and isinstance(now.phase, Asked):
        return
    elif isinstance(entry, e.CallApproved):
        status, decided_by = "approved", entry.by.user_id if entry.by else thread.user_id
    elif isinstance(entry, e.CallFinished | e.CallSettled):
        status, decided_by = _STATUSES.get(entry.outcome.error or "", "withdrawn"), refuser(thread, entry)
    if call and isinstance(call.phase, Asked) and not call.phase.question.inquiry:
        asked = replace(call.questions[0], arguments=(now or call).arguments)
        yield _approval_row(thread, asked, entry, status, decided_by)


def _approval_row(
    thread: Thread, asked: OpenQuestion, entry: e.Entry, status: str, decided_by: str | None
) -> Row:
    question = _without_refusal(asked.question) if status == "approved" else asked.question
    return whose(thread) | {
        "id": asked.id,
        "approver": question.approver or "",
        "tool": asked.tool,
        "arguments": asked.arguments,
        "question": question.model_dump_json(exclude_none=True),
        "requested_at": entry.at,
        "expires_at": asked.expires_at,
        "status": status,
        "waiting": status == "waiting",
        "decided_by": decided_by,
        "changed_at": entry.at,
    }


def _without_refusal(question: Question) -> Question:
    """After a refused edit, the first line of its text says that nothing was done."""
    if not question.refusal:
        return question
    return replace(question, refusal=None, text=(question.text or "").partition("\n")[2])


def refuser(thread: Thread, entry: AboutCall) -> str | None:
    if isinstance(entry, e.CallSettled):
        return entry.by.user_id if entry.by else None
    return thread.user_id if isinstance(entry, e.CallFinished) and entry.outcome.error == "denied" else None


def whose(thread: Thread) -> Row:
    return {"tenant": tenant_of(thread.user_id), "user_id": thread.user_id, "thread_id": thread.id}
