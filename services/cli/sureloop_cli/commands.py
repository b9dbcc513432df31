"""Commands that we print for a person to copy."""

import os
import shlex
import shutil
import sys
from pathlib import Path

DEFAULT_URL = "http://127.0.0.1:8000"


def command() -> str:
    """How to type `sureloop` here. After `make run` it is in `.venv`, and not on the PATH."""
    script = Path(sys.executable).with_name("sureloop")
    if shutil.which("sureloop") or not script.exists():
        return "sureloop"
    return shlex.quote(os.path.relpath(script) if script.is_relative_to(Path.cwd()) else str(script))


def chat_command(url: str) -> str:
    return f"{command()} chat" + ("" if url == DEFAULT_URL else f" --url {shlex.quote(url)}")
