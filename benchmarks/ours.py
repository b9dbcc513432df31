"""Sureloop as a contestant: embedded, or as a cluster. Every default is on but the per-user rate limit."""

import secrets
import subprocess
import sys
import time
from typing import Any

import asyncpg
import jwt

from benchmarks.load import Endpoint
from benchmarks.rig import ROOT, Program, Rig
from sureloop_cli.servers import ServerFailed, free_port

SURELOOP = (sys.executable, "-P", "-m", "sureloop_cli")
PROJECT = f"--dir={ROOT / 'benchmarks/project'}"
SERVICES = ("storage", "asr", "tool-runner", "agent-loop", "gateway")
USERS = 1000
_SECRET = secrets.token_urlsafe(48)


def token(user: str, scope: str = "") -> str:
    claims = {"sub": user, "exp": int(time.time()) + 7 * 86400}
    return jwt.encode(claims | {"scope": scope} if scope else claims, _SECRET)


def endpoint(port: int, agent: str = "adder") -> Endpoint:
    tokens = [token(f"user{number}") for number in range(USERS)]
    return Endpoint(port, f"/v1/agents/{agent}/run", tokens)


def start_dev(rig: Rig) -> Program:
    port = free_port()
    command = [*SURELOOP, "dev", PROJECT, f"--data={rig.folder / 'embedded'}", f"--port={port}"]
    return rig.start("embedded", command, port, "/readyz", _settings(rig) | dict(rig.settings))


class Cluster:
    """Five services. Clusters share the servers, and each has databases and topics of its own."""

    def __init__(self, rig: Rig, name: str, **settings: str) -> None:
        self._rig, self._name = rig, name
        self._ports = {service: free_port() for service in SERVICES}
        self.database_url = rig.postgres.create_database(name)
        self._env = _settings(rig) | {
            "SURELOOP_SERVICE_SECRET": secrets.token_urlsafe(32),
            "SURELOOP_STORAGE_URL": f"http://127.0.0.1:{self._ports['storage']}",
            "SURELOOP_ASR_URL": f"http://127.0.0.1:{self._ports['asr']}",
            "SURELOOP_S3_URL": rig.minio.url,
            "SURELOOP_S3_ACCESS_KEY": rig.minio.access_key,
            "SURELOOP_S3_SECRET_KEY": rig.minio.secret_key,
            "SURELOOP_KAFKA_SERVERS": rig.kafka.servers,
            "SURELOOP_KAFKA_PREFIX": f"{name}.",
            "SURELOOP_DATABASE_URL": self.database_url,
            "SURELOOP_TOOLS_DATABASE_URL": rig.postgres.create_database(f"{name}-tools"),
            "SURELOOP_REDIS_URL": rig.redis.url,
            **rig.settings,
            **settings,
        }
        done = subprocess.run(
            [*SURELOOP, "migrate", PROJECT], env=self._env, cwd=rig.folder, capture_output=True, text=True
        )
        if done.returncode:
            raise ServerFailed(f"Could not migrate {name}: {done.stdout}{done.stderr}")
        self.programs = {service: self.start(service, self._ports[service]) for service in SERVICES}
        for program in self.programs.values():
            program.wait_until_ready()
        self.endpoint = endpoint(self._ports["gateway"])

    def start(self, service: str, port: int | None = None, /, **settings: str) -> Program:
        port = port or free_port()
        command = [*SURELOOP, "serve", service, PROJECT, f"--port={port}"]
        return self._rig.start(f"{self._name}-{service}", command, port, "/readyz", self._env | settings)

    def replace(self, service: str, **settings: str) -> None:
        self.programs[service].stop()
        self.programs[service] = self.start(service, self._ports[service], **settings)
        self.programs[service].wait_until_ready()

    @property
    def own(self) -> dict[str, int]:
        return {service: program.pid for service, program in self.programs.items()}

    @property
    def servers(self) -> dict[str, int]:
        return self._rig.pids("postgres", "kafka", "redis", "minio")

    async def query(self, sql: str, *arguments: object) -> Any:
        connection = await asyncpg.connect(self.database_url)
        try:
            return await connection.fetchval(sql, *arguments)
        finally:
            await connection.close()


def _settings(rig: Rig) -> dict[str, str]:
    return rig.env | {
        "SURELOOP_MODEL": "openai/scripted",
        "SURELOOP_MODEL_BASE_URL": rig.model_url,
        "SURELOOP_MODEL_API_KEY": "unused",
        "SURELOOP_JWT_SECRET": _SECRET,
        "SURELOOP_RUNS_PER_MINUTE": "0",
    }
