"""HTTP with no sockets: a request goes straight to the app of one replica, and runs in its process."""

import asyncio
import logging
from contextlib import asynccontextmanager, suppress

import httpx

from sureloop.runtime.errors import Outage
from sureloop.runtime.peer import SILENT_SECONDS, Answer
from tests.system.proof.simulation.machine import PROCESS

RETRY_SECONDS = 1


def client_of(gateways):
    return httpx.AsyncClient(transport=gateways, base_url="http://gateway", trust_env=False)


async def insist(send):
    """Sends until there is an answer that does not ask for another try."""
    while True:
        with suppress(httpx.TransportError):
            if (response := await send()).status_code not in (503, 504):
                return response
        await asyncio.sleep(RETRY_SECONDS)


class Replicas(httpx.AsyncBaseTransport):
    """Of one service. A connection may break at any point, and does when its replica dies."""

    def __init__(self, faults):
        self._faults = faults
        self._serving = []

    @asynccontextmanager
    async def serve_app(self, app, listener, drain_seconds, name):
        """In place of the product's own."""
        self._serving.append(replica := (PROCESS.get(), app))
        yield
        self._serving.remove(replica)
        await asyncio.sleep(drain_seconds)

    async def handle_async_request(self, request):
        body = await request.aread()
        alive = [replica for replica in self._serving if not replica[0].dead]
        if not alive or self._faults.strikes("error", "before request"):
            raise httpx.ConnectError("simulated")
        process, app = self._faults.random.choice(alive)
        connection = _Connection(self._faults, body)
        process.on_death.append(connection.cut)
        serving = connection.serve(app, _scope_of(request))
        asyncio.get_running_loop().create_task(serving, context=process.context.copy())
        try:
            start = await connection.read()
        except BaseException:
            await connection.aclose()
            raise
        return httpx.Response(start["status"], headers=start["headers"], stream=connection)


class _Connection(httpx.AsyncByteStream):
    def __init__(self, faults, body):
        self._faults = faults
        self._unread = [{"type": "http.request", "body": body}]
        self._sent = asyncio.Queue()
        self._closed = asyncio.Event()

    async def serve(self, app, scope):
        try:
            await app(scope, self._receive, self._send)
        except Exception:
            logging.getLogger(__name__).exception("A request to %s failed", scope["path"])
        self.cut()

    def cut(self):
        self._sent.put_nowait(None)

    async def read(self):
        if (message := await self._sent.get()) is None or self._faults.strikes("error", "in answer"):
            raise httpx.ReadError("simulated")
        return message

    async def __aiter__(self):
        while (message := await self.read()).get("more_body"):
            yield message["body"]
        yield message["body"]

    async def aclose(self):
        self._closed.set()

    async def _receive(self):
        if self._unread:
            return self._unread.pop()
        await self._closed.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message):
        await self._faults.point("in answer")
        self._sent.put_nowait(message)


class SimulatedPeer:
    """What storage's client sends its requests through."""

    def __init__(self, replicas):
        self._replicas = replicas

    async def ask(self, method, url, data=None, **options):
        try:
            async with asyncio.timeout(sum(SILENT_SECONDS)):
                request = httpx.Request(method, url, content=data, **options)
                response = await self._replicas.handle_async_request(request)
                body = await response.aread()
        except (httpx.TransportError, TimeoutError) as error:
            raise Outage("Storage", error) from None
        return Answer(response.status_code, response.headers.get("content-type"), body, response.headers)

    async def close(self):
        """It holds no connection."""


def _scope_of(request):
    return {
        "type": "http",
        "http_version": "1.1",
        "scheme": "http",
        "method": request.method,
        "path": request.url.path,
        "raw_path": request.url.raw_path.partition(b"?")[0],
        "query_string": request.url.query,
        "headers": [(name.lower(), value) for name, value in request.headers.raw],
    }
