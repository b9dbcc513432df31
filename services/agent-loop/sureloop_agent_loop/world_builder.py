"""What this worker knows beyond a thread's log: the catalog, breakers, outages and running model calls."""

import secrets
from collections.abc import Mapping

from sureloop.protocol.events import CallAnswered, CancelRun, ClientMoved
from sureloop.protocol.values import Outcome, Thread
from sureloop.runtime import clock
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards.breaker import ToolBreakers
from sureloop_agent_loop.core.guards.finish import conditions_on
from sureloop_agent_loop.core.inputs import (
    Input,
    ModelFailed,
    ParentSeen,
    PartialReply,
    Requested,
    Tick,
    World,
)
from sureloop_agent_loop.core.parents import wants
from sureloop_agent_loop.effects.attempts import Attempts
from sureloop_agent_loop.effects.storage import ThreadFiles
from sureloop_agent_loop.outage_grace import OutageGrace
from sureloop_agent_loop.records import claimed_by_others
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.versions import AgentVersions
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings
from sureloop_platform.thread.entries import CallFinished, CallSent
from sureloop_platform.thread.state import Sent, State


class WorldBuilder:
    def __init__(
        self,
        ports: Ports,
        agents: Mapping[str, Agent],
        attempts: Attempts,
        files: ThreadFiles,
        settings: Settings,
    ) -> None:
        self.versions = AgentVersions(ports.database)
        self.breakers = ToolBreakers()
        self.grace = OutageGrace()
        self.storage_grace = OutageGrace()
        self.vision: Mapping[str, bool] = {}
        self.draining = False
        self._ports = ports
        self._deployed = agents
        self._attempts = attempts
        self._files = files
        self._settings = settings

    async def world(self, thread: Thread, state: State, happened: Input) -> World:
        agents, child = (
            self.versions.loaded,
            isinstance(happened, ParentSeen) and happened.state.child(happened.call_id),
        )
        for version in state.agent_versions | ({child.agent_version} if child else set()):
            await self.versions.get(version)
        family = await self._ports.log.effects_of_family(state.parent.family) if state.parent else {}
        whole_result = await self._whole_result(thread, state, happened, agents)
        # Before the ancestors are read, so that no entry of a child's is dated after a cancel that it missed.
        now = clock.now()
        is_wanted, progress = await self._is_wanted(thread, state, happened), PartialReply()
        may_end_attempt = isinstance(happened, Requested | CancelRun | ClientMoved | Tick | ModelFailed)
        if (may_end_attempt or not is_wanted) and state.turn and state.turn.attempt:
            progress = await self._attempts.progress(thread, state, agents[state.turn.agent_version])
            now = now if state.parent else clock.now()
        return World(
            progress=progress,
            whole_result=whole_result,
            now=now,
            is_wanted=is_wanted,
            seed=secrets.token_hex(16),
            user_id=thread.user_id,
            agents=agents,
            deployed=self._deployed,
            family_effects=frozenset(family),
            others_effects=claimed_by_others(family, thread),
            toolsets=self._ports.catalog.toolsets,
            offline=self._ports.catalog.offline(),
            switched_off=self._ports.catalog.switched_off,
            breakers=self.breakers,
            default_model=self._settings.model or "",
            call_allowance=self._settings.call_allowance_seconds,
            takes_attempts=not self.draining,
            in_outage_grace=self.grace.lasts(),
            storage_in_outage_grace=self._ports.storage is not None and self.storage_grace.lasts(),
            vision=self.vision,
            public_url=self._settings.public_url,
        )

    def learn(self, thread: Thread, happened: Input, draft: Draft) -> None:
        """From a decision that is in the log."""
        for before, entry, after in draft.steps():
            if isinstance(entry, CallSent) and (call := after.open_call(entry.call_id)):
                self.breakers.tried(entry.toolset, call.name, thread.user_id, entry.at)
            call = before.open_call(entry.call_id) if isinstance(entry, CallFinished) else None
            if not (isinstance(entry, CallFinished) and call and isinstance(sent := call.phase, Sent)):
                continue
            if isinstance(happened, CallAnswered):
                self.grace.saw_result(sent.sent_at)
            if (fault := entry.outcome.fault) or entry.outcome.settles:
                self.breakers.ended(
                    sent.toolset, call.name, thread.user_id, fault=fault, sent_at=sent.sent_at, now=entry.at
                )

    async def _is_wanted(self, thread: Thread, state: State, happened: Input) -> bool:
        """Read for each decision of a child's, since word of a cancel may be late or lost."""
        if isinstance(happened, ParentSeen):
            if not wants(happened.state, happened.call_id):
                return False
            state = happened.state
        elif state.is_closing:
            return True
        while parent := state.parent:
            state = (await self._ports.log.head(Thread(user_id=thread.user_id, id=parent.thread_id))).state
            if not wants(state, parent.call_id):
                return False
        return True

    async def _whole_result(
        self, thread: Thread, state: State, happened: Input, agents: Mapping[str, Agent]
    ) -> str | None:
        if not (isinstance(happened, CallAnswered) and isinstance(happened.reply, Outcome)):
            return None
        if (rest := happened.reply.rest) is None:
            return None
        call, asker = state.any_call(happened.call_id), state.pending_call(happened.call_id) or state.turn
        is_judged = call and asker and conditions_on(agents[asker.agent_version], call.name)
        is_verdict = state.turn and state.turn.check and state.turn.check.id == happened.call_id
        return await self._files.text_of(thread, rest) if is_judged or is_verdict else None
