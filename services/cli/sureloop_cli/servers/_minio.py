"""MinIO, an S3 server."""

from pathlib import Path

from sureloop_cli.servers._ports import HOST, answers_ok
from sureloop_cli.servers._programs import conda_prefix
from sureloop_cli.servers._server import Server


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
        # Unlike /live and /ready, this one waits until objects can be written.
        return answers_ok(self.port, "/minio/health/cluster")
