"""One call, from its arrival at a runner to its reply: vet it, wait for a slot, claim it, perform it.

A call with effects is answered with what its ledger row holds, so that all replicas answer alike.
"""

import asyncio
import inspect
import json
import logging
from collections.abc import Awaitable, Callable
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection

from sureloop.protocol.events import RunCall
from sureloop.protocol.record import replace
from sureloop.protocol.values import ON_ERASE, Answer, Cleared, Outcome, Question, Reply
from sureloop.runtime import clock
from sureloop.runtime.errors import Outage, wait_out
from sureloop.runtime.tasks import ends_within
from sureloop.tools.arguments.signature import Arguments, InvalidArguments
from sureloop.tools.context import ToolContext
from sureloop.tools.invoke import invoke
from sureloop.tools.runner.approval import NO_VERDICT, objection, verdict_of, without_ending_an_edit
from sureloop.tools.runner.ledger import Claim, OnCrash
from sureloop.tools.runner.progress import Progress, Report
from sureloop.tools.runner.resources import Resources, Slots
from sureloop.tools.runner.results import MAX_FILES, outcome_of, refusal_of
from sureloop.tools.toolset import DeclaredTool
from sureloop.tools.values import AsksUser, CutOff, File, NoLongerWaiting, NotRun, ToolError

logger = logging.getLogger(__name__)

MAX_QUEUED_PER_USER = 256
_RECORDING_SECONDS = 2

CANCELLED = Outcome.failure("cancelled", "The call was cancelled.")
_TOO_LATE = Outcome.failure("timeout", "The call did not reach a runner in time, and was not run.")
_BUSY = Outcome.failure("unavailable", "The tool is too busy, and the call was not run.")
_NO_STORAGE = Outcome.failure("unavailable", "Files cannot be read just now, so the call was not run.")
_DOWN = Outcome.failure("unavailable", str(NotRun()))
_FAILED = Outcome.failure("tool_failed", "The tool failed.", fault=True)
_BROKE = Outcome.failure(
    "outcome_unknown", "The tool broke during the call. It may or may not have taken effect.", fault=True
)


class _Abandoned(Exception):
    """Rolls the tool's transaction back: its claim is lost, or the verdict on it has changed."""


class Execution:
    def __init__(
        self, resources: Resources, call: RunCall, say: Callable[[Answer], Awaitable[None]], report: Report
    ) -> None:
        self.call = call
        # Set once the ledger grants it. The runner renews its lease until `run` returns.
        self.claim: Claim | None = None
        # When its tool's timeout ends, by the event loop's clock, once it has a claim.
        self.times_out_at = 0.0
        self.cancelled = asyncio.Event()
        self._resources = resources
        self._ledger = resources.ledger_for(call)
        self._say = say
        self._check_only = call.check_only
        self._progress = Progress(report)
        self._verdict: Reply | None = None
        self._started = False
        self._given_up = False

    async def run(self) -> None:
        toolset = self._resources.toolset
        if not (toolset.available or self.call.tool in toolset.hooks):
            await self._enter(_DOWN)
        elif (tool := toolset.tool_or_hook(self.call.tool)) is None:
            message = f"There is no longer a tool called {self.call.tool}."
            await self._enter(Outcome.failure("unknown_tool", message))
        elif not isinstance(vetted := await self._vet(tool), Arguments):
            await self._enter(without_ending_an_edit(self.call, vetted))
        elif self._check_only:
            await self._say(Cleared())
        else:
            await self._run_in_slot(tool, vetted)

    async def _vet(self, tool: DeclaredTool) -> Arguments | Reply:
        """A call that waits for a slot holds no file's bytes, so a long queue cannot fill the memory."""
        if not (tool.ask and tool.signature.takes_files):
            return await self._check(tool)
        # The approval function may read the files. So few are loaded at once, and none is kept.
        async with self._resources.slots_of(tool).asking.slot(self.call.thread.user_id):
            if isinstance(checked := await self._check(tool), Arguments):
                checked.clear()
            return checked

    async def _check(self, tool: DeclaredTool) -> Arguments | Reply:
        """The loop has checked the call too, but the runner's schema and policy may be newer."""
        call = self.call
        if clock.now() > call.deadline:
            return _TOO_LATE
        if call.thread.is_direct_call and not tool.spec.direct:
            return Outcome.failure("not_allowed", "This tool can no longer be called directly.")
        if lacking := call.caller.lacks(tool.spec.scopes):
            return Outcome.failure("not_allowed", f"The user lacks the permission {', '.join(lacking)}.")
        arguments = await self._read_arguments(tool, call.arguments, with_bytes=bool(tool.ask))
        if not isinstance(arguments, Arguments):
            return arguments
        if any(answer.begun for answer in call.answers):
            return arguments  # It was let through, and is half done.
        # On a retry, the approval function would see the first try's effect, and might refuse the call.
        if tool.ask and _on_crash(tool) == "repeatable" and await self._has_begun():
            return arguments
        self._verdict = await self._ask(tool, arguments)

        async def judge(other: str) -> Reply | None:
            read = await self._read_arguments(tool, other, with_bytes=True)
            return await self._ask(tool, read) if isinstance(read, Arguments) else read

        return await objection(call, tool.spec, self._verdict, judge) or arguments

    async def _read_arguments(
        self, tool: DeclaredTool, text: str, *, with_bytes: bool
    ) -> Arguments | Outcome:
        files: list[File] = []
        try:
            arguments = tool.signature.parse(text, files)
            if len(files) > MAX_FILES:
                raise InvalidArguments(f"A call takes {MAX_FILES} files at most.")
            await self._resources.files.load(files, self.call.storage, with_bytes=with_bytes)
        except InvalidArguments as invalid:
            return Outcome.failure("invalid_arguments", str(invalid))
        except Outage:
            return _NO_STORAGE
        except Exception as error:
            return self._failure(error)  # The team's own validator broke.
        return arguments

    async def _has_begun(self) -> bool:
        ledger = self._ledger
        return ledger is not None and await wait_out(lambda: ledger.has_begun(self.call.call_id))

    async def _ask(self, tool: DeclaredTool, arguments: Arguments) -> Reply | None:
        if (ask := tool.ask) is None:
            return None

        async def evaluate() -> Reply | None:
            async with self._resources.connection(tool, ask) as connection:
                return await verdict_of(ask, self._context(connection), arguments)

        task = self._resources.tasks.spawn(wait_out(evaluate))
        if await self._within(task, tool.spec.timeout):
            return task.result()
        return CANCELLED if self.cancelled.is_set() else NO_VERDICT

    async def _verdict_holds(
        self, tool: DeclaredTool, arguments: Arguments, connection: AsyncConnection | None
    ) -> bool:
        """Inside the tool's own transaction, nothing can change between the verdict and the effect."""
        if not (tool.transactional and inspect.iscoroutinefunction(tool.ask)):
            return True
        return await verdict_of(tool.ask, self._context(connection), arguments) == self._verdict

    async def _run_in_slot(self, tool: DeclaredTool, arguments: Arguments) -> None:
        slots = self._resources.slots_of(tool)
        queued, user_id = slots.running.is_full, self.call.thread.user_id
        if queued and (
            slots.abandoned >= slots.size or slots.running.waiting(user_id) >= MAX_QUEUED_PER_USER
        ):
            await self._enter(_BUSY)
            return
        granted = slots.running.join(user_id)
        try:
            # Start only with time left to finish, or a write that was merely queued would end as unknown.
            if queued and not await self._within(
                granted, self.call.deadline - tool.spec.timeout - clock.now()
            ):
                await self._enter(CANCELLED if self.cancelled.is_set() else _BUSY)
                return
            if (queued or self._ledger) and self._resources.draining:
                return  # There may be no time to finish it here. The loop sends it to another runner.
            # The calls that it waited behind may have changed what its approval function sees.
            vetted = await self._vet(tool) if queued and tool.ask else arguments
            if isinstance(vetted, Arguments) and tool.signature.takes_files:
                vetted = await self._read_arguments(tool, self.call.arguments, with_bytes=True)
            if not isinstance(vetted, Arguments):
                await self._enter(without_ending_an_edit(self.call, vetted))
            elif claim := await self._enter(Claim(_on_crash(tool))):
                self.times_out_at = asyncio.get_running_loop().time() + tool.spec.timeout
                await self._supervise(tool, vetted, claim, slots)
        finally:
            slots.running.leave(granted)

    async def _supervise(self, tool: DeclaredTool, arguments: Arguments, claim: Claim, slots: Slots) -> None:
        task = self._resources.tasks.spawn(wait_out(lambda: self._perform(tool, arguments, claim)))
        try:
            in_time = await self._within(task, tool.spec.timeout)
        finally:
            self._progress.close()
        if in_time:
            outcome = task.result()
            if isinstance(outcome, Outcome) and tool.transactional and not outcome.error:
                await self._say(outcome)  # It was recorded in the tool's own transaction.
            elif outcome:
                await self._finish(claim, outcome)
            return
        self._given_up = True
        slots.abandoned += 1
        try:
            await self._finish(claim, self._cut_short(tool, claim))
            await asyncio.wait([task])
        finally:
            slots.abandoned -= 1
        # Report a late result, but not a late exception, which our own cancellation may have caused.
        late = None if task.cancelled() else task.result()
        if self._ledger and isinstance(late, Outcome) and not late.fault:
            await self._finish(claim, late)

    async def _perform(self, tool: DeclaredTool, arguments: Arguments, claim: Claim) -> Reply | None:
        """None sends no answer. The loop then resends the call, and the ledger says whether it may run."""
        try:
            async with self._resources.connection(tool, tool.function) as connection:
                if connection and _may_leave_effects(tool):
                    # If it is dead, better to learn that now than in the middle of the effect.
                    await connection.exec_driver_sql("SELECT 1")
                    await connection.commit()
                # Checked again just before the tool runs, since the claim or connection may have been slow.
                if self.cancelled.is_set():
                    return claim.unrun(CANCELLED)
                if self._given_up or clock.now() > self.call.deadline:
                    return claim.unrun(_TOO_LATE)
                if not await self._verdict_holds(tool, arguments, connection):
                    raise _Abandoned
                self._started = True
                context = tool.signature.context_parameter
                given = {**arguments, context: self._context(connection)} if context else arguments
                outcome = await _cleaned(tool, await invoke(tool.function, **given))
                if self.call.tool == ON_ERASE and self._resources.database:
                    await wait_out(self._resources.database.scrub)
                if tool.transactional and not await self._record_within(connection, claim, outcome):
                    raise _Abandoned
                return outcome
        except _Abandoned:
            return None
        except Outage as outage:
            if not self._started:
                raise
            logger.warning("%s, during %s", outage, self.call.tool)
            return _BROKE if claim.on_crash == "unknown" else None
        except AsksUser as asks:
            inquiry = asks.question.inquiry
            if inquiry and not claim.first:
                inquiry = replace(inquiry, begun=True)
            return replace(asks.question, inquiry=inquiry, approvals=self.call.approvals)
        except NoLongerWaiting as gone:
            if tool.spec.effect == "read":
                return Outcome.failure("tool_failed", str(gone))
            return Outcome.failure("outcome_unknown", f"{gone} The call may or may not have taken effect.")
        except NotRun:
            return claim.unrun(_DOWN)
        except CutOff as cut:
            if tool.spec.effect == "read":
                return Outcome.failure("unavailable", str(cut), fault=True)
            return Outcome.failure(
                "outcome_unknown", f"{cut} It may or may not have taken effect.", fault=True
            )
        except Exception as error:
            failure = self._failure(error)
            if not failure.fault:
                return failure
            return _BROKE if self._started and _may_leave_effects(tool) else claim.unrun(failure)

    def _failure(self, error: Exception) -> Outcome:
        if isinstance(error, ToolError):
            return refusal_of(error)
        logger.error("Tool %s failed in call %s", self.call.tool, self.call.call_id, exc_info=error)
        return _FAILED

    def _cut_short(self, tool: DeclaredTool, claim: Claim) -> Outcome:
        cancelled = self.cancelled.is_set()
        if not self._started:
            return claim.unrun(CANCELLED if cancelled else _BUSY)
        what = "was cancelled" if cancelled else f"took longer than {tool.spec.timeout:g} seconds"
        if _may_leave_effects(tool):
            message = f"The call {what} while it was running. It may or may not have taken effect."
            return Outcome.failure("outcome_unknown", message, fault=not cancelled)
        return CANCELLED if cancelled else Outcome.failure("timeout", f"The call {what}.", fault=True)

    async def _enter(self, proposal: Claim | Reply) -> Claim | None:
        """Ask the ledger to let us run the call, or answer it unrun. Returns a claim, or sends the reply."""
        call, ledger = self.call, self._ledger
        recorded: Claim | Reply | None = proposal
        if ledger:
            recorded = await wait_out(
                lambda: ledger.enter(call.call_id, call.tool, proposal, approvals=call.approvals)
            )
        if isinstance(recorded, Claim):
            self.claim = recorded if ledger else None
            return recorded
        if recorded:
            await self._say(recorded)
        return None

    async def _finish(self, claim: Claim, outcome: Reply) -> None:
        if (ledger := self._ledger) is None:
            await self._say(outcome)
            return
        recording = self._resources.tasks.spawn(
            wait_out(lambda: ledger.finish(self.call.call_id, claim, outcome))
        )
        # No other runner can undo a success, or start a call that must not be repeated. So these are true
        # even while the ledger is out of reach, and the loop must hear them before the call's deadline.
        is_certain = not isinstance(outcome, Question) and (
            outcome.error is None or claim.on_crash == "unknown"
        )
        if is_certain and not await ends_within(_RECORDING_SECONDS, recording):
            await self._say(outcome)
            await recording
        elif recorded := await recording:
            await self._say(recorded)

    async def _record_within(
        self, connection: AsyncConnection | None, claim: Claim, outcome: Outcome
    ) -> bool:
        if self._ledger is None or connection is None:
            raise RuntimeError("A transactional tool needs a runner with a database")
        return await self._ledger.finish_within(connection, self.call.call_id, claim, outcome)

    async def _within(self, task: asyncio.Future[Any], seconds: float) -> bool:
        """Whether the task ended in time and uncancelled. If not, it is cancelled but not awaited."""
        cancellation = asyncio.create_task(self.cancelled.wait())
        try:
            await asyncio.wait([task, cancellation], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            return task.done()
        finally:
            cancellation.cancel()
            task.cancel()

    def _context(self, connection: AsyncConnection | None) -> ToolContext:
        call = self.call
        return ToolContext(
            user_id=call.thread.user_id,
            scopes=frozenset(call.caller.scopes),
            tenant=call.caller.tenant,
            claims=deepcopy(call.caller.claims),
            # An approval function must ask the same question before and after its answer.
            approved_by=call.approved_by if self._started else None,
            timezone=call.caller.timezone,
            locale=call.caller.locale,
            thread_id=call.thread.id,
            call_id=call.call_id,
            requested_at=datetime.fromtimestamp(call.requested_at, UTC),
            token=call.storage.token if call.storage else None,
            input=json.loads(call.caller.input) if call.caller.input else None,
            shared_state=deepcopy(call.shared_state),
            callback=call.callback_url,
            answers=call.answers if call.can_ask else None,
            connection=connection,
            state=self._resources.state,
            # An approval function has nothing to report: the call has not started.
            on_progress=self._progress.note if self._started else None,
        )


async def _cleaned(tool: DeclaredTool, returned: object) -> Outcome:
    """In a thread, since a large result takes seconds to clean and leases must be renewed meanwhile."""
    if returned is None or isinstance(returned, str | int | float):
        return outcome_of(returned, tool.declared_words)
    return await asyncio.to_thread(outcome_of, returned, tool.declared_words)


def _may_leave_effects(tool: DeclaredTool) -> bool:
    return tool.spec.effect != "read" and not tool.transactional


def _on_crash(tool: DeclaredTool) -> OnCrash:
    if tool.transactional:
        return "rolls_back"
    return "unknown" if tool.spec.effect == "write" else "repeatable"
