"""Who is asking: one of the platform's services, or a tool during one call."""

import hmac
from dataclasses import dataclass

from sureloop_platform.call_tokens import CallTokens, Grant
from sureloop_platform.http.problems import Problem, invalid


@dataclass(frozen=True)
class Caller:
    # None for a service that names no user, and so sees every file.
    user_id: str | None
    # None for a service.
    grant: Grant | None = None

    def named_user(self) -> str:
        if not self.user_id:
            raise invalid("user", "name the user whose file this is")
        return self.user_id


class Authenticator:
    def __init__(self, service_secret: str) -> None:
        self._secret = service_secret.encode()
        self._tokens = CallTokens(service_secret)

    def identify(self, authorization: str, user_id: str | None) -> Caller:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() == "bearer":
            # Headers are decoded as Latin-1, so this gives back the bytes that were sent.
            if hmac.compare_digest(token.encode("latin-1"), self._secret):
                return Caller(user_id)
            if grant := self._tokens.verify(token):
                return Caller(grant.user_id, grant)
        raise Problem(
            401,
            "unauthorized",
            "Storage refused the credentials: the call's token has expired, "
            "or the services differ in SURELOOP_SERVICE_SECRET.",
        )
