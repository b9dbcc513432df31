"""Deal faults to a cluster under load, then check every promise. Exits with 1 on any violation."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from sureloop_cli.servers import ServerUnavailable
from tests.system.proof.chaos import figures, report
from tests.system.proof.chaos.convergence import converge
from tests.system.proof.chaos.rig import open_networked_rig
from tests.system.proof.chaos.schedule import waves
from tests.system.proof.chaos.storm import storm

# Rough figures, which only pace the users so that the runs and the faults are done at about the same time.
_SECONDS_PER_FAULT = 8.5
_RUNS_PER_ERRAND = 1.8


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def tell(line):
    print(line, file=sys.stderr, flush=True)


def run_seed(seed, options, folder, *, with_convergence):
    """On servers of its own. Returns its figures, and the lines about convergence."""
    pace = options.runs / _RUNS_PER_ERRAND / (options.faults * _SECONDS_PER_FAULT)

    def is_enough(so_far):
        return len(so_far.faults) >= options.faults and so_far.runs >= options.runs

    tell(f"Seed {seed}: starting the servers. The services' logs are in {folder}.")
    folder.mkdir()
    with open_networked_rig(folder) as rig:
        lines = []
        if with_convergence:
            tell("Running the convergence load.")
            converged = converge(rig, seed)
            rig.complaints += [("wrong transcripts or responses", one) for one in converged.violations]
            lines = report.convergence_report(converged)
        return figures.measure(rig, seed, storm(rig, seed, waves(seed), pace, is_enough, tell)), lines


def passes(options, folder):
    file, convergence = options.figures or folder / "figures.json", []
    for seed in options.seeds:
        began = time.monotonic()
        measured, lines = run_seed(seed, options, folder / f"seed-{seed}", with_convergence=not convergence)
        figures.keep(measured, file)
        convergence += lines
        verdict = "FAILED" if measured.violations else "passed"
        tell(f"Seed {seed} {verdict} in {time.monotonic() - began:.0f} s.")
    total = figures.total_in(file)
    print(
        f"Chaos, seeds {', '.join(map(str, total.seeds))}: {'FAILED' if total.violations else 'passed'}",
        report.hardware(),
        report.SET_UP,
        *convergence,
        *report.storm_report(total),
        sep="\n",
    )
    return not total.violations


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.system.proof.chaos", description=__doc__)
    parser.add_argument(
        "--seeds",
        type=int,
        nargs="+",
        default=[1, 2, 3, 4],
        help="each fixes the faults and the users' choices",
    )
    parser.add_argument("--runs", type=positive, default=5000, help="at least this many for each seed")
    parser.add_argument("--faults", type=positive, default=50, help="at least this many for each seed")
    parser.add_argument("--figures", type=Path, help="add each seed to this file, and report all that it has")
    options = parser.parse_args()
    options.seeds = list(dict.fromkeys(options.seeds))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="sureloop-chaos-"))
    try:
        if not passes(options, folder):
            sys.exit(f"The services' logs are kept in {folder}.")
    except KeyboardInterrupt:
        tell(f"Interrupted. Every process has been stopped, and the logs are kept in {folder}.")
        sys.exit(130)
    except ServerUnavailable as error:
        sys.exit(str(error))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
