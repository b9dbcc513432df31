"""The parts `long` and `summaries`: what a late turn of one thread costs, against an early one."""

import uuid
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from benchmarks.figures import Report, Target, table
from benchmarks.load import Endpoint, drive_without_failure
from benchmarks.ours import Cluster, endpoint
from benchmarks.rig import Rig, get
from benchmarks.usage import cpu_seconds
from benchmarks.workload import WrongOutput

STATE_BYTES = "SELECT octet_length(state) FROM threads WHERE thread_id = $1"
LOG_BYTES = """
    SELECT sum(octet_length(entries::text)) FROM entries
    WHERE thread = (SELECT key FROM threads WHERE thread_id = $1)
"""
SUMMARIES = """
    SELECT count(*) FROM entries
    WHERE thread = (SELECT key FROM threads WHERE thread_id = $1) AND body LIKE '%"summary_written"%'
"""


@dataclass(frozen=True)
class Move:
    """Totals after a turn in which the context window moved."""

    turn: int
    own_seconds: float
    servers_seconds: float
    stored_bytes: int
    state_bytes: int


@dataclass(frozen=True)
class TurnCost:
    turns: str
    own_ms: float
    servers_ms: float
    stored_bytes: float
    state_bytes: int


def cost_around(turn: int, moves: Sequence[Move], cycles: int) -> TurnCost:
    """A prompt grows until the window moves, so only whole cycles compare. The first holds `turn`."""
    at = max(index for index, move in enumerate(moves) if move.turn < turn)
    first, last = moves[at], moves[at + cycles]
    turns = last.turn - first.turn
    return TurnCost(
        f"{first.turn + 1}–{last.turn}",
        1000 * (last.own_seconds - first.own_seconds) / turns,
        1000 * (last.servers_seconds - first.servers_seconds) / turns,
        (last.stored_bytes - first.stored_bytes) / turns,
        last.state_bytes,
    )


async def measure(rig: Rig, cluster: Cluster, options: Namespace) -> Report:
    return await _measure(
        rig, cluster, options, endpoint(cluster.endpoint.port, "forgetter"), str(uuid.uuid4())
    )


async def with_summaries(rig: Rig, cluster: Cluster, options: Namespace) -> Report:
    thread = str(uuid.uuid4())
    report = await _measure(rig, cluster, options, endpoint(cluster.endpoint.port, "summariser"), thread)
    written, moves = await cluster.query(SUMMARIES, thread), len(report.data["moves"])
    if written < moves:
        raise WrongOutput(f"The window moved {moves} times, but only {written} summaries were written.")
    report.tables.append(f"{written} summaries were written.")
    return report


async def _measure(rig: Rig, cluster: Cluster, options: Namespace, agent: Endpoint, thread: str) -> Report:
    turn, sent = 0, 0
    moves: list[Move] = []
    # Our own queries read the whole thread. They must not count as its cost.
    ours_on_servers = 0.0
    while sum(move.turn >= options.late for move in moves) < options.cycles:
        turn += 1
        await drive_without_failure(agent, 1, 1, thread=thread, padding=options.padding)
        earlier, sent = sent, int(get(rig.model.port, "/messages-sent") or 0)
        if sent <= earlier:
            own, servers = (sum(cpu_seconds(pids).values()) for pids in (cluster.own, cluster.servers))
            state, log = await cluster.query(STATE_BYTES, thread), await cluster.query(LOG_BYTES, thread)
            moves.append(Move(turn, own, servers - ours_on_servers, state + log, state))
            ours_on_servers += sum(cpu_seconds(cluster.servers).values()) - servers
        if not moves and turn + 1 >= options.early:
            raise WrongOutput(f"The context window is not full by turn {options.early}. Raise --padding.")
    early, late = (cost_around(at, moves, options.cycles) for at in (options.early, options.late))
    head = ("Turns", "CPU per turn, ms", "Its servers, ms", "Bytes stored per turn", "Bytes of state")
    ratio = f"turn {options.late:,} ÷ turn {options.early:,}"
    return Report(
        {"early": asdict(early), "late": asdict(late), "moves": list(map(asdict, moves))},
        [table(head, (list(asdict(cost).values()) for cost in (early, late)))],
        [
            Target(f"CPU, {ratio}", late.own_ms / early.own_ms, "≤", 1.25),
            Target(f"Bytes stored, {ratio}", late.stored_bytes / early.stored_bytes, "≤", 1.25),
        ],
    )
