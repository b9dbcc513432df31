"""Kill, freeze and restart a cluster under load, then check every promise. Exits with 1 on any violation."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from sureloop_cli.servers import ServerUnavailable
from tests.system.proof.chaos import report
from tests.system.proof.chaos.audit import audit, dead_letters
from tests.system.proof.chaos.convergence import converge
from tests.system.proof.chaos.faults import schedule
from tests.system.proof.chaos.rig import open_rig, own_servers
from tests.system.proof.chaos.storm import storm

_GAP_SECONDS = 10


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def tell(line):
    print(line, file=sys.stderr, flush=True)


def passes(options, folder):
    began, faults = time.monotonic(), schedule(options.seed, options.faults)
    for part in ("convergence", "storm"):
        (folder / part).mkdir()
    tell(f"Starting the servers. The services' logs are in {folder}.")
    with own_servers() as servers:
        with open_rig(folder / "convergence", servers) as rig:
            tell("Running the convergence load.")
            converged = converge(rig, options.seed)
        with open_rig(folder / "storm", servers) as rig:
            storm(rig, options.seed, options.runs, faults, _GAP_SECONDS, tell)
            rig.complaints += [("dead letters", letter) for letter in dead_letters(rig)]
            found = audit(rig)
    passed = not (found.violations or converged.violations)
    print(
        f"Chaos, seed {options.seed}: {'passed' if passed else 'FAILED'} in {time.monotonic() - began:.0f} s",
        report.hardware(),
        "Set-up: Kafka, PostgreSQL, Redis; two of each service, with default settings; a scripted model",
        *report.storm_report(rig, faults, found),
        *report.convergence_report(converged),
        sep="\n",
    )
    return passed


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.system.proof.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults and the users' choices")
    parser.add_argument("--runs", type=positive, default=1200, help="messages to send; approvals add runs")
    parser.add_argument("--faults", type=positive, default=36, help=f"one comes every {_GAP_SECONDS} s")
    options = parser.parse_args()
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
