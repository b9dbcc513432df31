"""`sureloop` with a deliberate bug: `python -m tests.system.proof.chaos.broken BREAKAGE serve ...`."""

import sys

from sureloop_cli.main import app
from tests.system.proof.breakages import BREAKAGES

if __name__ == "__main__":
    BREAKAGES[sys.argv.pop(1)](setattr)
    app(prog_name="sureloop")
