"""Catching a decoder at work."""

from pathlib import Path

from tests.storage.images.samples import black_png

LARGE = black_png(10_000, 10_000)


def status(pid, name):
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return None
    return next((line.split()[1] for line in lines if line.startswith(f"{name}:")), None)
