"""Puts a converted model in the cache: once, whole, and with nothing left beside it."""

import shutil
import time
from pathlib import Path

from filelock import FileLock, Timeout

from sureloop_cli.local_model.convert import convert
from sureloop_cli.local_model.download import download
from sureloop_cli.local_model.protocol import SetupError, Status, Tell

POLL_SECONDS = 0.2


def ensure_cached(repository: str, gguf: Path, tell: Tell) -> None:
    work = gguf.with_suffix(".partial")
    if not gguf.exists():
        gguf.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(gguf.parent.parent / f"{gguf.stem}.lock")
        _acquire(lock, work, tell)
        try:
            if not gguf.exists():
                _build(repository, gguf, work, tell)
        finally:
            lock.release()
    # Outside the branch, in case an earlier process died between the rename and this.
    shutil.rmtree(work, ignore_errors=True)


def _acquire(lock: FileLock, work: Path, tell: Tell) -> None:
    """Wait for any other process that is building this model, and pass its progress on."""
    message = "Waiting for another Sureloop process, which is getting the local model."
    while True:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            try:
                tell(Status("downloading", message, percent=int((work / "percent").read_text())))
            except (FileNotFoundError, ValueError):
                tell(Status("preparing", message))
            message = ""
            time.sleep(POLL_SECONDS)
        else:
            return


def _build(repository: str, gguf: Path, work: Path, tell: Tell) -> None:
    def share(status: Status) -> None:
        (work / "percent.new").write_text(str(status.percent))
        (work / "percent.new").replace(work / "percent")
        tell(status)

    unfinished = work / "model.gguf"
    try:
        work.mkdir(exist_ok=True)
        unfinished.unlink(missing_ok=True)
        source = download(repository, work, share)
        (work / "percent").unlink(missing_ok=True)
        tell(Status("preparing", "Converting the local model to a 4-bit GGUF file."))
        convert(source, unfinished)
        unfinished.replace(gguf)
    except OSError as error:
        raise SetupError(
            f"The local model could not be saved in {gguf.parent}: {error}. "
            "Make room there or set XDG_CACHE_HOME, then restart Sureloop."
        ) from error
