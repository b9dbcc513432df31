"""Settings that would let a stranger in. Start-up refuses them, and `sureloop doctor` reports them."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic import SecretStr

GENERATE = "Make one with: openssl rand -hex 32"
_SIGNING_BYTES = 32
_PLACEHOLDER = re.compile(
    r"change.?(me|this|it)|replace.?(me|this|with)|placeholder|example|insecure|your.{0,16}(secret|key|password)"
    r"|minioadmin|x{8}|12345678|^(secret|password|postgres|admin|root|test|sureloop)+\d*$|^<.*>$|^\$[{(].*[})]$"
    # Those that jwt.io, Supabase and FastAPI's tutorial publish.
    r"|^a-string-secret-at-least|^super-secret-jwt-token|^09d25e094faa6ca2",
    re.IGNORECASE,
)


class Unsafe(NamedTuple):
    what: str
    remedy: str


def is_placeholder(secret: str) -> bool:
    return bool(_PLACEHOLDER.search(secret))


def weak_secrets(given: Mapping[str, SecretStr | None]) -> Iterator[Unsafe]:
    """One token or link is enough to try guesses at the secret that signed it, offline and at any speed."""
    secrets = {name: secret.get_secret_value() for name, secret in given.items() if secret}
    for name, value in secrets.items():
        if len(value.encode(errors="replace")) < _SIGNING_BYTES:
            yield Unsafe(f"{name} is shorter than {_SIGNING_BYTES} bytes.", GENERATE)
        elif is_placeholder(value) or len(set(value)) < 8:
            yield Unsafe(f"{name} is a placeholder, or easy to guess.", GENERATE)
    # More services hold the service secret, and any of them could then be any user.
    if len(set(secrets.values())) < len(secrets):
        yield Unsafe(f"{' and '.join(secrets)} are the same.", GENERATE)


def open_key_set(audience: tuple[str, ...], issuer: tuple[str, ...]) -> Iterator[Unsafe]:
    """A provider signs with the same keys for every application, and some do for every customer."""
    lines = [
        *([] if audience else ["SURELOOP_JWT_AUDIENCE to your tokens' `aud` (or `client_id`, or `azp`)"]),
        *([] if issuer else ["SURELOOP_JWT_ISSUER to your tokens' `iss`"]),
    ]
    if lines:
        what = "SURELOOP_JWKS_URL would let in tokens that were made for other applications."
        yield Unsafe(what, f"Set {', and '.join(lines)}.")
