"""`make bench`. docs/operations/performance.md gives the method."""

import json
import os
import platform
import resource
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import uvloop

from benchmarks import (
    capacity,
    chart,
    comparison,
    costs,
    documents,
    endurance,
    long_thread,
    pages,
    realistic,
    scaling,
    schedules,
    search,
)
from benchmarks.figures import Report
from benchmarks.load import drive
from benchmarks.options import read_options
from benchmarks.ours import Cluster
from benchmarks.rig import ROOT, Rig
from benchmarks.workload import WrongOutput
from sureloop_cli.servers import ServerFailed, ServerUnavailable

ON_THEIR_OWN = {
    "realistic": realistic.measure,
    "peers": comparison.peers,
    "capacity": capacity.measure,
    "formats": comparison.formats,
    "costs": costs.measure,
}
# In this order: the heap that `streams` leaves free would hide growth, and `scale` replaces services.
ON_ONE_CLUSTER = {
    "waiting": endurance.waiting,
    "long": long_thread.measure,
    "summaries": long_thread.with_summaries,
    "documents": documents.measure,
    "search": search.measure,
    "pages": pages.measure,
    "schedules": schedules.measure,
    "soak": endurance.soak,
    "streams": endurance.streams,
    "scale": scaling.measure,
}


@contextmanager
def _rig(options: Namespace) -> Iterator[Rig]:
    logs = options.out / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    # Not in /tmp, which may be in memory, where fsync costs nothing.
    with (
        tempfile.TemporaryDirectory(dir=options.out) as data,
        Rig(Path(data), logs, dict(options.set)) as rig,
    ):
        yield rig


async def _reports(options: Namespace) -> AsyncIterator[tuple[str, Report]]:
    for part, measure in ON_THEIR_OWN.items():
        if part in options.parts:
            with _rig(options) as rig:
                yield part, await measure(rig, options)
    if parts := [part for part in ON_ONE_CLUSTER if part in options.parts]:
        with _rig(options) as rig:
            cluster = Cluster(rig, "shared")
            print(f"Warming up: {cluster.own}", file=sys.stderr)
            await drive(cluster.endpoint, options.concurrency, seconds=4 * options.warm_up)
            for part in parts:
                print(f"Measuring {part}", file=sys.stderr)
                yield part, await ON_ONE_CLUSTER[part](rig, cluster, options)


def _machine() -> dict[str, Any]:
    models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line]
    commit = subprocess.run("git describe --always --dirty", shell=True, cwd=ROOT, capture_output=True)
    return {
        "processor": models[0].partition(": ")[2] if models else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "python": platform.python_version(),
        "commit": commit.stdout.decode().strip() or "unknown",
        "load before": round(os.getloadavg()[0], 2),
    }


async def _run(options: Namespace) -> bool:
    """Whether every run was right. A missed target is a figure, not a failure."""
    saved: dict[str, Any] = {"machine": _machine(), "options": vars(options)}
    page = [", ".join(f"{name}: {value}" for name, value in saved["machine"].items())]
    print(page[0])
    all_right = True
    async for part, report in _reports(options):
        page.append(f"### {part}\n\n{report.markdown()}")
        print(f"\n{page[-1]}", flush=True)
        targets = [asdict(target) | {"met": target.met} for target in report.targets]
        saved[part] = report.data | {"targets": targets, "failures": report.failures}
        (options.out / "results.json").write_text(json.dumps(saved, indent=1, default=str))
        (options.out / "results.md").write_text("\n\n".join(page) + "\n", encoding="utf-8")
        if part in chart.PANELS:
            drawn = chart.draw(part, report.data["contestants"])
            (options.out / f"{part}.svg").write_text(drawn, encoding="utf-8")
        all_right &= not report.failures
    return all_right


def main() -> None:
    options = read_options([*ON_THEIR_OWN, *ON_ONE_CLUSTER])
    if sys.platform != "linux":
        sys.exit("The benchmark reads CPU time and memory from /proc, so it needs Linux.")
    options.out = (options.out or ROOT / ".sureloop/bench" / time.strftime("%Y%m%d-%H%M%S")).resolve()
    print(f"Results and logs go to {options.out}", file=sys.stderr)
    # A thousand streams need more sockets than the usual soft limit. Children inherit this.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    try:
        sys.exit(0 if uvloop.run(_run(options)) else 1)
    except (WrongOutput, ServerFailed, ServerUnavailable, subprocess.CalledProcessError) as error:
        sys.exit(f"{error}\nThe logs are in {options.out / 'logs'}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
