"""MinIO, an S3 server."""

from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from sureloop.testing.servers._ports import HOST
from sureloop.testing.servers._programs import conda_prefix
from sureloop.testing.servers._server import Server


class Minio(Server):
    """A single-drive MinIO server, at first without buckets."""

    access_key = "sureloop"
    secret_key = "sureloop-test-only"

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def _prepare(self) -> list[str | Path]:
        program = conda_prefix("minio-server 2025.*") / "bin/minio"
        self._data.mkdir(exist_ok=True)
        return [
            *(program, "server", self._data),
            *("--address", f"{HOST}:{self.port}", "--certs-dir", self.directory / "certs"),
        ]

    def _environment(self) -> dict[str, str]:
        return super()._environment() | {
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",  # the web console would listen on every interface
        }

    def _is_ready(self) -> bool:
        try:
            with closing(HTTPConnection(HOST, self.port, timeout=2)) as connection:
                # Unlike /live and /ready, this one waits until objects can be written.
                connection.request("GET", "/minio/health/cluster")
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
