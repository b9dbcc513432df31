"""Starts servers, then services, and stops them in the reverse order."""

import fcntl
import os
import secrets
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sureloop.process import listen
from sureloop.protocol.values import EVERY_SCOPE
from sureloop.runtime.errors import SetupError
from sureloop_cli.commands import chat_command
from sureloop_cli.ops.tokens import mint
from sureloop_cli.project.folders import (
    BUNDLED,
    mismatches,
    project_agents,
    project_folders,
    project_toolsets,
    toolsets_for,
)
from sureloop_cli.serve.cluster.services import Service, finish, say, show_logs
from sureloop_cli.serve.migrate import data_folder, run_migrate
from sureloop_cli.serve.models import with_a_model
from sureloop_cli.serve.storage import kept_secret
from sureloop_cli.servers import Kafka, Minio, Postgres, Redis, free_port
from sureloop_gateway.routes import console
from sureloop_platform.settings import Settings, load_settings

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_cluster(settings: Settings, given: Sequence[Path], data: Path, port: int) -> None:
    # Whatever can be wrong with the set-up shows before the slow servers start.
    folders = project_folders(given)
    agents, own = project_agents(folders), project_toolsets(folders)
    toolsets = toolsets_for(agents, own)
    for mismatch in mismatches(agents, toolsets):
        say(mismatch)
    listen("127.0.0.1", port).close()
    if model := with_a_model(settings, agents, say).model:
        os.environ["SURELOOP_MODEL"] = model
    if not settings.jwt_secret:
        os.environ["SURELOOP_JWT_SECRET"] = secrets.token_urlsafe(48)
    data = data_folder(data_folder(data) / "cluster")

    with _alone_in(data), _until_signalled() as stack:
        say(f"Starting PostgreSQL, Redis, MinIO and Kafka in {data}. The first start downloads them.")
        postgres = stack.enter_context(Postgres(data / "postgres"))
        redis = Redis(data / "redis")
        # Its append-only file would keep what deleted threads said.
        redis.persists = False
        stack.enter_context(redis)
        kafka = stack.enter_context(Kafka(data / "kafka"))
        minio = stack.enter_context(Minio(data / "minio"))
        servers, storage_port, asr_port = (postgres, redis, minio, kafka), free_port(), free_port()
        os.environ.setdefault("SURELOOP_SERVICE_SECRET", kept_secret(data))
        # These are meant for another broker. Emptied, since services would take unset ones from `.env`.
        for unfit in ("SECURITY_PROTOCOL", "USERNAME", "PASSWORD", "CERT_FILE", "REPLICATION", "MIN_IN_SYNC"):
            os.environ[f"SURELOOP_KAFKA_{unfit}"] = ""
        os.environ.update(
            SURELOOP_STORAGE_URL=f"http://127.0.0.1:{storage_port}",
            SURELOOP_ASR_URL=f"http://127.0.0.1:{asr_port}",
            SURELOOP_S3_URL=minio.url,
            SURELOOP_S3_ACCESS_KEY=minio.access_key,
            SURELOOP_S3_SECRET_KEY=minio.secret_key,
            SURELOOP_KAFKA_SERVERS=kafka.servers,
            SURELOOP_DATABASE_URL=postgres.create_database("sureloop"),
            SURELOOP_TOOLS_DATABASE_URL=postgres.create_database("tools"),
            SURELOOP_REDIS_URL=redis.url,
        )
        # No other replica can take over, and a read or an answer that is cut off resumes at the next start.
        os.environ.setdefault("SURELOOP_DRAIN_SECONDS", "2")
        os.environ.setdefault("SURELOOP_LOG_FORMAT", "text")
        settings = load_settings()
        run_migrate(settings, folders, data)

        services: list[Service] = []

        def start(name: str, kind: str, dirs: Sequence[Path], port: int) -> None:
            arguments = [kind, *(f"--dir={folder}" for folder in dirs)]
            services.append(Service(name, arguments, port, _environment_of(kind), data))
            stack.callback(services[-1].stop)
            say(f"Started {name} on port {port}, as process {services[-1].process.pid}.")

        def all_ready() -> bool:
            return all(service.is_ready() for service in services)

        start("storage", "storage", [], storage_port)
        start("asr", "asr", [], asr_port)
        # Runners first, so that the first run finds every tool in the catalog.
        if own:
            start("tool-runner", "tool-runner", folders, free_port())
        if len(toolsets) > len(own):
            start("bundled-tools" if own else "tool-runner", "tool-runner", [BUNDLED], free_port())
        show_logs(services, servers, until=all_ready)
        start("agent-loop", "agent-loop", folders, free_port())
        start("gateway", "gateway", folders, port)
        show_logs(services, servers, until=all_ready)
        # Before the loop, so that it hears how running writes end.
        stack.callback(finish, [service for service in services if "tool" in service.name])

        url = f"http://127.0.0.1:{port}"
        tenant = (settings.default_tenant or "mine") if settings.jwt_tenant_claim else None
        token = mint(settings, "me", [EVERY_SCOPE], 24 * 7, tenant)
        say(f"The cluster is ready at {url}, with the agents: {', '.join(agents)}. Ctrl-C stops it.")
        say(f"Talk to it from another terminal: {chat_command(url)} --token {token}")
        if console.is_built():
            say(f"Or open the console, and paste that token: {url}")
        show_logs(services, servers, until=lambda: False)


def _environment_of(service: str) -> dict[str, str]:
    """Only storage holds the bucket's keys, and a runner holds no secret of the platform's."""
    withheld = [] if service == "storage" else ["S3_ACCESS_KEY", "S3_SECRET_KEY", "S3_ROLE"]
    withheld += (
        ["SERVICE_SECRET", "JWT_SECRET", "DATABASE_URL", "REDIS_URL"] if service == "tool-runner" else []
    )
    return {
        name: value for name, value in os.environ.items() if name.removeprefix("SURELOOP_") not in withheld
    }


@contextmanager
def _alone_in(data: Path) -> Iterator[None]:
    with (data / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(f"Another cluster is using {data}. Stop it, or choose another --data.") from None
        yield


@contextmanager
def _until_signalled() -> Iterator[ExitStack]:
    """Unwinds the stack on a signal. Another Ctrl-C ends us at once, and each child's watchdog ends it."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    with ExitStack() as stack:
        try:
            yield stack
        except KeyboardInterrupt:
            with suppress(OSError):
                say("Stopping.")
        finally:
            # make passes SIGTERM on, so it can reach us twice.
            for number in _STOP_SIGNALS:
                signal.signal(number, signal.SIG_DFL if number == signal.SIGINT else signal.SIG_IGN)
