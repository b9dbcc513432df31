"""Declaring tools."""

import difflib
import inspect
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack, get_args, overload

from sureloop.protocol.values import (
    HOOK_SECONDS,
    ON_ERASE,
    ON_EXPORT,
    TOOL_NAME,
    TOOLSET_NAME,
    Effect,
    Policy,
    ToolSpec,
)
from sureloop.tools.arguments.parameters import class_docstring, docstrings_of, name_of
from sureloop.tools.arguments.schemas import SchemaSignature
from sureloop.tools.arguments.signature import Arguments, Signature
from sureloop.tools.context import ToolContext
from sureloop.tools.frameworks import FrameworkTool, ModelSignature, adapt
from sureloop.tools.invoke import invoke
from sureloop.tools.lifespan import Lifespan, check_lifespan, run_lifespan
from sureloop.tools.values import Ask, ToolError

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection

    from sureloop.database.migrate import Revisions

F = TypeVar("F", bound=Callable[..., Any])
L = TypeVar("L", bound=Lifespan)
H = TypeVar("H", bound=Callable[[ToolContext], Any])
AnySignature = Signature | SchemaSignature | ModelSignature
ApprovalFunction = Callable[[ToolContext, Arguments], Ask | Awaitable[Ask | None] | None]


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    effect: Effect
    approval: Policy | ApprovalFunction | None
    approver: str | None
    scopes: Sequence[str]
    timeout: float
    concurrency: int
    transactional: bool
    untrusted: bool | None
    repeatable: bool
    direct: bool


class Tool:
    """The class form of a tool: set options as attributes, and define `run` as the function."""

    run: Callable[..., Any]


@dataclass(frozen=True)
class DeclaredTool:
    spec: ToolSpec
    function: Callable[..., Any]
    signature: AnySignature
    ask: ApprovalFunction | None
    concurrency: int
    transactional: bool
    # None if the author has not said, and then each result is judged by whether it holds free text.
    untrusted: bool | None

    @property
    def declared_words(self) -> frozenset[str]:
        return self.signature.declared_words if isinstance(self.signature, Signature) else frozenset()


class Toolset:
    """One team's tools. `migrations` is a folder of Alembic revisions for the tables they own.

    `untrusted` is the default for each tool. False vouches that their results hold no outside text.
    """

    # Whether `tools` is filled only inside `running()`, and may change there.
    discovers_tools = False

    def __init__(
        self,
        name: str,
        *,
        migrations: str | Path | None = None,
        lifespan: Lifespan | None = None,
        untrusted: bool | None = None,
    ) -> None:
        if not re.fullmatch(TOOLSET_NAME, name):
            raise ValueError(f"{name!r} cannot name a toolset. Use up to 40 of a-z, 0-9, _ and -.")
        self.name = name
        self.untrusted = untrusted
        self.migrations = Path(migrations).resolve() if migrations else None
        if self.migrations and not self.migrations.is_dir():
            raise ValueError(f"Toolset {name}: there is no migrations folder at {self.migrations}")
        self.tools: dict[str, DeclaredTool] = {}
        self.hooks: dict[str, DeclaredTool] = {}
        self._lifespan: Lifespan | None = None
        if lifespan is not None:
            self.lifespan(lifespan)

    @property
    def revisions(self) -> "Revisions | None":
        from sureloop.database.migrate import Revisions

        return Revisions(self.migrations, f"sureloop_{self.name}_tools_version") if self.migrations else None

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        return tuple(tool.spec for tool in self.tools.values())

    @property
    def has_effects(self) -> bool:
        """Whether any tool that it has, or may come to have, does more than read."""
        return any(spec.effect != "read" for spec in self.specs)

    @property
    def available(self) -> bool:
        """False while a server that the tools depend on cannot be reached."""
        return True

    @property
    def problems(self) -> list[str]:
        """What is wrong and could not be known at import. Read it inside `running()`."""
        return []

    @property
    def remarks(self) -> list[str]:
        """Like `problems`, but of oddities that the team need not mend."""
        return []

    async def discovered(self) -> None:
        """Inside `running()`, waits until the first try to find the tools has ended, however it ended."""

    def lifespan(self, hook: L, /) -> L:
        """Declare what runs at start-up, up to its `yield`, and at shutdown. It yields `ctx.state`."""
        check_lifespan(self.name, hook)
        if self._lifespan is not None:
            raise ValueError(f"Toolset {self.name} already has a lifespan")
        self._lifespan = hook
        return hook

    def on_erase(self, hook: H, /) -> H:
        """Declare what deletes the data of `ctx.user_id` at their erasure. It is tried until it returns."""
        self._add_hook(ON_ERASE, hook)
        return hook

    def on_export(self, hook: H, /) -> H:
        """Declare what returns the data of `ctx.user_id`, as a tool would, for their export."""
        self._add_hook(ON_EXPORT, hook)
        return hook

    def _add_hook(self, name: str, hook: Callable[[ToolContext], Any]) -> None:
        check_hook(self.name, name, hook, is_taken=name in self.hooks)
        self.hooks[name] = hook_as_tool(name, hook)

    def tool_or_hook(self, name: str) -> DeclaredTool | None:
        """A tool or a hook."""
        return self.tools.get(name) or self.hooks.get(name)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Any]:
        """The tools can be called inside this. It gives `ctx.state`."""
        if self._lifespan is None:
            yield None
        else:
            async with run_lifespan(self.name, self._lifespan) as state:
                yield state

    @asynccontextmanager
    async def connect(self, url: str) -> AsyncIterator["AsyncConnection"]:
        """What a tool gets as `ctx.db`, for the team's own scripts. It brings the tables up to date first."""
        from sureloop.database.engine import Database
        from sureloop.database.migrate import upgrade

        async with Database(url, connections=1) as database:
            if self.revisions:
                await upgrade(database, self.revisions)
            async with database.connect() as connection:
                yield connection

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(self, /, **options: Unpack[ToolOptions]) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
        """Declare a function as a tool, and return it unchanged."""

        def decorate(function: F) -> F:
            self.add(function, **options)
            return function

        return decorate if function is None else decorate(function)

    def add(self, tool: Tool | FrameworkTool | Callable[..., Any], /, **options: Unpack[ToolOptions]) -> None:
        """Declare a function, a `Tool`, or a tool of CrewAI's or LangChain's. A class is instantiated."""
        subject: Any = tool() if isinstance(tool, type) else tool
        try:
            adapted = None if isinstance(subject, Tool) else adapt(subject)
        except ValueError as error:
            raise ValueError(f"Tool {self.name}.{subject.name}: {error}") from None
        if adapted:
            given = {"name": adapted.name, "untrusted": self.untrusted, **options}
            declared = declare(self.name, adapted.function, adapted.signature, given)
        else:
            declared = self._declare_own(subject, options)
        if declared.spec.name in self.tools:
            raise ValueError(f"Toolset {self.name} already has a tool called {declared.spec.name}")
        self.tools[declared.spec.name] = declared

    def _declare_own(self, subject: Any, options: ToolOptions) -> DeclaredTool:
        function: Any = getattr(subject, "run", None) if isinstance(subject, Tool) else subject
        if not callable(function):
            raise TypeError(
                f"Toolset {self.name}: {subject!r} is not a function, a Tool with a `run` method, "
                "or a tool of CrewAI's or LangChain's"
            )
        given: dict[str, Any] = {"untrusted": self.untrusted, **_own_options(subject), **options}
        outer = class_docstring(type(subject)) if isinstance(subject, Tool) else ""
        try:
            signature = Signature(function, outer, *docstrings_of(function))
        except ValueError as error:
            raise ValueError(f"Tool {self.name}.{given['name']}: {error}") from None
        return declare(self.name, signature.function, signature, given)


def declare(
    toolset: str,
    function: Callable[..., Any],
    signature: AnySignature,
    options: Mapping[str, Any],
) -> DeclaredTool:
    if unknown := options.keys() - ToolOptions.__annotations__.keys():
        known = ", ".join(ToolOptions.__annotations__)
        raise TypeError(f"Tool {options['name']}: there is no option `{min(unknown)}`. There are: {known}.")
    try:
        return _declare(function, signature, **options)
    except ValueError as error:
        raise ValueError(f"Tool {toolset}.{options['name']}: {error}") from None


def check_hook(toolset: str, name: str, hook: Callable[..., Any], *, is_taken: bool) -> None:
    short = name.partition(":")[2]
    if is_taken:
        raise ValueError(f"Toolset {toolset} already has an {short}")
    try:
        inspect.signature(hook).bind(None)
        fits = not (inspect.isgeneratorfunction(hook) or inspect.isasyncgenfunction(hook))
    except TypeError:
        fits = False
    if not fits:
        raise TypeError(f"Toolset {toolset}: {short} takes one ToolContext, and cannot yield.")


def hook_as_tool(name: str, hook: Callable[[ToolContext], Any]) -> DeclaredTool:
    async def run(ctx: ToolContext) -> Any:
        try:
            returned = await invoke(hook, ctx)
        except ToolError as refusal:
            # Nobody would be shown it, so it goes to the log.
            raise RuntimeError("A hook cannot refuse") from refusal
        # A ledger would keep what `on_erase` returned.
        return None if name == ON_ERASE else returned

    options: ToolOptions = (
        {"effect": "idempotent"} if name == ON_ERASE else {"effect": "read", "direct": True}
    )
    options |= {"name": name.partition(":")[2], "approval": "never", "timeout": HOOK_SECONDS[name]}
    return _declare(run, Signature(run), **options)


def _own_options(subject: Any) -> dict[str, Any]:
    if not isinstance(subject, Tool):
        return {"name": name_of(subject)}
    for attribute in dir(subject):
        # A class may have attributes of its own, but a misspelt safeguard must not pass for one.
        meant = difflib.get_close_matches(
            attribute, ("approval", "approver", "scopes", "untrusted"), cutoff=0.85
        )
        if meant and not hasattr(subject, meant[0]) and not attribute.startswith("_"):
            raise TypeError(f"Tool {type(subject).__name__}: `{attribute}` is no option. Use `{meant[0]}`.")
    attributes = {key: getattr(subject, key) for key in ToolOptions.__annotations__ if hasattr(subject, key)}
    return {"name": name_of(subject), **attributes}


def _declare(
    function: Callable[..., Any],
    signature: AnySignature,
    *,
    name: str,
    description: str | None = None,
    effect: Effect = "write",
    approval: Policy | ApprovalFunction | None = None,
    approver: str | None = None,
    scopes: Sequence[str] = (),
    timeout: float = 30,
    concurrency: int = 20,
    transactional: bool = False,
    untrusted: bool | None = None,
    repeatable: bool = False,
    direct: bool = False,
) -> DeclaredTool:
    mistakes = {
        "a name is up to 64 letters, digits, _ and -": not re.fullmatch(TOOL_NAME, name),
        "effect is read, idempotent or write": effect not in get_args(Effect),
        "approval is always, never, if_untrusted or a function": not (
            approval is None or callable(approval) or approval in get_args(Policy)
        ),
        "approver is one scope, such as refunds:approve": approver is not None
        and not (isinstance(approver, str) and re.fullmatch(r"\S.{0,199}", approver)),
        "a tool that never asks can have no approver": approver is not None and approval == "never",
        "scopes is a list of strings": isinstance(scopes, str),
        "timeout and concurrency must be above 0": not all(
            isinstance(number, int | float) for number in (timeout, concurrency)
        )
        or timeout <= 0
        or concurrency < 1,
        "a transactional tool is an `async def` with effects": transactional
        and (effect == "read" or not inspect.iscoroutinefunction(function)),
        "a tool returns its result, and cannot yield": inspect.isgeneratorfunction(function)
        or inspect.isasyncgenfunction(function),
        "untrusted is True, False or None": not isinstance(untrusted, bool | None),
        "only a read tool can be direct": direct and effect != "read",
    }
    for rule, broken in mistakes.items():
        if broken:
            raise ValueError(rule)
    default_policy: Policy = "never" if effect == "read" else "if_untrusted"
    if approver and approval is None:
        default_policy = "always"
    spec = ToolSpec(
        name=name,
        description=description or signature.description,
        parameters=signature.schema,
        effect=effect,
        approval=approval if isinstance(approval, str) else default_policy,
        approver=approver,
        runner_asks=callable(approval),
        runner_checks=True,
        repeatable=repeatable,
        scopes=tuple(scopes),
        timeout=timeout,
        # What it reads from a file is outside content, wherever the id came from.
        untrusted=untrusted or signature.takes_files,
        direct=direct,
    )
    ask = approval if callable(approval) else None
    return DeclaredTool(spec, function, signature, ask, concurrency, transactional, untrusted)
