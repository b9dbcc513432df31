"""The approvals inbox."""

import json
from contextlib import suppress
from typing import Any, Literal, Self

from fastapi import APIRouter, Request, Response

from sureloop.protocol.text import clean_text
from sureloop.protocol.values import Question, Thread, Why
from sureloop.runtime import clock
from sureloop.runtime.errors import Outage
from sureloop_gateway.auth import User
from sureloop_gateway.body import Wire, documented, read_json, validated
from sureloop_gateway.gateway import promptly, throttle
from sureloop_gateway.inbox import Approval, Inbox
from sureloop_gateway.pages import Limit, fitting, next_cursor, place_of
from sureloop_gateway.routes.dependencies import RoomForAPage, TheGateway, TheUser
from sureloop_gateway.runs.deciding import closed, decide
from sureloop_gateway.runs.run_input import MAX_EDIT_BYTES, Verdict
from sureloop_platform.http.problems import Problem
from sureloop_platform.locales import iso_time
from sureloop_platform.users.ids import subject_of

router = APIRouter(tags=["approvals"])


class ApprovalSummary(Wire):
    id: str
    tool: str
    arguments: dict[str, Any]
    message: str | None
    # All that a person should read, with why they are asked.
    text: str | None
    # Its parts, for a frontend that lays the question out by itself.
    tool_message: str | None
    refusal: str | None
    why: Why
    card: dict[str, Any] | None
    # Null for the user's own interrupt.
    approver: str | None
    # Only for its own user. An approver sees the call, not the thread.
    thread_id: str | None
    requested_by: str
    requested_at: str
    expires_at: str
    status: Literal["waiting", "approved", "denied", "withdrawn", "expired"]
    decided_by: str | None
    decided_at: str | None

    @classmethod
    def of(cls, row: Approval, reader: User) -> Self:
        question, thread = (
            Question.model_validate_json(row.question),
            Thread(user_id=row.user_id, id=row.thread_id),
        )
        return cls(
            id=row.id,
            tool=row.tool,
            arguments=json.loads(row.arguments),
            message=question.message or question.text,
            text=question.text,
            tool_message=question.message,
            refusal=question.refusal,
            why=question.why,
            card=question.card,
            approver=question.approver,
            thread_id=row.thread_id if row.user_id == reader.id and not thread.is_child else None,
            requested_by=subject_of(row.user_id),
            requested_at=iso_time(row.requested_at),
            expires_at=iso_time(row.expires_at),
            status=row.status,
            decided_by=row.decided_by and subject_of(row.decided_by),
            decided_at=None if row.waiting else iso_time(row.changed_at),
        )


class ApprovalPage(Wire):
    approvals: list[ApprovalSummary]
    next_cursor: str | None


class InboxVerdict(Verdict, extra="forbid"):
    """A misspelt `editedArgs` must not approve the call as it stands."""


@router.get("/v1/approvals")
async def list_approvals(
    gateway: TheGateway,
    user: TheUser,
    _: RoomForAPage,
    status: Literal["waiting", "decided"] = "waiting",
    cursor: str = "",
    limit: Limit = 50,
) -> ApprovalPage:
    """Those that the caller may decide, their own interrupts included. The latest to change come first."""
    inbox = Inbox(gateway.ports.database, user)
    async with promptly():
        places = await inbox.places(waiting=status == "waiting", before=place_of(cursor), limit=limit + 1)
        limit = fitting([place.size for place in places], limit)
        rows = await inbox.whole([place.id for place in places[:limit]])
    return ApprovalPage(
        approvals=[ApprovalSummary.of(row, user) for row in rows if row.waiting == (status == "waiting")],
        next_cursor=next_cursor(places, limit, lambda place: (place.changed_at, place.id)),
    )


@router.post(
    "/v1/approvals/{approval_id}",
    openapi_extra=documented(InboxVerdict),
    responses={202: {"description": "The tool has yet to check the edit. If it refuses, this waits again."}},
)
async def decide_approval(
    approval_id: str, request: Request, response: Response, gateway: TheGateway, user: TheUser
) -> ApprovalSummary:
    """The first decision wins. Whoever asked for a pending call can only withdraw it."""
    inbox = Inbox(gateway.ports.database, user)
    verdict = validated(InboxVerdict, await read_json(request, 4 * MAX_EDIT_BYTES))
    await throttle(gateway, f"decisions:{user.id}", "make {} decisions")
    row = await _find(inbox, approval_id)
    if not row.waiting:
        raise closed(expired=row.status == "expired")
    if not await decide(gateway, user, Thread(user_id=row.user_id, id=row.thread_id), row.id, verdict):
        response.status_code = 202
    # The decision stands, so neither an outage nor its thread's deletion may turn this into an error.
    with suppress(Outage, Problem):
        return ApprovalSummary.of(await _find(inbox, approval_id), user)
    return _as_decided(row, user, verdict)


def _as_decided(row: Approval, user: User, verdict: Verdict) -> ApprovalSummary:
    summary = ApprovalSummary.of(row, user)
    refused = "withdrawn" if row.approver and row.user_id == user.id else "denied"
    changes: dict[str, Any] = {"decided_by": subject_of(user.id), "decided_at": iso_time(clock.now())}
    if verdict.approved and verdict.edited_args is not None:
        changes["arguments"] = verdict.edited_args
    return summary.model_copy(update=changes | {"status": "approved" if verdict.approved else refused})


async def _find(inbox: Inbox, approval_id: str) -> Approval:
    async with promptly():
        if row := await inbox.find(clean_text(approval_id)):
            return row
    raise Problem(404, "approval_not_found", "You have no approval with this id.", field="id")
