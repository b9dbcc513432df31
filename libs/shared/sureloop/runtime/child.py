"""Child processes that do not outlive us, even after `kill -9`: `Process` blocks, and `Worker` is async.

Each has a session of its own, so that Ctrl-C reaches only us, and we can finish our work before it ends.
"""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, Self


def python_module(module: str, *arguments: object) -> list[str]:
    # -P, or a `calendar.py` in the user's folder would be imported in place of Python's own.
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def describe_exit(code: int) -> str:
    return f"signal {-code}" if code < 0 else f"exit code {code}"


class _Watchdog:
    """Signals a process when we die: the kernel then closes the pipe, and the shell's `read` returns.

    Linux's parent-death signal would not do, since it fires when the thread that started the child ends.
    """

    def __init__(self, pid: int, number: signal.Signals) -> None:
        command = ["/bin/sh", "-c", f"read _; kill -{number.value} {pid}"]
        self._shell = subprocess.Popen(
            command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env={}, start_new_session=True
        )

    def dismiss(self) -> None:
        """Call it once the process has ended, since another may then get its id."""
        with self._shell:
            self._shell.kill()


class Worker:
    """One of our modules, which keeps native code and its crashes out of a service."""

    def __init__(self, child: asyncio.subprocess.Process) -> None:
        assert child.stdin
        assert child.stdout
        self.stdin, self.stdout, self.pid, self.communicate = (
            child.stdin,
            child.stdout,
            child.pid,
            child.communicate,
        )
        self._child = child
        self._watchdog = _Watchdog(child.pid, signal.SIGKILL)
        self._ending = asyncio.create_task(self.wait())

    @classmethod
    async def start(cls, module: str, *arguments: object, env: Mapping[str, str] | None = None) -> Self:
        """Without `env` it gets only what Python needs in order to start, and so none of our secrets."""
        if env is None:
            needed = {"LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME"} & os.environ.keys()
            # Each arena and thread reserves address space, which a worker may be short of.
            env = {name: os.environ[name] for name in needed} | {
                "MALLOC_ARENA_MAX": "2",
                "OPENBLAS_NUM_THREADS": "1",
            }
        env = {**env, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        command = python_module(module, *arguments)
        return cls(
            await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, env=env, start_new_session=True
            )
        )

    @property
    def is_running(self) -> bool:
        return self._child.returncode is None

    async def wait(self) -> int:
        code = await self._child.wait()
        self._watchdog.dismiss()
        return code

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self._child.kill()
        self._watchdog.dismiss()

    async def close(self) -> None:
        self.kill()
        # Unread output would keep the pipe open, and the process uncollected.
        await asyncio.shield(self.communicate())
        # Early releases of Python 3.11 log a broken pipe that nobody has awaited.
        self.stdin.close()
        with suppress(OSError):
            await self.stdin.wait_closed()


class Process:
    """Any program. It writes to `log`, unless `options` for `Popen` say otherwise."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, orphan_signal: signal.Signals, **options: Any
    ) -> None:
        with log.open("ab") as output:
            options = {"stdin": DEVNULL, "stdout": output, "stderr": output, **options}
            self._child = subprocess.Popen(command, start_new_session=True, **options)
        self.stdin, self.stdout = self._child.stdin, self._child.stdout
        self._watchdog = _Watchdog(self._child.pid, orphan_signal)

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def exit_code(self) -> int | None:
        return self._child.poll()

    def wait(self) -> int:
        code = self._child.wait()
        self._watchdog.dismiss()
        return code

    def stop(self, request: signal.Signals, patience: float) -> None:
        self._child.send_signal(request)
        try:
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(patience)
        finally:
            self.kill()

    def kill(self) -> None:
        self._watchdog.dismiss()
        if self.exit_code is not None:
            return
        # PostgreSQL's children each leave the process group, so they are found by parentage.
        # Their parent is stopped first, so that it can start no more of them.
        self._child.send_signal(signal.SIGSTOP)
        children = {pid for pid, parent in living_processes().items() if parent == self.pid}
        for pid in children:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._child.kill()
        self._child.wait()
        # A restart fails while one of them still holds shared memory or a port.
        while children & living_processes().keys():
            time.sleep(0.01)


def living_processes() -> dict[int, int]:
    """The parent of each process, leaving out zombies."""
    rows = []
    if Path("/proc/self/stat").exists():  # slim Linux images have no `ps`
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, ValueError):  # it ended meanwhile
                state, parent, *_ = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()
                rows.append([pid, parent.decode(), state.decode()])
    else:
        listing = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="], text=True)
        rows = [line.split() for line in listing.splitlines()]
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}
