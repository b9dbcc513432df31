"""Who is calling."""

import asyncio
import hashlib
import logging
import math
import re
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import aiohttp
import jwt

from sureloop.protocol.text import dump_json, wire_size
from sureloop.protocol.values import EVERY_SCOPE, RESERVED
from sureloop.runtime.tls import https_trust
from sureloop_gateway.claims import audiences_in, claims_at, scopes_in, tenant_in
from sureloop_platform.http.problems import Problem, unavailable
from sureloop_platform.settings import Settings
from sureloop_platform.users.accounts import Account, Admission
from sureloop_platform.users.ids import is_name, user_id_of

logger = logging.getLogger(__name__)

_SECRET_ALGORITHMS = ["HS256", "HS384", "HS512"]
_PUBLIC_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + [
    "EdDSA"
]
_KEYS_FRESH_SECONDS = 300
# Tokens with made-up key ids must not turn into a flood of requests to the identity provider.
_REFETCH_SECONDS = 2
_REMEMBERED_TOKENS = 4096
# How far an issuer's clock may be ahead of ours. An expired token gets no such allowance.
_CLOCK_AHEAD_SECONDS = 60
# They go into `ctx.token`, which must fit in a header.
_MAX_CLAIM_BYTES = 2048

ADMIN = f"{RESERVED}admin"
STAFF = f"{RESERVED}staff"
EVAL = f"{RESERVED}eval"


@dataclass(frozen=True)
class User:
    id: str
    scopes: tuple[str, ...]
    # As their token names it. `tenant_of(id)` is what tables hold, and is empty for the default tenant.
    tenant: str | None = None
    claims: dict[str, Any] = field(default_factory=dict)
    # Read anew for each request, by `Gateway.active`.
    account: Account = field(default_factory=Account)

    @property
    def admission(self) -> Admission:
        return Admission(self.id, self.account.erasures or 0)


@dataclass(frozen=True)
class _Verified:
    """A token needs no second check while its time lasts and its key is still in use."""

    user: User
    header: dict[str, Any]
    key: object
    expires_at: int


def verifies_tokens(settings: Settings) -> bool:
    return bool(settings.jwt_secret or settings.jwks_url)


class Authenticator:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keys = _KeySet(settings.jwks_url, settings.ca_file) if settings.jwks_url else None
        self._verified: OrderedDict[bytes, _Verified] = OrderedDict()

    async def user(self, token: str | None) -> User:
        settings = self._settings
        if not verifies_tokens(settings):
            # Nobody approves their own request, so trying an approver takes a second user.
            named = re.fullmatch(r"dev:([\w.@-]{1,64})", token or "", re.ASCII)
            return User(named[1] if named else "dev", (EVERY_SCOPE, ADMIN, STAFF, EVAL))
        if not token:
            raise _refusal("missing_token", "Send a JWT as `Authorization: Bearer TOKEN`.")
        try:
            seen = self._verified.get(digest := hashlib.sha256(token.encode()).digest())
            header = seen.header if seen else jwt.get_unverified_header(token)
            key, algorithms = await self._key_for(header)
            if seen and seen.key is key and time.time() < seen.expires_at:
                return seen.user
            claims = jwt.decode(
                token,
                key,
                algorithms,
                leeway=_CLOCK_AHEAD_SECONDS,
                # `iat` is only informative.
                options={"require": ["sub", "exp"], "verify_aud": False, "verify_iat": False},
            )
            if int(claims["exp"]) <= time.time():
                raise jwt.ExpiredSignatureError
            _require_ours(claims, settings)
        except jwt.ExpiredSignatureError:
            raise _refusal("expired_token", "The token has expired.") from None
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            raise _refusal("invalid_token", f"The token is not valid: {error}") from None
        user = _user_in(claims, settings)
        self._verified[digest] = _Verified(user, header, key, int(claims["exp"]))
        if len(self._verified) > _REMEMBERED_TOKENS:
            self._verified.popitem(last=False)
        return user

    async def _key_for(self, header: dict[str, Any]) -> tuple[Any, list[str]]:
        secret = self._settings.jwt_secret
        if secret and (self._keys is None or header.get("alg") in _SECRET_ALGORITHMS):
            return secret.get_secret_value(), _SECRET_ALGORITHMS
        assert self._keys is not None
        return (await self._keys.find(header.get("kid"))).key, _PUBLIC_ALGORITHMS


class _KeySet:
    """An identity provider's public keys. While it is down, the last ones it gave stay in use."""

    def __init__(self, url: str, ca_file: Path | None = None) -> None:
        self._trust = https_trust(ca_file)
        self._url = url
        self._keys: list[jwt.PyJWK] = []
        self._tried_at = -math.inf
        self._failing = False
        self._fetch: asyncio.Task[None] | None = None

    async def find(self, key_id: object) -> jwt.PyJWK:
        age = time.monotonic() - self._tried_at
        fetching = self._fetch is not None and not self._fetch.done()
        if not fetching and age > (_KEYS_FRESH_SECONDS if self._match(key_id) else _REFETCH_SECONDS):
            self._tried_at = time.monotonic()
            self._fetch = asyncio.create_task(self._refresh())
        if self._fetch and not self._match(key_id):
            await asyncio.shield(self._fetch)
        if key := self._match(key_id):
            return key
        if self._failing:
            # The key may be a new one, and a 401 would make the app sign its user out.
            raise unavailable("The keys that verify tokens cannot be fetched. Try again shortly.")
        raise jwt.InvalidTokenError("its key is not in the key set")

    def _match(self, key_id: object) -> jwt.PyJWK | None:
        if key_id is None and len(self._keys) == 1:
            return self._keys[0]
        return next((key for key in self._keys if key.key_id == key_id), None)

    async def _refresh(self) -> None:
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(5), trust_env=True) as session,
                session.get(self._url, raise_for_status=True, ssl=self._trust) as response,
            ):
                found = jwt.PyJWKSet.from_json(await response.text())
            self._keys = [key for key in found.keys if key.public_key_use in (None, "sig")]
            self._failing = False
        except Exception as error:
            # PyJWT raises almost anything for JSON that is not a key set.
            self._failing = True
            logger.warning("SURELOOP_JWKS_URL gave no keys: %r", error)


def _user_in(claims: dict[str, Any], settings: Settings) -> User:
    subject, tenant = claims["sub"], None
    if not is_name(subject):
        rule = f"1 to 255 ordinary characters, and not begin with {RESERVED}"
        raise _refusal("invalid_token", f"The token's `sub` must be {rule}")
    if path := settings.jwt_tenant_claim:
        tenant = tenant_in(claims, path)
        if tenant is None:
            raise _refusal("invalid_token", f"The token's `{path}` must name one tenant.")
    passed_on = claims_at(claims, settings.jwt_claims)
    if wire_size(dump_json(passed_on)) > _MAX_CLAIM_BYTES:
        raise _refusal("invalid_token", "The token's claims in SURELOOP_JWT_CLAIMS exceed 2 KiB.")
    user_id = user_id_of("" if tenant == settings.default_tenant else tenant or "", subject)
    scopes = (*settings.default_scopes, *scopes_in(claims, settings.jwt_scopes_claim))
    return User(user_id, scopes, tenant, passed_on)


def _require_ours(claims: dict[str, Any], settings: Settings) -> None:
    if settings.jwt_issuer and claims.get("iss") not in settings.jwt_issuer:
        raise jwt.InvalidIssuerError("its `iss` is not in SURELOOP_JWT_ISSUER.")
    if settings.jwt_audience and set(settings.jwt_audience).isdisjoint(audiences_in(claims)):
        raise jwt.InvalidAudienceError(
            "its `aud`, or without one its `client_id` or `azp`, is not in SURELOOP_JWT_AUDIENCE."
        )


def _refusal(code: str, detail: str) -> Problem:
    return Problem(401, code, detail, field="Authorization", headers={"WWW-Authenticate": "Bearer"})
