"""Noticing edits, by comparing the sources' sizes and times.

Unlike the system's notifications, that sees an edit made during start-up, a folder that is created
later and a mounted volume, and it ignores the rest of a repository.
"""

import asyncio
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sureloop.runtime.errors import SetupError
from sureloop_cli.project.folders import project_folders

ENV_FILE = Path(".env")
Stamps = dict[Path, tuple[int, int, int]]

_POLL_SECONDS = 0.2
_SUFFIXES = {"agents": (".yaml", ".yml"), "tools": (".py",), "skills": ("",)}
_NO_SOURCES = ("__pycache__", "node_modules")


def stamps_of(given: Sequence[Path]) -> Stamps:
    stamps = {}
    for path in _sources(given):
        # An editor may be replacing it just now.
        with suppress(OSError):
            if path.is_file():
                status = path.stat()
                stamps[path] = (status.st_mtime_ns, status.st_size, status.st_ino)
    return stamps


def differences(before: Stamps, after: Stamps) -> list[Path]:
    return sorted({path for path, _ in before.items() ^ after.items()})


async def next_edit(given: Sequence[Path], known: Stamps) -> Stamps:
    """Returns once the files differ and have stopped changing, so that a `git checkout` is one edit."""
    previous = known
    while True:
        began = time.monotonic()
        current = await asyncio.to_thread(stamps_of, given)
        if current == previous != known:
            return current
        previous = current
        # A huge folder is looked at less often.
        await asyncio.sleep(max(_POLL_SECONDS, min(10 * (time.monotonic() - began), 5)))


def _sources(given: Sequence[Path]) -> Iterator[Path]:
    yield ENV_FILE
    with suppress(SetupError):
        for folder in project_folders(given):
            for kind, suffixes in _SUFFIXES.items():
                yield from _files(folder / kind, suffixes)


def _files(top: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    visited = set()
    for folder, inner, names in os.walk(top, followlinks=True):
        visited.add(os.path.realpath(folder))
        inner[:] = [
            name
            for name in inner
            if not (_is_clutter(name) or os.path.realpath(Path(folder, name)) in visited)
        ]
        yield from (Path(folder, n) for n in names if n.lower().endswith(suffixes) and not _is_clutter(n))


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~", "#")) or name.endswith(("~", ".tmp")) or name in _NO_SOURCES
