"""The asr service in the caller's own process, and a client of it."""

import io
import socket
from contextlib import asynccontextmanager

import aiohttp

from sureloop.bus import create_bus
from sureloop_asr.service import serve_asr
from sureloop_platform.settings import Settings

SECRET = "a-secret-that-only-the-asr-tests-know"


@asynccontextmanager
async def running(storage=None, **settings):
    settings = Settings(service_secret=SECRET, drain_seconds=1, **settings)
    bus, said = create_bus(settings), []
    await bus.start()
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        async with (
            serve_asr(bus, storage, settings, listener, said.append),
            aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {SECRET}"}) as http,
        ):
            yield Asr(url, http, bus, said)
    finally:
        await bus.close()


class Asr:
    def __init__(self, url, http, bus, said):
        self.url, self.http, self.bus, self.said = url, http, bus, said
        # A socket that nothing refers to is closed.
        self._sockets = []

    async def post(self, data, user="ann", **query):
        """The status, and the transcript or the problem."""
        async with self.http.post(
            "/v1/transcriptions", data=io.BytesIO(data), params={"user": user, **query}
        ) as response:
            return response.status, await response.json()

    async def status(self):
        async with self.http.get("/v1/status") as response:
            return await response.json()

    async def connect(self, user="ann", **query):
        self._sockets.append(live := await self.http.ws_connect("/v1/stream", params={"user": user, **query}))
        return live

    async def open(self, user="ann", **query):
        live = await self.connect(user, **query)
        assert (frame := await live.receive_json())["type"] == "ready", frame
        return live
