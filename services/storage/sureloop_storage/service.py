"""Wires storage up and serves it."""

import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from sureloop.database.engine import Database
from sureloop.runtime.errors import SetupError
from sureloop.runtime.tasks import Tasks
from sureloop.telemetry.health import Health
from sureloop_platform.http.serving import new_app, serve_app
from sureloop_platform.settings import Settings
from sureloop_storage.callers import Authenticator
from sureloop_storage.decoders.pool import Decoders
from sureloop_storage.files import Files
from sureloop_storage.objects import Objects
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
        stack.push_async_callback(objects.close)
        decoders = Decoders(settings.image_pixels)
        stack.push_async_callback(decoders.close)
        views = Views(files, decoders)
        sweeps = Tasks()
        sweeps.repeat(_SWEEP_SECONDS, views.sweep)
        sweeps.repeat(min(_SWEEP_SECONDS, settings.upload_seconds), files.sweep)
        stack.push_async_callback(sweeps.close)
        health = await stack.enter_async_context(Health())
        await health.need("database", database.check)
        await health.need("object store", objects.check)

        app = new_app("storage", router, openapi_url=None)
        app.state.parts = Parts(health, files, decoders, views, authenticator)
        async with serve_app(app, listener, settings.drain_seconds, "storage"):
            yield
