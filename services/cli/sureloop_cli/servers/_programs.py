"""Obtains programs and keeps them in a cache that all checkouts and processes share."""

import asyncio
import fcntl
import os
import re
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


class ServerUnavailable(RuntimeError):
    """A server's program is not in the cache and could not be downloaded."""


def cache_directory() -> Path:
    if chosen := os.environ.get("SURELOOP_SERVERS_CACHE"):
        return Path(chosen).expanduser().resolve()
    return (Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sureloop").resolve()


def install_once(target: Path, build: Callable[[Path, Path], None]) -> Path:
    """Make `target` with `build(folder, scratch)`, unless it exists. It appears whole or not at all."""
    if target.exists():
        return target
    scratch = target.with_name(f"{target.name}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.with_name(f"{target.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if target.exists():
                return target
            shutil.rmtree(scratch, ignore_errors=True)  # left by an install that was killed
            folder = scratch / "folder"
            folder.mkdir(parents=True)
            try:
                build(folder, scratch)
                folder.rename(target)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise ServerUnavailable(
            f"Could not install {target}: {error}. Set SURELOOP_SERVERS_CACHE to a writable folder."
        ) from error
    return target


def conda_prefix(*specs: str, cache: Path | None = None) -> Path:
    """The folder in which these conda-forge packages are installed, readable by every user."""
    target = (cache or cache_directory()) / re.sub(r"[^\w.]+", "-", " ".join(specs)).strip("-.")

    def build(folder: Path, scratch: Path) -> None:
        # On its own thread, because the caller's may already be running an event loop.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, _download(specs, folder, scratch, target)).result()
        # Whatever the umask: PostgreSQL may run as another user.
        for path in (folder, *folder.rglob("*")):
            if not path.is_symlink():
                mode = path.stat().st_mode
                path.chmod(mode | (0o055 if mode & 0o100 else 0o044))

    return install_once(target, build)


async def _download(specs: tuple[str, ...], folder: Path, scratch: Path, target: Path) -> None:
    wanted = " and ".join(specs)
    try:
        import rattler
    except ImportError as error:
        raise ServerUnavailable(
            f"Installing {wanted} needs py-rattler. Add the `servers` extra: pip install 'sureloop[servers]'."
        ) from error
    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records,
            folder,
            cache_dir=scratch / "packages",
            # Packages have their location written into them, so name the one they will be moved to.
            alternative_target_prefix=target,
            execute_link_scripts=False,
            show_progress=False,
        )
    except Exception as error:  # rattler's errors share no base class
        raise ServerUnavailable(
            f"Could not install {wanted} from conda-forge: {error}. Check the network and try again."
        ) from error
