"""Wires storage up and serves it."""

import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from fastapi import FastAPI

from sureloop.database.engine import Database
from sureloop.runtime.errors import SetupError
from sureloop.runtime.tasks import Tasks
from sureloop_platform.http.serving import NO_TELEMETRY, serve_app
from sureloop_platform.settings import Settings
from sureloop_storage.callers import Authenticator
from sureloop_storage.files import Files
from sureloop_storage.images import ImagePool
from sureloop_storage.objects import Objects
from sureloop_storage.problems import answer_errors_with_problems
from sureloop_storage.routes import Parts, router
from sureloop_storage.views import Views

_SWEEP_SECONDS = 30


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
        views = Views(files, images)
        janitor = Tasks()
        janitor.repeat(_SWEEP_SECONDS, views.sweep)
        janitor.repeat(min(_SWEEP_SECONDS, settings.upload_seconds), files.sweep)
        stack.push_async_callback(janitor.close)

        app = FastAPI(openapi_url=None, redirect_slashes=False, telemetry=NO_TELEMETRY)
        app.state.parts = Parts(database, objects, files, images, views, authenticator)
        app.include_router(router)
        answer_errors_with_problems(app)
        async with serve_app(app, listener, settings.drain_seconds, "storage"):
            yield
