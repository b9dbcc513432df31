"""What a chaos run found, as text."""

import math
import os
import platform
import re
import textwrap
from collections import defaultdict
from pathlib import Path

from tests.system.proof.chaos import audit, convergence, doubts, probes, recovery

SET_UP = """\
Set-up: three Kafka brokers, PostgreSQL with a synchronous standby, Redis with a replica, and MinIO,
  each behind a proxy; two gateways, agent loops and runners, and one storage; tenants, webhooks,
  and otherwise default settings; a scripted model"""

_RUNS, _FAULTS, _SERVING_SECONDS, _MOVING_SECONDS = 20_000, 200, 15, 5
_EXAMPLES = 5


def storm_report(figures):
    counts, times, totals = figures.counts, figures.times, figures.counts["totals"]
    lines = [
        f"Runs: {totals['runs']} under faults, and {totals['judged']} judged in all, "
        f"on {totals['threads']} threads",
        f"  endings: {_counted(counts['endings'])}",
        f"  tool results: {_counted(counts['results'])}",
        f"  approvals given: {totals['approvals']}",
        f"  calls that waited for an approver: {_counted(counts['pending'])}",
        f"  answers to decisions on them: {_counted(counts['decisions'])}",
        f"  users erased: {totals['erased']}",
        f"  requests turned away with 503: {totals['turned_away']}",
        f"  tries at re-attaching: {totals['reattachments']}",
        f"  files read back and compared: {totals['files']}",
        "Work that outlives a request",
        *_by_heading(counts["causes"]),
        f"Faults: {totals['faults']}",
        *(f"  {action}: {_counted(targets)}" for action, targets in _under("fault", counts)),
        "Violations (each must be 0)",
    ]
    for kind in dict.fromkeys((*audit.KINDS, *figures.violations)):
        violations = figures.violations.get(kind, [])
        lines += [f"  {kind}: {len(violations)}", *(f"    {one:.600}" for one in violations[:_EXAMPLES])]
    return [
        *lines,
        f"outcome_unknown: {counts['doubts'].total()} of {counts['results'].total()} calls",
        f"  {_counted(counts['doubts'])}",
        textwrap.indent(doubts.METHOD, "    "),
        "Serving again",
        *(f"  {fault}: {_spread(seconds)}" for fault, seconds in _under("serving", times)),
        textwrap.indent(probes.METHOD, "    "),
        "Recovery",
        f"  worker SIGKILL: {_spread(times['worker killed'])}",
        f"  worker SIGTERM: {_spread(times['worker drained'])}",
        f"  worker SIGTERM, counted from the signal: {_spread(times['worker terminated'])}",
        f"  runner SIGKILL, until the result: {_spread(times['runner killed'])}",
        textwrap.indent(recovery.METHOD, "    "),
        "Targets",
        *(f"  {line}" for line in targets(figures)),
    ]


def targets(figures):
    totals, seeds = figures.counts["totals"], len(figures.seeds)
    violations = sum(map(len, figures.violations.values()))
    serving = [one for _, seconds in _under("serving", figures.times) for one in seconds]
    needless = figures.counts["doubts"][doubts.UNHARMED]
    return [
        f"{_RUNS:,} runs and {_FAULTS} faults over several seeds, with no violation: "
        f"{totals['runs']:,} runs, {totals['faults']} faults, {seeds} seed{'s' * (seeds != 1)}, "
        f"{violations} violations: "
        + _judged(totals["runs"] >= _RUNS and totals["faults"] >= _FAULTS and seeds > 1 and not violations),
        f"serving again within {_SERVING_SECONDS} s of each half-open connection or failover: "
        + _against(_SERVING_SECONDS, serving, "at worst", 1),
        f"a run moves again within {_MOVING_SECONDS} s of its worker's kill: "
        + _against(_MOVING_SECONDS, figures.times["worker killed"], "at p99", 0.99),
        f"no outcome_unknown for a write whose runner never died: {needless}: {_judged(not needless)}",
    ]


def convergence_report(found, scale=1):
    low, high = (seconds * scale for seconds in convergence.LATENCY_SECONDS)
    return [
        f"Convergence: {convergence.RUNS} runs at once, each of 3 to 5 calls "
        f"that take {low:g} to {high:g} s, against a timeout of {convergence.TIMEOUT_SECONDS * scale:g} s",
        f"  answered: {found.ended}, in {found.seconds:.1f} s",
        f"  calls slower than the timeout: {found.slow_calls}; results: {_counted(found.results)}",
        f"  a plain chat beside them took {found.chat_seconds:.2f} s",
        f"  violations (must be 0): {len(found.violations)}",
        *(f"    {one:.600}" for one in found.violations[:_EXAMPLES]),
    ]


def hardware():
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    gibibytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"Hardware: {os.cpu_count()} cores of {named[1] if named else platform.machine()}, "
        f"{gibibytes:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}; load average {os.getloadavg()[1]:.1f}"
    )


def _under(heading, named):
    return [(name.partition(" ")[2], named[name]) for name in sorted(named) if name.startswith(f"{heading} ")]


def _by_heading(counts):
    headings = defaultdict(dict)
    for name, count in sorted(counts.items()):
        heading, what = name.split(": ")
        headings[heading][what] = count
    return [f"  {heading}: {_counted(found)}" for heading, found in headings.items()]


def _counted(counts):
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))


def _judged(is_met):
    return "met" if is_met else "missed"


def _against(target, times, where, share):
    if not times:
        return "not measured"
    seconds = _rank(times, share)
    return f"{seconds:.1f} s {where}, n={len(times)}: {_judged(seconds <= target)}"


def _rank(times, share):
    return sorted(times)[math.ceil(share * len(times)) - 1]


def _spread(times):
    if not times:
        return "n=0"
    p50, p99 = _rank(times, 0.5), _rank(times, 0.99)
    return f"p50 {p50:.2f} s, p99 {p99:.2f} s, max {max(times):.2f} s, n={len(times)}"
