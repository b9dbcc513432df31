"""Calls the providers whose formats we write ourselves, at a fraction of litellm's cost."""

import json
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from pydantic_core import to_json

from sureloop_agent_loop.models.anthropic import HEADERS, anthropic_body
from sureloop_agent_loop.models.assembly import assemble
from sureloop_agent_loop.models.endpoints import Endpoint, endpoint_for
from sureloop_agent_loop.models.faults import http_error
from sureloop_agent_loop.models.gemini import gemini_body
from sureloop_agent_loop.models.meter import metered
from sureloop_agent_loop.models.port import NO_KEY, Chunk, Json, ModelError, ModelRequest
from sureloop_agent_loop.models.responses import responses_body
from sureloop_agent_loop.models.sse import read_chunks

_CONNECT_SECONDS = 10


class DirectAdapter:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._proxies: dict[str, str | None] = {}

    def stream(self, request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        return assemble(self._chunks(request), request)

    async def close(self) -> None:
        if self._session is not None:
            session, self._session = self._session, None
            await session.close()

    async def _chunks(self, request: ModelRequest) -> AsyncGenerator[list[Json], None]:
        async with await self._post(request) as response:
            body = metered(response.content.iter_any(), response.status)
            try:
                if response.status != 200:
                    raise http_error(response.status, await _error_text(body), response.headers)
                async with aclosing(read_chunks(body)) as batches:
                    async for chunks in batches:
                        yield chunks
            except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
                raise ModelError("cut", f"the connection broke during the reply: {error}") from error

    async def _post(self, request: ModelRequest) -> aiohttp.ClientResponse:
        endpoint = endpoint_for(request)
        url, body, headers = _in_its_format(request, endpoint)
        try:
            return await self._open_session().post(
                url,
                data=aiohttp.BytesPayload(_encoded(body)),
                headers={"Content-Type": "application/json"} | headers | endpoint.headers,
                proxy=self._proxy_for(endpoint.base_url),
                allow_redirects=False,
            )
        except (ValueError, TypeError, aiohttp.NonHttpUrlClientError) as error:
            advice = "Check the base URL, the key and the parameters."
            raise ModelError("rejected", f"the request could not be sent. {advice} {error}") from error
        except (aiohttp.ClientError, OSError) as error:
            raise ModelError("unreachable", f"the provider could not be reached: {error}") from error

    def _open_session(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                # The worker limits model calls. A queue in here would look like a silent provider.
                connector=aiohttp.TCPConnector(limit=0),
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        return self._session

    def _proxy_for(self, base_url: str) -> str | None:
        # aiohttp's `trust_env` would look this up, and read ~/.netrc, in a thread on every request.
        if base_url not in self._proxies:
            url, proxies = urlsplit(base_url), getproxies()
            proxy = None if proxy_bypass(url.netloc) else proxies.get(url.scheme) or proxies.get("all")
            self._proxies[base_url] = f"http://{proxy}" if proxy and "://" not in proxy else proxy
        return self._proxies[base_url]


def _in_its_format(request: ModelRequest, endpoint: Endpoint) -> tuple[str, Json, dict[str, str]]:
    """The address, the body and the headers."""
    base, key, named = endpoint.base_url, endpoint.api_key, {"model": endpoint.model}
    bearer = {"Authorization": f"Bearer {key}"} if key else {}
    match request.traits.wire:
        case "anthropic":
            url, headers = (
                f"{base.removesuffix('/v1/messages')}/v1/messages",
                HEADERS | {"x-api-key": key or NO_KEY},
            )
            return url, anthropic_body(request, endpoint.options) | named, headers
        case "gemini":
            url = f"{base}/models/{endpoint.model}:streamGenerateContent?alt=sse"
            return url, gemini_body(request, endpoint.options), {"x-goog-api-key": key or NO_KEY}
        case "responses":
            return f"{base}/responses", responses_body(request, endpoint.options) | named, bearer
        case _:
            return f"{base}/chat/completions", _chat_body(request, endpoint.options) | named, bearer


def _chat_body(request: ModelRequest, options: Json) -> Json:
    body = {**options, "messages": list(request.messages), "stream": request.traits.streams}
    if request.traits.streams and "stream_options" not in request.traits.refuses:
        body["stream_options"] = {"include_usage": True}
    return body | ({"tools": list(request.tools)} if request.tools else {})


def _encoded(body: Json) -> bytes:
    try:
        return to_json(body)
    except ValueError:
        # Three times slower, but it can write half a surrogate pair.
        return json.dumps(body).encode()


async def _error_text(body: AsyncIterable[bytes]) -> str:
    try:
        return b"".join([block async for block in body]).decode(errors="replace")
    except aiohttp.ClientError:
        return ""  # The status says enough.
