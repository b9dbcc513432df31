"""Reading what a thread holds."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from sureloop.protocol.text import clean_text
from sureloop_gateway.body import Wire
from sureloop_gateway.gateway import bad_cursor
from sureloop_gateway.routes.dependencies import Found, OwnThread, RoomForAPage, TheGateway, ThePresenter
from sureloop_gateway.runs.submission import run_shown_for
from sureloop_gateway.views.history import PAGE_BYTES, Place, history_page
from sureloop_gateway.views.messages import effects_of, messages_of, plain, usage_of
from sureloop_gateway.views.timeline import logs_of_children, timeline_of
from sureloop_platform.http.problems import Problem
from sureloop_platform.thread.entries import RunEnded, RunRefused
from sureloop_platform.thread.state import Status

router = APIRouter(tags=["threads"])

Objects = list[dict[str, Any]]


class HistoryPage(Wire):
    messages: Objects
    status: Status
    interrupts: Objects
    pending: Objects
    state: dict[str, Any]
    next_cursor: str | None


class RunFailure(Wire):
    code: str
    message: str


class RunReport(Wire):
    status: Status
    error: RunFailure | None = None
    # The answer of an agent with an `output` schema.
    result: Any = None
    usage: Objects = []
    effects: Objects = []
    messages: Objects = []


class TimelinePage(Wire):
    runs: Objects
    next_cursor: str | None


@router.get("/v1/threads/{thread_id}/history", response_model=HistoryPage)
@router.get("/runs/{thread_id}/history", response_model=HistoryPage)
async def read_history(
    found: OwnThread,
    gateway: TheGateway,
    presenter: ThePresenter,
    _: RoomForAPage,
    cursor: str = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """The newest page of AG-UI messages, oldest first. `nextCursor` leads to older ones."""
    page = await history_page(gateway.ports, found.thread, found.state, place_in(found, cursor), limit)
    return Response(await presenter.page(page), media_type="application/json")


@router.get("/v1/threads/{thread_id}/runs/{run_id}")
async def read_run(
    run_id: str, found: OwnThread, gateway: TheGateway, presenter: ThePresenter, _: RoomForAPage
) -> RunReport:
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
        result=ended and ended.result and json.loads(ended.result),
        usage=plain(usage_of(own)),
        effects=effects_of(turn, run.run_id),
        messages=await presenter.messages(
            [message for message in plain(messages_of(turn)) if message["metadata"]["runId"] == run.run_id]
        ),
    )


@router.get("/v1/threads/{thread_id}/timeline")
async def read_timeline(
    found: OwnThread,
    gateway: TheGateway,
    _: RoomForAPage,
    cursor: str = "",
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> TimelinePage:
    """The steps, guard decisions, timings and usage of the newest `limit` turns."""
    last = _number(cursor, found.state.turns) if cursor else found.state.turns
    first, entries = await gateway.ports.log.newest_turns(found.thread, last, limit, PAGE_BYTES)
    children = await logs_of_children(gateway.ports.log, found.thread, found.state.epoch, entries, PAGE_BYTES)
    return TimelinePage(
        runs=timeline_of(entries, children), next_cursor=str(first - 1) if first > 1 else None
    )


def place_in(found: Found, cursor: str) -> Place | None:
    turn, index = cursor.partition(".")[::2]
    return (_number(turn, found.state.turns), _number(index, 10**9)) if cursor else None


def _number(text: str, most: int) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) <= most):
        raise bad_cursor()
    return int(text)
