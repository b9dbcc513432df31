"""One call, from its arrival at a runner to its reply."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection

from sureloop.database import Database
from sureloop.events import RunCall
from sureloop.facts import Outcome, Question, Reply
from sureloop.outages import Outage, wait_out
from sureloop.tasks import Tasks
from sureloop.text import clean_text, shorten
from sureloop.tools.context import ToolContext
from sureloop.tools.invoke import invoke
from sureloop.tools.ledger import Claim, Ledger, OnCrash
from sureloop.tools.results import outcome_of, question_of
from sureloop.tools.signature import Arguments, InvalidArguments
from sureloop.tools.toolset import DeclaredTool, Toolset
from sureloop.tools.values import Ask, ToolError

logger = logging.getLogger(__name__)

CANCELLED = Outcome.failure("cancelled", "The call was cancelled.")
_TOO_LATE = Outcome.failure("timeout", "The call did not reach a runner in time, and was not run.")
_BUSY = Outcome.failure("unavailable", "The tool is too busy, and the call was not run.")
_FAILED = Outcome.failure("tool_failed", "The tool failed.", fault=True)


class Slots:
    """A tool's concurrency limit. A call that was given up on keeps its slot until it really ends."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.free = asyncio.Semaphore(size)
        self.abandoned = 0


@dataclass
class Workshop:
    """What one toolset's calls share."""

    toolset: Toolset
    database: Database | None
    ledger: Ledger | None
    tasks: Tasks = field(default_factory=Tasks)
    slots: dict[str, Slots] = field(default_factory=dict)


class _ClaimLost(Exception):
    pass


class Execution:
    def __init__(self, workshop: Workshop, call: RunCall, say: Callable[[Reply], Awaitable[None]]) -> None:
        self.call = call
        self.claim: Claim | None = None
        self.cancelled = asyncio.Event()
        self._workshop = workshop
        self._say = say
        self._tool = workshop.toolset.tools.get(call.tool)
        # In a rolling upgrade the loop and this runner may disagree. Either one's word is enough.
        has_effects = call.effect != "read" or (self._tool is not None and self._tool.spec.effect != "read")
        self._ledger = workshop.ledger if has_effects else None

    async def run(self) -> None:
        vetted = await self._vet()
        if not isinstance(vetted, Arguments):
            await self._say_unrun(vetted)
            return
        assert self._tool is not None
        slots = self._workshop.slots.setdefault(self.call.tool, Slots(self._tool.concurrency))
        if not await self._take_slot(self._tool, slots):
            await self._say_unrun(CANCELLED if self.cancelled.is_set() else _BUSY)
            return
        try:
            await self._claim_and_perform(self._tool, vetted, slots)
        finally:
            slots.free.release()

    async def _vet(self) -> Arguments | Reply:
        """The runner's own firewall: its schema and policy may be newer than the loop's."""
        call, tool = self.call, self._tool
        if tool is None:
            return Outcome.failure("unknown_tool", f"There is no longer a tool called {call.tool}.")
        if time.time() > call.deadline:
            return _TOO_LATE
        if lacking := call.caller.lacks(tool.spec.scopes):
            return Outcome.failure("not_allowed", f"The user lacks the permission {', '.join(lacking)}.")
        try:
            arguments = tool.signature.parse(call.arguments)
        except InvalidArguments as invalid:
            return Outcome.failure("invalid_arguments", str(invalid))
        except Exception as error:
            return self._failure(error)  # The team's own validator broke.
        if call.approved:
            return arguments
        if tool.ask and (objection := await self._ask(tool, arguments)):
            return objection
        if tool.spec.approval == "always":
            return Question()
        return (
            Question(why="untrusted") if tool.spec.approval == "if_untrusted" and call.tainted else arguments
        )

    async def _ask(self, tool: DeclaredTool, arguments: Arguments) -> Reply | None:
        async def evaluate() -> Reply | None:
            assert tool.ask is not None
            try:
                async with self._connection(tool) as connection:
                    verdict = await invoke(tool.ask, self._context(connection), arguments)
            except ToolError as refusal:
                return self._failure(refusal)
            except Outage:
                raise
            except Exception:
                logger.exception("The approval function of %s failed, so a person is asked", self.call.tool)
                return Question()
            if isinstance(verdict, Ask):
                return question_of(verdict)
            return None if verdict is None else Question()

        task = self._workshop.tasks.spawn(wait_out(evaluate))
        if await self._within(task, tool.spec.timeout):
            return task.result()
        return CANCELLED if self.cancelled.is_set() else Question()

    async def _take_slot(self, tool: DeclaredTool, slots: Slots) -> bool:
        if not slots.free.locked():
            return await slots.free.acquire()
        if slots.abandoned >= slots.size:
            return False
        # Start only with time left to finish, or a write that was merely queued would end as unknown.
        task = asyncio.create_task(slots.free.acquire())
        return await self._within(task, self.call.deadline - tool.spec.timeout - time.time())

    async def _claim_and_perform(self, tool: DeclaredTool, arguments: Arguments, slots: Slots) -> None:
        granted = await self._enter(Claim(_on_crash(tool)))
        if not isinstance(granted, Claim):
            if granted:
                await self._say(granted)
            return
        self.claim = granted if self._ledger else None
        if self.cancelled.is_set() or time.time() > self.call.deadline:
            await self._finish(granted.unrun(CANCELLED if self.cancelled.is_set() else _TOO_LATE))
            return
        task = self._workshop.tasks.spawn(self._perform(tool, arguments))
        if await self._within(task, tool.spec.timeout):
            if outcome := task.result():
                await self._finish(outcome, recorded=tool.transactional and not outcome.error)
            return
        slots.abandoned += 1
        try:
            await self._finish(self._cut_short(tool))
            await asyncio.wait([task])
        finally:
            slots.abandoned -= 1
        if self._ledger and not task.cancelled() and (outcome := task.result()):
            await self._finish(outcome)

    async def _perform(self, tool: DeclaredTool, arguments: Arguments) -> Outcome | None:
        """None leaves the call as a crash would: its next copy learns from the ledger what to do."""
        try:
            async with self._connection(tool, transaction=tool.transactional) as connection:
                context = tool.signature.context_parameter
                given = {**arguments, context: self._context(connection)} if context else arguments
                outcome = outcome_of(await invoke(tool.function, **given))
                if tool.transactional:
                    assert self._ledger
                    assert self.claim
                    assert connection
                    if not await self._ledger.finish_within(
                        connection, self.call.call_id, self.claim, outcome
                    ):
                        raise _ClaimLost
                return outcome
        except _ClaimLost:
            return None
        except Outage as outage:
            logger.warning("%s, during %s", outage, self.call.tool)
            return None
        except Exception as error:
            return self._failure(error)

    def _failure(self, error: Exception) -> Outcome:
        if isinstance(error, ToolError):
            return Outcome.failure("tool_failed", shorten(clean_text(str(error)), 4000))
        logger.error("Tool %s failed in call %s", self.call.tool, self.call.call_id, exc_info=error)
        return _FAILED

    def _cut_short(self, tool: DeclaredTool) -> Outcome:
        cancelled = self.cancelled.is_set()
        what = "was cancelled" if cancelled else f"took longer than {tool.spec.timeout:g} seconds"
        if tool.spec.effect == "write" and not tool.transactional:
            message = f"The call {what} while it was running. It may or may not have taken effect."
            return Outcome.failure("outcome_unknown", message, fault=not cancelled)
        return CANCELLED if cancelled else Outcome.failure("timeout", f"The call {what}.", fault=True)

    async def _enter(self, wish: Claim | Reply) -> Claim | Reply | None:
        if (ledger := self._ledger) is None:
            return wish
        call = self.call
        return await wait_out(lambda: ledger.enter(call.call_id, call.tool, wish, decided=call.approved))

    async def _say_unrun(self, reply: Reply) -> None:
        if isinstance(said := await self._enter(reply), Outcome | Question):
            await self._say(said)

    async def _finish(self, outcome: Outcome, *, recorded: bool = False) -> None:
        said: Reply | None = outcome
        if (ledger := self._ledger) and (claim := self.claim) and not recorded:
            said = await wait_out(lambda: ledger.finish(self.call.call_id, claim, outcome))
        if said:
            await self._say(said)

    async def _within(self, task: asyncio.Task[Any], seconds: float) -> bool:
        """Whether the task ended in time and uncancelled. If not, it is cancelled but not awaited."""
        cancellation = asyncio.create_task(self.cancelled.wait())
        try:
            await asyncio.wait([task, cancellation], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            return task.done()
        finally:
            cancellation.cancel()
            task.cancel()

    @asynccontextmanager
    async def _connection(
        self, tool: DeclaredTool, *, transaction: bool = False
    ) -> AsyncIterator[AsyncConnection | None]:
        database = self._workshop.database
        if database is None or not (tool.transactional or self._workshop.toolset.migrations):
            yield None
            return
        async with database.transaction() if transaction else database.connect() as connection:
            if transaction and not database.is_sqlite:
                # A frozen runner must not hold its row locks for ever.
                limit = int(tool.spec.timeout * 1000) + 1000
                await connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = {limit}")
            yield connection

    def _context(self, connection: AsyncConnection | None) -> ToolContext:
        call = self.call
        return ToolContext(
            user_id=call.thread.user_id,
            scopes=frozenset(call.caller.scopes),
            timezone=call.caller.timezone,
            locale=call.caller.locale,
            thread_id=call.thread.id,
            call_id=call.call_id,
            requested_at=datetime.fromtimestamp(call.requested_at, UTC),
            connection=connection,
        )


def _on_crash(tool: DeclaredTool) -> OnCrash:
    if tool.transactional:
        return "rolls_back"
    return "unknown" if tool.spec.effect == "write" else "repeatable"
