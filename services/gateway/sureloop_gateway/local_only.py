"""With no tokens to check, a page that the developer visits, or a tunnel's users, could be `dev`."""

import re
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from sureloop_platform.http.problems import Problem

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
# Tunnels are often told to rewrite `Host` to localhost. They still add one of these.
_FROM_A_PROXY = re.compile(
    r"forwarded|via|x-forwarded-.+|x-original-.+|x-envoy-.+|(x-real|(x|true)-client|cf-connecting)-ip|tailscale-.+"
)


class LocalOnly:
    def __init__(self, app: ASGIApp, origins: Collection[str]) -> None:
        self._app = app
        self._origins = origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        problem = self._objection(scope) if scope["type"] != "lifespan" else None
        await (problem.response() if problem else self._app)(scope, receive, send)

    def _objection(self, scope: Scope) -> Problem | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not _LOOPBACK.fullmatch(host):
            detail = "Without tokens only localhost is served. Set SURELOOP_JWT_SECRET to serve other names."
            return Problem(403, "foreign_host", detail, field="Host")
        sign = next(filter(_FROM_A_PROXY.fullmatch, headers), None)
        # A bare `proxy_pass` in nginx adds no header, but most versions speak HTTP/1.0, as no browser does.
        if sign or scope.get("http_version") == "1.0":
            detail = "Without tokens nothing is served through a proxy or a tunnel. Set SURELOOP_JWT_SECRET."
            return Problem(403, "proxied", detail, field=sign)
        if origin not in (None, f"http://{host}", *self._origins):
            detail = "This page may not call the gateway. Name its origin in SURELOOP_CORS_ORIGINS."
            return Problem(403, "foreign_origin", detail, field="Origin")
        return None
