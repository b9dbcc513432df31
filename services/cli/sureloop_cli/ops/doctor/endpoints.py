"""What we reach over HTTP: storage, asr, the identity provider, webhooks' receiver and the collector."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

import aiohttp
import jwt
from opentelemetry.util.re import parse_env_headers

from sureloop.runtime.tls import https_trust, read_authorities
from sureloop_cli.ops.doctor.findings import Finding, Findings, failed, ok, unreachable, warning
from sureloop_platform.settings import Settings

_NO_FILE = f"file_{'0' * 24}"
_MAX_BYTES = 1024 * 1024


class Unanswered(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


async def ask(
    url: str,
    setting: str,
    ca_file: Path | None,
    headers: Mapping[str, str] | None = None,
    *,
    method: str = "GET",
    by_proxy: bool = False,
    follows: bool = True,
    authority: str = "SURELOOP_CA_FILE",
) -> tuple[int, bytes]:
    try:
        async with (
            aiohttp.ClientSession(trust_env=by_proxy) as session,
            session.request(
                method, url, headers=headers, allow_redirects=follows, ssl=https_trust(ca_file)
            ) as response,
        ):
            body = b""
            while len(body) < _MAX_BYTES and (chunk := await response.content.readany()):
                body += chunk
            return response.status, body
    except (aiohttp.ClientError, ValueError) as error:
        raise Unanswered(unreachable(error, setting, authority)) from None


async def check_storage(url: str, settings: Settings) -> Findings:
    setting = "SURELOOP_STORAGE_URL"
    status, body = await ask(f"{url.rstrip('/')}/readyz", setting, settings.ca_file)
    if status != 200:
        yield _not_ready(status, body, setting)
    elif settings.service_secret is None:
        yield ok("It is ready.")
    else:
        path = f"{url.rstrip('/')}/v1/files/{_NO_FILE}"
        status, body = await ask(path, setting, settings.ca_file, _bearer(settings))
        yield _secret_verdict(status, _field(body, "code") == "file_not_found", setting)


async def check_asr(url: str, settings: Settings) -> Findings:
    setting = "SURELOOP_ASR_URL"
    status, body = await ask(f"{url.rstrip('/')}/readyz", setting, settings.ca_file)
    if status != 200:
        yield _not_ready(status, body, setting)
        return
    status, body = await ask(f"{url.rstrip('/')}/v1/status", setting, settings.ca_file, _bearer(settings))
    yield _secret_verdict(status, bool(state := _field(body, "state")), setting)
    if state in ("failed", "unavailable"):
        yield failed(f"Its engine is {state}: {_field(body, 'detail')}", "See the asr service's log.")


async def check_receiver(url: str, settings: Settings) -> Findings:
    """It is sent no event, which it might act on."""
    setting = "SURELOOP_WEBHOOK_URL"
    if not settings.webhook_secret and (missing := settings.fault_in_webhook_secret()):
        yield failed(*missing)
    status, _ = await ask(url, setting, settings.ca_file, method="OPTIONS", by_proxy=True, follows=False)
    if 300 <= status < 400:
        yield warning(
            "It redirects, and deliveries follow no redirect.", f"Put the final address in {setting}."
        )
    else:
        yield ok(f"It answers, and will be sent {', '.join(settings.webhook_events)}.")


async def check_key_set(url: str, settings: Settings) -> Findings:
    status, body = await ask(url, "SURELOOP_JWKS_URL", settings.ca_file, by_proxy=True)
    try:
        keys = [
            key for key in jwt.PyJWKSet.from_json(body.decode()).keys if key.public_key_use in (None, "sig")
        ]
    except Exception:
        keys = []  # PyJWT raises almost anything for JSON that is not a key set.
    if status == 200 and keys:
        yield ok(f"Its keys for signatures: {len(keys)}.")
    else:
        yield failed(
            f"It answered {status}, with no keys for signatures.",
            "Set SURELOOP_JWKS_URL to the `jwks_uri` in your provider's /.well-known/openid-configuration.",
        )


def otlp_headers() -> Mapping[str, str]:
    return parse_env_headers(_otlp("HEADERS"), liberal=True)


async def check_collector(variable: str) -> Findings:
    url = os.environ[variable] if "TRACES" in variable else f"{os.environ[variable].rstrip('/')}/v1/traces"
    authority = "OTEL_EXPORTER_OTLP_CERTIFICATE"
    if ca_file := Path(path) if (path := _otlp("CERTIFICATE")) else None:
        try:
            read_authorities(ca_file)
        except ValueError as error:
            yield failed(f"{authority}: {error}.", "Name a PEM file there.")
            return
    # An empty body is an export of no spans.
    headers = {**otlp_headers(), "Content-Type": "application/x-protobuf"}
    where = f"{variable} (OTLP over HTTP, usually port 4318)"
    status, _ = await ask(url, where, ca_file, headers, method="POST", by_proxy=True, authority=authority)
    if status in (401, 403):
        yield failed(f"It answered {status}.", "Put its credentials in OTEL_EXPORTER_OTLP_HEADERS.")
    elif status >= 300:
        yield failed(f"It answered {status}.", f"Check {where}.")
    else:
        yield ok("It takes traces.")


def _otlp(option: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{option}") or os.environ.get(
        f"OTEL_EXPORTER_OTLP_{option}", ""
    )


def _bearer(settings: Settings) -> dict[str, str]:
    secret = settings.service_secret
    return {"Authorization": f"Bearer {secret.get_secret_value()}"} if secret else {}


def _not_ready(status: int, body: bytes, setting: str) -> Finding:
    if status == 503 and (detail := _field(body, "detail")):
        return failed(f"It is not ready: {detail}", "Run `sureloop doctor` with that service's own settings.")
    return failed(f"Its /readyz answered {status}.", f"Check {setting}, and any proxy before the service.")


def _secret_verdict(status: int, as_expected: bool, setting: str) -> Finding:
    if as_expected:
        return ok("It is ready, and takes our service secret.")
    if status == 401:
        return failed("It refused our service secret.", "Set SURELOOP_SERVICE_SECRET as that service has it.")
    return failed(f"It answered {status}, as some other service would.", f"Check the port in {setting}.")


def _field(body: bytes, name: str) -> str:
    try:
        return str(json.loads(body)[name])
    except (ValueError, LookupError, TypeError):
        return ""
