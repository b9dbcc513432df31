"""The part `search`: what a search costs a user with many threads, against one with a tenth as many."""

import asyncio
import statistics
import time
from argparse import Namespace
from dataclasses import replace

import aiohttp

from benchmarks.figures import Report, Target, table
from benchmarks.load import Endpoint, drive_without_failure
from benchmarks.ours import Cluster, endpoint, start_dev
from benchmarks.rig import Rig
from benchmarks.workload import WrongOutput

_SEARCHES = 50
_PAGE = 20
_HEAD = ("", "Threads", "First search, s", "A word in one thread, ms", "A word in every thread, ms")


async def measure(rig: Rig, cluster: Cluster, options: Namespace) -> Report:
    dev = start_dev(rig)
    await asyncio.to_thread(dev.wait_until_ready)
    rows, targets = [], []
    for database, server in (("PostgreSQL", cluster.endpoint), ("SQLite", endpoint(dev.port))):
        costs = []
        for user, threads in enumerate((options.searched // 10, options.searched), 900):
            own = replace(server, tokens=[server.tokens[user]])
            await drive_without_failure(own, options.concurrency, threads)
            costs.append(await _costs(own))
            rows.append((database, threads, *costs[-1]))
        targets.append(
            Target(f"A rare word on {database}, ten times the threads", costs[1][1] / costs[0][1], "≤", 1.5)
        )
    dev.stop()
    return Report({"rows": rows}, [table(_HEAD, rows)], targets)


async def _costs(user: Endpoint) -> tuple[float, float, float]:
    headers = {"Authorization": f"Bearer {user.tokens[0]}"}
    async with aiohttp.ClientSession(f"http://127.0.0.1:{user.port}", headers=headers) as session:

        async def search(words: str) -> tuple[float, list[str]]:
            began = time.perf_counter()
            async with session.get("/v1/threads", params={"q": words, "limit": _PAGE}) as response:
                page = await response.json()
            return time.perf_counter() - began, [thread["title"] for thread in page["threads"]]

        async def median_ms(words: str, expected: range) -> float:
            tries = [await search(words) for _ in range(_SEARCHES)]
            if any(len(titles) not in expected for _, titles in tries):
                raise WrongOutput(f"A search for {words} found {tries[0][1]}")
            return 1000 * statistics.median(seconds for seconds, _ in tries)

        first, titles = await search("add")
        # Each question has a number of its own, which is also the sum in one other thread.
        rare = await median_ms(titles[0].split()[1], range(1, 3))
        return first, rare, await median_ms("add", range(_PAGE, _PAGE + 1))
