"""Requests and event streams that outlast a broken connection.

Each has a connection of its own. So none goes stale while a person thinks, nothing needs closing,
and one client serves any event loop.
"""

import json
import os
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from sureloop.client.errors import ClientError
from sureloop.client.retries import Retries
from sureloop.runtime.tls import https_trust, tls_failure

Json = dict[str, Any]
Token = str | Callable[[], str] | None

# The gateway sends a keep-alive every 15 seconds, so a longer silence is a dead connection.
_TIMEOUT = aiohttp.ClientTimeout(connect=10, sock_read=60)
_BROKEN = (aiohttp.ClientError, OSError)
_ENDINGS = ("RUN_FINISHED", "RUN_ERROR")


class Transport:
    def __init__(
        self,
        url: str,
        token: Token,
        retry_seconds: float,
        on_retry: Callable[[ClientError], None] | None,
        ca_file: str | Path | None,
    ) -> None:
        self.url = _checked(url)
        self._token, self._retry_seconds, self._on_retry = token, retry_seconds, on_retry
        self._trust = https_trust(Path(ca_file) if ca_file else None)
        self._has_answered = False
        if isinstance(token, str):
            _authorization(token)

    async def read(
        self,
        method: str,
        path: str,
        body: Json | Callable[[], aiohttp.FormData] | None = None,
        params: Mapping[str, Any] | None = None,
        *,
        repeatable: bool,
    ) -> bytes:
        retries = Retries(self._retry_seconds, self._on_retry, repeatable)
        while True:
            try:
                async with AsyncExitStack() as stack:
                    return await (await self._open(stack, method, path, body, params)).read()
            except (ClientError, *_BROKEN) as error:
                await self._wait(retries, error)

    async def events(self, thread: str, start: tuple[str, Json] | None) -> AsyncGenerator[Json, None]:
        """Each event of one run, once. `start` is an agent and its input, or None for the latest run.

        It uses no other generator: a loop that ends closes them all at once, and nested ones then clash.
        """
        retries = Retries(self._retry_seconds, self._on_retry, repeatable=True)
        last_id: str | None = None
        try:
            while True:
                try:
                    async with AsyncExitStack() as stack:
                        response, frames = await self._open_events(stack, thread, start, last_id), _Frames()
                        while chunk := await response.content.readany():
                            for id_, data in frames.feed(chunk):
                                retries.reset()
                                if not data:
                                    continue
                                event = self.parsed(data, "type")
                                if last_id is not None and event["type"] == "RUN_STARTED":
                                    raise _run_lost()
                                last_id, retries.in_doubt = id_, True
                                yield event
                                if event["type"] in _ENDINGS:
                                    return
                    raise self._connection_lost()
                except (ClientError, *_BROKEN) as error:
                    await self._wait(retries, error)
        except ClientError as error:
            error.thread, error.run_id = thread, start[1]["runId"] if start else None
            raise

    def parsed(self, data: bytes, *keys: str) -> Json:
        if (found := _object(data)) is None or not all(key in found for key in keys):
            raise self._not_sureloop("its answer is not the JSON that was expected")
        return found

    async def _open_events(
        self, stack: AsyncExitStack, thread: str, start: tuple[str, Json] | None, last_id: str | None
    ) -> aiohttp.ClientResponse:
        if start and last_id is None:
            # Safe to repeat: a run id that the server knows starts nothing.
            response = await self._open(stack, "POST", path_of("agents", start[0], "run"), start[1])
        else:
            headers = {"Last-Event-ID": last_id} if last_id else {}
            response = await self._open(stack, "GET", path_of("threads", thread, "events"), headers=headers)
        if response.status == 204:
            raise _run_lost()
        if response.content_type != "text/event-stream":
            raise self._not_sureloop("it sent something else in place of events")
        return response

    async def _open(
        self,
        stack: AsyncExitStack,
        method: str,
        path: str,
        body: Json | Callable[[], aiohttp.FormData] | None = None,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> aiohttp.ClientResponse:
        token = self._token() if callable(self._token) else self._token
        session = await stack.enter_async_context(aiohttp.ClientSession(timeout=_TIMEOUT))
        request = session.request(
            method,
            URL(self.url + path, encoded=True),
            params={name: _in_query(value) for name, value in (params or {}).items() if value is not None},
            headers={**_authorization(token or ""), **(headers or {})},
            data=body() if callable(body) else None,
            json=None if callable(body) else body,
            ssl=self._trust,
            # A redirect could take the token, or the user's words, to another server.
            allow_redirects=False,
        )
        response = await stack.enter_async_context(request)
        self._has_answered = True
        if response.status >= 300:
            raise self._refusal(response, _object(await response.read()) or {})
        return response

    async def _wait(self, retries: Retries, error: Exception) -> None:
        failure = error if isinstance(error, ClientError) else self._failure(error)
        # A wrong address is likelier than a restart, and should not take a minute to show.
        if failure.code == "unreachable" and not (self._has_answered or retries.in_doubt):
            raise failure from None
        await retries.wait(failure)

    def _failure(self, error: Exception) -> ClientError:
        if isinstance(error, aiohttp.ClientResponseError):
            return self._not_sureloop("it does not speak HTTP")
        if not isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return self._connection_lost()
        if cause := tls_failure(error):
            return ClientError(f"Cannot make a secure connection to {self.url}: {cause}", "tls_failed")
        why = os.strerror(error.errno) if (error.errno or 0) > 0 and error.errno else error.strerror
        return ClientError(f"Cannot reach Sureloop at {self.url} ({why or 'no answer'}).", "unreachable")

    def _refusal(self, response: aiohttp.ClientResponse, problem: Json) -> ClientError:
        said = f"it said {response.status} {response.reason}"
        if "code" in problem and "detail" in problem:
            error = ClientError(str(problem["detail"]), str(problem["code"]), field=problem.get("field"))
        elif response.status in (502, 503, 504):
            # A proxy, whose gateway is restarting. It may have passed the request on.
            error = ClientError(f"{self.url} has no answer from Sureloop: {said}.", "connection_lost")
        else:
            error = self._not_sureloop(said)
        error.status, error.retry_after = response.status, _seconds(response.headers.get("Retry-After", ""))
        return error

    def _connection_lost(self) -> ClientError:
        return ClientError(f"{self.url} did not finish its answer.", "connection_lost")

    def _not_sureloop(self, why: str) -> ClientError:
        return ClientError(f"{self.url} does not answer as Sureloop does: {why}.", "not_sureloop")


class _Frames:
    """Splits server-sent events. One may be of any size, and one that was cut short is never given."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._id = ""
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> list[tuple[str, bytes]]:
        """Each whole frame's id and data. A keep-alive has no data."""
        frames = []
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line, self._line = bytes(self._line + end).removesuffix(b"\r"), bytearray()
            name, _, value = line.partition(b":")
            if name == b"id":
                self._id = value.strip().decode(errors="replace")
            elif name == b"data":
                self._data.append(value)
            elif not line:
                frames.append((self._id, b"\n".join(self._data)))
                self._data = []
        self._line += rest
        return frames


def path_of(*parts: str) -> str:
    return "/v1/" + "/".join(quote(part, safe="", errors="replace") for part in parts)


def _run_lost() -> ClientError:
    return ClientError("The server no longer has this run: its thread was deleted or restored.", "run_lost")


def _checked(url: str) -> str:
    with suppress(ValueError):
        parts = URL(url if "://" in url else f"http://{url}")
        if parts.scheme in ("http", "https") and parts.host and parts.port and not parts.user:
            return str(parts.with_query(None).with_fragment(None)).rstrip("/")
    raise ValueError("url must be an address such as http://127.0.0.1:8000.")


def _authorization(token: str) -> dict[str, str]:
    token = token.strip().removeprefix("Bearer ")
    if not (token.isascii() and token.isprintable()):
        raise ValueError("token must be one line of ASCII, as `sureloop token USER` prints it.")
    return {"Authorization": f"Bearer {token}"} if token else {}


def _in_query(value: Any) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _seconds(retry_after: str) -> float | None:
    if retry_after.isascii() and retry_after.isdigit():
        return float(retry_after)
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None


def _object(data: bytes) -> Json | None:
    with suppress(ValueError):
        if isinstance(found := json.loads(data), dict):
            return found
    return None
