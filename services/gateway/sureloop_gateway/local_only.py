"""With no tokens to check, any web page that the developer visits could otherwise drive the gateway."""

import re
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from sureloop_gateway.problems import Problem

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)


class LocalOnly:
    def __init__(self, app: ASGIApp, origins: Collection[str]) -> None:
        self._app = app
        self._origins = origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        problem = self._objection(Headers(scope=scope)) if scope["type"] != "lifespan" else None
        await (problem.response() if problem else self._app)(scope, receive, send)

    def _objection(self, headers: Headers) -> Problem | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if not _LOOPBACK.fullmatch(host):
            detail = "Without tokens only localhost is served. Set SURELOOP_JWT_SECRET to serve other names."
            return Problem(403, "foreign_host", detail, field="Host")
        if origin not in (None, f"http://{host}", *self._origins):
            detail = "This page may not call the gateway. Name its origin in SURELOOP_CORS_ORIGINS."
            return Problem(403, "foreign_origin", detail, field="Origin")
        return None
