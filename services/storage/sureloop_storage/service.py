"""Wires storage up and serves it."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import uvicorn
from fastapi import FastAPI

from sureloop.database import Database
from sureloop.settings import Settings, SetupError
from sureloop.tasks import Tasks
from sureloop_storage.callers import Authenticator
from sureloop_storage.files import Files
from sureloop_storage.images import ImagePool
from sureloop_storage.objects import Objects
from sureloop_storage.problems import answer_errors_with_problems
from sureloop_storage.routes import Parts, router

_SWEEP_SECONDS = 30


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The process owns its signals, since other services may share it."""
        yield


@asynccontextmanager
async def serve_storage(
    database: Database, objects: Objects, settings: Settings, listener: socket.socket
) -> AsyncIterator[None]:
    if not settings.service_secret:
        raise SetupError("Storage needs SURELOOP_SERVICE_SECRET, the same as the gateway and the agent loop.")
    authenticator = Authenticator(settings.service_secret.get_secret_value())
    files = Files(database, objects, settings.upload_seconds)
    async with AsyncExitStack() as stack:
        images = ImagePool(settings.image_pixels)
        stack.push_async_callback(images.close)
        janitor = Tasks()
        janitor.repeat(min(_SWEEP_SECONDS, settings.upload_seconds), files.sweep)
        stack.push_async_callback(janitor.close)

        app = FastAPI(openapi_url=None, redirect_slashes=False)
        app.state.parts = Parts(database, objects, files, images, authenticator)
        app.include_router(router)
        answer_errors_with_problems(app)
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            # Longer than callers keep an idle connection, so that we never close one as it is reused.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=max(1, round(settings.drain_seconds)),
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit = True
            await serving
