"""Fifty runs at once against a tool that is often slower than its timeout. All must end."""

import random
import time
from collections import Counter
from dataclasses import dataclass, field

from tests.harness.waiting import until
from tests.system.proof.chaos import script
from tests.system.proof.chaos.client import Client

RUNS = 50
TIMEOUT_SECONDS = 5
LATENCY_SECONDS = (0.1, 8)


@dataclass
class Convergence:
    ended: int = 0
    slow_calls: int = 0
    results: Counter = field(default_factory=Counter)
    seconds: float = 0
    chat_seconds: float = 0
    violations: list[str] = field(default_factory=list)


def settings(scale=1):
    """For the rig that `converge` is given with the same scale."""
    return {"FETCH_TIMEOUT": str(TIMEOUT_SECONDS * scale)}


def converge(rig, seed, scale=1):
    chance, found = random.Random(f"{seed} convergence"), Convergence()
    latencies = {
        Client(rig, n): [chance.uniform(*LATENCY_SECONDS) * scale for _ in range(chance.randint(3, 5))]
        for n in range(RUNS)
    }
    began = time.monotonic()
    runs = {
        client: rig.background.submit(client.stream, script.plan(*([("fetch", {"seconds": s})] for s in own)))
        for client, own in latencies.items()
    }
    until(lambda: all(client.events or run.done() for client, run in runs.items()), 180, "the runs to start")
    chat, chat_began = Client(rig), time.monotonic()
    if failure := rig.background.submit(chat.stream, script.plan()).exception() or chat.text != script.ANSWER:
        found.violations.append(f"The plain chat was not answered: {failure!r}")
    found.chat_seconds = time.monotonic() - chat_began
    for client, run in runs.items():
        if run.exception() or client.text != script.ANSWER:
            found.violations.append(
                f"{client.key} was not answered: {run.exception() or client.events[-1]!r}"
            )
            continue
        found.ended += 1
        found.results.update(client.results)
        for seconds, result in zip(latencies[client], client.results, strict=True):
            found.slow_calls += (slow := seconds > TIMEOUT_SECONDS * scale)
            if slow and result == "done":
                found.violations.append(f"{client.key}: a call of {seconds:.2f} s was not cut")
    found.seconds = time.monotonic() - began
    return found
