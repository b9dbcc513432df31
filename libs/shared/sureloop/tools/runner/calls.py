"""Serves one toolset: announces it, takes its calls, and keeps their claims alive."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import NamedTuple

from sureloop.bus.port import Bus, Unsubscribe
from sureloop.database.engine import Database
from sureloop.process import finishing
from sureloop.protocol.events import (
    CallAnswered,
    CallCommand,
    CallProgressed,
    CancelCall,
    RunCall,
    ToolsAnnounced,
)
from sureloop.protocol.manifests import ANNOUNCE_SECONDS, TooManyTools, announcement
from sureloop.protocol.record import replace
from sureloop.protocol.topics import RESULTS, calls_of, manifest_of
from sureloop.protocol.values import Answer, Outcome, ToolSpec
from sureloop.runtime import clock
from sureloop.runtime.errors import SetupError, wait_out
from sureloop.runtime.tasks import Tasks
from sureloop.settings import CommonSettings
from sureloop.telemetry.health import Health
from sureloop.tools.runner.execution import CANCELLED, Execution
from sureloop.tools.runner.files import Files
from sureloop.tools.runner.ledger import Ledger
from sureloop.tools.runner.resources import CONNECTIONS, Resources
from sureloop.tools.runner.tables import upgrade_toolset
from sureloop.tools.runner.telemetry import CallTelemetry
from sureloop.tools.toolset import Toolset

_CHANGE_POLL_SECONDS = 0.25
_PRUNE_SECONDS = 600
# Time for a write that ends just before its timeout to record and send its result.
_REPORT_SECONDS = 3


class _Offer(NamedTuple):
    tools: tuple[ToolSpec, ...]
    problems: list[str]
    available: bool


def needs_database(toolset: Toolset) -> bool:
    return bool(toolset.migrations) or toolset.has_effects


@asynccontextmanager
async def serve_toolset(
    toolset: Toolset, bus: Bus, database_url: str | None, settings: CommonSettings
) -> AsyncIterator["Runner"]:
    async with AsyncExitStack() as stack:
        database = ledger = None
        health = Health()
        if database_url and needs_database(toolset):
            database = await stack.enter_async_context(Database(database_url, connections=CONNECTIONS))
            # With its own connections, the ledger can renew leases while tools hold all of theirs.
            ledger_database = await stack.enter_async_context(Database(database_url, connections=5))
            ledger = Ledger(ledger_database, settings.lease_seconds)
            await wait_out(partial(upgrade_toolset, database, toolset))
            if not database.is_sqlite:
                await stack.enter_async_context(health)
                await health.need(f"database of {toolset.name}", database.check)
                await health.need(f"ledger of {toolset.name}", ledger_database.check)
        files = Files(settings.storage_url, settings.ca_file)
        stack.push_async_callback(files.close)
        state = await stack.enter_async_context(toolset.running())
        runner = Runner(Resources(toolset, database, ledger, files, state), bus, health, settings)
        stack.push_async_callback(runner.stop)
        await runner.start()
        yield runner


async def stop_together(runners: Iterable["Runner"]) -> None:
    """Stopped one by one, the later runners would keep starting writes while the earlier ones drained."""
    await asyncio.gather(*(runner.stop() for runner in runners))


class Runner:
    def __init__(self, resources: Resources, bus: Bus, health: Health, settings: CommonSettings) -> None:
        self.health = health
        self._resources = resources
        self._name = resources.toolset.name
        self._bus = bus
        self._settings = settings
        self._unsubscribe: Unsubscribe | None = None
        self._stopping: asyncio.Task[None] | None = None
        self._started_at = clock.now()
        self._announced: _Offer | None = None
        self._manifest: ToolsAnnounced | None = None
        # An approved copy of a call must not be mistaken for a repeat of the copy that asked.
        self._running: dict[tuple[str, int], Execution] = {}
        self._task_of: dict[Execution, asyncio.Task[None]] = {}
        self._calls = Tasks()
        self._periodic = Tasks()

    async def start(self) -> None:
        await wait_out(partial(self._bus.create, [calls_of(self._name), manifest_of(self._name), RESULTS]))
        try:
            await wait_out(self._announce)
        except TooManyTools:
            too_large = "exceed 8 MiB, or 360 KiB when compressed"
            raise SetupError(f"The schemas of toolset {self._name} {too_large}. Split it.") from None
        self._periodic.repeat(ANNOUNCE_SECONDS, self._announce)
        if self._resources.toolset.discovers_tools:
            self._periodic.repeat(_CHANGE_POLL_SECONDS, self._announce_changes)
        if ledger := self._resources.ledger:
            self._periodic.repeat(self._settings.lease_seconds / 4, partial(self._renew, ledger))
            self._periodic.repeat(_PRUNE_SECONDS, ledger.prune, first=1)
        subscribe = partial(
            self._bus.subscribe, calls_of(self._name), "runner", self._receive, self.health.check
        )
        self._unsubscribe = await wait_out(subscribe)

    async def stop(self) -> None:
        """Safe to repeat. It goes on if its caller is cancelled, as by Ctrl-C during a reload."""
        self._stopping = self._stopping or asyncio.create_task(self._drain())
        await asyncio.shield(self._stopping)

    async def _drain(self) -> None:
        """Reads get `drain_seconds`, since another runner can repeat them. Writes get their timeout."""
        now = asyncio.get_running_loop().time
        reads_end = now() + self._settings.drain_seconds
        self._resources.draining = True
        try:
            if self._unsubscribe:
                await self._unsubscribe()
            await self._finish_writes()
            await self._calls.wait(reads_end - now())
            # Again, for a write whose claim was granted after the first check.
            await self._finish_writes()
        finally:
            await self._calls.close()
            await self._resources.tasks.close()
            await self._periodic.close()

    async def _finish_writes(self) -> None:
        now = asyncio.get_running_loop().time()
        writes = [e for e in self._running.values() if e.claim and e.times_out_at + _REPORT_SECONDS > now]
        if writes:
            names = ", ".join(sorted({f"{self._name}.{write.call.tool}" for write in writes}))
            seconds = max(write.times_out_at for write in writes) + _REPORT_SECONDS - now
            with finishing(names, seconds):
                await asyncio.wait([self._task_of[write] for write in writes], timeout=seconds)

    async def _announce(self) -> None:
        offer = self._on_offer()
        if self._manifest is None or offer != self._announced:
            # Packing many tools takes a while, so it is done only when they change.
            self._manifest = announcement(
                offer.tools, offer.problems, available=offer.available, started_at=self._started_at
            )
            self._announced = offer
        manifest = self._manifest.model_copy(
            update={"at": clock.now(), "hooks": tuple(self._resources.toolset.hooks)}
        )
        await self._bus.publish(manifest_of(self._name), self._name, manifest)

    async def _announce_changes(self) -> None:
        if self._on_offer() != self._announced:
            await self._announce()

    def _on_offer(self) -> _Offer:
        toolset = self._resources.toolset
        return _Offer(toolset.specs, [*toolset.problems, *toolset.remarks], toolset.available)

    async def _renew(self, ledger: Ledger) -> None:
        if claims := [(e.call.call_id, e.claim) for e in self._running.values() if e.claim]:
            await ledger.renew(claims)

    async def _receive(self, command: CallCommand) -> None:
        """Returns at once. If this process dies, the loop sends the call again."""
        if isinstance(command, RunCall):
            if command.after and (ledger := self._resources.ledger) and await ledger.any_held(command.after):
                return
            is_read = not self._resources.ledger_for(command)
            deadline = clock.deadline_here(command.deadline, command.sent_at, may_start_late=is_read)
            command = replace(command, deadline=deadline)
        if isinstance(command, CancelCall) and command.forget:
            if ledger := self._resources.ledger:
                self._calls.spawn(wait_out(partial(ledger.forget, command.call_id)))
        elif isinstance(command, CancelCall):
            await self._cancel(command)
        elif (key := (command.call_id, command.approvals)) not in self._running:
            telemetry = CallTelemetry(self._resources.toolset, command)
            say, report = partial(self._say, command, telemetry=telemetry), partial(self._report, command)
            self._running[key] = execution = Execution(self._resources, command, say, report)
            self._task_of[execution] = task = self._calls.spawn(telemetry.over(execution.run))
            task.add_done_callback(lambda _: self._task_of.pop(self._running.pop(key)))
        else:
            # The same call, with a newer token.
            self._running[key].call = command

    async def _cancel(self, command: CancelCall) -> None:
        executions = [e for (call_id, _), e in self._running.items() if call_id == command.call_id]
        for execution in executions:
            execution.cancelled.set()
        if any(execution.claim for execution in executions):
            return
        said: object = None if executions else CANCELLED
        if ledger := self._resources.ledger_for(command):
            # Recording the cancellation stops a delivery of the call that is still on its way.
            said = await ledger.enter(command.call_id, command.tool, CANCELLED, approvals=None)
        if isinstance(said, Outcome):
            # Storing its result may have to wait, and this thread's other calls must not.
            self._calls.spawn(self._say(command, said))

    async def _report(self, call: RunCall, message: str, fraction: float | None) -> None:
        note = CallProgressed(
            thread=call.thread,
            call_id=call.call_id,
            message=message,
            fraction=fraction,
            at=clock.now(),
            traceparent=call.traceparent,
        )
        await self._bus.publish(RESULTS, call.thread.key, note)

    async def _say(
        self, command: RunCall | CancelCall, reply: Answer, telemetry: CallTelemetry | None = None
    ) -> None:
        if telemetry:
            telemetry.replied(reply)

        async def sendable(outcome: Outcome) -> Outcome:
            running = self._running.get((command.call_id, isinstance(command, RunCall) and command.approvals))
            return await self._resources.files.sendable(
                outcome, (running.call if running else command).storage
            )

        tool = self._resources.toolset.tools.get(command.tool)
        if isinstance(reply, Outcome) and tool and tool.untrusted is False:
            reply = reply.model_copy(update={"trusted": True})
        # The ledger has the whole result, so an outage of storage only delays it.
        reply = await wait_out(partial(sendable, reply)) if isinstance(reply, Outcome) else reply
        answer = CallAnswered(
            thread=command.thread,
            call_id=command.call_id,
            reply=reply,
            at=clock.now(),
            traceparent=command.traceparent,
        )
        await wait_out(partial(self._bus.publish, RESULTS, command.thread.key, answer))
