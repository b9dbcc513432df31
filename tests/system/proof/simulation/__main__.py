"""`make simulate`."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from multiprocessing import Pool
from pathlib import Path

from tests.system.proof.simulation.replays import replay_each
from tests.system.proof.simulation.world import Simulator


def run_seeds(seeds):
    totals, failures = Counter(), {}
    with tempfile.TemporaryDirectory() as folder:
        simulator = Simulator(Path(folder))
        for seed in seeds:
            result = simulator.run(seed)
            totals += (
                result.faults
                + result.verdict.causes
                + Counter(runs=result.verdict.runs, outcome_unknown=result.verdict.outcome_unknown)
            )
            replays, failed = replay_each(result.logs, Path(folder))
            totals["threads replayed as cases"] += replays
            if violations := result.verdict.violations | ({"failed_replays": failed} if failed else {}):
                failures[seed] = violations
            if len(seeds) == 1:
                print(
                    *(
                        f"{entry.kind} {entry.model_dump_json(exclude_defaults=True)}"
                        for log in result.logs.values()
                        for entry in log
                    ),
                    sep="\n",
                )
    return totals, failures


def main():
    parser = argparse.ArgumentParser(description="Run the deterministic simulation.")
    parser.add_argument("--seeds", type=int, default=2000, help="run seeds 0 to N-1")
    parser.add_argument("--seed", type=int, help="run this one, and print its log")
    parser.add_argument("--jobs", type=int, default=None, help="processes; by default one for each core")
    options = parser.parse_args()
    seeds = range(options.seeds) if options.seed is None else [options.seed]
    began, totals, failed = time.monotonic(), Counter(), 0
    with Pool(options.jobs) as pool:
        for counts, failures in pool.imap(run_seeds, [seeds[i : i + 25] for i in range(0, len(seeds), 25)]):
            totals += counts
            failed += len(failures)
            for seed, violations in failures.items():
                print(f"Seed {seed}: {violations}", flush=True)
    print(*(f"{count:>9,} {name}" for name, count in sorted(totals.items())), sep="\n")
    print(f"{len(seeds):,} seeds, {failed} with violations, in {time.monotonic() - began:.0f} s")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
