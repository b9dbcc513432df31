"""Starting the storage service, by itself or inside `sureloop dev`."""

import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from pydantic import SecretStr

from sureloop.database.engine import Database
from sureloop.process import listen
from sureloop.runtime.errors import wait_out
from sureloop_platform.db.migrate import require_platform
from sureloop_platform.settings import Settings
from sureloop_storage.objects import create_objects
from sureloop_storage.service import serve_storage


@asynccontextmanager
async def open_storage(
    settings: Settings, database_url: str, folder: Path | None, listener: socket.socket
) -> AsyncIterator[None]:
    objects = create_objects(settings, folder)
    async with Database(database_url) as database:
        await wait_out(partial(require_platform, database))
        if folder:
            await wait_out(objects.prepare)
        async with serve_storage(database, objects, settings, listener):
            yield


@asynccontextmanager
async def embedded_storage(settings: Settings, database_url: str, data: Path) -> AsyncIterator[Settings]:
    """Gives the settings with which the other services reach it."""
    if settings.storage_url:
        yield settings
        return
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        secret = settings.service_secret or SecretStr(kept_secret(data))
        settings = settings.model_copy(update={"storage_url": url, "service_secret": secret})
        async with open_storage(settings, database_url, data / "files", listener):
            yield settings


def kept_secret(data: Path) -> str:
    """Kept, so that signed links outlive a restart."""
    path = data / "service-secret"
    path.touch(mode=0o600)
    if not path.read_text():
        path.write_text(secrets.token_urlsafe(32))
    return path.read_text()
