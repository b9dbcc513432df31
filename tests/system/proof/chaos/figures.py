"""What one seed measured, in a form that can be kept in a file and added to other seeds'."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from sureloop_platform.thread import entries as e
from tests.system.proof.chaos import doubts, files, recovery
from tests.system.proof.chaos.audit import audit, dead_letters


@dataclass
class Figures:
    seeds: list[int] = field(default_factory=list)
    counts: dict[str, Counter] = field(default_factory=lambda: defaultdict(Counter))
    # In seconds.
    times: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    violations: dict[str, list[str]] = field(default_factory=dict)

    def add(self, seeds, counts, times, violations):
        self.seeds += seeds
        for name, more in counts.items():
            self.counts[name].update(more)
        for name, more in times.items():
            self.times[name] += more
        for name, more in violations.items():
            self.violations.setdefault(name, []).extend(more)


def measure(rig, seed, storm):
    rig.complaints += [("dead letters", letter) for letter in dead_letters(rig)]
    found, faults, starts = audit(rig), storm.faults, rig.starts()
    results, causes = (
        [it for it in found.entries(e.CallFinished | e.CallSettled) if not getattr(it, "pending", None)],
        doubts.causes(found.logs, faults, starts),
    )
    awaited = {entry.call_id for entry in found.entries(e.CallbackAwaited)}
    decided = [end for end in found.entries(e.CallSettled) if end.call_id not in awaited]
    read, wrong_files = files.read_back(rig, found.logs)
    figures = Figures([seed])
    violations = found.violations | {"wrong files": wrong_files, "needless doubts": causes[doubts.UNHARMED]}
    figures.violations = {kind: what for kind, what in violations.items() if what}
    figures.counts |= {
        "totals": Counter(
            runs=storm.runs,
            faults=len(faults),
            judged=found.verdict.runs,
            threads=len(found.logs),
            approvals=len(rig.witnessed.approved_calls),
            turned_away=len(rig.witnessed.turned_away),
            reattachments=sum(client.reattachments for client in rig.clients),
            files=read,
            erased=len(rig.witnessed.erased),
        ),
        "endings": Counter((end.stop and end.stop.code) or end.status for end in found.entries(e.RunEnded)),
        "results": Counter(result.outcome.error or "ok" for result in results),
        "decisions": Counter(str(decision.status or "lost") for decision in rig.witnessed.decisions),
        "pending": Counter(end.outcome.error or "ok" for end in decided),
        "causes": found.verdict.causes,
        "successes": Counter(result.tool for result in results if not result.outcome.error),
        "doubts": Counter({cause: len(calls) for cause, calls in causes.items()}),
    }
    for fault in faults:
        figures.counts[f"fault {fault.action}"][fault.target] += 1
        if fault.served_after is not None:
            figures.times[f"serving {fault.action} {fault.target}"].append(fault.served_after)
    figures.times |= {
        "worker killed": recovery.after_worker("SIGKILL", faults, found.logs, from_signal=True),
        "worker drained": recovery.after_worker("SIGTERM", faults, found.logs, from_signal=False),
        "worker terminated": recovery.after_worker("SIGTERM", faults, found.logs, from_signal=True),
        "runner killed": recovery.after_runner_kill(faults, starts, results),
    }
    return figures


def keep(figures, file):
    """Adds one seed to the file, in place of that seed's earlier figures."""
    kept = json.loads(file.read_text()) if file.exists() else {}
    file.write_text(json.dumps(kept | {str(figures.seeds[0]): vars(figures)}))


def total_in(file):
    total = Figures()
    for seed in json.loads(file.read_text()).values():
        total.add(**seed)
    return total
