"""The gateway's HTTP API, with every failure as a sentence for a person."""

import asyncio
import json
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import quote

import httpx2

from sureloop.runtime.tls import new_context, tls_failure

Json = dict[str, Any]

RECONNECT_SECONDS = 60
# The gateway sends a keep-alive every 15 seconds, so a longer silence is a dead connection.
_TIMEOUT = httpx2.Timeout(60, connect=10)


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
        self._trust = new_context(None)

    async def agents(self) -> list[str]:
        listing = await self._json("GET", "/v1/agents")
        try:
            return [agent["name"] for agent in listing["agents"]]
        except (KeyError, TypeError):
            raise self._not_sureloop("its list of agents is not one") from None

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
                request = self._request("POST", f"/v1/agents/{quote(start[0], safe='')}/run", body=start[1])
            else:
                resume = {"Last-Event-ID": last_id} if last_id else None
                request = self._request("GET", _of_thread(thread, "events"), resume)
            try:
                async with request as response:
                    if response.status_code == 204:
                        return
                    # A snapshot of a long thread is one event, of any size.
                    async for frame in httpx2.EventSource(response, max_event_size=None):
                        last_id, dropped_at, event = frame.id, None, json.loads(frame.data)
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
        raise self._not_sureloop("its answer is not a JSON object")

    @asynccontextmanager
    async def _request(
        self,
        method: str,
        path: str,
        headers: Json | None = None,
        body: Json | None = None,
        params: Json | None = None,
    ) -> AsyncIterator[httpx2.Response]:
        headers = self._headers | (headers or {}) | ({"Content-Type": "application/json"} if body else {})
        content = json.dumps(body) if body else None
        # A connection each: one that was kept would go stale while a person thinks.
        try:
            async with (
                httpx2.AsyncClient(timeout=_TIMEOUT, verify=self._trust, trust_env=False) as http,
                http.stream(
                    method, self._url + path, headers=headers, content=content, params=params
                ) as response,
            ):
                if response.status_code >= 300:
                    raise await self._refusal(response)
                yield response
        except httpx2.SSEError:
            raise self._not_sureloop("it sent something else in place of events") from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            if cause := tls_failure(error):
                raise ChatError(f"Cannot make a secure connection to {self._url}: {cause}") from None
            why = _system_error_in(error)
            advice = "Start it with `sureloop dev`, or give its address with --url."
            raise Unavailable(f"Cannot reach Sureloop at {self._url}{why}. {advice}") from None
        except httpx2.RequestError:
            raise Unavailable(f"{self._url} did not finish its answer. Try again.", "dropped") from None

    async def _refusal(self, response: httpx2.Response) -> ChatError:
        problem = await _object(response)
        # A proxy answers these while the gateway behind it restarts.
        kind = Unavailable if response.status_code in (502, 503, 504) else ChatError
        if not ("code" in problem and "detail" in problem):
            return kind(str(self._not_sureloop(f"it said {response.status_code} {response.reason_phrase}")))
        message = f"{problem['detail']} ({problem['code']})"
        if response.status_code == 401:
            message += "\nGive a token with --token or SURELOOP_TOKEN. `sureloop token USER` makes one."
        return kind(message, problem["code"])

    def _not_sureloop(self, why: str) -> ChatError:
        return ChatError(f"{self._url} does not answer as Sureloop does: {why}. Check --url.")


def _checked(url: str) -> str:
    with suppress(ValueError, httpx2.InvalidURL):
        parts = httpx2.URL(url if "://" in url else f"http://{url}")
        port_fits = parts.port is None or 0 < parts.port < 65536
        if parts.scheme in ("http", "https") and parts.host and port_fits and not parts.username:
            return str(parts.copy_with(query=None, fragment=None)).rstrip("/")
    raise ChatError("--url must be an address such as http://127.0.0.1:8000.")


def _system_error_in(error: BaseException | None) -> str:
    """Such as " (Connection refused)". The client's own message says only that every attempt failed."""
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return f" ({os.strerror(error.errno)})"
    return _system_error_in(error.__cause__ or error.__context__) if error else ""


def _of_thread(thread: str, what: str) -> str:
    return f"/v1/threads/{quote(thread, safe='', errors='replace')}/{what}"


async def _object(response: httpx2.Response) -> Json:
    with suppress(ValueError):
        if isinstance(found := json.loads(await response.aread()), dict):
            return found
    return {}
