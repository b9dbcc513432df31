"""Sends what a thread's waits are owed. Any of it may be lost, since a sweeper has it sent again."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from sureloop.protocol.events import (
    CallAnswered,
    CallCommand,
    DeleteThread,
    RunCall,
    RunOver,
    ThreadGone,
    Transcribe,
)
from sureloop.protocol.record import replace
from sureloop.protocol.topics import LIFECYCLE, SPEECH, calls_of
from sureloop.protocol.values import Thread
from sureloop.runtime import clock
from sureloop.runtime.errors import Outage
from sureloop.runtime.tasks import Tasks
from sureloop_agent_loop.core.builtins.read_file import READ_FILE
from sureloop_agent_loop.core.calls import CANCELLED
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.inputs import Arrival
from sureloop_agent_loop.core.owed import Owed, ToRunner, owed
from sureloop_agent_loop.effects import memory_tools, schedule_tools
from sureloop_agent_loop.effects.documents import Documents
from sureloop_agent_loop.effects.eraser import erase
from sureloop_agent_loop.effects.storage import ThreadFiles
from sureloop_platform.agents.own_tools import OWN_TOOLSET_OF, PLATFORM
from sureloop_platform.ports import Ports
from sureloop_platform.schedules.store import Schedules
from sureloop_platform.settings import Settings
from sureloop_platform.thread.entries import RunEnded, ThreadDeleted
from sureloop_platform.thread.state import State
from sureloop_platform.thread.waits import OnErasure, waits, waits_of_pending


class Sender:
    def __init__(
        self,
        ports: Ports,
        files: ThreadFiles,
        report: Callable[[Thread, Arrival], Awaitable[None]],
        settings: Settings,
    ) -> None:
        self.tasks = Tasks()
        self._ports = ports
        self._files = files
        self._documents = Documents(ports)
        self._report = report
        self._running: set[str] = set()
        self._public_url = settings.public_url and settings.public_url.rstrip("/")
        self._schedules = Schedules(ports.database, settings)

    def send_owed(self, thread: Thread, before: State, after: State, *, again: bool) -> None:
        """Only for the waits that are new or have changed, unless it is time to send all `again`."""
        sent = [] if again else waits(before)
        if before.pending:
            # A busy thread's due time keeps moving on, so no sweeper might come for its pending calls.
            sent = [wait for wait in sent if wait not in waits_of_pending(before)]
        for wait in waits(after):
            if wait not in sent and (message := owed(thread, after, wait, self._public_url)):
                self._spawn(partial(self._send, thread, after, message))

    def announce(self, thread: Thread, before: State, draft: Draft) -> None:
        """For whoever listens. Nothing answers these, so each is sent at most once."""
        for entry in () if thread.is_throwaway else draft.entries:
            event: RunOver | ThreadGone
            if isinstance(entry, ThreadDeleted):
                event = ThreadGone(thread=thread, at=entry.at)
            elif isinstance(entry, RunEnded):
                event = RunOver(
                    thread=thread,
                    run_id=entry.run_id,
                    status=entry.status,
                    code=entry.stop.code if entry.stop else None,
                    at=entry.at,
                    traceparent=before.turn.traceparent if before.turn else None,
                )
            else:
                continue
            self._spawn(partial(self._ports.bus.publish, LIFECYCLE, thread.key, event))

    async def _send(self, thread: Thread, state: State, message: Owed) -> None:
        match message:
            case ToRunner() if message.toolset == PLATFORM:
                await self._answer_once(thread, message.command, state)
            case ToRunner():
                command = self._files.with_access(
                    message.toolset, message.command, thread.folder(state.epoch)
                )
                if isinstance(command, RunCall):
                    command = replace(command, sent_at=clock.readings())
                await self._ports.bus.publish(calls_of(message.toolset), thread.key, command)
            case Transcribe():
                await self._ports.bus.publish(SPEECH, thread.key, replace(message, sent_at=clock.readings()))
            case OnErasure() if thread.is_throwaway:
                await self._ports.log.drop(thread)
            case OnErasure():
                for copy in await self._ports.log.throwaways_of(thread) if message.of_log else ():
                    await self._report(copy, DeleteThread(thread=copy, epoch=0))
                    await self._ports.log.drop(copy)
                await self._report(thread, await erase(self._ports, thread, message, through=state.head))

    async def _answer_once(self, thread: Thread, command: CallCommand, state: State) -> None:
        """A call that is slow is sent again, or cancelled. Its first copy will say how it ended."""
        if command.call_id in self._running:
            return
        self._running.add(command.call_id)
        try:
            await self._report(thread, await self._run_built_in(command, state))
        finally:
            self._running.remove(command.call_id)

    async def _run_built_in(self, command: CallCommand, state: State) -> CallAnswered:
        outcome, toolset = CANCELLED, OWN_TOOLSET_OF.get(command.tool)
        if toolset == "schedules":
            outcome = await schedule_tools.run(self._schedules, command, state)
        elif toolset == "memory" and isinstance(command, RunCall):
            outcome = await memory_tools.run(self._ports, command)
        elif toolset == "memory" and command.effect != "read":
            outcome = memory_tools.STOPPED
        elif isinstance(command, RunCall) and command.tool == READ_FILE.name:
            outcome = await self._documents.read_file(command.thread, **json.loads(command.arguments))
        elif isinstance(command, RunCall):
            outcome = await self._files.read_result(command.thread, **json.loads(command.arguments))
        return CallAnswered(thread=command.thread, call_id=command.call_id, reply=outcome, at=clock.now())

    def _spawn(self, send: Callable[[], Awaitable[None]]) -> None:
        async def once() -> None:
            with suppress(Outage):
                await send()

        self.tasks.spawn(once())
