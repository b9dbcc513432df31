"""`sureloop dev`: the same services as in a cluster, in one process."""

import logging
import os
import shlex
import shutil
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from sureloop.agents.spec import Agent
from sureloop.outages import wait_out
from sureloop.ports import open_bus, open_ports
from sureloop.process import listen, run_until_stopped
from sureloop.settings import Settings
from sureloop.tools.runner import serve_toolset
from sureloop.tools.toolset import Toolset
from sureloop_agent_loop.core.toolbox import matching
from sureloop_agent_loop.service import model_names, serve_loop
from sureloop_cli.migrate import embedded_database, migrate_platform
from sureloop_cli.models import LOCAL, WithLocalModel, local_model, remote_model, with_a_model
from sureloop_cli.project import bundled_toolsets, project_agents, project_folders, project_toolsets
from sureloop_gateway.auth import verifies_tokens
from sureloop_gateway.service import serve_gateway

logger = logging.getLogger(__name__)
say = partial(print, flush=True)


def run_dev(settings: Settings, given: Sequence[Path], data: Path, port: int) -> None:
    folders = project_folders(given)
    agents = project_agents(folders)
    toolsets = toolsets_for(agents, project_toolsets(folders))
    if "drain_seconds" not in settings.model_fields_set:
        # Nobody takes over from a laptop, and whatever is cut off goes on at the next start.
        settings = settings.model_copy(update={"drain_seconds": 2})
    run_until_stopped(_everything(settings, agents, toolsets, data, port), settings)


def toolsets_for(agents: Mapping[str, Agent], own: list[Toolset]) -> list[Toolset]:
    """The project's own, and any bundled one that an agent names and the project does not replace."""
    taken = {toolset.name for toolset in own} | {name for toolset in own for name in toolset.tools}
    patterns = {p for agent in agents.values() for stage in agent.plan for p in stage.tools or ()} - taken
    return own + [
        t for t in bundled_toolsets() if t.name not in taken and matching(patterns, {t.name: t.specs})
    ]


def command() -> str:
    """How to type `sureloop` here. After `make run` it is in `.venv`, and not on the PATH."""
    script = Path(sys.executable).with_name("sureloop")
    return (
        "sureloop"
        if shutil.which("sureloop") or not script.exists()
        else shlex.quote(os.path.relpath(script))
    )


@asynccontextmanager
async def _everything(
    settings: Settings, agents: Mapping[str, Agent], toolsets: list[Toolset], data: Path, port: int
) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(listen("127.0.0.1", port))
        needs_default = None in model_names(agents)
        settings = with_a_model(settings, say) if needs_default else settings
        model = await stack.enter_async_context(remote_model(agents, settings, wait=False))
        if needs_default and settings.model == LOCAL:
            local = local_model(agents, toolsets, settings, say)
            model = WithLocalModel(model, local)
            stack.push_async_callback(model.close)
            local.start()

        database_url = settings.database_url or embedded_database(data, "sureloop")
        await wait_out(partial(migrate_platform, database_url))
        bus = await stack.enter_async_context(open_bus(settings))
        if settings.kafka_servers and not settings.tools_database_url:
            logger.warning("The tools' ledger is a local file, so run no other runner of them on this Kafka.")
        for toolset in toolsets:
            # A file each, so that a slow tool holds up neither the log nor another toolset.
            url = settings.tools_database_url or embedded_database(data, f"tools-{toolset.name}")
            await stack.enter_async_context(serve_toolset(toolset, bus, url, settings))
        ports = await stack.enter_async_context(open_ports(settings, bus, database_url))
        await stack.enter_async_context(serve_loop(ports, agents, model, settings))
        await stack.enter_async_context(serve_gateway(ports, agents, settings, listener))

        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = "" if port == 8000 else f" --url {url}"
        options += f' --token "$({command()} token me)"' if verifies_tokens(settings) else ""
        say(f"Sureloop is ready at {url}, with the agents: {', '.join(agents)}")
        say(f"Talk to it from another terminal: {command()} chat{options}")
        yield
