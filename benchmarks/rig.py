"""The folder, the scripted model and the servers that the contestants share. Each starts on first use."""

import asyncio
import os
import shutil
import signal
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from sys import executable
from typing import TypeVar

import asyncpg

from benchmarks.conversation import Refunds
from sureloop.runtime.child import Process
from sureloop_cli.servers import Kafka, Minio, Postgres, Redis, ServerFailed, free_port
from sureloop_cli.servers._server import Server

ROOT = Path(__file__).resolve().parent.parent
START_SECONDS = 180
S = TypeVar("S", bound=Server)


def get(port: int, path: str) -> bytes | None:
    with (
        closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection,
        suppress(OSError, HTTPException),
    ):
        connection.request("GET", path)
        response = connection.getresponse()
        return response.read() if response.status == 200 else None
    return None


class Program:
    def __init__(
        self, command: Sequence[str | Path], port: int, health: str, env: Mapping[str, str], log: Path
    ) -> None:
        self.port, self._health, self._log = port, health, log
        # Nothing else is inherited: no key, proxy, tracing or setting of the user's. Bytecode gets written.
        env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(log.parent), **env}
        self._began = time.perf_counter()
        self._process = Process(command, log, signal.SIGKILL, env=env, cwd=log.parent)
        self.pid = self._process.pid

    def wait_until_ready(self) -> float:
        """Returns the seconds since it was started."""
        while get(self.port, self._health) is None:
            if self._process.exit_code is not None or time.perf_counter() - self._began > START_SECONDS:
                tail = "\n".join(self._log.read_text(errors="replace").splitlines()[-30:])
                raise ServerFailed(f"{self._log.stem} did not become ready. The end of its log:\n{tail}")
            time.sleep(0.01)
        return time.perf_counter() - self._began

    def stop(self) -> None:
        self._process.stop(signal.SIGTERM, 10)

    def kill(self) -> None:
        self._process.kill()


class Rig(ExitStack):
    def __init__(self, folder: Path, logs: Path, settings: Mapping[str, str]) -> None:
        super().__init__()
        self.folder, self.logs, self.settings = folder, logs, settings
        self.refunds = Refunds(folder / "refunds")
        # Every contestant imports its tools from `benchmarks.shop`.
        self.env = {"PYTHONPATH": str(ROOT), "BENCH_REFUNDS": str(self.refunds.path)}

    def start(
        self, name: str, command: Sequence[str | Path], port: int, health: str, env: Mapping[str, str]
    ) -> Program:
        program = Program(command, port, health, self.env | dict(env), self.logs / f"{name}.log")
        self.callback(program.kill)
        return program

    @cached_property
    def model(self) -> Program:
        port = free_port()
        command = [executable, "-m", "benchmarks.model", str(port)]
        model = self.start("model", command, port, "/", {})
        model.wait_until_ready()
        return model

    def start_relay(self) -> Program:
        port = free_port()
        command = [executable, "-m", "benchmarks.relay", str(port), self.model_url]
        return self.start("relay", command, port, "/health", {})

    @property
    def model_url(self) -> str:
        return f"http://127.0.0.1:{self.model.port}/v1"

    @property
    def harness(self) -> dict[str, int]:
        return {"model": self.model.pid, "load": os.getpid()}

    @cached_property
    def postgres(self) -> Postgres:
        postgres = self._server(Postgres)
        # In a thread, because the caller's is running an event loop.
        with ThreadPoolExecutor() as pool:
            pool.submit(asyncio.run, _require_durable(postgres.url)).result()
        return postgres

    @cached_property
    def kafka(self) -> Kafka:
        return self._server(Kafka)

    @cached_property
    def redis(self) -> Redis:
        return self._server(Redis)

    @cached_property
    def minio(self) -> Minio:
        return self._server(Minio)

    def _server(self, kind: type[S]) -> S:
        name = kind.__name__.lower()
        server = kind(self.folder / name)
        self.enter_context(server)
        self.callback(shutil.copy, server.log, self.logs / f"{name}.log")  # its folder will be removed
        return server

    def pids(self, *servers: str) -> dict[str, int]:
        return {name: getattr(self, name).pid for name in servers}


async def _require_durable(url: str) -> None:
    connection = await asyncpg.connect(url)
    try:
        for setting in ("fsync", "synchronous_commit", "full_page_writes"):
            if await connection.fetchval("SELECT current_setting($1)", setting) != "on":
                raise ServerFailed(f"PostgreSQL has {setting} off, so the figures would flatter. Turn it on.")
    finally:
        await connection.close()
