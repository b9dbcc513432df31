"""The asr service's client."""

import asyncio
import io
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import aiohttp

from sureloop.runtime.errors import Outage, SetupError
from sureloop.runtime.tls import https_trust
from sureloop.telemetry.tracing import trace_headers
from sureloop_gateway.body import Wire, validated
from sureloop_platform.http.problems import MEDIA_TYPE, Problem
from sureloop_platform.locales import Locale
from sureloop_platform.settings import Settings
from sureloop_platform.speech import MAX_AUDIO_SECONDS, Transcript

logger = logging.getLogger(__name__)

Upstream = aiohttp.ClientWebSocketResponse
_CONNECT_SECONDS = 3


class _Hint(Wire):
    language: Locale


def language_hint(given: Any, locale: str, within: str = "") -> str | None:
    """None has the language detected."""
    return None if given == "auto" else validated(_Hint, {"language": given or locale}, within).language


def no_asr(field: str | None = None) -> Problem:
    detail = "This server takes no speech. Its operator must set SURELOOP_ASR_URL."
    return Problem(422, "unsupported_content", detail, field=field)


class Asr:
    def __init__(self, url: str, settings: Settings) -> None:
        if settings.service_secret is None:
            raise SetupError("With SURELOOP_ASR_URL, set SURELOOP_SERVICE_SECRET as the asr service has it.")
        self._url = url.rstrip("/")
        self._session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {settings.service_secret.get_secret_value()}"},
            # The asr service caps sessions, and says so. A cap here would only make callers hang.
            connector=aiohttp.TCPConnector(limit=0, ssl=https_trust(settings.ca_file)),
            timeout=aiohttp.ClientTimeout(total=2 * MAX_AUDIO_SECONDS, sock_connect=_CONNECT_SECONDS),
        )

    async def transcribe(self, audio: bytes, user_id: str, language: str | None) -> Transcript:
        with _as_outage():
            async with self._session.post(
                f"{self._url}/v1/transcriptions",
                params=_query(user_id, language),
                data=io.BytesIO(audio),
                headers=trace_headers(),
            ) as response:
                if response.ok:
                    return Transcript.model_validate_json(await response.read())
                # Its 401 is about our own secret, and would make a client throw its good token away.
                if response.content_type != MEDIA_TYPE or response.status == 401:
                    raise Outage("Speech", f"it answered {response.status}")
                problem = await response.json(content_type=None)
        raise Problem(response.status, problem["code"], problem["detail"])

    @asynccontextmanager
    async def listen(self, user_id: str, language: str | None) -> AsyncIterator[Upstream]:
        with _as_outage():
            async with asyncio.timeout(2 * _CONNECT_SECONDS):
                socket = await self._session.ws_connect(
                    f"{self._url}/v1/stream",
                    params=_query(user_id, language),
                    headers=trace_headers(),
                    heartbeat=20,
                    timeout=aiohttp.ClientWSTimeout(ws_close=1),
                )
        async with socket:
            yield socket

    async def status(self) -> dict[str, Any]:
        with _as_outage():
            async with self._session.get(
                f"{self._url}/v1/status",
                timeout=aiohttp.ClientTimeout(_CONNECT_SECONDS),
                raise_for_status=True,
            ) as response:
                return dict(await response.json())

    async def close(self) -> None:
        await self._session.close()


def _query(user_id: str, language: str | None) -> dict[str, str]:
    return {"user": user_id} | ({"language": language} if language else {})


@contextmanager
def _as_outage() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, TimeoutError) as error:
        logger.warning("The asr service did not answer: %s", str(error).partition("?")[0] or "timeout")
        raise Outage("Speech", type(error).__name__) from error
