"""What a plain turn costs in statements, commits and bus events. No feature may add to it unnoticed."""

import asyncio
import re
import socket
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from functools import reduce
from operator import and_
from types import SimpleNamespace

from sureloop.bus import open_bus
from sureloop.bus.port import Bus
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
from tests.harness.ports import until
from tests.harness.sites import SECRET

TURNS = 20
AGENTS = {"plain": Agent(instructions="Help.")}


def count_work(monkeypatch):
    """Through each of the ways in which `Database` is used."""
    work = Counter()

    def watch(owner, name, kind_of):
        real = getattr(owner, name)

        def counted(self, *arguments, **values):
            work[kind_of(self, *arguments, **values)] += 1
            return real(self, *arguments, **values)

        monkeypatch.setattr(owner, name, counted)

    def of_statement(database, statement, /, **values):
        changes_rows = re.search("INSERT|UPDATE|DELETE", statement.bound(database.is_sqlite, values)[0])
        return "commits" if changes_rows else "reads"

    watch(Database, "write", lambda *_: "commits")
    watch(Database, "write_sqlite", lambda *_: "commits")
    watch(Database, "fetch", of_statement)
    watch(Database, "connect", lambda *_: "slow connections")
    watch(Bus, "publish", lambda *_: "events")
    return work


@asynccontextmanager
async def chat_on(url, replies, **settings):
    await migrate_platform(url)
    async with AsyncExitStack() as stack:
        scripted = stack.enter_context(ScriptedModel(*(Reply("Yes.", usage=(40, 2)) for _ in range(replies))))
        settings = Settings(
            **{name.removeprefix("SURELOOP_").lower(): value for name, value in scripted.env.items()},
            jwt_secret=SECRET,
            # So that no lease is renewed, however slow the machine is.
            lease_seconds=600,
            **settings,
        )
        listener = socket.create_server(("127.0.0.1", 0))
        gateway = SimpleNamespace(url=f"http://127.0.0.1:{listener.getsockname()[1]}")
        bus = await stack.enter_async_context(open_bus(settings))
        ports = await stack.enter_async_context(open_ports(settings, bus, url))
        model = await stack.enter_async_context(open_model(AGENTS, list, settings, print, wait=True))
        await stack.enter_async_context(serve_loop(ports, AGENTS, model, settings))
        await stack.enter_async_context(serve_gateway(ports, AGENTS, settings, listener))
        chat = Chat(SimpleNamespace(gateways=[gateway]), "plain")
        # An agent's first turn also stores its version.
        await asyncio.to_thread(chat.say, "Hello?")
        yield chat


async def test_a_plain_turn_costs_five_reads_two_commits_and_two_events(empty_url, monkeypatch):
    async with chat_on(empty_url, 1 + TURNS) as chat:
        work, turns = count_work(monkeypatch), []
        for _ in range(TURNS):
            work.clear()
            assert (await asyncio.to_thread(chat.say, "Again?")).text == "Yes."
            # The last event may follow the stream's end.
            await until(lambda: work["events"] >= 2)
            turns.append(work.copy())
    # Sweeps and polls fall into some turns, and only ever add.
    least = reduce(and_, turns)
    # The gateway reads the account, the head and known ids. The loop reads the last two.
    assert least == {"reads": 5, "commits": 2, "events": 2}


async def test_usage_and_quotas_add_no_commit(empty_url, monkeypatch):
    async with chat_on(empty_url, 2, user_tokens_per_day=1000, tenant_tokens_per_day=1000) as chat:
        work = count_work(monkeypatch)
        assert (await asyncio.to_thread(chat.say, "Again?")).text == "Yes."
        usage = await asyncio.to_thread(chat.request, "GET", "/v1/me/usage")
        assert (work["commits"], usage.json()["quota"]["usedToday"]) == (2, 84)
