"""The part `capacity`: how many live conversations one core holds before first tokens come late."""

import math
import os
import random
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from benchmarks import contestants
from benchmarks.contestants import LABELS, SERVERS, Contestant
from benchmarks.conversation import Thread, fill
from benchmarks.figures import Report, number, table
from benchmarks.load import Client, Tally, repeat
from benchmarks.rig import Rig
from benchmarks.usage import cpu_ms_since, cpu_seconds, pin
from benchmarks.workload import HISTORY_NOTES, LIVE_SECONDS, Pace, WrongOutput

LATE_MS = 100
# Conversations from which the search's upper bound is estimated.
SAMPLE = 4


def p99(values: Sequence[float]) -> float:
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]


async def search(holds: Callable[[int], Awaitable[bool]], bound: float, tries: int) -> int:
    """The largest size that was seen to hold, or 0. `bound` is an estimate, which the search may pass."""
    held, failed, low = 0, math.inf, bound / 8
    for _ in range(tries):
        size = max(held + 1, round(math.sqrt(low * min(max(bound, 2 * held), failed))))
        if size >= failed:
            break
        if await holds(size):
            held = low = size
        else:
            failed, low = size, held or size / 4
    return held


async def measure(rig: Rig, options: Namespace) -> Report:
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        raise WrongOutput(
            "The part `capacity` needs two cores: one for the contestant, and one for the rest."
        )
    names = contestants.chosen(SERVERS, options.only)
    contestants.install(names)
    found: dict[str, tuple[int, dict[int, float]]] = {}
    failures: list[str] = []
    for name in names:
        print(f"Searching for the capacity of {name}", file=sys.stderr)
        contestant = contestants.start(rig, name)
        # Everything descends from this process.
        pin([os.getpid()], cores - {max(cores)})
        pin(contestant.own.values(), {max(cores)})
        try:
            found[name] = await _capacity(rig, contestant, options, failures)
        finally:
            pin([os.getpid()], cores)
        contestant.stop()
    rows = [
        (
            LABELS[name],
            f"{held} or more" if held == max(tried) else str(held),
            ", ".join(f"{size}: {number(ms)}" for size, ms in sorted(tried.items())),
        )
        for name, (held, tried) in found.items()
    ]
    return Report(
        {name: {"held": held, "p99_ms": tried} for name, (held, tried) in found.items()},
        [table(("", "Live conversations on one core", "Each size tried: p99 beyond the model's, ms"), rows)],
        failures=failures + rig.refunds.repeated(),
    )


async def _capacity(
    rig: Rig, contestant: Contestant, options: Namespace, failures: list[str]
) -> tuple[int, dict[int, float]]:
    threads: list[Thread] = []
    tried: dict[int, float] = {}

    async def grow(size: int) -> None:
        threads.extend(Thread(contestant.dialect, HISTORY_NOTES) for _ in range(len(threads), size))
        await fill(contestant.clerk, threads)

    async def converse(size: int, pace: Pace, **bounds: Any) -> Tally:
        async def refund(client: Client) -> list[float]:
            return await threads[client.user].refund(client, rig.refunds, pace)

        return await repeat(contestant.clerk, size, refund, **bounds)

    async def holds(size: int) -> bool:
        await grow(size)
        # At random, as users come, but in the same way for every contestant.
        chance = random.Random(size)
        begins = [chance.uniform(0, LIVE_SECONDS) for _ in range(size)]
        tally = await converse(size, "live", seconds=LIVE_SECONDS + options.hold_seconds, begins=begins)
        failures.extend(tally.failures)
        tried[size] = math.inf if tally.failures else 1000 * p99(tally.first_tokens)
        return tried[size] <= LATE_MS

    await grow(SAMPLE)
    (await converse(SAMPLE, "now", each=1)).without_failure()
    before = cpu_seconds(contestant.own)
    (await converse(SAMPLE, "quickly", each=1)).without_failure()
    each_ms = sum(cpu_ms_since(before, contestant.own, SAMPLE).values())
    # The core would be busy all the time with this many.
    return await search(holds, 1000 * LIVE_SECONDS / each_ms, options.tries), tried
