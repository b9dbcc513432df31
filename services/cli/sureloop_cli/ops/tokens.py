import time
from collections.abc import Sequence
from typing import Any

import jwt

from sureloop.protocol.text import parse_json
from sureloop.protocol.values import RESERVED
from sureloop.runtime.errors import SetupError
from sureloop_platform.settings import Settings
from sureloop_platform.users.ids import is_name


def mint(
    settings: Settings,
    user: str,
    scopes: list[str],
    hours: float,
    tenant: str | None = None,
    claims: Sequence[str] = (),
) -> str:
    if settings.jwt_secret is None:
        raise SetupError(
            "Set SURELOOP_JWT_SECRET, as for the gateway. `sureloop dev` without it needs no token."
        )
    _require_name(user, "A user's")
    granted: Any = " ".join(scopes)
    for part in reversed(settings.jwt_scopes_claim[0].split(".")):
        granted = {part: granted}
    standard = {
        "sub": user,
        "exp": int(time.time() + hours * 3600),
        "aud": next(iter(settings.jwt_audience), None),
        "iss": next(iter(settings.jwt_issuer), None),
    }
    present = {name: value for name, value in standard.items() if value is not None}
    payload = dict(map(_claim, claims)) | granted | present | _tenant_claim(settings, tenant)
    return jwt.encode(payload, settings.jwt_secret.get_secret_value(), "HS256")


def _tenant_claim(settings: Settings, tenant: str | None) -> dict[str, str]:
    if not settings.jwt_tenant_claim:
        if tenant is not None:
            raise SetupError("For --tenant, set SURELOOP_JWT_TENANT_CLAIM as for the gateway.")
        return {}
    if (tenant := settings.default_tenant if tenant is None else tenant) is None:
        raise SetupError("The gateway refuses a token without a tenant. Name one with --tenant.")
    _require_name(tenant, "A tenant's")
    return {settings.jwt_tenant_claim: tenant}


def _claim(given: str) -> tuple[str, Any]:
    name, equals, value = given.partition("=")
    if not (name and equals):
        raise SetupError("Write a claim as NAME=VALUE, as in --claim tier=gold.")
    try:
        return name, parse_json(value)
    except ValueError:
        return name, value


def _require_name(name: str, whose: str) -> None:
    if not is_name(name):
        raise SetupError(f"{whose} name must be 1 to 255 ordinary characters, and not begin with {RESERVED}")
