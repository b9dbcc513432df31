"""The threads that were handed to staff. Staff see those of their own tenant, while they are handed over."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Annotated, Any, Self

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field
from sqlalchemy import ColumnElement, Row, select, true, tuple_

from sureloop.protocol.events import WriteAsStaff
from sureloop.protocol.text import clean_text, dump_json
from sureloop.protocol.values import Thread, holds
from sureloop_gateway.auth import STAFF, User
from sureloop_gateway.body import Wire, documented, read_json, validated
from sureloop_gateway.gateway import Gateway, promptly, throttle
from sureloop_gateway.pages import Limit, next_cursor, place_of
from sureloop_gateway.routes.dependencies import Found, RoomForAPage, TheGateway, TheLinks, TheUser
from sureloop_gateway.routes.threads import HistoryPage, place_in
from sureloop_gateway.runs.run_input import Id
from sureloop_gateway.runs.submission import submit
from sureloop_gateway.stream.feed import Feed
from sureloop_gateway.views.history import history_page
from sureloop_gateway.views.presenter import Presenter
from sureloop_platform.db.tables import handovers
from sureloop_platform.http.allowance import allowance_of
from sureloop_platform.http.problems import Problem
from sureloop_platform.locales import iso_time
from sureloop_platform.thread.entries import RunRefused
from sureloop_platform.users.commands import recorded
from sureloop_platform.users.ids import subject_of, tenant_of

_ORDER = handovers.c.handed_at, handovers.c.id
_MOST_CHARACTERS = 20_000


async def _member(user: TheUser) -> User:
    if not holds(user.scopes, STAFF):
        raise Problem(403, "forbidden", f"This needs the scope {STAFF}.")
    return user


TheMember = Annotated[User, Depends(_member)]
router = APIRouter(prefix="/v1/staff/threads", tags=["staff"], dependencies=[Depends(_member)])


class Handover(Wire):
    # Of this handover. A thread's own id means nothing without its user.
    id: str
    user: str
    thread_id: str
    agent: str
    # In the model's words.
    reason: str
    awaits_reply: bool
    handed_at: str
    updated_at: str
    expires_at: str

    @classmethod
    def of(cls, row: Row[Any]) -> Self:
        times = {"handed_at": row.handed_at, "updated_at": row.changed_at, "expires_at": row.expires_at}
        given = row._asdict() | {name: iso_time(at) for name, at in times.items()}
        return cls.model_validate(given | {"user": subject_of(row.user_id)})


class HandoverPage(Wire):
    threads: list[Handover]
    next_cursor: str | None


class StaffMessage(Wire, extra="forbid"):
    text: str = Field(max_length=_MOST_CHARACTERS, pattern=r"\S")
    # A message that is sent again with the same id is stored once.
    id: Id | None = None


class Written(Wire):
    run_id: str


@router.get("")
async def list_handed_threads(
    gateway: TheGateway, member: TheMember, cursor: str = "", limit: Limit = 50
) -> HandoverPage:
    """Those that have waited longest come first."""
    after = place_of(cursor)
    rows = await _open(gateway, member, tuple_(*_ORDER) > after if after else true(), limit + 1)
    return HandoverPage(
        threads=[Handover.of(row) for row in rows[:limit]],
        next_cursor=next_cursor(rows, limit, lambda row: (row.handed_at, row.id)),
    )


@router.get("/{handover_id}/history", response_model=HistoryPage)
async def read_handed_history(
    handover_id: str,
    request: Request,
    gateway: TheGateway,
    member: TheMember,
    links: TheLinks,
    _: RoomForAPage,
    cursor: str = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """As its user sees it. Each read is in the audit."""
    ports, found = gateway.ports, (await _handed(gateway, member, handover_id))[0]
    before, user_id = place_in(found, cursor), found.thread.user_id
    async with recorded(
        ports.database, "staff.read", by=member.id, about=user_id, arguments={"id": handover_id}
    ):
        page = await history_page(ports, found.thread, found.state, before, limit)
        page = await Presenter(ports.storage, links, user_id, allowance_of(request)).page(page)
    return Response(page, media_type="application/json")


@router.post("/{handover_id}/messages", status_code=201, openapi_extra=documented(StaffMessage))
async def reply_as_staff(
    handover_id: str, request: Request, gateway: TheGateway, member: TheMember
) -> Written:
    message = validated(StaffMessage, await read_json(request, 12 * _MOST_CHARACTERS + 4096))
    return await _write(gateway, member, handover_id, message)


@router.post("/{handover_id}/release")
async def release_thread(handover_id: str, gateway: TheGateway, member: TheMember) -> Written:
    """Hand the thread back to its agent. Staff can then no longer read it."""
    return await _write(gateway, member, handover_id, None)


async def _write(gateway: Gateway, member: User, handover_id: str, message: StaffMessage | None) -> Written:
    ports, seconds = gateway.ports, gateway.settings.accept_seconds
    await throttle(gateway, f"changes:{member.id}", "make {} changes")
    found, now = await _handed(gateway, member, handover_id)
    cause = dump_json([handover_id, member.id, (message and message.id) or secrets.token_hex(12)])
    request = WriteAsStaff(
        thread=found.thread,
        handover_id=handover_id,
        run_id=f"staff-{hashlib.sha256(cause.encode()).hexdigest()[:24]}",
        text=message.text if message else None,
        accept_by=now + seconds,
    )
    if await ports.log.opening(found.thread, request.run_id):
        return Written(run_id=request.run_id)
    name, arguments = (
        "staff.reply" if message else "staff.release",
        {"id": handover_id, "runId": request.run_id},
    )
    async with recorded(ports.database, name, by=member.id, about=found.thread.user_id, arguments=arguments):
        with ports.live.follow(found.thread.key) as queue:
            await ports.live.listening(found.thread.key)
            feed = Feed(ports, found.thread, queue)
            feed.start_after(found.state.head, caught_up=True)
            if isinstance(await submit(ports, feed, request, seconds), RunRefused):
                raise _not_handed()
    return Written(run_id=request.run_id)


async def _handed(gateway: Gateway, member: User, handover_id: str) -> tuple[Found, float]:
    """With the database's time."""
    for row in await _open(gateway, member, handovers.c.id == clean_text(handover_id), 1):
        thread = Thread(user_id=row.user_id, id=row.thread_id)
        async with promptly():
            head = await gateway.ports.log.head(thread)
        if head.state.staff and head.state.staff.id == handover_id:
            return Found(thread, head.state), head.database_time
    raise _not_handed()


async def _open(gateway: Gateway, member: User, which: ColumnElement[bool], limit: int) -> Sequence[Row[Any]]:
    query = select(handovers).filter_by(tenant=tenant_of(member.id), is_open=True).where(which)
    async with promptly(), gateway.ports.database.connect() as connection:
        return (await connection.execute(query.order_by(*_ORDER).limit(limit))).all()


def _not_handed() -> Problem:
    detail = "No thread is with staff under this id. It may have been released, or its wait has ended."
    return Problem(404, "thread_not_found", detail, field="id")
