"""The parts `streams`, `waiting` and `soak`: what the cluster holds on to."""

import asyncio
import statistics
import time
from argparse import Namespace
from collections.abc import Coroutine, Sequence
from dataclasses import replace
from typing import Any

from benchmarks.figures import Report, Target, most_at_once, spread, table
from benchmarks.load import Tally, drive
from benchmarks.ours import Cluster
from benchmarks.rig import Rig
from benchmarks.usage import ALLOCATED, RESIDENT, cpu_ms_since, cpu_seconds, memory_mb
from benchmarks.workload import check_waiting

# "No growth" and "flat", as far as noise lets them be told.
IDLE_CPU_RATIO = 1.1
MEMORY_RATIO = 1.02
SOAK_SAMPLES = 60

Sample = tuple[float, dict[str, float]]


async def streams(rig: Rig, cluster: Cluster, options: Namespace) -> Report:
    load = drive(cluster.endpoint, options.streams, runs=options.streams * options.waves, pace="slowly")
    tally, samples = await _with_memory(load, cluster.own, RESIDENT, every=0.25)
    peak = max(sum(memory.values()) for _, memory in samples)
    runs = list(zip(tally.ended_at, tally.durations, tally.first_tokens, strict=True))
    figures: dict[str, str | float] = {
        "Runs": tally.runs,
        "Failed": len(tally.failures),
        "Most open at once": most_at_once((end - took, end) for end, took, _ in runs),
        "Most in mid-answer": most_at_once((end - took + first, end) for end, took, first in runs),
        "First token, s": spread(tally.first_tokens) if runs else "",
        "Whole run, s": spread(tally.durations) if runs else "",
        "Our peak memory, MB": peak,
    }
    return Report(
        figures | {"samples": samples},
        [table(list(figures), [list(figures.values())])],
        [
            Target(f"Failures among {options.streams:,} streams", len(tally.failures), "≤", 0),
            Target("Our processes' memory together, MB", peak, "<", 1000),
        ],
        tally.failures,
    )


async def waiting(rig: Rig, cluster: Cluster, options: Namespace) -> Report:
    async def idle() -> dict[str, float]:
        await asyncio.sleep(options.settle)
        processes = cluster.own | cluster.servers
        start, began = cpu_seconds(processes), time.perf_counter()
        await asyncio.sleep(options.idle)
        cpu = cpu_ms_since(start, processes, time.perf_counter() - began)
        return {
            "Threads waiting": await cluster.query("SELECT count(*) FROM threads WHERE due_at IS NOT NULL"),
            "Our idle CPU, ms/s": sum(cpu[name] for name in cluster.own),
            "PostgreSQL's, ms/s": cpu["postgres"],
            "Our memory, MB": sum(memory_mb(cluster.own, ALLOCATED).values()),
            "Redis's, MB": memory_mb(cluster.servers, ALLOCATED)["redis"],
        }

    before = await idle()
    payer = replace(cluster.endpoint, path="/v1/agents/payer/run")
    tally = await drive(payer, options.concurrency, runs=options.threads, check=check_waiting)
    after = await idle()
    cpu, memory = (after[name] / before[name] for name in ("Our idle CPU, ms/s", "Our memory, MB"))
    return Report(
        {"before": before, "after": after},
        [table(list(before), [list(before.values()), list(after.values())])],
        [
            Target("Idle CPU, after ÷ before", cpu, "≤", IDLE_CPU_RATIO),
            Target("Memory, after ÷ before", memory, "≤", MEMORY_RATIO),
        ],
        tally.failures,
    )


async def soak(rig: Rig, cluster: Cluster, options: Namespace) -> Report:
    seconds = 60 * options.minutes
    load = drive(cluster.endpoint, options.concurrency, seconds=seconds)
    processes = cluster.own | rig.pids("redis")
    tally, samples = await _with_memory(load, processes, ALLOCATED, every=seconds / SOAK_SAMPLES)
    samples = [(at, memory) for at, memory in samples if at <= seconds]
    series = {name: [(at / 60, memory[name]) for at, memory in samples] for name in samples[0][1]}
    series["ours together"] = [(at / 60, sum(memory[name] for name in cluster.own)) for at, memory in samples]
    trends = {name: trend(points) for name, points in series.items()}
    shown = sorted({round(step * (len(samples) - 1) / 5) for step in range(6)})
    head = ["Memory, MB", *(f"{samples[at][0] / 60:.1f} min" for at in shown), "Slope, MB/min"]
    rows: list[list[str | float]] = [
        [name, *(points[at][1] for at in shown), trends[name][0]] for name, points in series.items()
    ]
    return Report(
        {"runs": tally.runs, "samples": samples, "slopes": {name: t[0] for name, t in trends.items()}},
        [table(head, rows), f"{tally.runs:,} runs."],
        [Target("Our memory, end ÷ end of warm-up", trends["ours together"][1], "≤", MEMORY_RATIO)],
        tally.failures,
    )


def trend(points: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The slope of a line fitted to all but the first third, and its last value over its first."""
    times, values = zip(*points[len(points) // 3 :], strict=True)
    slope, intercept = statistics.linear_regression(times, values)
    return slope, (intercept + slope * times[-1]) / (intercept + slope * times[0])


async def _with_memory(
    load: Coroutine[Any, Any, Tally], processes: dict[str, int], fields: Sequence[str], every: float
) -> tuple[Tally, list[Sample]]:
    task, began = asyncio.create_task(load), time.perf_counter()
    samples = [(0.0, memory_mb(processes, fields))]
    while not task.done():
        await asyncio.wait([task], timeout=every)
        samples.append((time.perf_counter() - began, memory_mb(processes, fields)))
    return task.result(), samples
