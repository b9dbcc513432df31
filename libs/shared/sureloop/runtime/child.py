"""A child process that can be killed with its children, and that does not outlive us."""

import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any


class Process:
    def __init__(
        self, command: Sequence[str | Path], log: Path, orphan_signal: signal.Signals, **options: Any
    ) -> None:
        # A session of its own keeps Ctrl-C away, so that clients can shut down before their server does.
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )
        # However we die, the kernel closes this pipe and `read` returns. Linux's parent-death signal
        # would not do: it fires as soon as the thread that started the child ends.
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -{orphan_signal.value} {self._child.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def exit_code(self) -> int | None:
        return self._child.poll()

    def stop(self, request: signal.Signals, patience: float) -> None:
        self._child.send_signal(request)
        try:
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(patience)
        finally:
            self.kill()

    def kill(self) -> None:
        self._watchdog.kill()
        self._watchdog.communicate()
        if self.exit_code is not None:
            return
        # PostgreSQL's children each leave the process group, so they are found by parentage.
        # Frozen, their parent can start no more of them.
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
