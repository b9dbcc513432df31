"""JSON over HTTP, with pacing and bounded retries. No body or exception of the provider's leaves here."""

import asyncio
import json
import logging
import random
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from pydantic import SecretStr

from ..settings import Settings
from .allowance import Allowance
from .errors import Answered, NotPermitted, Persisting, ProviderError, Refused, ShutOut, unrecognised

logger = logging.getLogger(__name__)

_RETRIES = 3
_MAX_BODY_BYTES = 32 * 1024 * 1024
_MAX_PAUSE_SECONDS = 60
_ASKS_FOR_RETRY = re.compile(r"retry|try again|重试|\\u91cd\\u8bd5", re.IGNORECASE)
_LASTING: dict[int, tuple[type[ProviderError], str]] = {
    400: (Refused, "refused the request"),
    401: (ShutOut, "rejected the API key, which the operator must replace"),
    402: (ShutOut, "says that the account's balance is used up, so the operator must top it up"),
    403: (NotPermitted, "says that the key lacks permission or quota for this endpoint"),
    404: (Answered, "has no such endpoint or item"),
    410: (Answered, "no longer has this endpoint or item"),
    422: (Refused, "refused the parameters"),
}


@dataclass(frozen=True)
class _Passing:
    what: str
    retry_after: float = 0
    # What it is raised as, if it does not pass.
    error: type[ProviderError] = ProviderError
    unanswered: bool = False


class Client:
    def __init__(
        self,
        name: str,
        session: aiohttp.ClientSession,
        key: SecretStr | None,
        settings: Settings,
        *,
        billed: bool,
    ) -> None:
        self._name = name
        self._session = session
        self._key = key
        self._settings = settings
        self._billed = billed
        self._turnstile = asyncio.Lock()
        self._next_start = 0.0

    async def request(
        self, allowance: Allowance, method: str, url: str, *, hurried: bool = False, **options: Any
    ) -> Any:
        """A `hurried` caller has another way to ask, so it waits less, and not twice."""
        seconds = self._settings.request_seconds / (3 if hurried else 1)
        async with allowance.slots:
            tries = 0
            while isinstance(reply := await self._try(allowance, method, url, seconds, options), _Passing):
                backoff = self._settings.backoff_seconds * 2**tries * random.uniform(0.5, 1)
                tries, delay = tries + 1, max(reply.retry_after, backoff)
                if tries > _RETRIES or delay >= allowance.seconds_left or (hurried and reply.unanswered):
                    raise reply.error(f"{self._name} is unavailable: {reply.what}. Tries: {tries}.")
                await asyncio.sleep(delay)
            return reply

    async def _try(
        self, allowance: Allowance, method: str, url: str, seconds: float, options: dict[str, Any]
    ) -> Any:
        await self._wait_for_turn(allowance)
        if allowance.shut_out:
            raise allowance.shut_out
        if self._billed:
            await allowance.charge()
        reply, free = await self._send(method, url, min(seconds, allowance.seconds_left), options)
        # Or an outage would spend the budget, which excuses a run from searching.
        if free and self._billed:
            await allowance.refund()
        if isinstance(reply, ShutOut | NotPermitted):
            # The model is told too, but only the operator can mend the account.
            logger.error("%s", reply)
        if isinstance(reply, ShutOut):
            allowance.shut_out = reply
        if isinstance(reply, ProviderError):
            raise reply
        return reply

    async def _wait_for_turn(self, allowance: Allowance) -> None:
        try:
            async with asyncio.timeout(allowance.seconds_left - 1), self._turnstile:
                while (wait := self._next_start - time.monotonic()) > 0:  # noqa: ASYNC110
                    await asyncio.sleep(wait)
                self._next_start = time.monotonic() + 1 / self._settings.requests_per_second
            if allowance.seconds_left > 1:
                return
        except TimeoutError:
            pass
        raise ProviderError(f"This call ran out of time waiting for {self._name}. Call again for the rest.")

    async def _send(self, method: str, url: str, seconds: float, options: dict[str, Any]) -> tuple[Any, bool]:
        """The reply's JSON or what went wrong, and whether the provider cannot have billed it."""
        key = self._key.get_secret_value() if self._key else None
        try:
            async with (
                asyncio.timeout(seconds),
                self._session.request(
                    method,
                    url,
                    headers={"Authorization": f"Bearer {key}"} if key else {},
                    allow_redirects=False,
                    **options,
                ) as response,
            ):
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > _MAX_BODY_BYTES:
                        raise unrecognised(self._name, "a reply of over 32 MiB")
        except aiohttp.ClientConnectorError:
            return _Passing("no connection"), True
        except TimeoutError:
            return _Passing(f"no answer in {seconds:.3g} seconds", unanswered=True), False
        except aiohttp.ClientError:
            return _Passing("the connection broke", unanswered=True), False
        text = body.decode("utf-8-sig", errors="replace")
        reply = self._read(response.status, text.replace(key, "[key]") if key else text, response.headers)
        return reply, response.status >= 300

    def _read(self, status: int, text: str, headers: Any) -> Any:
        if status == 200:
            try:
                reply = json.loads(text)
            except (ValueError, RecursionError):
                # Such as a proxy's error page.
                return _Passing("its reply is not JSON")
            code = reply.get("code") if isinstance(reply, dict) else None
            if not (isinstance(code, int) and 400 <= code < 600):
                return reply
            status = code
        if status in (408, 429) or status >= 500 or (status == 400 and _ASKS_FOR_RETRY.search(text)):
            retry_after = _seconds(headers.get("Retry-After", ""))
            if status == 429:
                retry_after = retry_after or _seconds_to_reset(headers.get("X-RateLimit-Reset", ""))
                # The limit is the key's, so every other request waits too.
                pause = min(retry_after, _MAX_PAUSE_SECONDS)
                self._next_start = max(self._next_start, time.monotonic() + pause)
            return _Passing(f"HTTP {status}", retry_after, Persisting if status == 400 else ProviderError)
        kind, what = _LASTING.get(status, (ProviderError, "gave an unexpected answer"))
        return kind(f"{self._name} {what} (HTTP {status}).")


def _seconds_to_reset(reset: str) -> float:
    """The header holds either a number of seconds or a Unix time."""
    seconds = _seconds(reset)
    return max(0, seconds - time.time()) if seconds > 10**9 else seconds


def _seconds(retry_after: str) -> float:
    if re.fullmatch(r"\d{1,10}(\.\d+)?", retry_after.strip(), re.ASCII):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0
