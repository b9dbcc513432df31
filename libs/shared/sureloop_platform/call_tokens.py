"""`ctx.token`: proof, for a few minutes, that one toolset is running one call for one user."""

import hashlib
import hmac
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from sureloop.protocol.text import dump_json, parse_json
from sureloop.protocol.values import FILE_ID, Caller
from sureloop.runtime import clock

ISSUER = "sureloop"
# Each copy of a call brings a new token, so this need not cover a slow tool or an outage.
_LIFE_SECONDS = 900
# A call may take 10 files. This leaves room for other ids among its arguments, and still fits in a header.
_MAX_FILES = 50
# A verifier would take these to be said of this token.
_NOT_PASSED_ON = ("nbf", "iat", "jti", "tenant")


@dataclass(frozen=True)
class Grant:
    user_id: str
    toolset: str
    call_id: str
    # Where the files that the call makes are kept. With none, they are loose and expire.
    folder: str
    # Of the user's files it opens these, and those that the call itself stores.
    files: tuple[str, ...] = ()


def files_named_in(arguments: str) -> tuple[str, ...]:
    """The file ids anywhere in a call's JSON arguments."""
    with suppress(ValueError):
        arguments = dump_json(parse_json(arguments))  # JSON may spell any letter as an escape.
    return tuple(dict.fromkeys(re.findall(FILE_ID[1:-1], arguments)))[:_MAX_FILES]


class CallTokens:
    """The key pair follows from the service secret, so every replica has it and no runner does."""

    def __init__(self, service_secret: str) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(
            hmac.digest(service_secret.encode(), b"call tokens", "sha256")
        )
        self._key_id = hashlib.sha256(self._key.public_key().public_bytes_raw()).hexdigest()[:16]

    def mint(self, grant: Grant, caller: Caller | None = None) -> str:
        claims: dict[str, Any] = {
            "iss": ISSUER,
            "sub": grant.user_id,
            "aud": grant.toolset,
            "exp": int(clock.now()) + _LIFE_SECONDS,
            "call_id": grant.call_id,
            "folder": grant.folder,
            "files": grant.files,
        }
        if caller:
            own = {name: value for name, value in caller.claims.items() if name not in _NOT_PASSED_ON}
            claims = own | claims | ({"tenant": caller.tenant} if caller.tenant else {})
        return jwt.encode(claims, self._key, "EdDSA", {"kid": self._key_id})

    def verify(self, token: str) -> Grant | None:
        try:
            claims = jwt.decode(
                token, self._key.public_key(), ["EdDSA"], issuer=ISSUER, options={"verify_aud": False}
            )
        except (jwt.PyJWTError, ValueError):
            return None
        files = tuple(claims.get("files", ()))
        return Grant(claims["sub"], claims["aud"], claims["call_id"], claims["folder"], files)

    def key_set(self) -> dict[str, Any]:
        public = jwt.algorithms.OKPAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        return {"keys": [{**public, "kid": self._key_id, "alg": "EdDSA", "use": "sig"}]}
