"""Which of a server's tools are offered, under which names and policies."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from sureloop.protocol.text import shorten
from sureloop.protocol.values import ON_ERASE
from sureloop.tools.arguments.schemas import CONTEXT, SchemaSignature
from sureloop.tools.context import ToolContext
from sureloop.tools.headers import Headers, for_call, for_listing
from sureloop.tools.invoke import invoke
from sureloop.tools.listed import ListedToolset, label
from sureloop.tools.mcp.listing import MAX_DESCRIPTION, Listed, by_name
from sureloop.tools.mcp.server import Server
from sureloop.tools.toolset import DeclaredTool, H, ToolOptions, check_hook, declare, hook_as_tool
from sureloop.tools.values import NotRun

if TYPE_CHECKING:
    from sureloop.tools.mcp.connection import Connection
    from sureloop.tools.mcp.sessions import Sessions

_DEFAULTS: ToolOptions = {"effect": "write"}
# A server on Node.js or Python takes 50 to 100 MB, and a runner's pod has 1 GiB.
_PROCESSES = 8
_HTTP_SESSIONS = 200


class McpToolset(ListedToolset):
    """The tools of an MCP server, which is started by `command` or reached at `url`.

    `defaults` are options for every tool, and `overrides` for one. Tools go by the server's names.
    Unless it is `shared`, each user gets a process or an HTTP session of their own, `sessions` at most.
    `headers` may be a function of each call's context.
    """

    _source, _one_tool = "server", "an MCP tool"
    _source_may_ask = True

    def __init__(
        self,
        name: str,
        *,
        command: Sequence[str | PathLike[str]] | None = None,
        cwd: str | PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        url: str | None = None,
        headers: Headers | None = None,
        not_secret: Collection[str] = (),
        only: Collection[str] | None = None,
        defaults: ToolOptions | None = None,
        overrides: Mapping[str, ToolOptions] | None = None,
        untrusted: bool | None = None,
        shared: bool = False,
        sessions: int | None = None,
        idle_seconds: float = 900,
    ) -> None:
        defaults = _DEFAULTS | (defaults or {})
        super().__init__(name, only=only, defaults=defaults, overrides=overrides, untrusted=untrusted)
        self._headers_of = headers if callable(headers) else None
        self._shared = shared
        self._size = (_HTTP_SESSIONS if url else _PROCESSES) if sessions is None else sessions
        self._idle_seconds = idle_seconds
        # It lists the tools. It takes calls only if the toolset is shared.
        self._connection: Connection | None = None
        self._sessions: Sessions | None = None
        self._on_erase: Callable[[ToolContext], Any] | None = None
        self._listed: list[Any] | None = None
        try:
            fixed = {} if callable(headers) else headers or {}
            self._server = Server(command, cwd, env or {}, url, fixed, not_secret)
            self._check_options()
        except ValueError as error:
            raise ValueError(f"Toolset {name}: {error}") from None
        if not shared:
            self.hooks[ON_ERASE] = hook_as_tool(ON_ERASE, self._erase)

    def on_erase(self, hook: H, /) -> H:
        """For what the server keeps of a user. Their session has been closed by then."""
        if self._shared:
            return super().on_erase(hook)
        check_hook(self.name, ON_ERASE, hook, is_taken=self._on_erase is not None)
        self._on_erase = hook
        return hook

    async def _erase(self, ctx: ToolContext) -> None:
        if self._sessions:
            await self._sessions.end(ctx.user_id)
        if self._on_erase:
            await invoke(self._on_erase, ctx)

    @property
    def has_effects(self) -> bool:
        names = [*self._overrides, ""] if self._only is None else self._only
        return any(self._options(name)["effect"] != "read" for name in names)

    @property
    def available(self) -> bool:
        return self._connection is not None and self._connection.is_up

    @property
    def problems(self) -> list[str]:
        down = self._connection and self._connection.problem
        return [down] if down else self._problems

    async def discovered(self) -> None:
        if self._connection:
            await self._connection.tried.wait()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Any]:
        """Waits for the first try to connect, but not for its success. See `available` and `problems`."""
        from sureloop.runtime.errors import SetupError

        try:
            from sureloop.tools.mcp.connection import Connection
            from sureloop.tools.mcp.sessions import Sessions
            from sureloop.tools.mcp.transports import hiding_in_logs
        except ImportError as error:
            advice = "Install sureloop-sdk[mcp], or sureloop[mcp] if you have the whole platform."
            raise SetupError(f"Toolset {self.name} needs version 2 of `mcp` ({error}). {advice}") from None
        if self._connection is not None:
            raise RuntimeError(f"Toolset {self.name} is running already")
        state = None

        async def listing_headers() -> dict[str, str]:
            return await for_listing(self._headers_of, state) if self._headers_of else {}

        async def take(tools: list[Any]) -> None:
            # Checking hundreds of schemas takes seconds.
            await asyncio.to_thread(self._take, tools)

        listing = Connection(self.name, self._server, take, listing_headers)

        async def compare(tools: list[Any]) -> None:
            """What one user's session lists may tell of that user, so it is never what is offered."""
            if tools != self._listed:
                listing.list_again()

        def connect(user_id: str) -> Connection:
            return Connection(self.name, replace(self._server, user_id=user_id), compare)

        self._connection = listing
        try:
            async with AsyncExitStack() as stack:
                state = await stack.enter_async_context(super().running())
                stack.enter_context(hiding_in_logs(self._server))
                await stack.enter_async_context(listing.kept())
                if not self._shared:
                    self._sessions = Sessions(self.name, connect, self._size, self._idle_seconds)
                    stack.push_async_callback(self._sessions.close)
                yield state
        finally:
            self._connection = self._sessions = None

    def _check_options(self) -> None:
        super()._check_options()
        if self._headers_of and self._server.url is None:
            raise ValueError("`headers` go with `url`. Give a command `env`")
        if self._headers_of and self._shared:
            raise ValueError("a `shared` session is no one user's, so its `headers` cannot be a function")
        if not isinstance(self._shared, bool):
            raise ValueError("`shared` is True or False")
        if self._shared and self._server.names_the_user:
            raise ValueError("a `shared` session is no one user's, so it cannot have {user}")
        if not (isinstance(self._size, int) and self._size > 0):
            raise ValueError("`sessions` is a whole number above 0")
        if not (isinstance(self._idle_seconds, int | float) and self._idle_seconds > 0):
            raise ValueError("`idle_seconds` is a number above 0")

    def _hinted(self, tool: Listed) -> dict[str, Any]:
        """Hints are only claims, so they can tighten and never loosen. `overrides` have the last word."""
        options, own = self._options(tool.name), self._overrides.get(tool.name, {})
        destroys = tool.hint("destructiveHint") is True
        denied = "readOnlyHint" if options["effect"] == "read" else "idempotentHint"
        if "effect" not in own and (tool.hint(denied) is False or (destroys and options["effect"] == "read")):
            options["effect"] = "write"
        if destroys and options["effect"] != "read" and options.get("approval") is None:
            options["approval"] = "always"
        return options

    def _lacks_a_ledger(self, tool: Listed) -> bool:
        return not self.has_effects and self._hinted(tool)["effect"] != "read"

    def _take(self, entries: list[Any]) -> None:
        if entries == self._listed:
            return
        served, nameless = by_name(entries)
        names, strays = self._wanted(served)
        wanted = [served[name] for name in names]
        tools, left_out = self._offer(
            [tool.name for tool in wanted if not (tool.needs_tasks or self._lacks_a_ledger(tool))],
            lambda theirs, ours: self._declare(served[theirs], ours),
        )
        remarks = [f"{label(tool.name)} {remark}" for tool in wanted for remark in self._remarks_on(tool)]
        if nameless and self._only is None:
            remarks.append(f"the server lists tools without a name ({nameless}). They are left out.")
        self._note([*strays, *left_out.values()], remarks, self._server.masks)
        self._log_news()
        self.tools, self._listed = tools, entries

    def _remarks_on(self, tool: Listed) -> Iterator[str]:
        if tool.needs_tasks:
            yield "is left out, because it runs only as an MCP task, which is not supported."
        if self._lacks_a_ledger(tool):
            yield (
                "is left out, because the server says that it changes things, and `defaults` say that it "
                "only reads. Give it an `effect` in `overrides`."
            )
        if tool.is_ambiguous:
            yield "is listed twice, in different ways. The first is used."
        if len(tool.description) > MAX_DESCRIPTION and "description" not in self._options(tool.name):
            yield f"has its description cut to {MAX_DESCRIPTION:,} characters. Write one in `overrides`."

    def _declare(self, tool: Listed, name: str) -> DeclaredTool:
        hide, options = self._server.masks.hide, self._hinted(tool)
        signature = SchemaSignature(hide(tool.schema()), shorten(hide(tool.description), MAX_DESCRIPTION))
        function = self._caller(tool.name, name, reads=options["effect"] == "read")
        return declare(self.name, function, signature, {**options, "name": name})

    def _caller(self, tool: str, our_name: str, *, reads: bool) -> Callable[..., Any]:
        async def call(**arguments: Any) -> Any:
            ctx = arguments.pop(CONTEXT)
            if self._connection is None or (declared := self.tools.get(our_name)) is None:
                raise NotRun
            if self._shared:
                return await self._connection.call(tool, arguments, ctx, {}, reads=reads)
            if self._sessions is None:
                raise NotRun
            # A write that got its session at the last moment would be cut off, and end as unknown.
            seconds, headers = declared.spec.timeout, {}
            if self._headers_of:
                headers = await for_call(self.name, self._headers_of, ctx, seconds / 4)
            async with self._sessions.of(ctx.user_id, headers, patience=seconds / 2) as own:
                return await own.call(tool, arguments, ctx, headers, reads=reads)

        return call
