"""The life cycle that all the servers share."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from sureloop.runtime.child import Process
from sureloop_cli.servers._ports import free_port, is_free

START_SECONDS = 120
STOP_SECONDS = 30


class ServerFailed(RuntimeError):
    """A server's program is installed, but did not start or did not do what it was asked."""


class Server(ABC):
    """Keeps its port and its data from one `start()` to the next. `with` starts and closes it."""

    _stop_signal = signal.SIGTERM
    _orphan_signal = signal.SIGKILL

    def __init__(self, directory: str | os.PathLike[str] | None = None) -> None:
        self._name = type(self).__name__
        self._temporary = directory is None
        if directory is None:
            directory = tempfile.mkdtemp(prefix=f"sureloop-{self._name.lower()}-")
        self.directory = Path(directory).resolve()
        self.log = self.directory / "server.log"
        self.port = free_port()
        self._data = self.directory / "data"
        self._process: Process | None = None
        self._log_start = 0

    @property
    def pid(self) -> int | None:
        """The server's process id while it runs."""
        return self._process.pid if self._process and self._process.exit_code is None else None

    def start(self) -> None:
        """Return once the server takes requests. Does nothing if it is running."""
        if self.pid is not None:
            return
        self.kill()  # it may have died by itself, leaving its watchdog
        self.directory.mkdir(parents=True, exist_ok=True)
        self.log.touch()
        self._log_start = self.log.stat().st_size
        command = self._prepare()
        # Otherwise the stranger on that port might answer the readiness check.
        if not is_free(self.port):
            raise self._failure(f"cannot start: port {self.port} is taken. Stop what is listening there")
        try:
            self._process = Process(command, self.log, self._orphan_signal, **self._options(self._data))
            self._wait_until_ready(self._process)
        except BaseException as error:
            self.kill()
            if isinstance(error, OSError):
                raise self._failure(f"could not be run: {error}") from error
            raise

    def stop(self) -> None:
        """Shut down cleanly. A server that takes more than 30 seconds is killed."""
        if process := self._process:
            self._process = None
            process.stop(self._stop_signal, STOP_SECONDS)

    def kill(self) -> None:
        """Crash the server: SIGKILL for it and its children."""
        if process := self._process:
            self._process = None
            process.kill()

    def close(self) -> None:
        """Stop the server, and remove its directory unless the caller chose it."""
        self.stop()
        if self._temporary:
            shutil.rmtree(self.directory, ignore_errors=True)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _prepare(self) -> Sequence[str | Path]:
        """Obtain the program, create the data folder if it is missing, and return the command to run."""

    @abstractmethod
    def _is_ready(self) -> bool: ...

    def _environment(self) -> dict[str, str]:
        # Not inherited: a developer's PGHOST or MINIO_* settings are meant for some other server.
        return {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(self.directory), "LC_ALL": "C"}

    def _options(self, cwd: Path) -> dict[str, Any]:
        """How to run this server's programs, as arguments for `subprocess`."""
        return {"cwd": cwd, "env": self._environment()}

    def _initialise(self, command: Sequence[str | Path], folder: Path) -> None:
        """Run the program that fills a new data folder."""
        try:
            with self.log.open("ab") as log:
                subprocess.run(
                    command,
                    stdout=log,
                    stderr=log,
                    check=True,
                    timeout=START_SECONDS,
                    **self._options(folder),
                )
        except (OSError, subprocess.SubprocessError) as error:
            raise self._failure(f"could not initialise {folder}: {error}") from error

    def _wait_until_ready(self, process: Process) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self._is_ready():
            if process.exit_code is not None:
                raise self._failure(f"exited with code {process.exit_code} while starting")
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {START_SECONDS} seconds")
            time.sleep(0.03)

    def _log_since_start(self) -> str:
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def _failure(self, what: str) -> ServerFailed:
        tail = "\n".join(self._log_since_start().splitlines()[-40:])
        return ServerFailed(f"{self._name} {what}." + (f"\nThe end of {self.log}:\n{tail}" if tail else ""))
