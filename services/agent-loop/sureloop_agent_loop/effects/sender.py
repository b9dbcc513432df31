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
from sureloop_agent_loop.core.inputs import Arrival, ChildMoved, ParentMoved
from sureloop_agent_loop.core.owed import Owed, ToRunner, owed
from sureloop_agent_loop.effects import memory_tools, schedule_tools
from sureloop_agent_loop.effects.documents import Documents
from sureloop_agent_loop.effects.eraser import erase
from sureloop_agent_loop.effects.storage import ThreadFiles
from sureloop_platform.agents.own_tools import OWN_TOOLSET_OF, PLATFORM
from sureloop_platform.live.port import Progress
from sureloop_platform.ports import Ports
from sureloop_platform.schedules.store import Schedules
from sureloop_platform.settings import Settings
from sureloop_platform.thread.entries import CallSent, RunEnded, ThreadDeleted
from sureloop_platform.thread.state import State
from sureloop_platform.thread.values import Parent
from sureloop_platform.thread.waits import OnChild, OnErasure, waits, waits_of_pending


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
        self._documents = Documents(ports.storage)
        self._report = report
        self._running: set[str] = set()
        self._public_url = settings.public_url and settings.public_url.rstrip("/")
        self._schedules = Schedules(ports.database, settings)

    def send_owed(self, thread: Thread, before: State, after: State, *, again: bool) -> None:
        """Only for the waits that are new or have changed, unless it is time to send all `again`."""
        sent = [] if again else waits(before)
        if before.pending or before.dismissing:
            # A busy thread's due time keeps moving on, so no sweeper might come for its pending calls.
            sent = [wait for wait in sent if wait not in waits_of_pending(before)]
        for wait in waits(after):
            if wait not in sent and (message := owed(thread, after, wait, self._public_url)):
                self._spawn(partial(self._send, thread, after, message))

    def announce(self, thread: Thread, before: State, draft: Draft) -> None:
        """For whoever listens. Nothing answers these, so each is sent at most once."""
        if draft.state.parent:
            self._tell_above(thread, draft.state.parent, before, draft)
        for entry in () if thread.is_throwaway else draft.entries:
            event: RunOver | ThreadGone
            if isinstance(entry, ThreadDeleted):
                event = ThreadGone(thread=thread, at=entry.at)
            elif isinstance(entry, RunEnded) and not thread.is_child:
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

    def _tell_above(self, thread: Thread, parent: Parent, before: State, draft: Draft) -> None:
        if draft.state.news > before.news:
            above = Thread(user_id=thread.user_id, id=parent.thread_id)
            self._spawn(partial(self._report, above, ChildMoved(parent.call_id)))
        for _, entry, after in draft.steps():
            if isinstance(entry, CallSent) and (call := after.open_call(entry.call_id)):
                doing = Progress(
                    call_id=parent.root_call_id, message=f"{after.agent}: {call.name}", fraction=None
                )
                self._ports.live.publish(Thread(user_id=thread.user_id, id=parent.root_id).key, doing)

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
                if not message.of_log or await self._erase_hidden(thread, state):
                    await self._report(thread, await erase(self._ports, thread, message, through=state.head))
            case OnChild():
                await self._report(
                    thread.child(state.epoch, message.call_id), ParentMoved(thread, message.call_id)
                )
                await self._report(thread, ChildMoved(message.call_id))

    async def _erase_hidden(self, thread: Thread, state: State) -> bool:
        """The threads that hold its words too. False if one has yet to stop."""
        log = self._ports.log
        if thread.is_child:
            return True
        for copy in await log.named_alike(thread.throwaway("")):
            await self._report(copy, DeleteThread(thread=copy, epoch=0))
            await log.drop(copy)
        # Each leaves a tombstone, or a worker that was frozen could begin it again.
        for child in await log.named_alike(thread.child(state.epoch, "")):
            await self._report(child, DeleteThread(thread=child, epoch=0))
            if not (below := (await log.head(child)).state).is_idle:
                return False
            for wait in waits(below):
                if isinstance(wait, OnErasure) and wait.of_log:
                    await self._report(child, await erase(self._ports, child, wait, through=below.head))
        return True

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
            # A note is kept under the user's own thread, and erased with that.
            root = replace(command.thread, id=state.parent.root_id) if state.parent else command.thread
            outcome = await memory_tools.run(self._ports, replace(command, thread=root))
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
