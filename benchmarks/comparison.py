"""The parts `peers` and `formats`: the same small runs on every contestant, in interleaved rounds."""

import asyncio
import sys
import time
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from statistics import median

from benchmarks import contestants
from benchmarks.contestants import FORMATS, LABELS, SERVERS, Contestant
from benchmarks.figures import Report, Wanted, ratios, spread, table
from benchmarks.load import drive, drive_without_failure
from benchmarks.rig import Rig
from benchmarks.rivals import PEERS
from benchmarks.usage import cpu_ms_since, cpu_seconds
from benchmarks.workload import WrongOutput

TARGETS: list[Wanted] = [
    ("Cluster's CPU per run ÷ LangGraph's", "own_cpu", "cluster", ["langgraph"], "≤", 0.1),
    ("Cluster's CPU per run ÷ the best peer's", "own_cpu", "cluster", PEERS, "≤", 0.25),
    ("Cluster's runs/s ÷ the best peer's", "runs_per_second", "cluster", PEERS, "≥", 5),
    ("Cluster's first token ÷ the best peer's", "first_token_ms", "cluster", PEERS, "<", 1),
    ("Embedded first token ÷ the best peer's", "first_token_ms", "embedded", PEERS, "<", 1),
    ("`sureloop dev` to ready ÷ the best peer's", "ready_seconds", "embedded", PEERS, "≤", 1),
    ("CPU per run, Anthropic's format ÷ OpenAI's", "own_cpu", "anthropic", ["openai"], "≤", 1.2),
    ("CPU per run, Gemini's format ÷ OpenAI's", "own_cpu", "gemini", ["openai"], "≤", 1.2),
]


@dataclass
class Rounds:
    """One value for each round. CPU is in milliseconds per run."""

    own_cpu: list[float] = field(default_factory=list)
    servers_cpu: list[float] = field(default_factory=list)
    harness_cpu: list[float] = field(default_factory=list)
    runs_per_second: list[float] = field(default_factory=list)
    first_token_ms: list[float] = field(default_factory=list)
    ready_seconds: list[float] = field(default_factory=list)
    cpu_by_process: dict[str, list[float]] = field(default_factory=dict)
    runs: int = 0
    failures: list[str] = field(default_factory=list)


async def peers(rig: Rig, options: Namespace) -> Report:
    return await _compare(rig, contestants.chosen(SERVERS, options.only), options)


async def formats(rig: Rig, options: Namespace) -> Report:
    """A part of its own, because four more clusters would not be idle for free."""
    return await _compare(rig, contestants.chosen(list(FORMATS), options.only), options)


async def _compare(rig: Rig, names: list[str], options: Namespace) -> Report:
    results = {name: Rounds() for name in names}
    versions = contestants.install(names)
    # The first start compiles bytecode and creates tables, and is not counted.
    started = {name: contestants.start(rig, name) for name in names}
    for name in options.starts * [name for name in names if started[name].ready_seconds]:
        started[name].stop()
        started[name] = contestants.start(rig, name)
        results[name].ready_seconds.append(started[name].ready_seconds or 0)

    kafka_is_cold = True
    for name, contestant in started.items():
        print(f"Warming up {name}: {contestant.own}", file=sys.stderr)
        await drive_without_failure(contestant.adder, 1, 2)
        seconds = options.warm_up
        # The JVM compiles Kafka's hot paths only after thousands of requests.
        if kafka_is_cold and "kafka" in contestant.servers:
            seconds, kafka_is_cold = 4 * seconds, False
        await drive(contestant.adder, options.concurrency, seconds=seconds)
    for name in contestants.in_turns(names, options.rounds):
        await _round(rig, started[name], results[name], options)

    measured = {name: asdict(rounds) for name, rounds in results.items()}
    return Report(
        {"versions": versions, "contestants": measured},
        [*_tables(results), *(f"{LABELS[name]}: {found}." for name, found in versions.items())],
        ratios(TARGETS, measured),
        [f"{name}: {failure}" for name, rounds in results.items() for failure in rounds.failures],
    )


async def _round(rig: Rig, contestant: Contestant, rounds: Rounds, options: Namespace) -> None:
    processes = contestant.own | contestant.servers | rig.harness
    before, began = cpu_seconds(processes), time.perf_counter()
    busy = await drive(contestant.adder, options.concurrency, seconds=options.seconds)
    elapsed = time.perf_counter() - began
    await asyncio.sleep(0.1)  # work that follows a run's last event is its cost too
    cpu = cpu_ms_since(before, processes, max(1, busy.runs))
    single = await drive(contestant.adder, 1, runs=options.alone, rest=0.02)
    if not (busy.runs and single.runs):
        raise WrongOutput(f"No run was right. First: {(busy.failures + single.failures)[0]}")
    rounds.own_cpu.append(sum(cpu[name] for name in contestant.own))
    rounds.servers_cpu.append(sum(cpu[name] for name in contestant.servers))
    rounds.harness_cpu.append(sum(cpu[name] for name in rig.harness))
    rounds.runs_per_second.append(busy.runs / elapsed)
    rounds.first_token_ms.append(1000 * median(single.first_tokens))
    for name, spent in cpu.items():
        rounds.cpu_by_process.setdefault(name, []).append(spent)
    rounds.runs += busy.runs + single.runs
    rounds.failures += busy.failures + single.failures


def _tables(results: Mapping[str, Rounds]) -> list[str]:
    columns = {
        "own_cpu": "CPU per run, ms",
        "servers_cpu": "Its servers, ms",
        "harness_cpu": "Model and load, ms",
        "runs_per_second": "Runs/s",
        "first_token_ms": "First token alone, ms",
        "ready_seconds": "Start, s",
    }

    def cell(values: list[float]) -> str:
        return spread(values) if any(values) else ""

    summary = [
        (
            LABELS[name],
            *(cell(getattr(rounds, c)) for c in columns),
            str(rounds.runs),
            str(len(rounds.failures)),
        )
        for name, rounds in results.items()
    ]
    mine = {name: rounds.cpu_by_process for name, rounds in results.items() if name not in (*PEERS, "relay")}
    seen = dict.fromkeys(process for cpu in mine.values() for process in cpu)
    detail = [
        (process, *(cell(cpu.get(process, [])) for cpu in mine.values()))
        for process in sorted(seen, key=lambda process: process in ("model", "load"))
    ]
    tables = [table(("", *columns.values(), "Runs", "Failed"), summary)]
    return tables + ([table(("CPU per run, ms", *(LABELS[name] for name in mine)), detail)] if mine else [])
