"""`sureloop serve`: one service of a cluster."""

import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path

from sureloop.bus import open_bus
from sureloop.database.engine import Database
from sureloop.process import listen, run_until_stopped, with_health_routes
from sureloop.runtime.errors import Check, SetupError, wait_out
from sureloop.tools.runner.service import serve_toolsets
from sureloop.tools.toolset import Toolset
from sureloop_cli.project.folders import (
    bundled_toolsets,
    project_agents,
    project_folders,
    project_toolsets,
    toolsets_for,
)
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.tool_matching import named_toolsets
from sureloop_platform.db.migrate import require_platform
from sureloop_platform.ports import Ports, open_ports
from sureloop_platform.settings import Settings
from sureloop_platform.triggers.setup import require_triggers

logger = logging.getLogger(__name__)


def run_service(name: str, settings: Settings, given: Sequence[Path], host: str, port: int) -> None:
    folders = project_folders(given)
    service: AbstractAsyncContextManager[None]
    if name == "gateway":
        service = _gateway(project_agents(folders), settings, host, port)
    elif name == "agent-loop":
        service = with_health_routes(_agent_loop(project_agents(folders), folders, settings), host, port)
    elif name == "storage":
        service = _storage(settings, host, port)
    elif name == "asr":
        from sureloop_cli.serve.asr import separate_asr

        service = separate_asr(settings, host, port)
    else:
        toolsets = project_toolsets(folders) or bundled_toolsets()
        service = with_health_routes(serve_toolsets(toolsets, settings), host, port)
    run_until_stopped(service, settings, f"sureloop-{name}")


@asynccontextmanager
async def _gateway(
    agents: Mapping[str, Agent], settings: Settings, host: str, port: int
) -> AsyncIterator[None]:
    from sureloop_gateway.auth import verifies_tokens
    from sureloop_gateway.service import serve_gateway

    if not verifies_tokens(settings):
        raise SetupError("The gateway must verify tokens. Set SURELOOP_JWT_SECRET or SURELOOP_JWKS_URL.")
    require_triggers(agents, settings)
    # Tried now, so that a port in use is not reported only after a wait for the servers.
    listen(host, port).close()
    async with (
        _cluster_ports(agents, settings) as ports,
        serve_gateway(ports, agents, settings, listen(host, port)),
    ):
        logger.info("The gateway is serving on %s:%s", host, port)
        yield


@asynccontextmanager
async def _agent_loop(
    agents: Mapping[str, Agent], folders: list[Path], settings: Settings
) -> AsyncIterator[Check]:
    from sureloop_agent_loop.service import model_names, serve_loop
    from sureloop_cli.serve.models import open_model

    def toolsets() -> list[Toolset]:
        return toolsets_for(agents, project_toolsets(folders))

    if None in model_names(agents) and not settings.model:
        raise SetupError("Set SURELOOP_MODEL to a litellm model name, or give every agent a `model`.")
    async with (
        _cluster_ports(agents, settings) as ports,
        open_model(agents, toolsets, settings, logger.info, wait=True) as model,
        serve_loop(ports, agents, model, settings) as check,
    ):
        logger.info("The agent loop is serving %s", ", ".join(agents))
        yield check


@asynccontextmanager
async def _storage(settings: Settings, host: str, port: int) -> AsyncIterator[None]:
    from sureloop_cli.serve.storage import open_storage

    if not settings.database_url:
        raise SetupError("Storage needs SURELOOP_DATABASE_URL. To run without it, use: sureloop dev")
    async with open_storage(settings, settings.database_url, None, listen(host, port)):
        logger.info("Storage is serving on %s:%s", host, port)
        yield


@asynccontextmanager
async def _cluster_ports(agents: Mapping[str, Agent], settings: Settings) -> AsyncIterator[Ports]:
    if not (settings.kafka_servers and settings.database_url):
        raise SetupError(
            "Separate services need SURELOOP_KAFKA_SERVERS and SURELOOP_DATABASE_URL. "
            "To run without them, use: sureloop dev"
        )
    if not settings.redis_url:
        logger.warning("SURELOOP_REDIS_URL is not set, so answers arrive late and whole, not streamed.")
    # Checked first, so that a wait for Kafka does not hide it.
    async with Database(settings.database_url) as database:
        await wait_out(partial(require_platform, database))
    async with (
        open_bus(settings) as bus,
        open_ports(settings, bus, settings.database_url, named_toolsets(agents)) as ports,
    ):
        yield ports
