"""PostgreSQL, which refuses to run as root. Root therefore runs it as `nobody`."""

import os
import pwd
import shutil
import signal
import stat
import subprocess
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sureloop_cli.servers._ports import HOST
from sureloop_cli.servers._programs import ServerUnavailable, cache_directory, conda_prefix
from sureloop_cli.servers._server import START_SECONDS, Server, ServerFailed

USER = "postgres"
SYSTEM_CACHE = Path("/var/cache/sureloop")
MAX_NAME_BYTES = 63


class Postgres(Server):
    """A PostgreSQL server with durable commits.

    For root, whose cache other users usually cannot enter, the program goes in /var/cache/sureloop instead.
    """

    _stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave
    _orphan_signal = signal.SIGQUIT  # exits at once, but takes its children and shared memory along

    @property
    def url(self) -> str:
        return self._url_of("postgres")

    def create_database(self, name: str) -> str:
        """Create the database unless it exists, and return its URL."""
        if not 0 < len(name.encode()) <= MAX_NAME_BYTES:
            # PostgreSQL would cut it short, and two names could then mean one database.
            raise ValueError(f"The database name {name!r} must be 1 to {MAX_NAME_BYTES} bytes long.")
        result = self._client("createdb", "--", name)
        # The second wording is what the loser of a race for the name is told.
        if result.returncode and not any(s in result.stderr for s in ("already exists", "duplicate key")):
            raise ServerFailed(f"Could not create the database {name!r}: {result.stderr.strip()}")
        return self._url_of(name)

    def drop_database(self, name: str) -> None:
        """Remove the database if it exists, disconnecting its clients."""
        result = self._client("dropdb", "--if-exists", "--force", "--", name)
        if result.returncode:
            raise ServerFailed(f"Could not drop the database {name!r}: {result.stderr.strip()}")

    def _url_of(self, database: str) -> str:
        return f"postgresql://{USER}@{HOST}:{self.port}/{quote(database, safe='')}"

    @cached_property
    def _bin(self) -> Path:
        return conda_prefix("postgresql 17.*", cache=_reachable_cache()) / "bin"

    def _prepare(self) -> list[str | Path]:
        program = self._bin / "postgres"
        if not self._data.exists():
            self._create_cluster()
        return [
            *(program, "-D", _from_inside(self._data), "-h", HOST, "-p", str(self.port)),
            *("-c", "max_connections=300"),
            *("-c", "unix_socket_directories="),
            # In the data folder, not /dev/shm, which is tiny in containers and which a kill would litter.
            *("-c", "dynamic_shared_memory_type=mmap"),
        ]

    def _create_cluster(self) -> None:
        folder = self.directory / "data.partial"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        if account := _account():
            os.chown(folder, account.pw_uid, account.pw_gid)
        settings = ["--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync", "--set=timezone=UTC"]
        self._initialise([self._bin / "initdb", "-D", _from_inside(folder), "-U", USER, *settings], folder)
        folder.rename(self._data)

    def _options(self, cwd: Path) -> dict[str, Any]:
        options = super()._options(cwd)
        if account := _account():
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        return options

    def _is_ready(self) -> bool:
        return self._client("pg_isready").returncode == 0

    def _client(self, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self._bin / program, "-h", HOST, "-p", str(self.port), "-U", USER, *arguments],
            env=self._environment() | {"PGCLIENTENCODING": "UTF8"},
            capture_output=True,
            encoding="utf-8",
            timeout=START_SECONDS,
        )


def _account() -> pwd.struct_passwd | None:
    """Who runs the server, if we may not."""
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def _from_inside(folder: Path) -> Path:
    """How a process that was started in `folder` should name it.

    `nobody` may be unable to walk down to the folder, through /root or pytest's private directories.
    But the child enters it while still root, and this link then leads there without passing its parents.
    """
    link = Path("/proc/self/cwd")
    return link if _account() and link.exists() else folder


def _reachable_cache() -> Path:
    """A cache that the server's account can enter. PostgreSQL finds its own files by their real path."""
    usual = cache_directory()
    if not _account():
        return usual
    for cache in (usual, SYSTEM_CACHE):
        try:
            if not cache.exists() and _open_to_all(cache):
                cache.mkdir(parents=True, exist_ok=True)
                cache.chmod(0o755)
            if _open_to_all(cache):
                return cache
        except OSError:
            continue
    raise ServerUnavailable(
        f"PostgreSQL runs as `nobody`, who can use neither {usual} nor {SYSTEM_CACHE}. "
        "Set SURELOOP_SERVERS_CACHE to a folder that every user can enter."
    )


def _open_to_all(folder: Path) -> bool:
    return all(path.stat().st_mode & stat.S_IXOTH for path in (folder, *folder.parents) if path.exists())
