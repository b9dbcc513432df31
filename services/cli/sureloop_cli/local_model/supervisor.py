"""Starts the child process that prepares and serves the model, and follows its progress."""

import asyncio
import json
import os
import secrets
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from subprocess import PIPE
from typing import Any

from sureloop.runtime.child import Process, describe_exit, python_module
from sureloop_cli.local_model.protocol import Job, Status
from sureloop_platform.model_cache.machine import cache_folder, default_threads

DEFAULT_REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
USE_ANOTHER_MODEL = (
    "To use another model, set SURELOOP_MODEL, or a provider's key such as DASHSCOPE_API_KEY or "
    "OPENAI_API_KEY."
)
POLL_SECONDS = 0.05


class LocalModelNotReady(Exception):
    """The model cannot answer now. The message is shown to the user as the run's error."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    """An OpenAI-compatible server."""

    base_url: str
    api_key: str = field(repr=False)


class LocalModel:
    """Serves `gguf` with its own chat template, or else `repository`, a SmolLM2 model, with ours.

    `warm_up` is a chat-completions body, sent once so that its prefix is cached before anyone waits
    for it. `report` is given lines of progress, from another thread.
    """

    def __init__(
        self,
        gguf: Path | None = None,
        *,
        warm_up: dict[str, Any] | None = None,
        report: Callable[[str], None] = print,
        repository: str = DEFAULT_REPOSITORY,
        threads: int | None = None,
    ) -> None:
        converted = cache_folder() / "models" / f"{repository.replace('/', '--')}.Q4_0.gguf"
        self._job = Job(
            gguf=str(gguf.expanduser() if gguf else converted),
            repository=None if gguf else repository,
            api_key=secrets.token_urlsafe(32),
            threads=threads or default_threads(),
            warm_up=warm_up,
        )
        self._report = report
        self._status = Status("preparing")
        self._child: Process | None = None
        self._follower: threading.Thread | None = None
        self._started = False
        self._closed = False
        self.log_file = cache_folder() / "local-model.log"

    @property
    def pid(self) -> int | None:
        """The child's process id, once it has started."""
        return self._child.pid if self._child else None

    def describe(self) -> dict[str, Any]:
        """For a frontend's first-run screen."""
        status = self._status
        match status.stage:
            case "downloading":
                return {"state": "downloading", "progress": status.percent / 100}
            case "failed":
                # With a file of their own, the user did set a model.
                missing = status.not_installed and self._job.repository
                return {"state": "missing" if missing else "failed", "detail": status.message}
            case stage:
                return {"state": "ready" if stage == "ready" else "loading"}

    def start(self) -> None:
        """Return at once. The download, conversion, server and warm-up go on in the background."""
        if self._started or self._closed:
            return
        self._started = True
        try:
            self._child = self._spawn()
        except OSError as error:
            self._update(Status("failed", f"The local model could not start: {error}."))
            return
        self._follower = threading.Thread(target=self._follow, args=[self._child], daemon=True)
        self._follower.start()

    async def endpoint(self) -> Endpoint:
        """Wait for the server, unless it is a download away or has failed."""
        self.start()
        while not self._closed:
            status = self._status
            match status.stage:
                case "ready":
                    return Endpoint(status.base_url, self._job.api_key)
                case "downloading":
                    raise LocalModelNotReady(
                        f"The local model is still downloading ({status.percent}% done). "
                        "Try again in a few minutes."
                    )
                case "failed":
                    raise LocalModelNotReady(status.message)
                case "preparing":
                    await asyncio.sleep(POLL_SECONDS)
        raise LocalModelNotReady("The local model has been shut down.")

    def close(self) -> None:
        self._closed = True
        if self._child and self._follower:
            # Nothing needs a graceful stop: every file is either whole or known to be partial.
            self._child.kill()
            self._follower.join()

    def _spawn(self) -> Process:
        self.log_file.parent.mkdir(parents=True, exist_ok=True)
        self.log_file.write_bytes(b"")
        command = python_module("sureloop_cli.local_model.child")
        env = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
        return Process(command, self.log_file, signal.SIGKILL, stdin=PIPE, stdout=PIPE, text=True, env=env)

    def _follow(self, child: Process) -> None:
        assert child.stdin
        assert child.stdout
        # A child that has already died breaks the pipe, and is reported below.
        with suppress(BrokenPipeError), child.stdin:
            print(json.dumps(asdict(self._job)), file=child.stdin)
        with child.stdout:
            for line in child.stdout:
                self._update(Status(**json.loads(line)))
        code = child.wait()
        if self._status.stage != "failed" and not self._closed:
            how = describe_exit(code)
            message = f"The local model's server stopped ({how}). See {self.log_file}, then restart Sureloop."
            self._update(Status("failed", message))

    def _update(self, status: Status) -> None:
        if status.stage == "failed":
            status = replace(status, message=f"{status.message} {USE_ANOTHER_MODEL}")
        if status.message:
            # A closed terminal must not take the model down with it.
            with suppress(OSError):
                self._report(status.message)
        self._status = status
