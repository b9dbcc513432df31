"""Gives an ASGI app its `/metrics`, and measures and traces its requests."""

import time
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from sureloop.telemetry import tracing
from sureloop.telemetry.metrics import CONTENT_TYPE, scrape
from sureloop_platform import metrics

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS")
# A request with one of these came through a proxy, and so perhaps from the public.
_PROXIED = (b"x-forwarded-for", b"forwarded", b"x-real-ip")


class HttpTelemetry:
    """Only the `edge` begins traces. The others join the one that their caller names."""

    def __init__(self, app: App, name: str, *, edge: bool = False) -> None:
        self._app = app
        self._name = name
        self._edge = edge
        self._in_flight = metrics.HTTP_IN_FLIGHT.labels(name)
        self._ready = metrics.READINESS_CHECKS.labels(name, "ready")
        self._unready = metrics.READINESS_CHECKS.labels(name, "unready")

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        headers, method = dict(scope["headers"]), scope.get("method", "WS")
        if scope["path"] == "/metrics" and method == "GET" and not any(name in headers for name in _PROXIED):
            content_type = (b"content-type", CONTENT_TYPE.encode())
            body = await scrape()
            await send({"type": "http.response.start", "status": 200, "headers": [content_type]})
            await send({"type": "http.response.body", "body": body})
        elif scope["path"] == "/healthz":
            await self._app(scope, receive, send)
        elif scope["path"] == "/readyz":
            await self._count_readiness(scope, receive, send)
        else:
            method = method if method in (*_METHODS, "WS") else "OTHER"
            await self._measure(
                scope, receive, send, method, headers.get(b"traceparent", b"").decode("latin-1")
            )

    async def _count_readiness(self, scope: Message, receive: Receive, send: Send) -> None:
        """A replica that is not ready is sent no requests, so no other metric shows its trouble."""

        async def counted(message: Message) -> None:
            if (status := message.get("status")) in (200, 503):
                (self._ready if status == 200 else self._unready).inc()
            await send(message)

        await self._app(scope, receive, counted)

    async def _measure(self, scope: Message, receive: Receive, send: Send, method: str, parent: str) -> None:
        began = time.monotonic()

        async def measured(message: Message) -> None:
            if message["type"] in ("http.response.start", "websocket.accept"):
                # The template, since a path holds ids.
                route, status = getattr(scope.get("route"), "path", "other"), message.get("status", 101)
                metrics.HTTP_SECONDS.labels(self._name, method, route, status).observe(
                    time.monotonic() - began
                )
                span.update_name(f"{method} {route}")
                span.set_attributes({"http.route": route, "http.response.status_code": status})
                if status >= 500:
                    tracing.fail(span, str(status))
            await send(message)

        opened = (
            tracing.request_span(method, parent, {"http.request.method": method})
            if parent or self._edge
            else tracing.span(method)
        )
        with self._in_flight.track_inprogress(), opened as span:
            await self._app(scope, receive, measured)
