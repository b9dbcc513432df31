"""Choosing the checks that the settings call for, running them side by side, and reporting."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from sureloop.runtime.errors import SetupError
from sureloop.telemetry.tracing import otlp_variable
from sureloop_cli.ops.doctor import databases, endpoints, stores
from sureloop_cli.ops.doctor.findings import Finding, Findings, failed, unreachable
from sureloop_cli.ops.doctor.model import check_models
from sureloop_cli.ops.doctor.secrets import check_secrets, check_triggers, without_secrets
from sureloop_cli.ops.doctor.services import check_gaps, narrowed
from sureloop_cli.ops.on_call.output import print_json, say
from sureloop_cli.ops.on_call.records import platform_url
from sureloop_cli.project.folders import bundled_toolsets, project_agents, project_folders, project_toolsets
from sureloop_platform.settings import Settings

# Its name, the setting to look at if it hangs, and the check.
Check = tuple[str, str, Findings]


def run_doctor(
    settings: Settings,
    folders: Sequence[Path],
    toolsets: Sequence[str],
    data: Path,
    *,
    service: str | None,
    seconds: float,
    as_json: bool,
) -> int:
    # What these libraries log is in the report, or may quote a secret.
    for library in ("aiokafka", "opentelemetry.util.re"):
        logging.getLogger(library).setLevel("CRITICAL")
    checks = list(_checks(settings, project_folders(folders), toolsets, data, service))

    async def run() -> list[list[Finding]]:
        return await asyncio.gather(*(_gather(findings, setting, seconds) for _, setting, findings in checks))

    rows = [
        {"check": name, "status": f.status, "detail": without_secrets(f.detail, settings), "remedy": f.remedy}
        for (name, _, _), findings in zip(checks, asyncio.run(run()), strict=True)
        for f in findings
    ]
    statuses = [row["status"] for row in rows]
    if as_json:
        print_json(rows)
    else:
        for row in rows:
            say(f"{row['status']:8} {row['check']:15} {row['detail']}")
            if row["remedy"]:
                say(f"{'':24} {row['remedy']}")
        say(f"Failed: {statuses.count('failed')}. Warnings: {statuses.count('warning')}.")
    return int("failed" in statuses)


def _checks(
    settings: Settings, folders: list[Path], named: Sequence[str], data: Path, service: str | None
) -> Iterator[Check]:
    # Start-up refuses an unsafe setting even where the service has no use for it.
    secrets = check_secrets(settings)
    settings = narrowed(settings, service) if service else settings
    url = settings.database_url if service else platform_url(settings, data)
    on_kafka = bool(settings.kafka_servers)
    # A tool team holds neither the platform's database nor its secret.
    is_team = on_kafka and bool(named or not (settings.database_url or settings.service_secret))
    is_team = service == "tool-runner" if service else is_team
    is_laptop = not (service or on_kafka or settings.database_url)
    # Importing tools may take keys that only their runner has.
    toolsets = project_toolsets(folders) if is_team or is_laptop or settings.tools_database_url else []
    if service == "tool-runner" and not (toolsets or named):
        toolsets = bundled_toolsets()
    if is_laptop:
        yield "data folder", "--data", stores.check_data_folder(data)
    if url and not is_team:
        setting = "SURELOOP_DATABASE_URL" if settings.database_url else "--data"
        tables = partial(databases.platform_tables, settings)
        yield "database", setting, databases.check_database(url, setting, tables)
    if url := settings.tools_database_url:
        setting, tables = "SURELOOP_TOOLS_DATABASE_URL", partial(databases.toolset_tables, toolsets)
        yield "tools database", setting, databases.check_database(url, setting, tables)
    if on_kafka:
        from sureloop_cli.ops.doctor.kafka import check_kafka

        own = list(dict.fromkeys([*named, *(toolset.name for toolset in toolsets)])) if is_team else None
        yield "kafka", "SURELOOP_KAFKA_SERVERS", check_kafka(settings, own)
    if url := settings.redis_url:
        yield "redis", "SURELOOP_REDIS_URL", stores.check_redis(url, settings.ca_file)
    # Only storage and the migration hold the bucket's keys.
    has_keys = settings.s3_access_key or settings.s3_secret_key or settings.s3_role
    if settings.s3_url and (service or is_laptop or has_keys):
        yield "s3", "SURELOOP_S3_URL", stores.check_bucket(settings)
    elif settings.s3_url:
        yield "s3", "", stores.bucket_without_keys()
    if url := settings.storage_url:
        yield "storage", "SURELOOP_STORAGE_URL", endpoints.check_storage(url, settings)
    if url := settings.asr_url:
        yield "asr", "SURELOOP_ASR_URL", endpoints.check_asr(url, settings)
    if url := settings.jwks_url:
        yield "jwks", "SURELOOP_JWKS_URL", endpoints.check_key_set(url, settings)
    if service in (None, "agent-loop") and not is_team:
        if url := settings.webhook_url:
            yield "webhooks", "SURELOOP_WEBHOOK_URL", endpoints.check_receiver(url, settings)
        models = check_models(settings, project_agents(folders), chooses=is_laptop, needed=bool(service))
        yield "model", "SURELOOP_MODEL_BASE_URL", models
    if service == "gateway" or is_laptop:
        yield "triggers", "", check_triggers(project_agents(folders), settings)
    yield "settings", "", check_gaps(settings, service, toolsets, is_team=is_team)
    if variable := otlp_variable():
        yield "otlp", variable, endpoints.check_collector(variable)
    yield "secrets", "", secrets


async def _gather(findings: Findings, setting: str, seconds: float) -> list[Finding]:
    found = []
    try:
        async with asyncio.timeout(seconds):
            async for finding in findings:
                found.append(finding)
    except TimeoutError:
        found.append(
            failed(
                f"No answer came in {seconds:g} s.",
                f"Check {setting}, that the server is running, and that no firewall lies between.",
            )
        )
    except endpoints.Unanswered as unanswered:
        found.append(unanswered.finding)
    except SetupError as mistake:
        # Its message ends with the remedy.
        found.append(Finding("failed", str(mistake)))
    except Exception as error:
        found.append(unreachable(error, setting))
    return found
