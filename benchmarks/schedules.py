"""The part `schedules`: what idle ones cost, and how soon many fire that are due in the same second."""

import asyncio
import json
import math
import time
from argparse import Namespace
from collections import Counter
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

from sqlalchemy import Select, delete, func, insert, select

from benchmarks.endurance import IDLE_CPU_RATIO
from benchmarks.figures import Report, Target, table
from benchmarks.ours import USERS, Cluster, start_dev
from benchmarks.rig import Rig
from benchmarks.usage import cpu_ms_since, cpu_seconds
from sureloop.database.engine import Database
from sureloop.protocol.values import Caller
from sureloop_platform.db.tables import entries, schedules, threads

_WITHIN_SECONDS = 30
_PATIENCE_SECONDS = 180
# For the rows to be stored before they are due.
_LEAD_SECONDS = 3
# Longer than a claim on a firing lasts, after which one that was not finished would be sent again.
_REPEAT_SECONDS = 10


class _Site(NamedTuple):
    name: str
    database: Database
    processes: dict[str, int]


async def measure(rig: Rig, cluster: Cluster, options: Namespace) -> Report:
    async with AsyncExitStack() as stack:
        dev, loop = start_dev(rig), cluster.start("agent-loop")
        for program in (dev, loop):
            stack.callback(program.stop)
            await asyncio.to_thread(program.wait_until_ready)
        sqlite = await stack.enter_async_context(Database(f"sqlite:///{rig.folder}/embedded/sureloop.db"))
        postgres = await stack.enter_async_context(Database(cluster.database_url))
        sites = [
            _Site("Embedded", sqlite, {"dev": dev.pid}),
            _Site("Cluster", postgres, cluster.own | {"second loop": loop.pid} | rig.pids("postgres")),
        ]
        without = await _idle_cpu(sites, options)
        for site in sites:
            await _fill(site.database, "idle", options.schedules, time.time() + 86400)
        report, rows = Report({}, []), []
        for site, before, after in zip(sites, without, await _idle_cpu(sites, options), strict=True):
            start, began = cpu_seconds(site.processes), time.perf_counter()
            fired, ended, wrong = await _fire(site.database, options.due)
            busy = sum(cpu_ms_since(start, site.processes, 1).values()) - after * (
                time.perf_counter() - began
            )
            rows.append((site.name, before, after, fired, ended, busy / options.due))
            report.failures += [f"{site.name}: {it}" for it in wrong]
            report.targets += [
                Target(f"{site.name}: idle CPU, with against without", after / before, "≤", IDLE_CPU_RATIO),
                Target(f"{site.name}: seconds until {options.due:,} have fired", fired, "≤", _WITHIN_SECONDS),
            ]
            async with site.database.write() as connection:
                await connection.execute(delete(schedules))
    head = (
        "",
        "Idle CPU, ms/s",
        f"With {options.schedules:,}",
        "Last fired, s",
        "Last run ended, s",
        "CPU each, ms",
    )
    report.data["rows"], report.tables = rows, [table(head, rows)]
    return report


async def _idle_cpu(sites: list[_Site], options: Namespace) -> list[float]:
    await asyncio.sleep(options.settle)
    starts, began = [cpu_seconds(site.processes) for site in sites], time.perf_counter()
    await asyncio.sleep(options.idle)
    return [
        sum(cpu_ms_since(start, site.processes, time.perf_counter() - began).values())
        for site, start in zip(sites, starts, strict=True)
    ]


async def _fill(database: Database, name: str, count: int, at: float) -> None:
    """Every other one recurs. Each firing gets a new thread."""
    daily = time.strftime("%M %H * * *", time.gmtime(at - 60))
    common = {"agent": "adder", "caller": Caller().model_dump_json(), "by_model": False, "timezone": "UTC"}
    common |= {"next_at": at, "due_at": at, "created_at": time.time()}
    for start in range(0, count, 5000):
        rows = [
            common
            | {"id": f"{name}{n}", "user_id": f"user{n % USERS}", "message": f"Add {n} and 1 now"}
            | {"cron": daily if n % 2 else None}
            for n in range(start, min(start + 5000, count))
        ]
        async with database.transaction() as connection:
            await connection.execute(insert(schedules), rows)


async def _fire(database: Database, count: int) -> tuple[float, float, list[str]]:
    """The seconds until the last run was stored and until it had ended, and what went wrong."""

    async def read(query: Select[Any]) -> list[Any]:
        async with database.connect() as connection:
            return list(await connection.execute(query))

    await _fill(database, "due", count, due_at := math.ceil(time.time()) + _LEAD_SECONDS)
    fired = threads.c.thread_id.startswith("schedule-")
    ended = select(func.count(), func.max(threads.c.updated_at)).where(fired, threads.c.status == "completed")
    while (await read(ended))[0][0] < count and time.time() < due_at + _PATIENCE_SECONDS:  # noqa: ASYNC110
        await asyncio.sleep(1)
    await asyncio.sleep(_REPEAT_SECONDS)
    [(completed, last_end)] = await read(ended)
    runs = await read(
        select(entries.c.opens_run, entries.c.body).where(entries.c.opens_run.startswith("schedule-"))
    )
    firings = Counter(run_id.split("-")[1] for run_id, _ in runs)
    firings.subtract(f"due{n}" for n in range(count))
    wrong = [
        f"{id_} fired {'too often' if extra > 0 else 'never'}" for id_, extra in firings.items() if extra
    ]
    wrong += [f"{completed} of {count} runs completed"] * (completed != count)
    last = max((json.loads(body)["at"] for _, body in runs), default=math.inf)
    return last - due_at, (last_end or math.inf) - due_at, wrong
