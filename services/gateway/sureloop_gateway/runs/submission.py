"""Getting a request into the log, or making sure that it never will be."""

import asyncio
import time
from contextlib import suppress

from sureloop.bus.port import EventTooLarge
from sureloop.protocol.events import DecideApproval, OpenRun, StartRun, WriteAsStaff
from sureloop.protocol.topics import REQUESTS
from sureloop.protocol.values import Thread
from sureloop.runtime.errors import Outage, answering_within
from sureloop_gateway.stream.feed import Feed
from sureloop_platform.http.problems import Problem, unavailable
from sureloop_platform.ports import Ports
from sureloop_platform.thread.entries import RunAccepted, RunJoined, RunOpening

# For an append that passed the deadline's check just in time to finish committing.
COMMIT_SECONDS = 1
VERDICT_SECONDS = 30


async def submit(
    ports: Ports, feed: Feed, request: StartRun | WriteAsStaff, accept_seconds: float
) -> RunOpening:
    """Takes the feed at the head that the request saw, and leaves it after the run's first entry."""
    give_up_at = time.monotonic() + accept_seconds + COMMIT_SECONDS
    try:
        await publish_by(ports, request, give_up_at)
    except EventTooLarge:
        detail = "A run's new messages, tools, context and state may take 512 KiB together."
        raise Problem(413, "run_too_large", detail, field="body") from None
    while (left := give_up_at - time.monotonic()) > 0:
        item = await feed.next(left)
        if isinstance(item, RunOpening) and item.run_id == request.run_id:
            return item
    opening = await _verdict(ports, request)
    feed.start_after(opening.seq, caught_up=False)
    return opening


async def publish_by(
    ports: Ports, request: StartRun | OpenRun | DecideApproval | WriteAsStaff, give_up_at: float
) -> None:
    """After an outage the request may still arrive, so its sender waits for its deadline all the same."""
    await ports.bus.check()
    with suppress(Outage):
        async with answering_within(give_up_at - time.monotonic(), "Kafka"):
            await ports.bus.publish(REQUESTS, request.thread.key, request)


async def run_shown_for(ports: Ports, thread: Thread, opening: RunAccepted | RunJoined) -> RunAccepted:
    if isinstance(opening, RunAccepted):
        return opening
    entries = await ports.log.turns(thread, opening.turn, opening.turn)
    return next(e for e in reversed(entries) if isinstance(e, RunAccepted) and e.seq < opening.seq)


async def _verdict(ports: Ports, request: StartRun | WriteAsStaff) -> RunOpening:
    with suppress(TimeoutError):
        async with asyncio.timeout(VERDICT_SECONDS):
            while True:
                with suppress(Outage):
                    head = await ports.log.head(request.thread)
                    if opening := await ports.log.opening(request.thread, request.run_id):
                        return opening
                    if head.database_time > request.accept_by + COMMIT_SECONDS:
                        raise unavailable(
                            "No agent loop took the run in time. It will not run; send it again."
                        )
                await asyncio.sleep(0.5)
    detail = "The database went down, so we cannot tell if the run began. Send it again with the same runId."
    raise Problem(504, "acceptance_unknown", detail, headers={"Retry-After": "2"})
