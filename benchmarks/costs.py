"""The part `costs`: what one paced word and one late step cost under `sureloop dev`."""

import asyncio
import json
import time
from argparse import Namespace
from statistics import median

from benchmarks import ours
from benchmarks.figures import Report, Target, spread, table
from benchmarks.load import Client, Endpoint, repeat
from benchmarks.rig import Rig, get
from benchmarks.usage import cpu_clock
from benchmarks.workload import answer_words, check_run, expect, run_input, said, text_of, values

# 500 words a second, so that a server has no reason to join them.
STREAMS = 10
SHORT = 10
EARLY, LATE = 3, 45
PAGE_CHARACTERS = 6000


async def measure(rig: Rig, options: Namespace) -> Report:
    dev, relay = ours.start_dev(rig), rig.start_relay()
    dev.wait_until_ready()
    relay.wait_until_ready()
    speakers = {
        "Sureloop": (ours.endpoint(dev.port), dev.pid),
        "The relay": (Endpoint(relay.port, "/adder/agui"), relay.pid),
    }
    reader = ours.endpoint(dev.port, "reader")
    for endpoint, _ in speakers.values():
        await _speak(endpoint, SHORT)
    await _steps(rig, reader, dev.pid)

    words: dict[str, list[tuple[float, float]]] = {name: [] for name in speakers}
    turns: list[dict[int, float]] = []
    for _ in range(options.rounds):
        for name, (endpoint, pid) in speakers.items():
            words[name].append(await _word(endpoint, pid, options.words))
        turns += [await _steps(rig, reader, dev.pid) for _ in range(options.turns)]

    word = {name: [ms for ms, _ in rounds] for name, rounds in words.items()}
    step = {number: [turn[number] for turn in turns] for number in (EARLY, 15, 30, LATE)}
    rows = [(name, spread(word[name]), min(alone for _, alone in words[name])) for name in words]
    (mine, bare), late, early = map(median, word.values()), median(step[LATE]), median(step[EARLY])
    return Report(
        {"word_ms": word, "step_ms": turns},
        [
            table(("", "CPU for a word, ms", "Deltas for each word"), rows),
            table(("", *(f"Step {number}" for number in step)), [("CPU, ms", *map(spread, step.values()))]),
        ],
        [
            Target("CPU for a word ÷ the relay's", mine / bare, "≤", 1.5),
            Target(f"CPU for step {LATE} ÷ step {EARLY}", late / early, "≤", 1.3),
        ],
    )


async def _word(endpoint: Endpoint, pid: int, more: int) -> tuple[float, float]:
    """Milliseconds and deltas for a word: a long answer's, less a short one's."""
    before, began = cpu_clock(pid), time.perf_counter()
    deltas = await _speak(endpoint, SHORT + more)
    between, took = cpu_clock(pid), time.perf_counter() - began
    # Both are given the same time, so that what an idle server spends cancels out.
    fewer, _ = await asyncio.gather(_speak(endpoint, SHORT), asyncio.sleep(took))
    long, short = between - before, cpu_clock(pid) - between
    return 1000 * (long - short) / (STREAMS * more), (deltas - fewer) / (STREAMS * more)


async def _speak(endpoint: Endpoint, count: int) -> int:
    """Returns the number of deltas."""
    deltas: list[str] = []

    async def say(client: Client) -> list[float]:
        events, _ = await client.ask(run_input([said(f"Say {count} words live")]))
        check_run(events)
        expect("The answer", text_of(events), "".join(answer_words("Well", count)))
        deltas.extend(values(events, "TEXT_MESSAGE_CONTENT", "delta"))
        return []

    # 14 ms apart, so that the streams' words fall evenly within each 20 ms.
    begins = [0.014 * stream for stream in range(STREAMS)]
    (await repeat(endpoint, STREAMS, say, each=1, begins=begins)).without_failure()
    await asyncio.sleep(0.05)  # work that follows a run's last event is its cost too
    return len(deltas)


async def _steps(rig: Rig, endpoint: Endpoint, pid: int) -> dict[int, float]:
    """Milliseconds for each step: from the model's last reply until it has the next request."""

    async def read(client: Client) -> list[float]:
        events, _ = await client.ask(run_input([said(f"Read {LATE} pages on {pid}")]))
        check_run(events)
        # The model counts what it was sent, so no result was shortened or dropped.
        sent = sum(map(len, values(events, "TOOL_CALL_RESULT", "content")))
        expect("The answer", text_of(events), f"{sent} characters")
        expect("Whole pages", sent // PAGE_CHARACTERS, LATE)
        return []

    (await repeat(endpoint, 1, read, runs=1)).without_failure()
    clocks = json.loads(get(rig.model.port, "/clocks") or "")
    return {number: 1000 * (clocks[number - 1] - clocks[number - 2]) for number in range(2, LATE + 1)}
