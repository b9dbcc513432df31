"""A plain turn takes two commits, with its usage counted and its quotas checked."""

import asyncio
import re
import socket
from contextlib import AsyncExitStack
from types import SimpleNamespace

from sureloop.bus import open_bus
from sureloop.database.engine import Database
from sureloop.testing import Reply, ScriptedModel
from sureloop_agent_loop.service import serve_loop
from sureloop_cli.serve.migrate import migrate_platform
from sureloop_cli.serve.models import open_model
from sureloop_gateway.service import serve_gateway
from sureloop_platform.agents.spec import Agent
from sureloop_platform.ports import open_ports
from sureloop_platform.settings import Settings
from tests.harness.client import Chat
from tests.harness.sites import SECRET

AGENTS = {"plain": Agent(instructions="Help.")}


def count_writes(monkeypatch):
    """Through each of the three ways in which `Database` writes."""
    writes = []

    def watch(name, is_write):
        real = getattr(Database, name)

        def counted(database, *arguments, **values):
            writes.extend([name] if is_write(database, *arguments, **values) else [])
            return real(database, *arguments, **values)

        monkeypatch.setattr(Database, name, counted)

    def changes_rows(database, statement, /, **values):
        return re.search("INSERT|UPDATE|DELETE", statement.bound(database.is_sqlite, values)[0])

    watch("write", lambda *_: True)
    watch("write_sqlite", lambda *_: True)
    watch("fetch", changes_rows)
    return writes


async def test_usage_and_quotas_add_no_commit(empty_url, monkeypatch):
    await migrate_platform(empty_url)
    async with AsyncExitStack() as stack:
        scripted = stack.enter_context(ScriptedModel(*(Reply("Yes.", usage=(40, 2)) for _ in range(2))))
        settings = Settings(
            **{name.removeprefix("SURELOOP_").lower(): value for name, value in scripted.env.items()},
            jwt_secret=SECRET,
            user_tokens_per_day=1000,
            tenant_tokens_per_day=1000,
            # So that no lease is renewed, however slow the machine is.
            lease_seconds=600,
        )
        listener = socket.create_server(("127.0.0.1", 0))
        gateway = SimpleNamespace(url=f"http://127.0.0.1:{listener.getsockname()[1]}")
        bus = await stack.enter_async_context(open_bus(settings))
        ports = await stack.enter_async_context(open_ports(settings, bus, empty_url))
        model = await stack.enter_async_context(open_model(AGENTS, list, settings, print, wait=True))
        await stack.enter_async_context(serve_loop(ports, AGENTS, model, settings))
        await stack.enter_async_context(serve_gateway(ports, AGENTS, settings, listener))
        chat = Chat(SimpleNamespace(gateways=[gateway]), "plain")
        # An agent's first turn also stores its version.
        await asyncio.to_thread(chat.say, "Hello?")

        writes = count_writes(monkeypatch)
        assert (await asyncio.to_thread(chat.say, "Again?")).text == "Yes."
        usage = await asyncio.to_thread(chat.request, "GET", "/v1/me/usage")
        assert (len(writes), usage.json()["quota"]["usedToday"]) == (2, 84)
