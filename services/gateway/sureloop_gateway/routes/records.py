"""An administrator's lists: the audit, and users' feedback."""

import json
from collections.abc import Sequence
from typing import Any, Literal, Self

from sqlalchemy import Column, Row, Select, func, select, tuple_

from sureloop.protocol.text import clean_text
from sureloop_gateway.body import Wire
from sureloop_gateway.gateway import Gateway, promptly
from sureloop_gateway.pages import Limit, fitting, next_cursor, place_of, time_of
from sureloop_gateway.routes.administrators import TheAdmin, admin_router
from sureloop_gateway.routes.dependencies import RoomForAPage, TheGateway
from sureloop_platform.db.tables import audit, feedback
from sureloop_platform.locales import iso_time
from sureloop_platform.users.ids import subject_of, tenant_of, user_id_of

router = admin_router()


class AuditedCall(Wire):
    id: str
    tool: str
    # Null for a command.
    agent: str | None
    arguments: dict[str, Any] | None
    requested_by: str
    approved_by: str | None
    denied_by: str | None
    outcome: str
    at: str

    @classmethod
    def of(cls, row: Row[Any]) -> Self:
        arguments = json.loads(row.arguments or "null")
        decider = row.decided_by and subject_of(row.decided_by)
        return cls(
            id=row.id,
            tool=row.tool,
            agent=row.agent,
            arguments={"user": subject_of(row.about), **(arguments or {})} if row.about else arguments,
            requested_by=subject_of(row.user_id),
            approved_by=None if row.outcome == "denied" else decider,
            denied_by=decider if row.outcome == "denied" else None,
            outcome=row.outcome,
            at=iso_time(row.at),
        )


class AuditPage(Wire):
    calls: list[AuditedCall]
    next_cursor: str | None


class Rating(Wire):
    user: str
    thread_id: str
    message_id: str
    agent: str
    rating: Literal["up", "down"]
    comment: str | None
    at: str


class FeedbackPage(Wire):
    feedback: list[Rating]
    next_cursor: str | None


@router.get("/audit")
async def list_audit(
    gateway: TheGateway,
    admin: TheAdmin,
    _: RoomForAPage,
    user: str = "",
    tool: str = "",
    since: str = "",
    cursor: str = "",
    limit: Limit = 50,
) -> AuditPage:
    """Calls with effects, and administrators' and operators' commands. The newest come first."""
    tenant, size = tenant_of(admin.id), func.coalesce(func.length(audit.c.arguments), 0)
    query = select(audit.c.at, audit.c.id, size.label("size")).filter_by(tenant=tenant)
    if user:
        query = query.filter_by(user_id=user_id_of(tenant, clean_text(user)))
    if tool:
        # As an expression, so that the planner starts from the user's rows, which are fewer.
        query = query.where((audit.c.tool + "" if user else audit.c.tool) == clean_text(tool))
    if (earliest := time_of(since, "since")) is not None:
        query = query.where(audit.c.at >= earliest)
    places = await _rows(gateway, _page(query, (audit.c.at, audit.c.id), cursor, limit))
    limit = fitting([place.size for place in places], limit)
    whole = select(audit).where(audit.c.id.in_([place.id for place in places[:limit]]))
    rows = await _rows(gateway, whole.order_by(audit.c.at.desc(), audit.c.id.desc()))
    return AuditPage(
        calls=[AuditedCall.of(row) for row in rows],
        next_cursor=next_cursor(places, limit, lambda place: (place.at, place.id)),
    )


@router.get("/feedback")
async def list_feedback(
    gateway: TheGateway,
    admin: TheAdmin,
    _: RoomForAPage,
    rating: Literal["up", "down", ""] = "",
    cursor: str = "",
    limit: Limit = 50,
) -> FeedbackPage:
    """The newest comes first. It holds a user's comment, but not the message that they rated."""
    query = select(feedback).filter_by(tenant=tenant_of(admin.id))
    query = query.where(feedback.c.rating == rating if rating else feedback.c.rating.is_not(None))
    rows = await _rows(gateway, _page(query, (feedback.c.at, feedback.c.message_id), cursor, limit))
    return FeedbackPage(
        feedback=[
            Rating.model_validate(row._asdict() | {"user": subject_of(row.user_id), "at": iso_time(row.at)})
            for row in rows[:limit]
        ],
        next_cursor=next_cursor(rows, limit, lambda row: (row.at, row.message_id)),
    )


def _page(query: Select[Any], order: Sequence[Column[Any]], cursor: str, limit: int) -> Select[Any]:
    if before := place_of(cursor):
        query = query.where(tuple_(*order) < before)
    return query.order_by(*(column.desc() for column in order)).limit(limit + 1)


async def _rows(gateway: Gateway, query: Select[Any]) -> Sequence[Row[Any]]:
    async with promptly(), gateway.ports.database.connect() as connection:
        return (await connection.execute(query)).all()
