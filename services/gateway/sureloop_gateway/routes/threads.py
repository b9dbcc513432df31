"""Reading a user's own threads."""

import base64
import json
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from sureloop.protocol.text import clean_text
from sureloop_gateway.body import Wire
from sureloop_gateway.gateway import promptly
from sureloop_gateway.routes.dependencies import OwnThread, TheGateway, ThePresenter, TheUser
from sureloop_gateway.runs.submission import run_shown_for
from sureloop_gateway.views.history import history_page
from sureloop_gateway.views.messages import effects_of, messages_of, plain, usage_of
from sureloop_gateway.views.timeline import timeline_of
from sureloop_platform.http.problems import Problem, invalid
from sureloop_platform.locales import iso_time
from sureloop_platform.thread.entries import RunEnded, RunRefused
from sureloop_platform.thread.state import Status

router = APIRouter(tags=["threads"])

Objects = list[dict[str, Any]]
_BAD_CURSOR = "Pass on a `nextCursor` just as you got it."


class ThreadSummary(Wire):
    id: str
    agent: str
    title: str
    status: Status
    updated_at: str


class ThreadPage(Wire):
    threads: list[ThreadSummary]
    next_cursor: str | None


class HistoryPage(Wire):
    messages: Objects
    status: Status
    interrupts: Objects
    next_cursor: str | None


class RunFailure(Wire):
    code: str
    message: str


class RunReport(Wire):
    status: Status
    error: RunFailure | None = None
    usage: Objects = []
    effects: Objects = []
    messages: Objects = []


class TimelinePage(Wire):
    runs: Objects
    next_cursor: str | None


@router.get("/v1/threads")
async def list_threads(
    gateway: TheGateway, user: TheUser, cursor: str = "", limit: Annotated[int, Query(ge=1, le=200)] = 50
) -> ThreadPage:
    """The most recently changed first."""
    async with promptly():
        rows = await gateway.ports.log.listing(user.id, _list_cursor(cursor) if cursor else None, limit + 1)
    threads = [
        ThreadSummary(
            id=row.thread_id,
            agent=row.agent,
            title=row.title,
            status=row.status,
            updated_at=iso_time(row.updated_at),
        )
        for row in rows[:limit]
    ]
    more = json.dumps([rows[limit - 1].updated_at, rows[limit - 1].thread_id]) if len(rows) > limit else None
    return ThreadPage(threads=threads, next_cursor=more and base64.urlsafe_b64encode(more.encode()).decode())


@router.get("/v1/threads/{thread_id}/history", response_model=HistoryPage)
@router.get("/runs/{thread_id}/history", response_model=HistoryPage)
async def read_history(
    found: OwnThread,
    gateway: TheGateway,
    presenter: ThePresenter,
    cursor: str = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """The newest page of AG-UI messages, oldest first. `nextCursor` leads to older ones."""
    before = None
    if cursor:
        turn, _, index = cursor.partition(".")
        before = _number(turn, found.state.turns), _number(index, 10**9)
    page = await history_page(gateway.ports, found.thread, found.state, before, limit)
    return Response(await presenter.page(page), media_type="application/json")


@router.get("/v1/threads/{thread_id}/runs/{run_id}")
async def read_run(run_id: str, found: OwnThread, gateway: TheGateway, presenter: ThePresenter) -> RunReport:
    opening = await gateway.ports.log.opening(found.thread, clean_text(run_id))
    if opening is None:
        raise Problem(404, "run_not_found", "This thread has no run with this id.", field="runId")
    if isinstance(opening, RunRefused):
        return RunReport(status="failed", error=RunFailure(code=opening.code, message=opening.message))
    run = await run_shown_for(gateway.ports, found.thread, opening)
    turn = await gateway.ports.log.turns(found.thread, run.turn, run.turn)
    own = [entry for entry in turn if entry.run_id == run.run_id]
    ended = next((entry for entry in own if isinstance(entry, RunEnded)), None)
    stop = ended.stop if ended else None
    return RunReport(
        status=ended.status if ended else "running",
        error=RunFailure(code=stop.code, message=stop.message) if stop and stop.code else None,
        usage=plain(usage_of(own)),
        effects=effects_of(turn, run.run_id),
        messages=await presenter.messages(
            [message for message in plain(messages_of(turn)) if message["metadata"]["runId"] == run.run_id]
        ),
    )


@router.get("/v1/threads/{thread_id}/timeline")
async def read_timeline(
    found: OwnThread, gateway: TheGateway, cursor: str = "", limit: Annotated[int, Query(ge=1, le=200)] = 50
) -> TimelinePage:
    """The steps, guard decisions, timings and usage of the newest `limit` turns."""
    last = _number(cursor, found.state.turns) if cursor else found.state.turns
    first = max(1, last - limit + 1)
    entries = await gateway.ports.log.turns(found.thread, first, last)
    return TimelinePage(runs=timeline_of(entries), next_cursor=str(first - 1) if first > 1 else None)


def _number(text: str, most: int) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) <= most):
        raise invalid("cursor", _BAD_CURSOR)
    return int(text)


def _list_cursor(cursor: str) -> tuple[float, str]:
    try:
        updated_at, thread_id = json.loads(base64.urlsafe_b64decode(cursor))
        return float(updated_at), clean_text(thread_id)
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise invalid("cursor", _BAD_CURSOR) from None
