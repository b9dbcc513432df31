"""Calls a toolset through a real runner, with no platform around it."""

import asyncio
import secrets
import tempfile
import threading
from collections.abc import AsyncIterator, Iterable, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime
from typing import Any, Self

from pydantic_core import to_json
from sqlalchemy import URL

from sureloop.bus.memory import MemoryBus
from sureloop.client.turns import card_from, parsed
from sureloop.protocol.events import Approval, CallProgressed, CallReport, RunCall, StorageAccess
from sureloop.protocol.topics import RESULTS, calls_of
from sureloop.protocol.values import (
    EVERY_SCOPE,
    ON_ERASE,
    ON_EXPORT,
    Caller,
    Cleared,
    FileRef,
    Outcome,
    Question,
    Reply,
    Thread,
    UserAnswer,
)
from sureloop.runtime import clock
from sureloop.runtime.errors import SetupError
from sureloop.settings import CommonSettings
from sureloop.storage import MAX_RESULT_BYTES
from sureloop.testing._calls import BenchCall
from sureloop.testing._file_store import FileStore
from sureloop.tools.runner.calls import serve_toolset
from sureloop.tools.toolset import Toolset
from sureloop.tools.values import Ask, File

# Beyond the tool's own timeout, which the runner enforces.
_ALLOWANCE_SECONDS = 30


class ToolBench:
    """Starts the toolset with an empty, migrated database, which its calls share.

    It has its own thread and event loop, so it suits sync and async tests alike.
    """

    def __init__(self, toolset: Toolset, *, database_url: str | None = None) -> None:
        self._toolset = toolset
        self._database_url = database_url
        self._store = FileStore()
        self._sent: dict[str, tuple[RunCall, BenchCall]] = {}
        self._questions: dict[str, Question] = {}
        self._replies: dict[str, Future[Reply]] = {}
        self._loop: asyncio.AbstractEventLoop | None = None

    def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        user: str = "tester",
        scopes: Iterable[str] = (EVERY_SCOPE,),
        tenant: str | None = None,
        claims: Mapping[str, Any] | None = None,
        timezone: str = "UTC",
        locale: str = "en",
        requested_at: datetime | None = None,
        input: Mapping[str, Any] | None = None,
        shared_state: Mapping[str, Any] | None = None,
        tainted: bool = False,
        token: str = "test-token",
        callback_url: str = "https://sureloop.invalid/callback",
    ) -> BenchCall:
        """Returns when the call has ended, has a `question`, or `asks`. An argument may be a `File`."""
        if self._loop is None:
            raise RuntimeError("The bench is not running. Use `with ToolBench(toolset) as bench:`.")
        if (declared := self._toolset.tool_or_hook(tool)) is None:
            known = ", ".join(self._toolset.tools)
            raise LookupError(f"Toolset {self._toolset.name} has no tool called {tool}. It has: {known}.")
        held = (scopes,) if isinstance(scopes, str) else tuple(scopes)
        command = RunCall(
            thread=Thread(user_id=user, id="test"),
            call_id=f"call_{secrets.token_hex(12)}",
            tool=tool,
            effect=declared.spec.effect,
            arguments=to_json(self._with_file_ids(arguments or {})).decode(),
            caller=Caller(
                scopes=held,
                tenant=tenant,
                claims=dict(claims or {}),
                timezone=timezone,
                locale=locale,
                input=None if input is None else to_json(dict(input)).decode(),
            ),
            requested_at=requested_at.timestamp() if requested_at else clock.now(),
            deadline=0,
            tainted=tainted,
            callback_url=callback_url,
            can_ask=True,
            shared_state=dict(shared_state or {}),
            storage=StorageAccess(url=self._store_url, token=token, inline_bytes=MAX_RESULT_BYTES),
        )
        return self._run(command)

    def approve(self, call: BenchCall, *, by: str | None = None) -> BenchCall:
        """Run a call that has a `question`. If its approval function now asks another, it has that one.

        `by` names someone else than its user, who holds the scope of the question's `approver`.
        """
        if call.question is None:
            raise AssertionError(f"The call asked for no approval: {call}")
        asked = self._questions[call.id]
        scopes = (asked.approver,) if by and asked.approver else ()
        sent = self._sent[call.id][0]
        number = asked.approvals - len(sent.answers) + 1
        approval = Approval(number=number, question=asked.identity, by=by, scopes=scopes)
        return self._run(sent.model_copy(update={"approved": True, "approval": approval}))

    def answer(self, call: BenchCall, text: str | None) -> BenchCall:
        """Go on with a call that `asks`. None declines."""
        if call.asks is None or (inquiry := self._questions[call.id].inquiry) is None:
            raise AssertionError(f"The call asked nothing: {call}")
        sent, answer = self._sent[call.id][0], UserAnswer(state=inquiry.state, text=text, begun=inquiry.begun)
        return self._run(sent.model_copy(update={"answers": (*sent.answers, answer)}))

    def erase(self, user: str = "tester", *, tenant: str | None = None) -> None:
        """Call `on_erase`, as the platform does when this user is erased. Raises if it fails."""
        self._call_hook(ON_ERASE, user, tenant)

    def export(self, user: str = "tester", *, tenant: str | None = None) -> BenchCall:
        """Call `on_export`. Its `value` and `files` are what an export would hold. Raises if it fails."""
        return self._call_hook(ON_EXPORT, user, tenant)

    def _call_hook(self, name: str, user: str, tenant: str | None) -> BenchCall:
        short = name.partition(":")[2]
        if name not in self._toolset.hooks:
            raise LookupError(f"Toolset {self._toolset.name} has no {short}.")
        if (call := self.call(name, user=user, tenant=tenant, scopes=())).error:
            raise AssertionError(f"{short} ended as {call.error}. See the log for the reason.")
        return call

    def __enter__(self) -> Self:
        started: Future[asyncio.AbstractEventLoop] = Future()
        self._stopping: Future[None] = Future()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(started)), name="tool-bench", daemon=True
        )
        self._thread.start()
        self._loop = started.result()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop = None
        self._stopping.set_result(None)
        self._thread.join()

    async def _serve(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        try:
            async with self._running():
                started.set_result(asyncio.get_running_loop())
                await asyncio.wrap_future(self._stopping)
        except BaseException as error:
            if started.done():
                raise
            started.set_exception(error)

    @asynccontextmanager
    async def _running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="sureloop-"))
            url = self._database_url or URL.create("sqlite", database=f"{folder}/tools.db").render_as_string()
            self._store_url = await stack.enter_async_context(self._store.serving())
            self._bus = MemoryBus()
            stack.push_async_callback(await self._bus.subscribe(RESULTS, "test", self._hear))
            # Constructed, so that nothing is read from the developer's environment.
            settings = CommonSettings.model_construct(drain_seconds=1)
            await stack.enter_async_context(serve_toolset(self._toolset, self._bus, url, settings))
            await self._toolset.discovered()
            # A runner only logs these and goes on, which would let a test pass without a safeguard.
            if problems := self._toolset.problems:
                raise SetupError("\n".join(problems))
            yield

    def _run(self, command: RunCall) -> BenchCall:
        assert self._loop is not None
        declared = self._toolset.tool_or_hook(command.tool)
        seconds = (declared.spec.timeout if declared else 0) + _ALLOWANCE_SECONDS
        command = command.model_copy(update={"deadline": clock.now() + seconds})
        call = BenchCall(name=command.tool, arguments=parsed(command.arguments), id=command.call_id)
        self._sent[call.id] = (command, call)
        replied = self._replies[call.id] = Future()
        sending = self._bus.publish(calls_of(self._toolset.name), command.thread.key, command)
        asyncio.run_coroutine_threadsafe(sending, self._loop).result()
        try:
            reply = replied.result(seconds)
        except TimeoutError:
            raise TimeoutError(f"Tool {call.name} gave no answer. See the log for the reason.") from None
        if isinstance(reply, Outcome):
            self._fill(call, reply)
            call.state, call.pending = reply.state_patch, reply.deferred is not None
        else:
            self._questions[call.id] = reply
            if reply.inquiry:
                call.asks, call.choices = reply.message or "", list(reply.inquiry.choices)
            else:
                call.question = Ask(reply.message or "", card_from(reply.card), reply.approver)
        return call

    async def _hear(self, report: CallReport) -> None:
        if isinstance(report, CallProgressed):
            self._sent[report.call_id][1].progress.append((report.message, report.fraction))
        elif replied := self._replies.pop(report.call_id, None):
            assert not isinstance(report.reply, Cleared), "the bench never asks for a check alone"
            replied.set_result(report.reply)

    def _fill(self, call: BenchCall, outcome: Outcome) -> None:
        def whole(stored: FileRef | None) -> str | None:
            return self._store.files[stored.id].data.decode() if stored else None

        call.content, call.error = whole(outcome.stored) or outcome.content, outcome.error
        call.for_model = whole(outcome.stored_for_model) or outcome.for_model or call.content
        call.card = card_from(call.value) if outcome.card_type else None
        call.files = [self._store.files[file.id] for file in outcome.files]

    def _with_file_ids(self, value: Any) -> Any:
        if isinstance(value, File):
            return self._store.put(value)
        if isinstance(value, Mapping):
            return {key: self._with_file_ids(item) for key, item in value.items()}
        return [self._with_file_ids(item) for item in value] if isinstance(value, list | tuple) else value
