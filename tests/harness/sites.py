"""A site is a running Sureloop: one `dev` process, or separate services on real servers."""

import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress

import httpx
import jwt

from sureloop_cli.project.folders import BUNDLED
from sureloop_cli.servers import free_port
from tests.harness import ROOT
from tests.harness.waiting import until

PROJECT = ROOT / "tests/project"
SECRET = "a secret that only these tests know, long enough for HS256"
# For a site that has tenants. Tokens are for its default one, unless a test names another as `org_id`.
HOME = "home"
TENANTS = {"SURELOOP_JWT_TENANT_CLAIM": "org_id", "SURELOOP_DEFAULT_TENANT": HOME}
SURELOOP = [sys.executable, "-m", "sureloop_cli"]
# Where bytecode is switched off, as in many containers, compiling takes most of each process's start.
_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}
HTTP = httpx.Client(
    timeout=90, trust_env=False, limits=httpx.Limits(max_connections=None, max_keepalive_connections=0)
)


def token(user, scope="", **claims):
    return jwt.encode(
        {"sub": user, "exp": time.time() + 3600, "scope": scope, "org_id": HOME, **claims}, SECRET
    )


def sureloop(*arguments, env=None, cwd):
    """Run the command to its end. `cwd` keeps a developer's `.env` out of it."""
    command = [*SURELOOP, *map(str, arguments)]
    return subprocess.run(
        command,
        env=os.environ | _BYTECODE | (env or {}),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=120,
    )


class Service:
    def __init__(self, name, arguments, env, folder, command=SURELOOP):
        self.name, self.env, self.folder = name, env, folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [*command, *map(str, arguments), "--port", str(self.port)]
        self.log = folder / f"{name}.log"
        self.process = None

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def spawn(self):
        if not self.running:
            with self.log.open("ab") as log:
                self.process = subprocess.Popen(
                    self.command,
                    env=os.environ | _BYTECODE | self.env,
                    cwd=self.folder,
                    stdout=log,
                    stderr=log,
                )

    def is_ready(self):
        assert self.running, f"{self.name} exited:\n{self.log.read_text()[-4000:]}"
        with suppress(httpx.TransportError):
            return HTTP.get(f"{self.url}/readyz").status_code == 200

    def start(self):
        start_all([self])

    def stop(self):
        """SIGTERM, which drains. Returns the exit code."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        if self.running:
            self.process.kill()
            self.process.wait()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)


def start_all(services):
    for service in services:
        service.spawn()
    for service in services:
        until(service.is_ready, 120, f"{service.name} to be ready")


class Site:
    """`gateways`, `loops` and `runners` are lists of services. Under `dev` they are all the same one."""

    def __init__(self, folder, env):
        self.folder = folder
        self.probe_folder = folder / "probe"
        self.probe_folder.mkdir()
        self.env = {
            "SURELOOP_JWT_SECRET": SECRET,
            "SURELOOP_RUNS_PER_MINUTE": "0",
            # On a busy machine, a consumer group that is still forming must not fail a test with a 503.
            "SURELOOP_ACCEPT_SECONDS": "45",
            "PROBE_FOLDER": str(self.probe_folder),
            **env,
        }
        self.services = []

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start whatever is not running."""
        start_all(self.services)

    def kill(self):
        for service in self.services:
            service.kill()

    def restart(self):
        for service in self.services:
            service.process.terminate()
        assert [service.process.wait(60) for service in self.services] == [0] * len(self.services)
        self.start()

    def effects(self, user):
        """What the probe tools did for a user, as they recorded it outside the system."""
        path = self.probe_folder / f"{user}.effects"
        return path.read_text().splitlines() if path.exists() else []

    def open_gate(self, user):
        (self.probe_folder / f"{user}.gate").touch()


class Dev(Site):
    def __init__(self, folder, env, projects=(BUNDLED, PROJECT)):
        super().__init__(folder, env)
        self.services = [Service("dev", ["dev", *_dirs(projects)], self.env, folder)]
        self.gateways = self.loops = self.runners = self.services
        self.storage = self.asr = self.services[0]


class Cluster(Site):
    def __init__(
        self,
        folder,
        env,
        kafka,
        postgres,
        redis,
        projects=(BUNDLED, PROJECT),
        *,
        replicas=2,
        runners=1,
        minio=None,
        speech=False,
    ):
        name = f"test{uuid.uuid4().hex[:12]}"
        servers = {
            "SURELOOP_KAFKA_SERVERS": kafka.servers,
            "SURELOOP_KAFKA_PREFIX": f"{name}.",
            "SURELOOP_KAFKA_PARTITIONS": "4",
            "SURELOOP_DATABASE_URL": postgres.create_database(name),
            "SURELOOP_TOOLS_DATABASE_URL": postgres.create_database(f"{name}_tools"),
            "SURELOOP_REDIS_URL": redis.url,
        }
        super().__init__(folder, servers | env)
        bucket = {}
        if minio:
            # Only storage holds the bucket's keys.
            bucket = {
                "SURELOOP_S3_URL": minio.url,
                "SURELOOP_S3_ACCESS_KEY": minio.access_key,
                "SURELOOP_S3_SECRET_KEY": minio.secret_key,
                "SURELOOP_S3_BUCKET": name,
            }
            self.env["SURELOOP_SERVICE_SECRET"] = SECRET[::-1]
            self.storage = Service("storage", ["serve", "storage"], self.env | bucket, folder)
            self.env["SURELOOP_STORAGE_URL"] = self.storage.url
        if speech:
            self.asr = Service("asr", ["serve", "asr"], dict(self.env), folder)
            self.env["SURELOOP_ASR_URL"] = self.asr.url
        migrated = sureloop("migrate", *_dirs(projects), env=self.env | bucket, cwd=folder)
        assert migrated.returncode == 0, migrated.stderr
        # A tool team holds no platform secret.
        secrets = ("SECRET", "STORAGE", "MODEL", "REDIS", "SURELOOP_DATABASE")
        team_env = {key: value for key, value in self.env.items() if not any(word in key for word in secrets)}

        def serve(service, count, env):
            return [
                Service(f"{service}-{n}", ["serve", service, *_dirs(projects)], env, folder)
                for n in range(count)
            ]

        self.gateways = serve("gateway", replicas, self.env)
        # For tools' callbacks. A gateway's links keep to the address that it was asked at.
        self.loops = serve("agent-loop", replicas, {"SURELOOP_PUBLIC_URL": self.gateways[0].url} | self.env)
        self.runners = serve("tool-runner", runners, team_env)
        bundled = (
            [Service("calendar-runner", ["serve", "tool-runner"], team_env, folder)]
            if BUNDLED in projects
            else []
        )
        self.services = [
            *self.gateways,
            *self.loops,
            *self.runners,
            *bundled,
            *([self.storage] if minio else []),
            *([self.asr] if speech else []),
        ]

    def start(self):
        # Runners first, so that the others find every tool in the catalog when they start.
        start_all([service for service in self.services if "runner" in service.name])
        super().start()


def _dirs(projects):
    return [word for project in projects for word in ("--dir", project)]
