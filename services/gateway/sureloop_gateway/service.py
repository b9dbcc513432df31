"""Wires the gateway up and serves it."""

import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from sureloop.runtime.errors import wait_out
from sureloop_gateway.asr import Asr
from sureloop_gateway.auth import Authenticator, verifies_tokens
from sureloop_gateway.gateway import Gateway, ModelStatus
from sureloop_gateway.local_only import LocalOnly
from sureloop_gateway.routes import (
    about,
    accounts,
    approvals,
    callbacks,
    cases,
    changes,
    console,
    control,
    files,
    lists,
    mcp,
    memories,
    privacy,
    records,
    runs,
    schedules,
    speech,
    staff,
    threads,
    tools,
    triggers,
    usage,
    watching,
)
from sureloop_platform import metrics
from sureloop_platform.agents.spec import Agent
from sureloop_platform.http.allowance import MIB, Shares
from sureloop_platform.http.problems import MEDIA_TYPE, ProblemDocument
from sureloop_platform.http.serving import new_app, serve_app
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings
from sureloop_platform.users.accounts import Accounts
from sureloop_platform.users.tenancy import Tenancy, adopt_tenancy

_ROUTES = (
    *(runs, mcp, control, lists, watching, threads, changes, approvals, files, speech, tools, about),
    *(schedules, memories, callbacks, triggers, usage, staff, accounts, records, console),
)
_PROBLEM = {
    "description": "An error",
    "content": {MEDIA_TYPE: {"schema": ProblemDocument.model_json_schema()}},
}


def create_app(gateway: Gateway) -> ASGIApp:
    settings = gateway.settings
    routers = [*privacy.routers, *cases.routers, *(routes.router for routes in _ROUTES)]
    # With its work, and what it needs when idle, a gateway stays within 1 GiB.
    shares = Shares(settings.requests_per_user, transfer=(256 * MIB, 64 * MIB))
    api = new_app(
        "gateway", *routers, shares=shares, title="Sureloop", version="1", responses={"default": _PROBLEM}
    )
    api.state.gateway = gateway
    # Prometheus sees no increase in a counter that is born at 1.
    metrics.HTTP_REFUSALS.labels("gateway", "quota_exceeded")
    origins = [origin.rstrip("/") for origin in settings.cors_origins]
    # Around the whole app, so that a page can read even a 500.
    app = CORSMiddleware(
        api,
        allow_origins=origins,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["Location", "Retry-After"],
    )
    return app if verifies_tokens(settings) else LocalOnly(app, origins)


@asynccontextmanager
async def serve_gateway(
    ports: Ports,
    agents: Mapping[str, Agent],
    settings: Settings,
    listener: socket.socket,
    model_status: ModelStatus | None = None,
) -> AsyncIterator[None]:
    # Without tokens, these settings have no effect.
    if verifies_tokens(settings):
        await wait_out(partial(adopt_tenancy, ports.database, Tenancy.of(settings)))
    async with AsyncExitStack() as stack:
        asr = Asr(settings.asr_url, settings) if settings.asr_url else None
        if asr:
            stack.push_async_callback(asr.close)
        gateway = Gateway(
            ports, agents, settings, Authenticator(settings), Accounts(ports.database), asr, model_status
        )
        await stack.enter_async_context(
            serve_app(create_app(gateway), listener, settings.drain_seconds, "gateway")
        )
        yield
