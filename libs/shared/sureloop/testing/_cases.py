"""Playing `sureloop eval` cases from a test."""

import importlib.util
import subprocess
import sys
from pathlib import Path


def check_case(
    case: str | Path, *folders: str | Path, model: str | None = None, recorded: bool = True
) -> None:
    """Raises `AssertionError` with the first difference. `case` may be a folder of them.

    `folders` are the project's. With a `model`, or `recorded=False`, a real model is asked.
    """
    __tracebackhide__ = True
    if importlib.util.find_spec("sureloop_cli") is None:
        raise ModuleNotFoundError(
            "A case needs the whole of Sureloop, and only `sureloop-sdk` is installed.", name="sureloop_cli"
        )
    how = [f"--model={model}"] if model else ["--recorded"] if recorded else []
    # In a process of its own, so that the project's tools are imported as `dev` would import them.
    command = [
        sys.executable,
        "-P",
        "-m",
        "sureloop_cli",
        "eval",
        "run",
        *how,
        *(f"--dir={it}" for it in folders),
    ]
    done = subprocess.run([*command, "--", str(case)], capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise AssertionError(done.stdout + done.stderr)
