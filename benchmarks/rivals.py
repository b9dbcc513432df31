"""The peers, each in a virtual environment of its own."""

import re
import subprocess
import sys
from pathlib import Path

from benchmarks.rig import ROOT, Program, Rig
from sureloop_cli.servers import free_port

PEERS = ("langgraph", "agno", "pydantic-ai")
WITH_POSTGRES = ("langgraph", "agno")
NO_TELEMETRY = {
    "AGNO_TELEMETRY": "false",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}


def install(name: str) -> str:
    """Returns the versions of the packages that the peer asks for."""
    uv, lock = Path(sys.executable).with_name("uv"), _source(name) / "requirements.txt"
    if not _python(name).exists():
        print(f"Installing {name}", file=sys.stderr)
        subprocess.run([uv, "venv", "-q", "--python", sys.executable, _python(name).parents[1]], check=True)
    subprocess.run([uv, "pip", "sync", "-q", "--require-hashes", "--python", _python(name), lock], check=True)
    locked = dict(re.findall(r"^([\w.-]+)==(\S+)", lock.read_text(), re.MULTILINE))
    asked = re.findall(r"^[\w.-]+", lock.with_suffix(".in").read_text(), re.MULTILINE)
    return ", ".join(f"{package} {locked[package]}" for package in asked)


def start(rig: Rig, name: str) -> Program:
    port = free_port()
    env = NO_TELEMETRY | {"OPENAI_BASE_URL": rig.model_url, "OPENAI_API_KEY": "unused"}
    if name in WITH_POSTGRES:
        env["DATABASE_URL"] = rig.postgres.create_database(name)
    server = ["-m", "uvicorn", "app:app", f"--app-dir={_source(name)}", f"--port={port}"]
    tuning = ["--loop=uvloop", "--http=httptools", "--no-access-log", "--log-level=warning"]
    return rig.start(name, [_python(name), *server, *tuning], port, "/health", env)


def _source(name: str) -> Path:
    return ROOT / "benchmarks/peers" / name


def _python(name: str) -> Path:
    return ROOT / ".venv/peers" / name / "bin/python"
