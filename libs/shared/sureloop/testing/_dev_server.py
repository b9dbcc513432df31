"""A project on a real `sureloop dev`, whose only model is a scripted one."""

import base64
import hmac
import importlib.util
import json
import os
import re
import secrets
import signal
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

from sureloop.protocol.values import EVERY_SCOPE
from sureloop.testing._conversation import Conversation
from sureloop.testing._scripted_model import ScriptedModel
from sureloop.testing._steps import Step

_START_SECONDS = 120
_STOP_SECONDS = 20


class DevServer:
    """Serves project folders with empty data. It reads no `.env` and no settings but those in `env`."""

    def __init__(
        self, *folders: str | Path, env: Mapping[str, str] | None = None, like: str | None = None
    ) -> None:
        self.model = ScriptedModel(like=like)
        self.url = ""
        self._folders = [Path(folder).resolve() for folder in folders or (".",)]
        self._env = dict(env or {})
        self._secret = self._env.get("SURELOOP_JWT_SECRET") or secrets.token_urlsafe(32)

    @property
    def log(self) -> str:
        """All that the server has printed, with the traces of tools that failed."""
        return self._log.read_text(errors="replace")

    @contextmanager
    def chat(
        self,
        agent: str,
        *steps: Step,
        user: str | None = None,
        scopes: Iterable[str] = (EVERY_SCOPE,),
        claims: Mapping[str, Any] | None = None,
        timezone: str = "UTC",
        locale: str = "en",
    ) -> Iterator[Conversation]:
        """A new thread, by default of a new user. It fails unless the model was called just as scripted."""
        if not self.url:
            raise RuntimeError("The server is not running. Use `with DevServer(folder) as server:`.")
        token_of = partial(self._token, claims or {})
        token = token_of(user or secrets.token_hex(8), [scopes] if isinstance(scopes, str) else scopes)
        region = {"timezone": timezone, "locale": locale}
        self.model.reset()
        self.model.add(*steps)
        logged = len(self.log)
        try:
            yield Conversation(self.url, agent, token, self.model, region, token_of)
        finally:
            # pytest shows this beside a failure.
            sys.stderr.write(self.log[logged:])
        self.model.verify()

    def __enter__(self) -> Self:
        if importlib.util.find_spec("sureloop_cli") is None:
            raise ModuleNotFoundError(
                "A conversation needs the whole of Sureloop, and only `sureloop-sdk` is installed. Install "
                "Sureloop from its checkout, wheel or git URL instead, or test the tools with ToolBench.",
                name="sureloop_cli",
            )
        with ExitStack() as stack:
            stack.enter_context(self.model)
            # Each chat verifies its own script.
            stack.callback(self.model.reset)
            self._start(stack, Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sureloop-"))))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.url = ""
        self._stack.close()

    def _start(self, stack: ExitStack, home: Path) -> None:
        # Imported late, since it needs POSIX and the rest of the kit does not.
        from sureloop.runtime.child import Process, python_module

        self._log = home / "dev.log"
        options = ["--port=0", "--no-reload", "--one-model", *(f"--dir={path}" for path in self._folders)]
        command = python_module("sureloop_cli", "dev", *options)
        process = Process(command, self._log, signal.SIGKILL, cwd=home, env=self._environment())
        stack.callback(process.stop, signal.SIGTERM, _STOP_SECONDS)
        give_up_at = time.monotonic() + _START_SECONDS
        while not (ready := re.search(r"Sureloop is ready at (\S+),", self.log)):
            if process.exit_code is not None or time.monotonic() > give_up_at:
                raise RuntimeError(f"Sureloop did not start:\n{self.log}")
            time.sleep(0.02)
        self.url = ready[1]

    def _environment(self) -> dict[str, str]:
        inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith(("SURELOOP_", "OTEL_"))}
        if paths := inherited.get("PYTHONPATH"):
            # The server runs in another folder.
            inherited["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
        ours = {
            "SURELOOP_JWT_SECRET": self._secret,
            "SURELOOP_RUNS_PER_MINUTE": "0",
            "SURELOOP_LOG_CONTENT": "true",
            "PYTHONUNBUFFERED": "1",
        }
        return inherited | ours | self._env | self.model.env

    def _token(self, extra: Mapping[str, Any], user: str, scopes: Iterable[str] = (EVERY_SCOPE,)) -> str:
        """HS256 by hand, because the SDK installs no JWT library."""

        def encoded(data: bytes) -> bytes:
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        claims = {**extra, "sub": user, "exp": time.time() + 86_400, "scope": list(scopes)}
        signed = b".".join(encoded(json.dumps(part).encode()) for part in ({"alg": "HS256"}, claims))
        return (signed + b"." + encoded(hmac.digest(self._secret.encode(), signed, "sha256"))).decode()
