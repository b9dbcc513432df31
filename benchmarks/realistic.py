"""The part `realistic`: conversations with a long history, many tools, paced words and an approval."""

import asyncio
import sys
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Awaitable, Mapping
from statistics import median

from benchmarks import contestants
from benchmarks.contestants import LABELS, SERVERS, Contestant
from benchmarks.conversation import Thread, fill
from benchmarks.figures import Report, Wanted, ratios, spread, table
from benchmarks.load import Client, Tally, repeat
from benchmarks.rig import Rig
from benchmarks.rivals import PEERS
from benchmarks.usage import cpu_ms_since, cpu_seconds
from benchmarks.workload import HISTORY_NOTES, WINDOW_NOTES, Pace

COLUMNS = {
    "own_cpu": "CPU per conversation, ms",
    "servers_cpu": "Its servers, ms",
    "first_token_ms": "First token beyond the model's, ms",
    "resumed_ms": "The same after the approval, ms",
    "window_cpu": "CPU for a turn with a full window, ms",
    "idle_cpu": "Idle CPU, ms/s",
}
TARGETS: list[Wanted] = [
    ("Cluster's CPU per conversation ÷ LangGraph's", "own_cpu", "cluster", ["langgraph"], "≤", 0.1),
    ("Cluster's CPU per conversation ÷ the best peer's", "own_cpu", "cluster", PEERS, "≤", 0.25),
    ("Cluster's first token ÷ the best peer's", "first_token_ms", "cluster", PEERS, "<", 1),
    ("Cluster's CPU for a full window ÷ the best peer's", "window_cpu", "cluster", PEERS, "≤", 1 / 3),
]
WINDOW_TURNS = 5
# Two whole periods of the runners' announcements.
IDLE_SECONDS = 6


class Entry:
    """One contestant, with its threads and a value of each measure for each round."""

    def __init__(self, rig: Rig, contestant: Contestant, live: int) -> None:
        self._rig, self._contestant = rig, contestant
        self._threads = [Thread(contestant.dialect, HISTORY_NOTES) for _ in range(live)]
        self._window = Thread(contestant.dialect, WINDOW_NOTES)
        self.processes = contestant.own | contestant.servers
        self.idle: Mapping[str, float] = {}
        self.rounds: dict[str, list[float]] = defaultdict(list)

    async def prepare(self) -> None:
        await fill(self._contestant.clerk, self._threads)
        await fill(self._contestant.adder, [self._window])
        (await self._refunds("now")).without_failure()
        (await self._window_turns()).without_failure()

    async def play_round(self) -> None:
        own, servers = await self._cpu(self._refunds("live", stagger=1))
        alone = (await self._refunds("quickly", one_at_a_time=True)).without_failure().first_tokens
        window, _ = await self._cpu(self._window_turns())
        first, resumed = (1000 * median(alone[run::2]) for run in (0, 1))
        idle = sum(self.idle[name] for name in self._contestant.own)
        for measure, value in zip(COLUMNS, (own, servers, first, resumed, window, idle), strict=True):
            self.rounds[measure].append(value)

    async def _refunds(self, pace: Pace, stagger: float = 0, one_at_a_time: bool = False) -> Tally:
        count = len(self._threads)
        begins = [stagger * user / count for user in range(count)]
        room = asyncio.Semaphore(1 if one_at_a_time else count)

        async def refund(client: Client) -> list[float]:
            async with room:
                await asyncio.sleep(0.02)  # for the work that follows the last run's end
                return await self._threads[client.user].refund(client, self._rig.refunds, pace)

        return await repeat(self._contestant.clerk, count, refund, each=1, begins=begins)

    async def _window_turns(self) -> Tally:
        return await repeat(self._contestant.adder, 1, self._window.add, runs=WINDOW_TURNS, rest=0.02)

    async def _cpu(self, load: Awaitable[Tally]) -> tuple[float, float]:
        """Its own and its servers' milliseconds for each run, less what they would have spent idle."""
        before, began = cpu_seconds(self.processes), time.perf_counter()
        runs = (await load).without_failure().runs
        await asyncio.sleep(0.1)  # work that follows a run's last event is its cost too
        spent, elapsed = cpu_ms_since(before, self.processes, 1), time.perf_counter() - began
        own, servers = (
            sum(spent[name] - self.idle[name] * elapsed for name in names) / runs
            for names in (self._contestant.own, self._contestant.servers)
        )
        return own, servers


async def measure(rig: Rig, options: Namespace) -> Report:
    names = contestants.chosen(SERVERS, options.only)
    versions = contestants.install(names)
    entries = {name: Entry(rig, contestants.start(rig, name), options.live) for name in names}
    for name, entry in entries.items():
        print(f"Building histories for {name}", file=sys.stderr)
        await entry.prepare()
    await asyncio.sleep(1)
    before = {name: cpu_seconds(entry.processes) for name, entry in entries.items()}
    await asyncio.sleep(IDLE_SECONDS)
    for name, entry in entries.items():
        entry.idle = cpu_ms_since(before[name], entry.processes, IDLE_SECONDS)
    for name in contestants.in_turns(names, options.rounds):
        await entries[name].play_round()

    results = {name: dict(entry.rounds) for name, entry in entries.items()}
    rows = [
        (LABELS[name], *(spread(rounds[c]) if any(rounds[c]) else "" for c in COLUMNS))
        for name, rounds in results.items()
    ]
    return Report(
        {"versions": versions, "contestants": results},
        [table(("", *COLUMNS.values()), rows), *(f"{LABELS[name]}: {v}." for name, v in versions.items())],
        ratios(TARGETS, results),
        rig.refunds.repeated(),
    )
