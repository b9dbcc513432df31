"""Attaching to a run, cancelling one, and deleting a thread."""

import asyncio
from contextlib import ExitStack, suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import JSONResponse

from sureloop.protocol.events import CancelRun, DeleteThread
from sureloop.protocol.text import clean_text
from sureloop.protocol.topics import REQUESTS
from sureloop.protocol.values import Thread
from sureloop.runtime.errors import Outage, backoff
from sureloop_gateway.routes.dependencies import Found, OwnThread, TheGateway, ThePresenter
from sureloop_gateway.stream.event_ids import EventId, Part, Position
from sureloop_gateway.stream.feed import Feed
from sureloop_gateway.stream.presence import Presence
from sureloop_gateway.stream.run_stream import RunStream, Viewer
from sureloop_gateway.stream.sse import EventStream
from sureloop_gateway.views.history import PAGE_WORK_BYTES
from sureloop_platform.agents.versions import AgentVersions
from sureloop_platform.http.allowance import allowance_of
from sureloop_platform.ports import Ports
from sureloop_platform.thread.entries import RunAccepted, RunEnded, RunJoined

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
    request: Request,
    found: OwnThread,
    gateway: TheGateway,
    presenter: ThePresenter,
    last_event_id: Annotated[str, Header()] = "",
) -> Response:
    """Follow the current or latest run: from `Last-Event-ID`, or else from a snapshot."""
    ports, thread, pause = gateway.ports, found.thread, gateway.settings.keep_alive_seconds
    last_seen = EventId.parse(last_event_id)
    if last_seen:
        await allowance_of(request).work(PAGE_WORK_BYTES)
    run, is_over = await _run_at(ports, thread, last_seen.position) if last_seen else (None, False)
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
        viewer = Viewer(
            thread.id,
            run.run_id,
            attaching=True,
            last_seen=last_seen,
            shared_state=found.state.shared if found.state.shared_keys else None,
        )
        events = RunStream(ports, thread, feed, run, viewer).events(pause)
        return EventStream(
            presenter.stream(events),
            pause,
            cleanup.pop_all(),
            Presence(ports, thread, run, only_watches=True),
        )


@router.post(
    "/v1/threads/{thread_id}/cancel", status_code=202, responses={200: {"description": "Nothing to stop."}}
)
async def cancel(
    found: OwnThread, gateway: TheGateway, run_id: Annotated[str | None, Query(alias="runId")] = None
) -> Response:
    """Stop the current run and its tools, or the run that `runId` names, which may be queued."""
    active = list(found.state.unfinished)
    if run_id is not None:
        # A request that brought nothing new has joined another's run, and stops that one.
        opening = await gateway.ports.log.opening(found.thread, clean_text(run_id))
        joined = opening.turn if isinstance(opening, RunJoined) else None
        active = [turn for turn in active if run_id in turn.run_ids or turn.number == joined]
    target = active[0].run_id if active else None
    if target:
        await _send(gateway.ports, found, CancelRun(thread=found.thread, run_id=target))
    return JSONResponse({"runId": target}, 202 if target else 200)


@router.delete(
    "/v1/threads/{thread_id}", status_code=204, responses={202: {"description": "It is under way."}}
)
async def delete(found: OwnThread, gateway: TheGateway) -> Response:
    """Stop its runs, and erase its log, cache, streams and files."""
    ports, thread, epoch = gateway.ports, found.thread, found.state.epoch
    await _send(ports, found, DeleteThread(thread=thread, epoch=epoch))
    with suppress(TimeoutError, Outage):
        async with asyncio.timeout(gateway.settings.accept_seconds):
            for delay in backoff():
                await asyncio.sleep(min(delay, 0.5))
                state = (await ports.log.head(thread)).state
                if state.epoch > epoch and epoch not in state.unerased:
                    return Response(status_code=204)
    return Response(status_code=202)


async def _send(ports: Ports, found: Found, request: CancelRun | DeleteThread) -> None:
    """Raises `Unreadable` for an agent that a loop of this release would refuse, and so promises nothing."""
    for version in found.state.agent_versions:
        await AgentVersions(ports.database).get(version)
    await ports.bus.check()
    await ports.bus.publish(REQUESTS, found.thread.key, request)


async def _run_at(ports: Ports, thread: Thread, position: Position) -> tuple[RunAccepted | None, bool]:
    """The run that has an event at this position, and whether that is its last."""
    found = await ports.log.after(thread, position.seq - 1, limit=1)
    run = await ports.log.opening(thread, found[0].run_id) if found else None
    if not isinstance(run, RunAccepted):
        return None, False
    for entry in await ports.log.turns(thread, run.turn, run.turn):
        end = Position(entry.seq, Part.RUN)
        if isinstance(entry, RunEnded) and entry.run_id == run.run_id and position >= end:
            return (run, True) if position == end else (None, False)
    return run, False
