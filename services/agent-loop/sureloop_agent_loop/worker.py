"""The shell around the core: load, decide, append, and only then act."""

import asyncio
import logging
from collections.abc import Mapping
from weakref import WeakValueDictionary

from sureloop.protocol.events import DecideApproval, OpenRun, StartRun, WriteAsStaff
from sureloop.protocol.values import Thread
from sureloop.runtime import clock
from sureloop.telemetry.logs import about
from sureloop.telemetry.tracing import run_traceparent
from sureloop_agent_loop.core.decide import decide
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.inputs import Arrival, Input, Tick
from sureloop_agent_loop.effects.attempts import Attempts
from sureloop_agent_loop.effects.providers import Providers
from sureloop_agent_loop.effects.sender import Sender
from sureloop_agent_loop.effects.storage import ThreadFiles
from sureloop_agent_loop.effects.summariser import Summariser
from sureloop_agent_loop.lookups import looked_up
from sureloop_agent_loop.records import records_of
from sureloop_agent_loop.telemetry.observer import Observer
from sureloop_agent_loop.thread_cache import ThreadCache
from sureloop_agent_loop.world_builder import WorldBuilder
from sureloop_platform.agents.spec import Agent
from sureloop_platform.db.tables import approvals
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings
from sureloop_platform.thread.entries import AttemptStarted
from sureloop_platform.thread.state import EMPTY, State
from sureloop_platform.thread.store import StoredThread
from sureloop_platform.thread.waits import due_at
from sureloop_platform.users.accounts import Accounts, Admission

logger = logging.getLogger(__name__)

_HAS_DEADLINE = StartRun | OpenRun | DecideApproval | WriteAsStaff


class Worker:
    def __init__(
        self, ports: Ports, agents: Mapping[str, Agent], providers: Providers, settings: Settings
    ) -> None:
        files, self._cache = ThreadFiles(ports, settings), ThreadCache(ports.log)
        self.attempts = Attempts(ports, self._cache, providers, self.handle, settings)
        self.summariser = Summariser(ports.log, providers, self.handle, settings)
        self.sender = Sender(ports, files, self.handle, settings)
        self.worlds = WorldBuilder(ports, agents, self.attempts, files, settings)
        self._observer = Observer(agents)
        self._ports = ports
        self._agents = agents
        self._webhooks = settings.webhooks_sent
        self._lease_seconds = settings.lease_seconds
        # Only to spare this worker from racing itself. Between workers, the log's head decides.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def handle(self, thread: Thread, arrival: Arrival) -> None:
        """Safe to repeat, also after an `Outage` that hides whether the append was committed."""
        async with self._locks.setdefault(thread.key, asyncio.Lock()):
            guess = self._likely_state(thread, arrival)
            if guess and await self._try(thread, StoredThread(guess, None, 0), arrival, guessed=True):
                return
            while not await self._try(thread, await self._read(thread), arrival):
                admission = _admission(arrival)
                if admission and not await Accounts(self._ports.database).still_admits(admission):
                    return

    async def _read(self, thread: Thread) -> StoredThread:
        head = await self._ports.log.head(thread)
        self._cache.forget_if_stale(thread, head.state)
        return head

    def _likely_state(self, thread: Thread, arrival: Arrival) -> State | None:
        """Spares a read. Due times are not cached, so a tick or another worker's lease needs the row."""
        state = self._cache.state_of(thread)
        if isinstance(arrival, StartRun):
            return EMPTY if arrival.seen_head == 0 and state is None else None
        if state and state.turn and not isinstance(arrival, Tick):
            return state if state.turn.attempt is None or self.attempts.holds(state) else None
        return None

    async def _try(
        self, thread: Thread, head: StoredThread, arrival: Arrival, *, guessed: bool = False
    ) -> bool:
        """False if it must be tried again on a fresh read. Only an append proves that a guess was right."""
        log = self._ports.log
        not_after = arrival.accept_by if isinstance(arrival, _HAS_DEADLINE) else None
        if not_after and head.database_time >= not_after:
            logger.warning("Dropped a request that came too late. Its client was told so.")
            return True
        if isinstance(arrival, Tick):
            happened: Input = Tick(lease_lapsed=_is_due(head) and not self.attempts.holds(head.state))
        else:
            happened = await looked_up(log, self._agents, thread, head.state, arrival)
        world = await self.worlds.world(thread, head.state, happened)
        draft = decide(head.state, happened, world)
        due = due_at(draft.state, world.now, self._lease_until(head, draft))
        if draft.entries:
            rows = records_of(thread, draft, self._webhooks)
            if not await log.append(
                thread,
                draft.entries,
                draft.state,
                due,
                not_after=not_after,
                records=rows,
                admission=_admission(arrival),
            ):
                return False
            self._cache.appended(thread, head.state, draft.entries, draft.state)
            self._ports.live.tell_of_approvals(rows.get(approvals, ()))
        elif guessed:
            return False
        # With no new entries, only the sweeper that moves the due time sends what is owed again.
        elif not (isinstance(happened, Tick) and _is_due(head) and await log.reschedule(thread, head, due)):
            return True
        turn = draft.state.turn or head.state.turn
        traceparent = run_traceparent(turn.traceparent, turn.run_id) if turn else None
        with about(thread, turn.run_id if turn else None, traceparent):
            self._act(thread, head.state, happened, draft)
        self._observer.saw(thread, draft)
        return True

    def _lease_until(self, head: StoredThread, draft: Draft) -> float:
        if _claims_attempt(draft) or self.attempts.holds(head.state) or head.due_at is None:
            return draft.world.now + self._lease_seconds
        return head.due_at

    def _act(self, thread: Thread, before: State, happened: Input, draft: Draft) -> None:
        """Nothing here waits. Tasks start in this order, so what the run is waiting for comes first."""
        self.attempts.drop_superseded(before, draft.state)
        if _claims_attempt(draft):
            self.attempts.start(thread, draft.state, draft.agent)
        self.sender.send_owed(thread, before, draft.state, again=isinstance(happened, Tick))
        if (begun := draft.state.summarising) and begun != before.summarising:
            self.summariser.start(thread, draft.state, begun, draft.world.agents[begun.agent_version])
        if draft.entries:
            self._ports.live.tell_of(thread, before, draft.entries, draft.state)
        self.sender.announce(thread, before, draft)
        self.worlds.learn(thread, happened, draft)


def _admission(arrival: Arrival) -> Admission | None:
    if not isinstance(arrival, StartRun | OpenRun | DecideApproval) or arrival.erasures is None:
        return None
    return Admission(
        arrival.by if isinstance(arrival, DecideApproval) else arrival.thread.user_id, arrival.erasures
    )


def _claims_attempt(draft: Draft) -> bool:
    turn = draft.state.turn
    return bool(turn and turn.attempt) and any(isinstance(entry, AttemptStarted) for entry in draft.entries)


def _is_due(head: StoredThread) -> bool:
    return head.due_at is not None and head.due_at <= clock.now()
