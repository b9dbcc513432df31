"""Each service as a process of its own, with its log shown under its name."""

import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from sureloop.runtime.child import Process, describe_exit, python_module
from sureloop.runtime.errors import SetupError
from sureloop_cli.servers._ports import answers_ok
from sureloop_cli.servers._server import Server

say = partial(print, flush=True)

_POLL_SECONDS = 0.1
_STOP_SECONDS = 30


class Service:
    def __init__(
        self, name: str, arguments: Sequence[str], port: int, env: Mapping[str, str], logs: Path
    ) -> None:
        self.name = name
        self._port = port
        self._log = logs / f"{name}.log"
        self._log.write_bytes(b"")
        self._shown = 0
        command = python_module("sureloop_cli", "serve", *arguments, "--port", port)
        self.process = Process(command, self._log, signal.SIGTERM, env={**env, "PYTHONUNBUFFERED": "1"})

    def is_ready(self) -> bool:
        return answers_ok(self._port, "/readyz")

    def show_log(self) -> None:
        with self._log.open("rb") as log:
            log.seek(self._shown)
            for line in log:
                if line.endswith(b"\n"):
                    self._shown += len(line)
                    say(f"{self.name:<14}| {line.decode(errors='replace').rstrip()}")

    def stop(self) -> None:
        self.process.stop(signal.SIGTERM, _STOP_SECONDS)
        # The terminal may be gone, and the others must still be stopped.
        with suppress(OSError):
            self.show_log()


def finish(runners: Sequence[Service]) -> None:
    """Stops runners, which take as long as their running writes do, and shows what they wait for."""
    for runner in runners:
        if runner.process.exit_code is None:
            os.kill(runner.process.pid, signal.SIGTERM)
    while any(runner.process.exit_code is None for runner in runners):
        time.sleep(_POLL_SECONDS)
        for runner in runners:
            with suppress(OSError):
                runner.show_log()


def show_logs(services: Sequence[Service], servers: Sequence[Server], until: Callable[[], bool]) -> None:
    """Raises `SetupError` as soon as anything dies."""
    while not until():
        for server in servers:
            if server.pid is None:
                raise SetupError(f"{type(server).__name__} died, so the cluster stopped. See {server.log}")
        for service in services:
            code = service.process.exit_code
            service.show_log()
            if code is not None:
                how = describe_exit(code)
                raise SetupError(f"{service.name} ended ({how}), so the cluster stopped. Its log is above.")
        time.sleep(_POLL_SECONDS)
