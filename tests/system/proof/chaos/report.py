"""What a chaos run found, as text."""

import math
import os
import platform
import re
import textwrap
from collections import Counter
from pathlib import Path

from sureloop_platform.thread import entries as e
from tests.system.proof.chaos import audit, convergence, recovery

_EXAMPLES = 5


def storm_report(rig, faults, found):
    endings = Counter(
        end.stop.code if end.stop and end.stop.code else end.status for end in found.entries(e.RunEnded)
    )
    results = found.entries(e.CallFinished)
    after_kill = recovery.after_worker("SIGKILL", faults, found.logs, from_signal=True)
    after_drain = recovery.after_worker("SIGTERM", faults, found.logs, from_signal=False)
    after_term = recovery.after_worker("SIGTERM", faults, found.logs, from_signal=True)
    after_runner_kill = recovery.after_runner_kill(faults, rig.starts(), results)
    lines = [
        f"Runs: {found.verdict.runs} on {len(found.logs)} threads, counting each thread's last message",
        f"  endings: {_counted(endings)}",
        f"  tool results: {_counted(Counter(result.outcome.error or 'ok' for result in results))}",
        f"  approvals given: {len(rig.witnessed.approved_calls)}",
        f"  requests turned away with 503: {len(rig.witnessed.turned_away)}",
        f"  tries at re-attaching: {sum(client.reattachments for client in rig.clients)}",
        f"Faults: {len(faults)}",
        *(
            f"  {action}: {_counted(Counter(fault.target for fault in faults if fault.action == action))}"
            for action in sorted({fault.action for fault in faults})
        ),
        "Violations (each must be 0)",
    ]
    for kind in audit.KINDS:
        violations = found.violations.get(kind, [])
        lines += [f"  {kind}: {len(violations)}", *(f"    {one:.600}" for one in violations[:_EXAMPLES])]
    return [
        *lines,
        f"outcome_unknown: {found.verdict.outcome_unknown} of {len(results)} calls",
        "Recovery",
        f"  worker SIGKILL: {_spread(after_kill, target=15)}",
        f"  worker SIGTERM: {_spread(after_drain, target=2)}",
        f"  worker SIGTERM, counted from the signal: {_spread(after_term)}",
        f"  runner SIGKILL, until the result: {_spread(after_runner_kill)}",
        textwrap.indent(recovery.METHOD, "    "),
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


def _counted(counts):
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))


def _spread(times, target=None):
    if not times:
        return "n=0"
    p50, p99, most = (sorted(times)[math.ceil(share * len(times)) - 1] for share in (0.5, 0.99, 1))
    judged = f" (target {target} s at p99: {'met' if p99 <= target else 'missed'})" if target else ""
    return f"p50 {p50:.2f} s, p99 {p99:.2f} s, max {most:.2f} s, n={len(times)}{judged}"
