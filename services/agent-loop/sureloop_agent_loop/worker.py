"""The shell around the core: load, decide, append, and only then act."""

import asyncio
import json
import logging
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from weakref import WeakValueDictionary

from sureloop.protocol.events import (
    CallAnswered,
    CallCommand,
    CancelRun,
    DeleteThread,
    RunCall,
    RunOver,
    StartRun,
    ThreadGone,
    Transcribed,
)
from sureloop.protocol.topics import LIFECYCLE, SPEECH, E, Topic, calls_of
from sureloop.protocol.values import Outcome, Thread
from sureloop.runtime.errors import Outage
from sureloop.runtime.tasks import Tasks
from sureloop.telemetry.logs import about
from sureloop.telemetry.tracing import run_traceparent
from sureloop_agent_loop.core.admission import mentioned_ids
from sureloop_agent_loop.core.builtins.read_result import READ_RESULT
from sureloop_agent_loop.core.calls import CANCELLED
from sureloop_agent_loop.core.decide import decide
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards.breaker import ToolBreakers
from sureloop_agent_loop.core.guards.finish import conditions_on
from sureloop_agent_loop.core.inputs import (
    FolderErased,
    Input,
    LogErased,
    ModelAnswered,
    ModelFailed,
    Requested,
    Tick,
    World,
)
from sureloop_agent_loop.core.pending import due_at, has_erasure_to_do, pending_calls, pending_speech
from sureloop_agent_loop.core.toolbox import PLATFORM
from sureloop_agent_loop.effects.attempts import Attempts
from sureloop_agent_loop.effects.eraser import erase_next
from sureloop_agent_loop.effects.providers import Providers
from sureloop_agent_loop.effects.storage import ThreadFiles
from sureloop_agent_loop.outage_grace import OutageGrace
from sureloop_agent_loop.thread_cache import ThreadCache
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.versions import AgentVersions
from sureloop_platform.live.port import Appended
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings
from sureloop_platform.thread.entries import (
    AttemptStarted,
    CallFinished,
    CallSent,
    RunEnded,
    SpeechSent,
    StopDecided,
    ThreadDeleted,
)
from sureloop_platform.thread.state import Sent, State
from sureloop_platform.thread.store import Head

logger = logging.getLogger(__name__)

_EMPTY = State()

Arrival = (
    StartRun
    | CancelRun
    | DeleteThread
    | CallAnswered
    | Transcribed
    | ModelAnswered
    | ModelFailed
    | Tick
    | LogErased
    | FolderErased
)


class Worker:
    def __init__(
        self, ports: Ports, agents: Mapping[str, Agent], providers: Providers, settings: Settings
    ) -> None:
        self.versions = AgentVersions(ports.database)
        self._cache = ThreadCache(ports.log)
        self.attempts = Attempts(ports, self._cache, providers, self.handle, settings)
        self.calm = OutageGrace()
        self.storage_calm = OutageGrace()
        self.vision: Mapping[str, bool] = {}
        self.observe: Callable[[Thread, Draft], None] = lambda *_: None
        self.draining = False
        self.sends = Tasks()
        self._ports = ports
        self._files = ThreadFiles(ports, settings)
        self._agents = agents
        self._settings = settings
        self._default_model = providers.default_model
        self.breakers = ToolBreakers()
        # Only to spare this worker from racing itself. Between workers, the log's head decides.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def handle(self, thread: Thread, arrival: Arrival) -> None:
        """Safe to repeat, also after an `Outage` that hides whether the append was committed."""
        async with self._locks.setdefault(thread.key, asyncio.Lock()):
            guess = self._likely_state(thread, arrival)
            if guess and await self._try(thread, Head(guess, None, 0), arrival, guessed=True):
                return
            self._cache.forget(thread)
            while not await self._try(thread, await self._ports.log.head(thread), arrival):
                pass

    def _likely_state(self, thread: Thread, arrival: Arrival) -> State | None:
        """Never where the due time matters, since that changes without the head."""
        state = self._cache.state_of(thread)
        if isinstance(arrival, StartRun):
            return _EMPTY if arrival.seen_head == 0 and state is None else None
        if state and state.turn and isinstance(arrival, ModelAnswered | CallAnswered):
            return state if state.turn.attempt is None or self.attempts.holds(state) else None
        return None

    async def _try(self, thread: Thread, head: Head, arrival: Arrival, *, guessed: bool = False) -> bool:
        """Only an append proves a guess right, so a guess that decides nothing is a failed try."""
        log = self._ports.log
        not_after = arrival.accept_by if isinstance(arrival, StartRun) else None
        if not_after and head.database_time >= not_after:
            logger.warning("Dropped a request that came too late. Its client was told so.")
            return True
        happened = await self._as_input(thread, head, arrival)
        world = await self._world(thread, head.state, happened)
        draft = decide(head.state, happened, world)
        due = due_at(draft.state, world.now, self._lease_until(head, draft))
        if draft.entries:
            if not await log.append(thread, draft.entries, draft.state, due, not_after=not_after):
                return False
            self._cache.appended(thread, head.state, draft.entries, draft.state)
        elif guessed:
            return False
        elif (
            not isinstance(happened, Tick) or not _is_due(head) or not await log.reschedule(thread, head, due)
        ):
            return True
        turn = draft.state.turn or head.state.turn
        traceparent = run_traceparent(turn.traceparent, turn.run_id) if turn else None
        with about(thread, turn.run_id if turn else None, traceparent):
            self._act(thread, head.state, draft, resend=isinstance(happened, Tick))
        self.observe(thread, draft)
        return True

    async def _as_input(self, thread: Thread, head: Head, arrival: Arrival) -> Input:
        if isinstance(arrival, StartRun) and head.state.head == 0:
            return Requested(arrival, self._agents.get(arrival.agent))
        if isinstance(arrival, StartRun):
            known = await self._ports.log.known(thread, arrival.run_id, mentioned_ids(arrival))
            return Requested(arrival, self._agents.get(arrival.agent), known.run, known.messages)
        if isinstance(arrival, Tick):
            return Tick(lease_lapsed=_is_due(head) and not self.attempts.holds(head.state))
        return arrival

    async def _world(self, thread: Thread, state: State, happened: Input) -> World:
        versions = [turn.agent_version for turn in (state.turn, *state.queue) if turn]
        agents = {version: await self.versions.get(version) for version in versions}
        if isinstance(happened, Requested) and happened.agent:
            agents[happened.agent.version] = happened.agent
        may_stop_attempt = isinstance(happened, Requested | CancelRun | Tick)
        return World(
            partial_text=await self.attempts.shown_so_far(thread, state) if may_stop_attempt else "",
            whole_result=await self._whole_result(thread, state, happened, agents),
            now=time.time(),
            seed=secrets.token_hex(16),
            user_id=thread.user_id,
            agents=agents,
            toolsets=self._ports.catalog.toolsets,
            offline=self._ports.catalog.offline(),
            switched_off=self._ports.catalog.switched_off,
            breakers=self.breakers,
            default_model=self._default_model,
            call_allowance=self._settings.call_allowance_seconds,
            takes_attempts=not self.draining,
            calm=self.calm.holds(),
            storage_calm=self._ports.storage is None or self.storage_calm.holds(),
            vision=self.vision,
        )

    async def _whole_result(
        self, thread: Thread, state: State, happened: Input, agents: Mapping[str, Agent]
    ) -> str | None:
        if not (isinstance(happened, CallAnswered) and isinstance(happened.reply, Outcome) and state.turn):
            return None
        call, rest = state.open_call(happened.call_id), happened.reply.rest
        judged = call and conditions_on(agents[state.turn.agent_version], call.name)
        return await self._files.text_of(thread, rest) if rest and judged else None

    def _lease_until(self, head: Head, draft: Draft) -> float:
        claims = any(isinstance(entry, AttemptStarted) for entry in draft.entries)
        if claims or self.attempts.holds(head.state) or head.due_at is None:
            return draft.world.now + self._settings.lease_seconds
        return head.due_at

    def _act(self, thread: Thread, before: State, draft: Draft, resend: bool) -> None:
        """Nothing here waits, and any of it may be lost: a sweeper starts whatever is still owed."""
        state, entries = draft.state, draft.entries
        self.attempts.drop_superseded(before, state)
        if state.turn and state.turn.attempt and any(isinstance(entry, AttemptStarted) for entry in entries):
            self.attempts.start(thread, state, draft.agent)
        fresh = {entry.call_id for entry in entries if isinstance(entry, CallSent)}
        resend = resend or any(isinstance(entry, StopDecided) for entry in entries)
        for toolset, command in pending_calls(thread, state):
            if command.call_id in fresh:
                self.breakers.tried(toolset, command.tool, thread.user_id, draft.world.now)
            if resend or command.call_id in fresh:
                self.sends.spawn(self._send_call(toolset, command, state))
        # After the model and the tools, which the run is waiting for. Tasks start in this order.
        if entries:
            self._ports.live.publish(thread.key, Appended(entries=tuple(entries)))
        if resend or any(isinstance(entry, SpeechSent) for entry in entries):
            for clip in pending_speech(thread, state):
                self.sends.spawn(self._send(SPEECH, thread, clip))
        if has_erasure_to_do(state):
            self.sends.spawn(self._erase(thread, state))
        for entry in entries:
            if isinstance(entry, CallFinished):
                self._tell_breakers(thread, before, entry)
            elif isinstance(entry, ThreadDeleted):
                self.sends.spawn(self._send(LIFECYCLE, thread, ThreadGone(thread=thread, at=entry.at)))
            elif isinstance(entry, RunEnded):
                over = RunOver(
                    thread=thread,
                    run_id=entry.run_id,
                    status=entry.status,
                    code=entry.stop.code if entry.stop else None,
                    at=entry.at,
                    traceparent=before.turn.traceparent if before.turn else None,
                )
                self.sends.spawn(self._send(LIFECYCLE, thread, over))

    def _tell_breakers(self, thread: Thread, before: State, finished: CallFinished) -> None:
        call, outcome = before.open_call(finished.call_id), finished.outcome
        if call and isinstance(sent := call.phase, Sent) and (outcome.fault or outcome.settles):
            self.breakers.ended(
                sent.toolset,
                call.name,
                thread.user_id,
                fault=outcome.fault,
                sent_at=sent.sent_at,
                now=finished.at,
            )

    async def _send_call(self, toolset: str, command: CallCommand, state: State) -> None:
        thread = command.thread
        if toolset != PLATFORM:
            command = self._files.with_access(toolset, command, thread.folder(state.epoch))
            await self._send(calls_of(toolset), thread, command)
            return
        with suppress(Outage):
            if isinstance(command, RunCall) and command.tool == READ_RESULT.name:
                outcome = await self._files.read_result(thread, **json.loads(command.arguments))
            else:
                outcome = CANCELLED
            await self.handle(
                thread, CallAnswered(thread=thread, call_id=command.call_id, reply=outcome, at=time.time())
            )

    async def _erase(self, thread: Thread, state: State) -> None:
        with suppress(Outage):
            await self.handle(thread, await erase_next(self._ports, thread, state))

    async def _send(self, topic: Topic[E], thread: Thread, event: E) -> None:
        with suppress(Outage):
            await self._ports.bus.publish(topic, thread.key, event)


def _is_due(head: Head) -> bool:
    return head.due_at is not None and head.due_at <= time.time()
