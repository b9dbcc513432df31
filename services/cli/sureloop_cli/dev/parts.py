"""The services of `sureloop dev`, in parts. A new generation restarts only those that it changes.

Requests and calls that arrive while a part is down wait on the bus, as they would in a cluster.
"""

import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sureloop.bus import open_bus
from sureloop.protocol.events import ToolsAnnounced
from sureloop.protocol.topics import manifest_of
from sureloop.runtime.errors import SetupError, wait_out
from sureloop.tools.runner.calls import Runner, serve_toolset, stop_together
from sureloop.tools.toolset import Toolset
from sureloop_agent_loop.service import model_names, serve_loop
from sureloop_cli.dev.generations import Generation
from sureloop_cli.project.check.migrations import explain_migration
from sureloop_cli.serve.asr import embedded_asr
from sureloop_cli.serve.migrate import data_folder, embedded_database, migrate_platform, migrate_toolset
from sureloop_cli.serve.models import LOCAL, WithLocalModel, open_model
from sureloop_cli.serve.storage import embedded_storage
from sureloop_gateway.service import serve_gateway
from sureloop_platform.agents.spec import Agent
from sureloop_platform.ports import open_ports
from sureloop_platform.users.erasures import Erasures


@dataclass(eq=False)
class _Part:
    start: Callable[[AsyncExitStack, Generation], Awaitable[None]]
    # What it is built from. It restarts when this changes.
    inputs: Callable[[Generation], object]
    running_with: object = None
    stack: AsyncExitStack = field(default_factory=AsyncExitStack)

    async def stop(self) -> None:
        self.running_with = None
        await self.stack.aclose()


class Parts:
    def __init__(self, listener: socket.socket, data: Path, say: Callable[[str], None]) -> None:
        self._listener = listener
        self._data = data
        self._say = say
        # The gateway reads this as it changes, so that an edit to an agent cuts no stream.
        self._agents: dict[str, Agent] = {}
        self._runners: list[Runner] = []
        self._announced: set[str] = set()
        self._tools = _Part(self._start_tools, lambda g: (_set_up(g), g.toolsets))
        self._parts = [
            _Part(self._start_model, _model_inputs),
            _Part(self._start_platform, _set_up),
            self._tools,
            _Part(self._start_loop, lambda g: (_set_up(g), _model_inputs(g), _versions(g))),
            _Part(self._start_gateway, lambda g: (_set_up(g), _model_inputs(g))),
        ]

    async def migrate_for(self, generation: Generation) -> None:
        """Done before the old runners stop, since with a broken revision on disk they could not restart."""
        for toolset in (
            generation.toolsets if self._tools.running_with != self._tools.inputs(generation) else ()
        ):
            if toolset.migrations is None:
                continue
            try:
                await wait_out(partial(migrate_toolset, self._database_of(toolset, generation), toolset))
            except Exception as error:
                raise SetupError(": ".join(explain_migration(error, toolset.migrations))) from None

    async def stop_outdated(self, generation: Generation) -> None:
        stale = [part for part in self._parts if part.running_with != part.inputs(generation)]
        if self._tools in stale:
            await self._stop_tools()
        for part in reversed(stale):
            await part.stop()

    async def start(self, generation: Generation) -> None:
        for part in self._parts:
            if part.running_with is None:
                async with AsyncExitStack() as stack:
                    await part.start(stack, generation)
                    part.stack, part.running_with = stack.pop_all(), part.inputs(generation)

    async def aclose(self) -> None:
        async with AsyncExitStack() as stack:
            for part in self._parts:
                stack.push_async_callback(part.stop)
            await self._stop_tools()

    async def _stop_tools(self) -> None:
        """Before the other parts, so that the loop hears how running writes end."""
        await stop_together(self._runners)
        await self._tools.stop()

    async def _start_model(self, stack: AsyncExitStack, generation: Generation) -> None:
        self._model = await stack.enter_async_context(
            open_model(
                generation.agents, lambda: generation.toolsets, generation.settings, self._say, wait=False
            )
        )

    async def _start_platform(self, stack: AsyncExitStack, generation: Generation) -> None:
        settings, data = generation.settings, self._data
        database_url = settings.database_url or embedded_database(data, "sureloop")
        await wait_out(partial(migrate_platform, database_url))
        settings = await stack.enter_async_context(
            embedded_storage(settings, database_url, data_folder(data))
        )
        bus = await stack.enter_async_context(open_bus(settings))
        self._ports = await stack.enter_async_context(open_ports(settings, bus, database_url))
        self._settings = await stack.enter_async_context(embedded_asr(settings, self._ports, self._say))

    async def _start_tools(self, stack: AsyncExitStack, generation: Generation) -> None:
        settings, bus = self._settings, self._ports.bus
        names = {toolset.name for toolset in generation.toolsets}
        for gone in (self._announced - names) & self._ports.catalog.toolsets.keys():
            # Or its tools would still be offered, and would clash with those of a renamed toolset.
            nothing = ToolsAnnounced(tools=(), started_at=time.time(), at=time.time())
            await wait_out(partial(bus.publish, manifest_of(gone), gone, nothing))
        if not settings.kafka_servers:
            # Every runner is in this process, so an erasure would wait for ever for one that is not.
            erasures = Erasures(self._ports.database)
            await wait_out(partial(erasures.retire, await wait_out(erasures.toolsets) - names))
        self._announced, self._runners = names, []
        for toolset in generation.toolsets:
            url = self._database_of(toolset, generation)
            runner = await stack.enter_async_context(serve_toolset(toolset, bus, url, settings))
            self._runners.append(runner)

    async def _start_loop(self, stack: AsyncExitStack, generation: Generation) -> None:
        host, port = self._listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        # For tools' callbacks, which can then come at least from this machine.
        here = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        settings = self._settings.model_copy(update={"public_url": self._settings.public_url or here})
        await stack.enter_async_context(serve_loop(self._ports, generation.agents, self._model, settings))
        self._agents.clear()
        self._agents.update(generation.agents)

    async def _start_gateway(self, stack: AsyncExitStack, generation: Generation) -> None:
        # The server closes its socket when it stops. Ours stays open, so callers wait and are not refused.
        listener = stack.enter_context(self._listener.dup())
        status = self._model.describe if isinstance(self._model, WithLocalModel) else None
        await stack.enter_async_context(
            serve_gateway(self._ports, self._agents, self._settings, listener, status)
        )

    def _database_of(self, toolset: Toolset, generation: Generation) -> str:
        """A file each, so that a slow tool holds up neither the log nor another toolset."""
        return generation.settings.tools_database_url or embedded_database(
            self._data, f"tools-{toolset.name}"
        )


def _set_up(generation: Generation) -> object:
    return generation.settings, generation.variables


def _versions(generation: Generation) -> object:
    return {name: agent.version for name, agent in generation.agents.items()}


def _model_inputs(generation: Generation) -> object:
    """As few as possible, so that other edits do not restart the local model, which is slow to load."""
    settings = generation.settings
    is_local = LOCAL in {name or settings.model for name in model_names(generation.agents)}
    return is_local, settings.local_model_file, settings.model_adapter
