"""CPU time and memory of processes, with all their descendants. Linux only."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sureloop.runtime.child import living_processes

_TICK = 1 / os.sysconf("SC_CLK_TCK")
# Pages that processes share are counted for each, so sums err high.
RESIDENT = ("VmRSS",)
# Without mapped files, whose pages the kernel may drop at any time. That would hide a leak.
ALLOCATED = ("RssAnon", "VmSwap")


def cpu_seconds(roots: Mapping[str, int]) -> dict[str, float]:
    """Our own process is counted alone, since everything else descends from it."""
    parents = living_processes()
    return {
        name: time.process_time() if root == os.getpid() else sum(map(_cpu_of, _family(root, parents)))
        for name, root in roots.items()
    }


def cpu_ms_since(before: Mapping[str, float], roots: Mapping[str, int], per: float) -> dict[str, float]:
    return {name: 1000 * (now - before[name]) / per for name, now in cpu_seconds(roots).items()}


def cpu_clock(pid: int) -> float:
    # The id that clock_getcpuclockid(3) gives. This clock counts nanoseconds, and /proc only ticks.
    return time.clock_gettime(~pid << 3 | 2)


def memory_mb(roots: Mapping[str, int], fields: Sequence[str]) -> dict[str, float]:
    parents = living_processes()
    return {
        name: sum(_memory_of(pid, fields) for pid in _family(root, parents)) for name, root in roots.items()
    }


def pin(roots: Iterable[int], cores: set[int]) -> None:
    """Confines every thread. Those that begin later inherit it."""
    parents = living_processes()
    for pid in (pid for root in roots for pid in _family(root, parents)):
        for thread in Path(f"/proc/{pid}/task").glob("*"):
            with suppress(OSError):  # it ended meanwhile
                os.sched_setaffinity(int(thread.name), cores)


def _family(root: int, parents: Mapping[int, int]) -> Iterator[int]:
    yield root
    for pid, parent in parents.items():
        if parent == root:
            yield from _family(pid, parents)


def _cpu_of(pid: int) -> float:
    with suppress(OSError):  # it ended meanwhile
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        ended_children = (int(fields[13]) + int(fields[14])) * _TICK
        return cpu_clock(pid) + ended_children
    return 0


def _memory_of(pid: int, fields: Sequence[str]) -> float:
    with suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.partition(":")[0] in fields) * 1024 / 1e6
    return 0
