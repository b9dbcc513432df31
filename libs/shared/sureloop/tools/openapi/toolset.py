"""Which of an API's operations are offered, and under which policies."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sureloop.tools.arguments.schemas import CONTEXT, SchemaSignature
from sureloop.tools.headers import Headers
from sureloop.tools.listed import ListedToolset
from sureloop.tools.toolset import DeclaredTool, ToolOptions, declare

if TYPE_CHECKING:
    from sureloop.tools.openapi.operations import Operation
    from sureloop.tools.openapi.requests import Writer

logger = logging.getLogger(__name__)

_FIRST_TRY_SECONDS = 10
_RETRY_SECONDS = (0.25, 10.0)
# Any method but GET makes it a `write`.
_DEFAULTS: ToolOptions = {"effect": "read"}


class OpenApiToolset(ListedToolset):
    """The operations of an OpenAPI 3.0 or 3.1 specification, which is a path, a URL or a dict.

    A GET is a `read`, and all else a `write`. `headers` may be a function of each call's context.
    `defaults` are options for every tool, and `overrides` for one, by its `operationId` or as `GET /path`.
    """

    _source, _one_tool = "specification", "an operation"

    def __init__(
        self,
        name: str,
        spec: str | PathLike[str] | Mapping[str, Any],
        base_url: str | None = None,
        *,
        headers: Headers | None = None,
        not_secret: Collection[str] = (),
        only: Collection[str] | None = None,
        defaults: ToolOptions | None = None,
        overrides: Mapping[str, ToolOptions] | None = None,
        untrusted: bool | None = None,
    ) -> None:
        # It brings aiohttp and PyYAML, and `import sureloop` should stay quick.
        from sureloop.tools.openapi.api import Api

        defaults = _DEFAULTS | (defaults or {})
        super().__init__(name, only=only, defaults=defaults, overrides=overrides, untrusted=untrusted)
        self._down: str | None = f"The specification of toolset {name} has not been fetched yet."
        self._tried = asyncio.Event()
        url = spec if isinstance(spec, str) and "://" in spec else None
        try:
            self._check_options()
            self._api = Api(name, url, base_url, headers or {}, not_secret)
            if url is None:
                self._load(*_read(spec))
        except ValueError as error:
            raise ValueError(f"Toolset {name}: {error}") from None
        # A runner must know whether it needs a ledger before it has fetched anything.
        effects = {self._overrides.get(it, {}).get("effect") for it in (*(only or ()), *self._overrides)}
        only_reads = only is not None and effects == {"read"}
        self._has_effects = not only_reads if url else super().has_effects

    @property
    def has_effects(self) -> bool:
        return self._has_effects

    @property
    def available(self) -> bool:
        return self._down is None

    @property
    def problems(self) -> list[str]:
        return [self._down] if self._down else self._problems

    async def discovered(self) -> None:
        if self._down:
            await self._tried.wait()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Any]:
        """Waits for the first try to fetch a URL, but not for its success. See `available` and `problems`."""
        async with super().running() as state:
            self._tried = asyncio.Event()
            loading = asyncio.create_task(self._fetch_until_loaded(state))
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._tried.wait(), _FIRST_TRY_SECONDS)
                yield state
            finally:
                loading.cancel()
                await asyncio.wait([loading])

    async def _fetch_until_loaded(self, state: Any) -> None:
        delay, longest = _RETRY_SECONDS
        while self._down:
            try:
                # Checking hundreds of schemas takes seconds.
                await asyncio.to_thread(self._load, await self._api.fetch_spec(state), "its specification")
            except ValueError as error:
                problem = (
                    f"Toolset {self.name} is unavailable: {self._api.masks.hide_in_problem(str(error))}."
                )
                if problem != self._down:
                    logger.warning("%s Trying again until that changes.", problem)
                self._down = problem
                self._tried.set()
                await asyncio.sleep(delay)
                delay = min(delay * 2, longest)
        self._log_news()
        self._tried.set()

    def _load(self, source: bytes | Mapping[str, Any], called: str) -> None:
        operations, remarks, writer_of = self._api.read(source, called)
        self._go_by_keys(operations)
        wanted, problems = self._wanted(operations)
        tools, left_out = self._offer(wanted, lambda key, name: self._declare(writer_of(key), name))
        # Most large APIs have a few of these, so one is an error only if the author counts on it.
        for key, why in left_out.items():
            (problems if self._only is not None or key in self._overrides else remarks).append(why)
        if not (tools or problems):
            problems.append("none of its operations can be offered.")
        self._note(problems, remarks, self._api.masks)
        self.tools, self._down = tools, None

    def _go_by_keys(self, operations: Mapping[str, "Operation"]) -> None:
        """An operation may be named in several ways, and an `operationId` may have been used twice."""
        aliases: dict[str, list[str]] = {}
        for key, operation in operations.items():
            for alias in operation.aliases - operations.keys():
                aliases.setdefault(alias, []).append(key)
        overrides: dict[str, ToolOptions] = {}
        for name, options in self._overrides.items():
            for key in aliases.get(name, [name]):
                overrides[key] = overrides.get(key, {}) | options
        self._overrides = overrides
        if self._only is not None:
            self._only = {key for name in self._only for key in aliases.get(name, [name])}

    def _declare(self, writer: "Writer", name: str) -> DeclaredTool:
        operation, hide = writer.operation, self._api.masks.hide
        options = self._options(operation.key) | {"name": name}
        is_vouched_for = "effect" in self._overrides.get(operation.key, {})
        if operation.method != "GET" and options["effect"] == "read" and not is_vouched_for:
            options["effect"] = "write"

        async def call(**arguments: Any) -> Any:
            ctx = arguments.pop(CONTEXT)
            return await self._api.call(writer.request(arguments), ctx, declared.spec)

        schema = _without_secrets(writer.inputs.schema, hide)
        signature = SchemaSignature(schema, hide(operation.description), writer.request)
        declared = declare(self.name, call, signature, options)
        return declared


def _without_secrets(node: Any, hide: Callable[[str], str]) -> Any:
    """Only where a specification may quote a key. A changed name would no longer reach the API."""
    if isinstance(node, dict):
        quoting = {key for key in ("description", "default") if isinstance(node.get(key), str)}
        return {key: hide(it) if key in quoting else _without_secrets(it, hide) for key, it in node.items()}
    return [_without_secrets(item, hide) for item in node] if isinstance(node, list) else node


def _read(spec: str | PathLike[str] | Mapping[str, Any]) -> tuple[bytes | Mapping[str, Any], str]:
    """The specification, and how messages name it."""
    if isinstance(spec, Mapping):
        return dict(spec), "its specification"
    if isinstance(spec, str) and ("\n" in spec or spec.startswith("{")):
        raise ValueError("`spec` is a path, a URL or a dict, and not the specification's text")
    try:
        return Path(spec).read_bytes(), str(spec)
    except OSError as error:
        raise ValueError(f"cannot read {Path(spec).resolve()}: {error.strerror}") from None
