"""Redis."""

import shutil
import socket
from pathlib import Path

from sureloop_cli.servers._ports import HOST
from sureloop_cli.servers._programs import conda_prefix
from sureloop_cli.servers._server import Server


class Redis(Server):
    """A Redis server whose keys survive `kill()`. Send FLUSHALL to rehearse losing them."""

    persists = True

    @property
    def url(self) -> str:
        return f"{'rediss' if self.tls else 'redis'}://{HOST}:{self.port}/0"

    def _prepare(self) -> list[str | Path]:
        program = conda_prefix("redis-server 8.*") / "bin/redis-server"
        self._data.mkdir(exist_ok=True)
        if not self.persists:
            shutil.rmtree(self._data / "appendonlydir", ignore_errors=True)
        port: list[str | Path] = ["--port", str(self.port)]
        if self.tls:
            port = ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            port += ["--tls-cert-file", self.tls.certificate, "--tls-key-file", self.tls.key]
        return [
            program,
            *("--bind", HOST, *port),
            *("--save", "", "--appendonly", "yes" if self.persists else "no", "--appendfsync", "no"),
        ]

    def _connect(self) -> socket.socket:
        plain = socket.create_connection((HOST, self.port), timeout=2)
        return self.tls.trust().wrap_socket(plain, server_hostname=HOST) if self.tls else plain

    def _is_ready(self) -> bool:
        try:
            with self._connect() as connection:
                connection.sendall(b"PING\r\n")
                return connection.recv(64).startswith(b"+PONG")  # "-LOADING" until its data is read
        except OSError:
            return False
