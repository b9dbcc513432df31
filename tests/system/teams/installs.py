"""A team's own virtual environment."""

import re
import subprocess
import sys
from pathlib import Path

from tests.harness import ROOT

UV = Path(sys.executable).with_name("uv")


def write_pins(folder):
    """The locked versions, as a file of constraints."""
    pins = folder / "constraints.txt"
    pins.write_text("\n".join(re.findall(r"^\w[^\\\n]*", (ROOT / "requirements/test.txt").read_text(), re.M)))
    return pins


def install_sdk(folder, extras=""):
    """Make `venv` in the folder, with `sureloop-sdk` alone, at the locked versions."""
    pins = write_pins(folder)
    locked = ["--constraints", pins, "--build-constraints", pins]
    for arguments in (
        ["venv", "--python", sys.executable, "venv"],
        [
            "pip",
            "install",
            "--python",
            "venv",
            *locked,
            "--reinstall-package=sureloop-sdk",
            f"{ROOT}/libs/shared{extras}",
        ],
    ):
        done = subprocess.run([UV, *arguments], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    [packages] = folder.glob("venv/lib/*/site-packages")
    assert (packages / "sureloop/py.typed").exists()
    assert not [name for name in ("sureloop_cli", "litellm", "fastapi") if (packages / name).exists()]
