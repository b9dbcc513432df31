"""What this machine offers: a cache folder and some cores."""

import os
from contextlib import suppress
from pathlib import Path

# Generation is bound by memory bandwidth, so more threads than this only get in each other's way.
MAX_THREADS = 8


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sureloop"


def default_threads() -> int:
    """Half the usable CPUs.

    llama.cpp's threads wait for each other at every layer, so one that has to share its core
    slows them all: on two busy cores, two threads are several times slower than one.
    """
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # A container sees all its host's CPUs, whatever its quota. No quota reads "max".
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cpus = min(cpus, int(quota) // int(period))
    return max(1, min(cpus // 2, MAX_THREADS))
