"""The gateway's HTTP API, with every failure as a sentence for a person."""

import asyncio
import json
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import quote, urlsplit

import aiohttp

Json = dict[str, Any]

RECONNECT_SECONDS = 60
# The gateway sends a keep-alive every 15 seconds, so a longer silence is a dead connection.
_TIMEOUT = aiohttp.ClientTimeout(connect=10, sock_read=60)


class ChatError(Exception):
    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


class Unavailable(ChatError):
    """The same request may work in a moment."""


class Api:
    def __init__(self, url: str, token: str | None) -> None:
        self._url = _checked(url)
        token = (token or "").strip().removeprefix("Bearer ")
        if not (token.isascii() and token.isprintable()):
            raise ChatError("The token must be one line of ASCII, as `sureloop token USER` prints it.")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    async def agents(self) -> list[str]:
        listing = await self._json("GET", "/v1/agents")
        try:
            return [agent["name"] for agent in listing["agents"]]
        except (KeyError, TypeError):
            raise self._stranger("its list of agents is not one") from None

    async def history(self, thread: str) -> Json | None:
        try:
            return await self._json("GET", _of_thread(thread, "history"))
        except ChatError as error:
            if error.code == "thread_not_found":
                return None
            raise

    async def cancel(self, thread: str, run_id: str | None = None) -> None:
        await self._json("POST", _of_thread(thread, "cancel"), params={"runId": run_id} if run_id else None)

    async def events(
        self, thread: str, start: tuple[str, Json] | None, on_drop: Callable[[], None]
    ) -> AsyncGenerator[Json, None]:
        """Each event of one run, once, however often the connection drops.

        `start` is an agent and its input. Without it, we follow the thread's current run.
        """
        last_id: str | None = None
        dropped_at: float | None = None
        while True:
            if start and last_id is None:
                # Safe to repeat: a run id that the server knows starts nothing.
                request = self._request("POST", f"/v1/agents/{quote(start[0], safe='')}/run", json=start[1])
            else:
                resume = {"Last-Event-ID": last_id} if last_id else None
                request = self._request("GET", _of_thread(thread, "events"), resume)
            try:
                async with request as response:
                    if response.status == 204:
                        return
                    if response.content_type != "text/event-stream":
                        raise self._stranger(f"it sent {response.content_type} in place of events")
                    async for event_id, event in _frames(response.content):
                        last_id, dropped_at = event_id, None
                        yield event
                        if event["type"] in ("RUN_FINISHED", "RUN_ERROR"):
                            return
            except Unavailable as error:
                # Nothing was accepted, so there is no run to wait for.
                if last_id is None and dropped_at is None and error.code != "dropped":
                    raise
            if dropped_at is None:
                dropped_at = time.monotonic()
                on_drop()
            elif time.monotonic() - dropped_at > RECONNECT_SECONDS:
                raise ChatError(f"Lost {self._url}. The run may go on: reopen the thread to see its outcome.")
            else:
                await asyncio.sleep(0.5)

    async def _json(self, method: str, path: str, **options: Any) -> Json:
        async with self._request(method, path, **options) as response:
            if found := await _object(response):
                return found
        raise self._stranger("its answer is not a JSON object")

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, headers: dict[str, str] | None = None, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        # A connection each: one that was kept would go stale while a person thinks.
        try:
            async with aiohttp.request(
                method,
                self._url + path,
                headers=self._headers | (headers or {}),
                timeout=_TIMEOUT,
                allow_redirects=False,
                **options,
            ) as response:
                if response.status >= 300:
                    raise await self._refusal(response)
                yield response
        except aiohttp.ClientSSLError as error:
            raise ChatError(f"Cannot make a secure connection to {self._url}: {error.os_error}") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            why = f" ({os.strerror(error.errno)})" if error.errno and error.errno > 0 else ""
            advice = "Start it with `sureloop dev`, or give its address with --url."
            raise Unavailable(f"Cannot reach Sureloop at {self._url}{why}. {advice}") from None
        except (aiohttp.ClientError, TimeoutError):
            raise Unavailable(f"{self._url} did not finish its answer. Try again.", "dropped") from None

    async def _refusal(self, response: aiohttp.ClientResponse) -> ChatError:
        problem = await _object(response)
        # A proxy answers these while the gateway behind it restarts.
        kind = Unavailable if response.status in (502, 503, 504) else ChatError
        if not ("code" in problem and "detail" in problem):
            return kind(str(self._stranger(f"it said {response.status} {response.reason}")))
        message = f"{problem['detail']} ({problem['code']})"
        if response.status == 401:
            message += "\nGive a token with --token or SURELOOP_TOKEN. `sureloop token USER` makes one."
        return kind(message, problem["code"])

    def _stranger(self, why: str) -> ChatError:
        return ChatError(f"{self._url} does not answer as Sureloop does: {why}. Check --url.")


def _checked(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
            return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"
    raise ChatError("--url must be an address such as http://127.0.0.1:8000.")


def _of_thread(thread: str, what: str) -> str:
    return f"/v1/threads/{quote(thread, safe='', errors='replace')}/{what}"


async def _object(response: aiohttp.ClientResponse) -> Json:
    with suppress(ValueError):
        if isinstance(found := json.loads(await response.read()), dict):
            return found
    return {}


async def _frames(stream: aiohttp.StreamReader) -> AsyncIterator[tuple[str, Json]]:
    """By chunks, because a snapshot is longer than aiohttp lets a line be. Half a frame is dropped."""
    unread = b""
    async for chunk in stream.iter_any():
        *frames, unread = (unread + chunk).split(b"\n\n")
        for frame in frames:
            fields = {
                name: value for name, _, value in (line.partition(b": ") for line in frame.split(b"\n"))
            }
            if b"data" in fields:
                yield fields[b"id"].decode(), json.loads(fields[b"data"])
