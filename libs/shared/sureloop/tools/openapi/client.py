"""Sending one request, at most once, and making a result of its response."""

import logging
import re
from dataclasses import dataclass
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
import webencodings
from yarl import URL

from sureloop.protocol.text import dump_json, parse_json, shorten
from sureloop.runtime.tls import is_local
from sureloop.tools.masks import Masks
from sureloop.tools.openapi.inputs import header_key
from sureloop.tools.openapi.requests import Request
from sureloop.tools.values import CutOff, File, NotRun, ToolError

logger = logging.getLogger(__name__)

MAX_RESPONSE_BYTES = 8 * 1024 * 1024
_MAX_REDIRECTS = 5
_NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
_TEXT = re.compile(r"text/.*|.*(json|xml|yaml|urlencoded).*")
_ACCEPT = {"Accept": "application/json, */*;q=0.5"}


@dataclass(frozen=True, repr=False)
class Response:
    status: int
    media_type: str
    charset: str | None
    location: str | None
    # None if it is too large.
    body: bytes | None


class Failed(Exception):
    """Its message is only the kind of error, since aiohttp's own quote the address and the headers."""

    def __init__(self, error: Exception) -> None:
        super().__init__(type(error).__name__)
        self.may_have_arrived = not isinstance(error, _NEVER_SENT)


async def call(
    base_url: str, request: Request, own: dict[str, str], masks: Masks, seconds: float
) -> Response:
    """`own` are the author's headers. Raises `NotRun` or `CutOff`."""
    base, _, fixed = str(URL(base_url)).partition("?")
    base, query = base.rstrip("/"), "&".join(filter(None, (request.query, fixed)))
    url = URL(f"{base}{request.path}{'?' if query else ''}{query}", encoded=True)
    headers = {header_key(it[0]): it for given in (_ACCEPT, request.headers, own) for it in given.items()}
    try:
        response = await send(request.method, url, dict(headers.values()), request.body, f"{base}/", seconds)
    except Failed as failure:
        logger.warning("A request to %s failed: %s", masks.hide_in_error(url.host), failure)
        raise (CutOff if failure.may_have_arrived else NotRun) from None
    if response.status >= 500:
        logger.warning("A request to %s failed: HTTP %d", masks.hide_in_error(url.host), response.status)
        raise CutOff
    return response


async def send(
    method: str,
    url: URL,
    headers: dict[str, str],
    body: bytes | None,
    within: str,
    connect_seconds: float,
    most_bytes: int = MAX_RESPONSE_BYTES,
) -> Response:
    """Only a GET follows redirects, and only to addresses that begin with `within`. Raises `Failed`."""
    host = url.host or ""
    # A session for each call: no cookie passes between users, and no write meets a stale connection.
    async with aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(connect=connect_seconds),
        middlewares=[_without_retry],
        # `trust_env` would also send the passwords in ~/.netrc.
        proxy=None if is_local(host) or proxy_bypass(host) else getproxies().get(url.scheme),
        max_field_size=64 * 1024,
    ) as session:
        try:
            for _ in range(_MAX_REDIRECTS + 1):
                async with session.request(
                    method, url, headers=headers, data=body, allow_redirects=False
                ) as got:
                    response = await _read(got, most_bytes)
                if not (method == "GET" and 300 <= response.status < 400 and response.location):
                    break
                if not str(url := url.join(URL(response.location))).startswith(within):
                    break
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise Failed(error) from None
    return response


async def _without_retry(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """After its own errors, aiohttp would send a PUT or a DELETE again."""
    try:
        return await handler(request)
    except (aiohttp.ClientError, OSError) as error:
        raise Failed(error) from None


async def _read(response: aiohttp.ClientResponse, most_bytes: int) -> Response:
    body = bytearray()
    while len(body) <= most_bytes and (chunk := await response.content.read(64 * 1024)):
        body += chunk
    media_type = response.content_type if "Content-Type" in response.headers else "text/plain"
    whole = bytes(body) if len(body) <= most_bytes else None
    return Response(response.status, media_type, response.charset, response.headers.get("Location"), whole)


def value_of(response: Response, masks: Masks, *, reads: bool) -> Any:
    """Raises `ToolError` for a refusal."""
    status = response.status
    if status >= 400:
        said = _content(response) if response.body else ""
        said = "" if isinstance(said, bytes) else masks.hide_in_error(said)
        raise ToolError(f"HTTP {status}. {said if isinstance(said, str) else dump_json(said)}".strip())
    location = (
        {"location": shorten(masks.hide_in_error(response.location), 2000)} if response.location else {}
    )
    # After a write, these two commonly point to what it has made.
    if status >= 300 and (reads or status not in (302, 303)):
        raise ToolError(
            f"HTTP {status}. The redirect was not followed. {location.get('location', '')}".strip()
        )
    if response.body is None:
        too_large = f"The response is over {MAX_RESPONSE_BYTES // 2**20} MiB, and was not read."
        if reads:
            raise ToolError(f"{too_large} Ask for less.")
        return {"status": status, "note": too_large}
    if status >= 300 or not response.body:
        return {"status": status, **location}
    content = masks.hide(_content(response))
    return File(content, masks.hide(response.media_type)) if isinstance(content, bytes) else content


def _content(response: Response) -> Any:
    """Data, text or bytes."""
    body = response.body or b""
    if not _TEXT.fullmatch(response.media_type):
        return body
    text, _ = webencodings.decode(body, webencodings.lookup(response.charset or "") or webencodings.UTF8)
    try:
        # Parsed first, since JSON may spell a secret with escapes.
        return parse_json(text) if "json" in response.media_type or text.startswith(("{", "[")) else text
    except ValueError:
        return text
