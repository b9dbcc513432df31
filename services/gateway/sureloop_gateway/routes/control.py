"""Attaching to a run, and cancelling one."""

import re
from contextlib import ExitStack
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import JSONResponse

from sureloop.bus.topics import REQUESTS
from sureloop.events import CancelRun
from sureloop.facts import Thread
from sureloop.log.entries import RunAccepted, RunEnded
from sureloop.ports import Ports
from sureloop_gateway.feed import Feed
from sureloop_gateway.projection import Part, Position
from sureloop_gateway.routes.needs import OwnThread, TheGateway
from sureloop_gateway.run_stream import RunStream, Viewer
from sureloop_gateway.sse import EventStream

router = APIRouter(tags=["runs"])


@router.get(
    "/v1/threads/{thread_id}/events",
    response_class=Response,
    responses={
        200: {"description": "AG-UI events", "content": {EventStream.media_type: {}}},
        204: {"description": "`Last-Event-ID` is the end of the latest run."},
    },
)
async def attach(
    found: OwnThread, gateway: TheGateway, last_event_id: Annotated[str, Header()] = ""
) -> Response:
    """Follow the current or latest run: from `Last-Event-ID`, or else from a snapshot."""
    ports, thread, pause = gateway.ports, found.thread, gateway.settings.keep_alive_seconds
    run, last_seen, is_over = await _interrupted_stream(ports, thread, last_event_id)
    if run and is_over and run.run_id == found.state.latest_run_id:
        return Response(status_code=204)
    if run is None or is_over:
        latest = await ports.log.opening(thread, found.state.latest_run_id or "")
        assert isinstance(latest, RunAccepted)
        run, last_seen = latest, None
    with ExitStack() as cleanup:
        feed = Feed(ports, thread, cleanup.enter_context(ports.live.follow(thread.key)))
        await ports.live.listening(thread.key)
        feed.start_after(run.seq, caught_up=False)
        viewer = Viewer(run_id=run.run_id, attaching=True, last_seen=last_seen)
        return EventStream(
            RunStream(ports, thread, feed, run, viewer).events(pause), pause, cleanup.pop_all()
        )


@router.post(
    "/v1/threads/{thread_id}/cancel", status_code=202, responses={200: {"description": "Nothing to stop."}}
)
async def cancel(
    found: OwnThread, gateway: TheGateway, run_id: Annotated[str | None, Query(alias="runId")] = None
) -> Response:
    """Stop the current run and its tools, or the run that `runId` names, which may be queued."""
    active = [turn for turn in (found.state.turn, *found.state.queue) if turn]
    target = next((turn.run_id for turn in active if run_id is None or run_id in turn.run_ids), None)
    if target:
        request = CancelRun(thread=found.thread, run_id=target)
        await gateway.ports.bus.check()
        await gateway.ports.bus.publish(REQUESTS, found.thread.key, request)
    return JSONResponse({"runId": target}, 202 if target else 200)


async def _interrupted_stream(
    ports: Ports, thread: Thread, event_id: str
) -> tuple[RunAccepted | None, Position | None, bool]:
    """The run that an event id is from, its position, and whether that was the run's last event."""
    if match := re.fullmatch(r"([1-9]\d{0,8})\.(\d{1,2})\.(-?\d{1,9})", event_id.strip()):
        position = Position(*map(int, match.groups()))
        for entry in await ports.log.after(thread, position.seq - 1, limit=1):
            if isinstance(run := await ports.log.opening(thread, entry.run_id), RunAccepted):
                return run, position, isinstance(entry, RunEnded) and position.part >= Part.RUN
    return None, None, False
