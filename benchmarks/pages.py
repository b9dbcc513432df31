"""The part `pages`: what a page of the inbox or the audit costs with many rows, against a tenth as many."""

import asyncio
import base64
import json
import time
from argparse import Namespace
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

import aiohttp
from sqlalchemy import delete, insert

from benchmarks.figures import Report, Target, table
from benchmarks.ours import Cluster, start_dev, token
from benchmarks.rig import Rig
from benchmarks.usage import cpu_ms_since, cpu_seconds
from benchmarks.workload import WrongOutput
from sureloop.database.engine import Database
from sureloop_platform.db.tables import approvals, audit
from sureloop_platform.locales import iso_time

_ROUNDS, _TRIES = 15, 4
_PAGE = 50
# Row n is of this time plus n seconds.
_BEGAN = 1_700_000_000
# Only so many of the oldest rows have the rare user or tool, so a scan would have to pass all the rest.
_RARE = 2 * _PAGE
_DEEP = base64.urlsafe_b64encode(json.dumps([_BEGAN + 5 * _PAGE, ""]).encode()).decode()
_PAGES: dict[str, tuple[str, dict[str, str]]] = {
    "Inbox": ("/v1/approvals", {}),
    "Inbox, decided": ("/v1/approvals", {"status": "decided"}),
    "Inbox, deep": ("/v1/approvals", {"cursor": _DEEP}),
    "Audit": ("/v1/admin/audit", {}),
    "Audit, by user": ("/v1/admin/audit", {"user": "rare"}),
    "Audit, by tool": ("/v1/admin/audit", {"tool": "rare"}),
    "Audit, by both": ("/v1/admin/audit", {"user": "rare", "tool": "tool0"}),
    "Audit, since": ("/v1/admin/audit", {"since": iso_time(_BEGAN)}),
    "Audit, deep": ("/v1/admin/audit", {"cursor": _DEEP}),
}


async def measure(rig: Rig, cluster: Cluster, options: Namespace) -> Report:
    dev = start_dev(rig)
    await asyncio.to_thread(dev.wait_until_ready)
    few, many = options.rows // 10, options.rows
    rows, targets = [], []
    served = {"gateway": cluster.own["gateway"], **rig.pids("postgres")}
    for name, url, port, processes in (
        ("PostgreSQL", cluster.database_url, cluster.endpoint.port, served),
        ("SQLite", f"sqlite:///{rig.folder}/embedded/sureloop.db", dev.port, {"dev": dev.pid}),
    ):
        async with Database(url) as database:
            await _fill(database, range(few))
            before = await _costs(port, processes)
            await _fill(database, range(few, many))
            after = await _costs(port, processes)
            async with database.write() as connection:
                for filled in (approvals, audit):
                    await connection.execute(delete(filled).filter_by(thread_id="pages"))
        rows += [(name, page, before[page], after[page]) for page in before]
        worst = max(after[page] / before[page] for page in before)
        targets.append(Target(f"The worst page on {name}, ten times the rows", worst, "≤", 1.5))
    dev.stop()
    head = ("", "Page", f"{few:,} rows, CPU ms", f"{many:,} rows, CPU ms")
    return Report({"rows": rows}, [table(head, rows)], targets)


async def _fill(database: Database, numbers: range) -> None:
    for start in numbers[::5000]:
        some = range(start, min(start + 5000, numbers.stop))
        async with database.transaction() as connection:
            await connection.execute(insert(approvals), [_approval(n) for n in some])
            await connection.execute(
                insert(audit), [_call(n) | {"at": _BEGAN + n, "outcome": "ok"} for n in some]
            )
    # PostgreSQL soon does this by itself. SQLite never does.
    if not database.is_sqlite:
        async with database.write() as connection:
            await connection.exec_driver_sql("VACUUM ANALYZE approvals, audit")


def _call(n: int) -> dict[str, Any]:
    user = "rare" if n < _RARE else f"user{n % 1000}"
    tool = "rare" if _RARE <= n < 2 * _RARE else f"tool{n % 2}"
    whose = {"tenant": "", "user_id": user, "thread_id": "pages"}
    return whose | {"id": f"call_{n}", "tool": tool, "arguments": json.dumps({"amount": n})}


def _approval(n: int) -> dict[str, Any]:
    waiting, scope = n % 2 == 0, f"scope{n % 3}"
    return _call(n) | {
        "approver": scope,
        "question": json.dumps({"approver": scope}),
        "status": "waiting" if waiting else "approved",
        "waiting": waiting,
        **dict.fromkeys(("requested_at", "changed_at", "expires_at"), _BEGAN + n),
    }


async def _costs(port: int, processes: Mapping[str, int]) -> dict[str, float]:
    headers = {"Authorization": f"Bearer {token('manager', 'scope0 scope1 sureloop:admin')}"}
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers=headers) as session:

        async def page(path: str, params: dict[str, str]) -> None:
            async with session.get(path, params=params) as response:
                found = await response.json()
            if len(found.get("approvals") or found.get("calls") or ()) != _PAGE:
                raise WrongOutput(f"{path} with {params} gave {str(found)[:200]}")

        async def catch_up(since: float) -> None:
            """Until its first keep-alive, a stream does what it then does for each later one."""
            async with session.get("/v1/me/events", headers={"Last-Event-ID": str(since)}) as response:
                response.raise_for_status()
                await response.content.readuntil(b": keep-alive")

        requests = {name: partial(page, *request) for name, request in _PAGES.items()}
        requests["Events, with no news"] = partial(catch_up, time.time())
        requests["Events, far behind"] = partial(catch_up, _BEGAN)
        # The cheapest round counts, since the machine and the database have other work too.
        rounds = [
            {name: await _cpu_ms(processes, it) for name, it in requests.items()} for _ in range(_ROUNDS)
        ]
        return {name: min(costs[name] for costs in rounds) for name in requests}


async def _cpu_ms(processes: Mapping[str, int], request: Callable[[], Awaitable[None]]) -> float:
    before = cpu_seconds(processes)
    for _ in range(_TRIES):
        await request()
    return sum(cpu_ms_since(before, processes, _TRIES).values())
