"""A connection to an MCP server that mends itself, and knows whether a failed call was sent."""

import asyncio
import logging
import math
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any

import anyio
import httpx2
from mcp import Client, types
from mcp.client import InputRequiredRoundsExceededError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from sureloop.protocol.text import shorten
from sureloop.telemetry.logs import Private
from sureloop.tools.context import ToolContext
from sureloop.tools.mcp.content import value_of
from sureloop.tools.mcp.lenience import as_written, brief_probe, lenient
from sureloop.tools.mcp.questions import Call, Calls
from sureloop.tools.mcp.server import Server
from sureloop.tools.mcp.transports import Sender, http_statuses, over_http, over_sse, over_stdio, sender
from sureloop.tools.values import CutOff, NotRun, ToolError

logger = logging.getLogger(__name__)

# How long start-up waits. The first `npx` or `uvx` may go on downloading for much longer.
FIRST_TRY_SECONDS = 10
CONNECT_SECONDS = 120
# Not every server says when its tools change, or when it goes away.
LIST_EVERY_SECONDS = 15
LIST_SECONDS = 20
_RETRY_SECONDS = (0.25, 10.0)
_PAUSE_SECONDS = (0.05, 2.0)
_MAX_PAGES = 2000

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout)
_TURNED_AWAY = (401, 403, 404, 407, 429)
# How a server of the older SSE transport answers a POST to the address of its stream.
_NO_POSTS_HERE = (400, 404, 405)
_REFUSALS = (
    types.INVALID_PARAMS,
    types.METHOD_NOT_FOUND,
    types.MISSING_REQUIRED_CLIENT_CAPABILITY,
    types.URL_ELICITATION_REQUIRED,
)


class Connection:
    def __init__(
        self,
        toolset: str,
        server: Server,
        on_tools: Callable[[list[Any]], Awaitable[None]],
        fresh_headers: Callable[[], Awaitable[dict[str, str]]] | None = None,
    ) -> None:
        self._toolset = toolset
        self._server = server
        self._masks = server.masks
        self._on_tools = on_tools
        self._fresh_headers = fresh_headers
        self._session = Sender(server.masks)
        self._has_new_headers = asyncio.Event()
        self._client: Client | None = None
        self._calls = Calls(toolset, server.masks, shared=server.user_id is None)
        self.tried = asyncio.Event()
        # Set unless a first try to connect, or to connect again, is under way.
        self.settled = asyncio.Event()
        self._recheck = asyncio.Event()
        self._last_lines: deque[str] = deque(maxlen=30)
        self.problem: str | None = f"The MCP server of toolset {toolset} has not answered yet."

    @property
    def is_up(self) -> bool:
        return self._client is not None

    @property
    def is_asking(self) -> bool:
        return bool(self._calls.held)

    def list_again(self) -> None:
        self._recheck.set()

    def use(self, headers: dict[str, str]) -> None:
        """For the session's own requests. If it is down, its old headers may be why, so it tries at once."""
        if headers != self._session.headers:
            self._masks.learn(headers)
            self._session.headers = headers
            if self._client is None:
                self.settled.clear()
                self._has_new_headers.set()

    @asynccontextmanager
    async def kept(self, *, wait: bool = True) -> AsyncIterator[None]:
        # The package ends its child process properly only when it is cancelled in anyio's way.
        scope = anyio.CancelScope()

        async def keep() -> None:
            with scope:
                await self._reconnect_forever()

        task = asyncio.create_task(keep())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.tried.wait(), FIRST_TRY_SECONDS if wait else 0)
            yield
        finally:
            try:
                await self._calls.close()
            finally:
                scope.cancel()
            await asyncio.wait([task])

    async def call(
        self, name: str, arguments: dict[str, Any], ctx: ToolContext, headers: dict[str, str], *, reads: bool
    ) -> Any:
        answer, note = await self._calls.run(ctx, partial(self._send, name, arguments, headers), reads=reads)
        # A large result takes a while to search for secrets, in which leases must still be renewed.
        return await asyncio.to_thread(value_of, answer, self._masks, note)

    async def _send(
        self, name: str, arguments: dict[str, Any], headers: dict[str, str], call: Call
    ) -> dict[str, Any]:
        """Sent once at most. A server's own words go only in a `ToolError`, which taints the thread."""

        async def progress(progress: float, total: float | None, message: str | None) -> None:
            call.ctx.progress(self._masks.hide(message or ""), progress / total if total else None)

        if (client := self._client) is None:
            raise NotRun
        statuses: list[int] = []
        http_statuses.set(statuses)
        sender.set(Sender(self._masks, headers))
        responses: types.InputResponses = {
            key: types.ElicitResult(**it) for key, it in call.responses.items()
        }
        try:
            result = await client.call_tool(
                name,
                arguments,
                progress_callback=progress,
                input_responses=responses or None,
                request_state=call.request_state,
            )
        except Exception as error:
            self._masks.learn(headers)
            self._recheck.set()
            failure = _failure(error, statuses, harmless=call.reads or call.declined)
            why = self._explain(error, statuses)
            logger.warning("Tool %s.%s failed: %s", self._toolset, self._masks.hide(name), Private(why))
            raise failure(f"{why}\n{call.note}".strip()) if failure is ToolError else failure() from None
        # Again, since many later calls may have brought theirs.
        self._masks.learn(headers)
        return as_written(result)

    async def _reconnect_forever(self) -> None:
        delay, longest = _RETRY_SECONDS
        sender.set(self._session)
        while True:
            if self._fresh_headers:
                self.use(await self._fresh_headers())
            self._has_new_headers.clear()
            began = time.monotonic()
            statuses: list[int] = []
            http_statuses.set(statuses)
            try:
                await self._connect(statuses)
            except Exception as error:
                why = self._masks.hide_in_problem(f"{self._explain(error, statuses)}.{self._last_words()}")
                problem = f"The MCP server of toolset {self._toolset} is unavailable: {why}"
                if problem != self.problem:
                    # A user's own process may quote that user as it ends.
                    shown = problem if self._server.user_id is None else Private(problem)
                    logger.warning("%s Trying again until it answers.", shown)
                if self.problem and not self._has_new_headers.is_set():
                    self.settled.set()
                self.problem = problem
            self.tried.set()
            # A server that dies as soon as it starts is not restarted any faster for having started.
            delay = _RETRY_SECONDS[0] if time.monotonic() - began > longest else delay
            with anyio.move_on_after(delay):
                await self._has_new_headers.wait()
            delay = min(delay * 2, longest)

    async def _connect(self, statuses: list[int]) -> None:
        with anyio.fail_after(CONNECT_SECONDS) as connecting:
            async with AsyncExitStack() as stack:
                client = await self._shake_hands(stack, statuses)
                group = await stack.enter_async_context(anyio.create_task_group())
                connecting.deadline = math.inf
                group.start_soon(self._listen, client)
                try:
                    await self._follow_tools(client, statuses)
                finally:
                    self._client = None

    async def _shake_hands(self, stack: AsyncExitStack, statuses: list[int]) -> Client:
        """In the newest way first, and then as older servers need it."""
        server = self._server

        async def over(transport: Any, mode: str) -> Client:
            self._last_lines.clear()
            carrying = partial(lenient, takes_over=self._calls.takes_over)
            client = Client(
                transport,
                mode=mode,
                middleware=[carrying] if server.url else [carrying, brief_probe],
                message_handler=self._hear,
                elicitation_callback=self._ask,
                cache=None,
                validate_tool_results=False,
            )
            return await stack.enter_async_context(client)

        if not server.url:
            with suppress(Exception):
                return await over(over_stdio(server, self._hear_line, self._recheck.set), "auto")
            # Some programs exit unless `initialize` is the first thing that they hear.
            return await over(over_stdio(server, self._hear_line, self._recheck.set), "legacy")
        try:
            return await over(over_http(server), "auto")
        except Exception:
            if statuses and statuses[-1] in _NO_POSTS_HERE:
                # If this fails too, the address is more likely wrong, and the first error says so.
                with suppress(Exception):
                    return await over(over_sse(server, self._recheck.set), "legacy")
            raise

    async def _follow_tools(self, client: Client, statuses: list[int]) -> None:
        """Raises once the server does not answer and no call is left to cut off."""
        ahead: set[Call] | None = None
        pause = _PAUSE_SECONDS[0]
        while True:
            self._recheck.clear()
            statuses.clear()
            ahead = set(self._calls.running) if ahead is None else ahead
            try:
                tools = await _list_tools(client)
            except Exception as error:
                if isinstance(error, TimeoutError) and ahead & self._calls.running:
                    continue  # Many a server does one thing at a time.
                self._client = None
                self.settled.clear()
                if not self._calls.running:
                    raise
                await asyncio.sleep(_RETRY_SECONDS[0])
                continue
            await self._on_tools(tools)
            if self.problem and self._server.user_id is None:
                logger.info("The MCP server of toolset %s is up, with %d tools", self._toolset, len(tools))
            self._client, self.problem, ahead = client, None, None
            self.tried.set()
            self.settled.set()
            # A server that announces a change whenever it is listed must not keep us spinning.
            await asyncio.sleep(pause)
            pause = min(pause * 2, _PAUSE_SECONDS[1]) if self._recheck.is_set() else _PAUSE_SECONDS[0]
            with anyio.move_on_after(LIST_EVERY_SECONDS):
                await self._recheck.wait()

    async def _listen(self, client: Client) -> None:
        """Since protocol 2026-07-28, changes come only to those who ask. Before it, this fails at once."""
        with suppress(Exception):
            async with client.listen(tools_list_changed=True) as changes:
                self._recheck.set()  # For a change since the first listing.
                async for _ in changes:
                    self._recheck.set()
        self._recheck.set()

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._recheck.set()

    async def _ask(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        return types.ElicitResult(**await self._calls.ask(params.model_dump(by_alias=True)))

    def _hear_line(self, line: str) -> None:
        self._last_lines.append(line)
        logger.info("%s: %s", self._toolset, Private(line))

    def _last_words(self) -> str:
        """Node.js prints its stack and its version after the error."""
        lines = list(self._last_lines)
        lines = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b", line)] or lines
        return f" Its last words: {lines[-1]}" if lines else ""

    def _explain(self, error: BaseException, statuses: list[int]) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ValidationError):
            return "its answer does not follow the protocol"
        if isinstance(error, InputRequiredRoundsExceededError):
            return "The server would not go on without an answer."
        why = shorten(self._masks.hide_in_error(str(error)), 2000).rstrip(".")
        why = why or (
            "it did not answer in time" if isinstance(error, TimeoutError) else type(error).__name__
        )
        return f"{why} (HTTP {statuses[-1]})" if statuses and statuses[-1] >= 400 else why


def _failure(error: Exception, statuses: list[int], *, harmless: bool) -> type[ToolError]:
    """A call is `harmless` if it only reads, or if the server stopped to ask and was declined."""
    # After any other response, the call may have begun, whatever became of a later request for it.
    turned_away = len(statuses) == 1 and statuses[0] in _TURNED_AWAY
    never_sent = not statuses and isinstance(error.__cause__, _NEVER_SENT)
    if (
        isinstance(error, MCPError)
        and error.code in _REFUSALS
        and not isinstance(error, SessionNotFoundError)
    ):
        return ToolError
    if turned_away or never_sent:
        return NotRun
    answered = isinstance(error, MCPError | InputRequiredRoundsExceededError)
    answered = answered and not isinstance(error, ConnectionClosedError)
    # A proxy's 504 arrives as an error of the server's, so for a write even those prove nothing.
    return ToolError if answered and harmless and max(statuses, default=0) < 500 else CutOff


async def _list_tools(client: Client) -> list[Any]:
    """The entries as the server wrote them."""
    pages: dict[str | None, list[Any]] = {}
    cursor = None
    # Some servers give the last page's cursor again, where they should give none.
    while cursor not in pages:
        if len(pages) == _MAX_PAGES:
            raise ValueError(f"its list of tools has more than {_MAX_PAGES} pages")
        with anyio.fail_after(LIST_SECONDS):
            page = as_written(await client.list_tools(cursor=cursor))
        pages[cursor] = page["tools"] or []
        cursor = str(page["nextCursor"]) if page.get("nextCursor") else None
    return [tool for page_of_tools in pages.values() for tool in page_of_tools]
