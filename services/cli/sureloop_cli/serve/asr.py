"""Starting the asr service, by itself or inside `sureloop dev`."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from sureloop.bus import open_bus
from sureloop.process import listen
from sureloop.runtime.errors import SetupError
from sureloop.storage import Storage
from sureloop_asr.service import serve_asr
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings

logger = logging.getLogger(__name__)


@asynccontextmanager
async def embedded_asr(
    settings: Settings, ports: Ports, say: Callable[[str], None]
) -> AsyncIterator[Settings]:
    """Gives the settings with which the gateway reaches it."""
    if settings.asr_url:
        yield settings
        return
    with listen("127.0.0.1", 0) as listener:
        async with serve_asr(ports.bus, ports.storage, settings, listener, say):
            yield settings.model_copy(update={"asr_url": f"http://127.0.0.1:{listener.getsockname()[1]}"})


@asynccontextmanager
async def separate_asr(settings: Settings, host: str, port: int) -> AsyncIterator[None]:
    if not (settings.kafka_servers and settings.service_secret):
        raise SetupError(
            "The asr service needs SURELOOP_KAFKA_SERVERS and SURELOOP_SERVICE_SECRET. "
            "To run without them, use: sureloop dev"
        )
    listen(host, port).close()
    async with AsyncExitStack() as stack:
        storage = None
        if settings.storage_url:
            storage = Storage(
                settings.storage_url, settings.service_secret.get_secret_value(), settings.ca_file
            )
            stack.push_async_callback(storage.close)
        else:
            logger.warning("SURELOOP_STORAGE_URL is not set, so voice messages cannot be transcribed.")
        bus = await stack.enter_async_context(open_bus(settings))
        await stack.enter_async_context(serve_asr(bus, storage, settings, listen(host, port), logger.info))
        logger.info("The asr service is serving on %s:%s", host, port)
        yield
