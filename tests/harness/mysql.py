"""MySQL, for a tool team's database."""

import shutil
import socket
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from sureloop_cli.servers._ports import HOST
from sureloop_cli.servers._programs import ServerUnavailable, conda_prefix
from sureloop_cli.servers._server import START_SECONDS, Server, ServerFailed

USER = "root"
_PROTOCOL_VERSION = 10


class MySQL(Server):
    """A MySQL 8.4 server whose commits survive `kill()`.

    Its text defaults are the awkward ones that old servers have: three-byte UTF-8, compared without
    regard to case or accents.
    """

    @property
    def url(self) -> str:
        return self._url_of("mysql")

    def create_database(self, name: str) -> str:
        """Create the database unless it exists, and return its URL."""
        self._execute("CREATE DATABASE IF NOT EXISTS", name)
        return self._url_of(name)

    def drop_database(self, name: str) -> None:
        """Remove the database if it exists."""
        self._execute("DROP DATABASE IF EXISTS", name)

    def _url_of(self, database: str) -> str:
        return f"mysql://{USER}@{HOST}:{self.port}/{quote(database, safe='')}"

    @cached_property
    def _command(self) -> list[str | Path]:
        return [
            conda_prefix("mysql-server 8.4.*") / "bin/mysqld",
            # mysqld runs as root only when told to, and ignores `--user` when it is anyone else.
            *("--no-defaults", "--user=root", "--skip-log-bin", "--performance-schema=OFF"),
            *("--character-set-server=utf8mb3", "--collation-server=utf8mb3_general_ci"),
            # Commits reach the operating system, which outlives a kill, without waiting for the disk.
            *("--innodb-flush-log-at-trx-commit=2", "--innodb-flush-method=nosync"),
            *("--innodb-doublewrite=OFF", "--innodb-use-native-aio=OFF"),
        ]

    def _prepare(self) -> list[str | Path]:
        if not self._data.exists():
            folder = self.directory / "data.partial"
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(mode=0o700)
            self._initialise([*self._command, "--initialize-insecure", f"--datadir={folder}"], folder)
            folder.rename(self._data)
        return [
            *self._command,
            *(f"--datadir={self._data}", f"--bind-address={HOST}", f"--port={self.port}"),
            *("--socket=", "--mysqlx=OFF", "--secure-file-priv=NULL", "--max-connections=300"),
        ]

    def _is_ready(self) -> bool:
        try:
            with socket.create_connection((HOST, self.port), timeout=2) as connection:
                return connection.recv(64)[4:5] == bytes([_PROTOCOL_VERSION])
        except OSError:
            return False

    def _execute(self, verb: str, database: str) -> None:
        try:
            import pymysql
        except ImportError as error:
            raise ServerUnavailable("Talking to MySQL needs the `mysql` extra. Install it.") from error
        try:
            with pymysql.connect(host=HOST, port=self.port, user=USER, read_timeout=START_SECONDS) as client:
                client.query(f"{verb} `{database.replace('`', '``')}`")
        except pymysql.Error as error:
            raise ServerFailed(f"{verb} {database!r} failed: {error}") from error
