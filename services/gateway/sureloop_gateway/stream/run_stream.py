"""One run as a client sees it, from RUN_STARTED to its one ending."""

import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ag_ui import core as ag

from sureloop.protocol.values import Thread
from sureloop.runtime.errors import wait_out
from sureloop_gateway.stream.event_ids import EventId, Part, Position
from sureloop_gateway.stream.feed import Feed
from sureloop_gateway.stream.projection import Placed, Projection, Snapshot
from sureloop_gateway.views.history import snapshot
from sureloop_gateway.views.messages import interrupts_of, trace_of, usage_of
from sureloop_platform.live.port import Delta, Progress
from sureloop_platform.ports import Ports
from sureloop_platform.thread.entries import (
    DELETED,
    CallFinished,
    Entry,
    RunAccepted,
    RunEnded,
    ThreadDeleted,
    TurnBegan,
    UserSaid,
)
from sureloop_platform.thread.state import State, WithFrontend

# After the three events that a snapshot of messages may take.
_STATE_OFFSET = 3

# None means that nothing happened for a moment.
Streamed = tuple[EventId, ag.BaseEvent] | None
# A snapshot is large, so it is read only when there is room for it, and nothing here keeps it.
Planned = tuple[EventId, ag.BaseEvent | Callable[[], Awaitable[list[ag.Message]]]] | None


@dataclass(frozen=True)
class Viewer:
    """What we know of the client."""

    # The ids to echo. They are not the run's own if it is a throwaway, or if the request joined another.
    thread_id: str
    run_id: str
    # Its request began the run, and did not join it.
    began_run: bool = False
    # It did not see the run begin, or missed something before it, so it gets the history first.
    attaching: bool = False
    last_seen: EventId | None = None
    # It has the thread's messages in their order, so a snapshot need not wipe them first.
    holds_history: bool = False
    # It has put a message of its own where a result belongs.
    drifted: bool = False
    # Clients from before AG-UI 1.0 reject outcomes other than an interrupt.
    modern: bool = True
    # It may be a stock client that has answered interrupts. Until a RUN_FINISHED, that refuses every message.
    needs_finish: bool = False
    # Set if the client lacks it.
    shared_state: dict[str, Any] | None = None


class RunStream:
    def __init__(self, ports: Ports, thread: Thread, feed: Feed, run: RunAccepted, viewer: Viewer) -> None:
        self._ports = ports
        self._thread = thread
        self._feed = feed
        self._run = run
        self._viewer = viewer
        last_seen = viewer.last_seen or EventId(Position(0), drifted=viewer.drifted)
        self._projection = Projection(last_seen, holds_history=viewer.holds_history)
        self._replayed_at = 0.0

    async def events(self, pause_seconds: float) -> AsyncIterator[Planned]:
        """The feed must stand just after the run's first entry."""
        projection, run, viewer = self._projection, self._run, self._viewer
        # Where RUN_STARTED stands tells a later connection whether a snapshot was to follow it.
        position = Position(run.seq, Part.ATTACHED if viewer.attaching else Part.RUN)
        for event in self._planned(projection.at(position, self._started())):
            yield event
        for event in self._planned(projection.snapshot(run.seq)):
            yield event
        for event in self._planned(
            projection.shared_state(Position(run.seq, Part.RUN, 1), viewer.shared_state)
        ):
            yield event
        behind = viewer.attaching
        while True:
            if behind and self._feed.idle:
                behind = False
                await self._replay()
            item = await self._feed.next(pause_seconds)
            if item is None:
                yield None
            elif isinstance(item, Delta):
                for event in self._planned(await self._take_delta(item)):
                    yield event
            elif isinstance(item, Progress):
                for event in self._planned(projection.progress(item)):
                    yield event
            elif isinstance(item, ThreadDeleted):
                # The run's own ending was erased before we read it.
                gone = ag.RunErrorEvent(
                    code="invalid_input", message=DELETED, metadata=trace_of(run.traceparent)
                )
                yield EventId(Position(item.seq, Part.RUN)), gone
                return
            elif item.run_id == run.run_id:
                for event in self._planned(projection.entry(item)):
                    yield event
                if viewer.attaching and isinstance(item, TurnBegan) and item.at > run.at:
                    # It has waited in the queue, and the turns before it have gone on meanwhile.
                    for event in self._planned(projection.snapshot(item.seq)):
                        yield event
                if isinstance(item, RunEnded):
                    break
        for event in await self._ending(item):
            yield event

    async def _take_delta(self, delta: Delta) -> Iterable[Placed]:
        attempt = self._projection.attempt
        if attempt is None or attempt.attempt_id != delta.attempt_id:
            return ()
        if not self._projection.fits(delta):
            await self._replay()
            return ()
        self._feed.is_flowing()
        return self._projection.delta(delta)

    async def _replay(self) -> None:
        # If Redis has lost the missing text, asking again will not help. The stored reply will.
        if self._projection.attempt and time.monotonic() - self._replayed_at > 0.5:
            self._replayed_at = time.monotonic()
            await self._feed.replay(self._projection.attempt.attempt_id)

    async def _ending(self, ended: RunEnded) -> list[Planned]:
        projection, viewer = self._projection, self._viewer
        state, moved_on = State(), False
        if viewer.attaching or ended.status == "waiting":
            state = (await wait_out(partial(self._ports.log.head, self._thread))).state
            still_waits = state.turn is not None and state.turn.paused_seq == ended.seq and state.turn.waiting
            moved_on = not still_waits if ended.status == "waiting" else state.latest_run_id != ended.run_id
        events: list[Planned] = []
        if moved_on or projection.drifted:
            events += self._planned(projection.snapshot(ended.seq), whole=state if moved_on else None)
        last = self._last_event(ended, State() if moved_on else state)
        if state.shared_keys and state.shared != projection.shared:
            events += self._planned(
                projection.shared_state(Position(ended.seq, Part.SNAPSHOT, _STATE_OFFSET), state.shared)
            )
        if viewer.needs_finish and isinstance(last, ag.RunErrorEvent):
            # So the run finishes, and the error comes as a run of its own.
            closing = (
                self._finished(ag.RunFinishedCancelledOutcome() if viewer.modern else None),
                self._started(),
            )
            events += self._planned(
                projection.at(Position(ended.seq, Part.SNAPSHOT, _STATE_OFFSET + 1), *closing)
            )
        return events + self._planned(projection.at(Position(ended.seq, Part.RUN), last))

    def _last_event(self, ended: RunEnded, state: State) -> ag.BaseEvent:
        usage = usage_of(self._projection.spent) or None
        if ended.stop and ended.stop.code:
            return ag.RunErrorEvent(
                code=ended.stop.code,
                message=ended.stop.message,
                usage=usage,
                metadata=trace_of(self._run.traceparent),
            )
        calls = state.turn.calls if state.turn and ended.status == "waiting" else ()
        outcome: ag.RunFinishedOutcome | None = None
        pending = [call.id for call in calls if isinstance(call.phase, WithFrontend)]
        # Stock clients cannot run their own tool and ask a person at once. The questions follow its result.
        tools_come_first = pending and (self._viewer.began_run or self._viewer.last_seen)
        if calls and not tools_come_first and (interrupts := interrupts_of(state)):
            outcome = ag.RunFinishedInterruptOutcome(interrupts=interrupts)
        elif self._viewer.modern and ended.status == "cancelled":
            outcome = ag.RunFinishedCancelledOutcome()
        elif self._viewer.modern:
            outcome = ag.RunFinishedSuccessOutcome(pending_tool_call_ids=pending or None)
        return self._finished(outcome, usage, ended.result)

    def _started(self) -> ag.BaseEvent:
        viewer, origin = self._viewer, self._run.origin
        metadata = None if origin == "user" else {"origin": origin}
        return ag.RunStartedEvent(
            thread_id=viewer.thread_id, run_id=viewer.run_id, protocol_version="1.0", metadata=metadata
        )

    def _finished(
        self,
        outcome: ag.RunFinishedOutcome | None,
        usage: list[ag.TokenUsage] | None = None,
        result: str | None = None,
    ) -> ag.BaseEvent:
        viewer = self._viewer
        return ag.RunFinishedEvent(
            thread_id=viewer.thread_id,
            run_id=viewer.run_id,
            outcome=outcome,
            usage=usage,
            result=result and json.loads(result),
        )

    def _planned(self, placed: Iterable[Placed], whole: State | None = None) -> list[Planned]:
        events: list[Planned] = []
        for id_, event in placed:
            if not isinstance(event, Snapshot):
                events.append((id_, event))
                continue
            last_turn, keep = (
                (whole.turns, lambda _: True) if whole else (self._run.turn, self._as_of(id_.position.seq))
            )
            events.append((id_, partial(snapshot, self._ports, self._thread, last_turn, keep)))
        return events

    def _as_of(self, seq: int) -> Callable[[Entry], bool]:
        """Leaves out what this stream has yet to send."""
        run = self._run

        def keep(entry: Entry) -> bool:
            if entry.run_id == run.run_id:
                return entry.seq <= seq or _came_with_request(entry)
            return entry.seq <= seq or entry.turn < run.turn

        return keep


def _came_with_request(entry: Entry) -> bool:
    """The client that sent these has them, so they are never streamed."""
    return isinstance(entry, UserSaid) or (isinstance(entry, CallFinished) and bool(entry.client_message_id))
