"""Which settings each service uses, and which it cannot do without."""

from collections.abc import Sequence

from sureloop.runtime.errors import SetupError
from sureloop.tools.runner.service import require_shared_database
from sureloop.tools.toolset import Toolset
from sureloop_cli.ops.doctor.findings import Finding, Findings, failed, warning
from sureloop_platform.settings import Settings

_NEEDS = {
    "gateway": ("kafka_servers", "database_url"),
    "agent-loop": ("kafka_servers", "database_url"),
    "tool-runner": ("kafka_servers",),
    "storage": ("database_url", "s3_url", "service_secret"),
    "asr": ("kafka_servers", "service_secret"),
}
_MAY_USE = {
    "gateway": ("redis_url", "storage_url", "asr_url", "service_secret", "jwks_url", "jwt_secret"),
    "agent-loop": ("redis_url", "storage_url", "service_secret"),
    "tool-runner": ("tools_database_url", "storage_url"),
    "storage": (),
    "asr": ("storage_url",),
}


def narrowed(settings: Settings, service: str) -> Settings:
    """Services often share their settings, though each can reach only its own servers."""
    every = {name for names in (*_NEEDS.values(), *_MAY_USE.values()) for name in names}
    unused = every - {*_NEEDS[service], *_MAY_USE[service]}
    return settings.model_copy(update={name: Settings.model_fields[name].default for name in unused})


async def check_gaps(
    settings: Settings, service: str | None, toolsets: Sequence[Toolset], *, is_team: bool
) -> Findings:
    """Without a `service`, these may be any service's settings, so what only some need is a warning."""
    for name in _NEEDS[service] if service else ():
        if not getattr(settings, name):
            yield failed(f"The {service} service would not start.", f"Set SURELOOP_{name.upper()}.")
    if service == "tool-runner" or (settings.kafka_servers and not service):
        try:
            require_shared_database(toolsets, settings)
        except SetupError as mistake:
            yield Finding("failed", str(mistake))
    # A tool team's runner reaches storage with each call's token.
    if is_team:
        return
    if (settings.storage_url or settings.asr_url) and not settings.service_secret:
        yield failed(
            "Storage and asr need the service secret.", "Set SURELOOP_SERVICE_SECRET as they have it."
        )
    is_cluster = bool(settings.kafka_servers and settings.database_url)
    if is_cluster and service in (None, "gateway") and not (settings.jwt_secret or settings.jwks_url):
        report = failed if service else warning
        yield report("A gateway would not start.", "For it, set SURELOOP_JWT_SECRET or SURELOOP_JWKS_URL.")
    if is_cluster and not (service or settings.tools_database_url):
        yield warning(
            "Neither a runner nor `sureloop dev` would start with a toolset that has effects or tables.",
            "For them, set SURELOOP_TOOLS_DATABASE_URL.",
        )
    if is_cluster and not settings.redis_url:
        yield warning("Answers would not be streamed.", "For gateways and loops, set SURELOOP_REDIS_URL.")
