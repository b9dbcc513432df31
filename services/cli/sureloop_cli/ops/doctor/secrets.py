"""Judging secrets, and keeping them out of the report."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from sureloop_cli.ops.doctor.endpoints import otlp_headers
from sureloop_cli.ops.doctor.findings import Findings, failed, ok, warning
from sureloop_platform.agents.spec import Agent
from sureloop_platform.settings import Settings
from sureloop_platform.triggers.causes import triggers_of
from sureloop_platform.triggers.setup import require_triggers
from sureloop_platform.unsafe_settings import GENERATE, is_placeholder

_SECRET_NAME = re.compile("SECRET|PASSWORD|TOKEN|KEY$|^SIG", re.IGNORECASE)
# Replacing anything shorter would only garble the report, and show what the secret is.
_SHORTEST_HIDDEN = 4


async def check_secrets(settings: Settings) -> Findings:
    """A server's password is only warned of, since that server may be a local one, or someone else's."""
    passwords = _passwords(settings)
    found = [failed(*unsafe) for unsafe in settings.unsafe()] + [
        warning(
            f"The password in {name} is a placeholder, or a default.", f"Change it on the server. {GENERATE}"
        )
        for name, value in passwords.items()
        if is_placeholder(value)
    ]
    has_any = passwords or settings.jwt_secret or settings.service_secret
    for finding in found or ([ok("None is weak or a placeholder.")] if has_any else []):
        yield finding


async def check_triggers(agents: Mapping[str, Agent], settings: Settings) -> Findings:
    require_triggers(agents, settings)
    if names := triggers_of(agents):
        yield ok(f"The gateway has what it needs for {', '.join(names)}.")


def without_secrets(text: str, settings: Settings) -> str:
    """A server's or a library's message may quote what it was given."""
    known = {*_passwords(settings).values(), *otlp_headers().values()}
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name):
            known.add(value.strip())
        elif name.upper().startswith(("SURELOOP_", "OTEL_")) and "://" in value:
            with suppress(ValueError):
                parts = urlsplit(value)
                known.add(parts.password or "")
                known.update(given for key, given in parse_qsl(parts.query) if _SECRET_NAME.search(key))
    forms = {form for secret in known for form in (secret, unquote(secret), quote(secret, safe=""))}
    for secret in sorted(forms, key=len, reverse=True):
        # Nor our own name, which a report is full of.
        if len(secret) >= _SHORTEST_HIDDEN and secret.lower() != "sureloop":
            text = text.replace(secret, "***")
    return text


def _passwords(settings: Settings) -> dict[str, str]:
    found = {}
    for name in ("kafka_password", "s3_secret_key"):
        if secret := getattr(settings, name):
            found[f"SURELOOP_{name.upper()}"] = secret.get_secret_value()
    for name in ("database_url", "tools_database_url", "redis_url"):
        with suppress(ArgumentError, ValueError):
            if password := make_url(getattr(settings, name) or "").password:
                found[f"SURELOOP_{name.upper()}"] = password
    return found
