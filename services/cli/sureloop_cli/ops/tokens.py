import time
from typing import Any

import jwt

from sureloop.runtime.errors import SetupError
from sureloop_platform.settings import Settings


def mint(settings: Settings, user: str, scopes: list[str], hours: float) -> str:
    if settings.jwt_secret is None:
        raise SetupError(
            "Set SURELOOP_JWT_SECRET, as for the gateway. `sureloop dev` without it needs no token."
        )
    if not 0 < len(user) <= 255:
        raise SetupError("A user's name must be 1 to 255 characters long.")
    granted: Any = " ".join(scopes)
    for part in reversed(settings.jwt_scopes_claim[0].split(".")):
        granted = {part: granted}
    claims = {
        "sub": user,
        "exp": int(time.time() + hours * 3600),
        "aud": next(iter(settings.jwt_audience), None),
        "iss": next(iter(settings.jwt_issuer), None),
    }
    present = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(granted | present, settings.jwt_secret.get_secret_value(), "HS256")
