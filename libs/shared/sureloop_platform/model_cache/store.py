"""Puts a converted model in the cache: once, whole, and with nothing left beside it."""

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from sureloop_platform.model_cache import ModelUnavailable, Step, Tell
from sureloop_platform.model_cache.download import FILES, download

POLL_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class Recipe:
    # What messages call it, such as "local model".
    name: str
    # A Hugging Face repository, or a folder with the same files.
    source: str | Path
    # From the source's files, by name, it makes a file or a folder at the path.
    convert: Callable[[dict[str, Path], Path], None]
    converts_to: str


def ensure_cached(recipe: Recipe, target: Path, tell: Tell) -> None:
    work = target.with_suffix(".partial")
    try:
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(target.parent.parent / f"{target.stem}.lock")
            _acquire(lock, recipe.name, work, tell)
            try:
                if not target.exists():
                    _build(recipe, target, work, tell)
            finally:
                lock.release()
    except OSError as error:
        raise ModelUnavailable(
            f"The {recipe.name} could not be saved in {target.parent}: {error}. "
            "Make room there or set XDG_CACHE_HOME, then restart Sureloop."
        ) from error
    # Outside the branch, in case an earlier process died between the rename and this.
    shutil.rmtree(work, ignore_errors=True)


def _acquire(lock: FileLock, name: str, work: Path, tell: Tell) -> None:
    """Wait for any other process that is building this model, and pass its progress on."""
    message = f"Waiting for another Sureloop process, which is getting the {name}."
    while True:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            try:
                tell(Step("downloading", message, percent=int((work / "percent").read_text())))
            except (FileNotFoundError, ValueError):
                tell(Step("preparing", message))
            message = ""
            time.sleep(POLL_SECONDS)
        else:
            return


def _build(recipe: Recipe, target: Path, work: Path, tell: Tell) -> None:
    def share(step: Step) -> None:
        (work / "percent.new").write_text(str(step.percent))
        (work / "percent.new").replace(work / "percent")
        tell(step)

    unfinished = work / f"model{target.suffix}"
    work.mkdir(exist_ok=True)
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.unlink(missing_ok=True)
    if isinstance(recipe.source, Path):
        files = {name: recipe.source / name for name in FILES}
    else:
        files = download(recipe.name, recipe.source, work, share)
    (work / "percent").unlink(missing_ok=True)
    tell(Step("preparing", f"Converting the {recipe.name} to {recipe.converts_to}."))
    recipe.convert(files, unfinished)
    unfinished.replace(target)
