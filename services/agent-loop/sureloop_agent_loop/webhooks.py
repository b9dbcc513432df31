"""Delivers the outbox, as Standard Webhooks. Every replica does, and no run waits for it."""

import asyncio
import json
import logging
import time
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import aiohttp
from standardwebhooks import Webhook

from sureloop.database.engine import Database
from sureloop.protocol.text import dump_json
from sureloop.runtime import clock
from sureloop.runtime.errors import Outage, SetupError, answering_within
from sureloop.runtime.tasks import Tasks, attempt
from sureloop.runtime.tls import https_trust
from sureloop_platform import metrics
from sureloop_platform.locales import iso_time
from sureloop_platform.outbox import Outbox, Outgoing
from sureloop_platform.settings import Settings
from sureloop_platform.users.ids import subject_of, tenant_of
from sureloop_platform.users.tenancy import gateways_tenancy

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_GATHER_SECONDS = 0.1
_AT_ONCE = 32
_TIMEOUT_SECONDS = 15
_CLAIM_SECONDS = _TIMEOUT_SECONDS + 10
_LONGEST_PAUSE_SECONDS = 3600
_LONGEST_ASKED_SECONDS = 86_400
_EXPIRY_SECONDS = 60
_REMINDER_SECONDS = 60


class _Tried(NamedTuple):
    # None if it is delivered, or given up.
    again_at: float | None
    is_delivered: bool = False


def pause_after(failed: Outgoing, retry_after: str = "") -> float:
    """It doubles from a second. Its jitter keeps those that failed together from coming back together."""
    jitter = 0.75 + zlib.crc32(f"{failed.tries} {failed.id}".encode()) / 2**33
    ours: float = jitter * min(2 ** min(failed.tries - 1, 20), _LONGEST_PAUSE_SECONDS)
    asked = 0.0
    with suppress(ValueError, OverflowError):
        is_date = not retry_after.isdecimal()
        asked = parsedate_to_datetime(retry_after).timestamp() - clock.now() if is_date else int(retry_after)
    return max(ours, min(asked, _LONGEST_ASKED_SECONDS))


class Deliveries:
    def __init__(self, database: Database, settings: Settings) -> None:
        if settings.webhook_url and (fault := settings.fault_in_webhook_secret()):
            raise SetupError(" ".join(fault))
        self._database = database
        self._settings = settings
        self._url = settings.webhook_url or ""
        secrets = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
        self._signers = [Webhook(secret) for secret in secrets.split()]
        self._outbox = Outbox(database)
        self._chores, self._requests = Tasks(), Tasks()
        self._sending: dict[Outgoing, asyncio.Task[_Tried]] = {}
        self._session: aiohttp.ClientSession | None = None
        self._remind_at = 0.0

    def start(self) -> None:
        # Also without an address, since rows may be left from when there was one.
        self._chores.repeat(_EXPIRY_SECONDS, self.give_up_old)
        # Prometheus sees no increase in a counter that is born at 1.
        for result in ("delivered", "failed", "given_up"):
            metrics.WEBHOOKS.labels(result)
        if self._url:
            self._session = aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(_TIMEOUT_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                trust_env=True,
            )
            self._chores.repeat(_POLL_SECONDS, self._deliver_due)

    async def stop(self) -> None:
        await self._chores.close()
        await self._requests.close(grace=1)
        with suppress(Outage):
            async with answering_within(2, "The database"):
                await self._settle()
        if self._session:
            await self._session.close()

    async def give_up_old(self) -> None:
        while kinds := await self._outbox.expire():
            metrics.WEBHOOKS.labels("given_up").inc(len(kinds))
            logger.error("Gave up %d webhooks that were not delivered within three days.", len(kinds))
            if "user.erased" in kinds:
                await self._database.scrub()

    async def _deliver_due(self) -> None:
        """It rests when all that ended have failed, so a receiver that is down gets few requests."""
        while True:
            room = _AT_ONCE - len(self._sending)
            if room and (due := await self._outbox.claim(room, _CLAIM_SECONDS)):
                tenancy = await gateways_tenancy(self._database, self._settings)
                for it in due:
                    self._sending[it] = self._requests.spawn(self._try(it, tenancy.default_tenant))
            await self._requests.wait(_GATHER_SECONDS)
            delivered = await self._settle()
            if not (any(delivered) if delivered else self._sending):
                return

    async def _settle(self) -> list[bool]:
        """Stores what came of the requests that have ended, all at once. Gives whether each was delivered."""
        ended = {it: _result_of(task) for it, task in self._sending.items() if task.done()}
        if not ended:
            return []
        over = [it for it, tried in ended.items() if tried.again_at is None]
        again_at = {it.id: tried.again_at for it, tried in ended.items() if tried.again_at is not None}
        await self._outbox.settle([it.id for it in over], again_at)
        for it in ended:
            del self._sending[it]
        if any(it.kind == "user.erased" for it in over):
            # It was the last row to name them.
            await self._database.scrub()
        return [tried.is_delivered for tried in ended.values()]

    async def _try(self, it: Outgoing, default_tenant: str | None) -> _Tried:
        # Or a late one could put the user back into the receiver's own records.
        if it.kind == "user.erased" and await attempt(self._outbox.has_earlier(it)):
            return _Tried(clock.now() + pause_after(it))
        try:
            status, retry_after = await self._post(it, default_tenant)
            failure = f"the status {status}"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # Its text may quote the address, which may hold a secret.
            status, retry_after, failure = 0, "", type(error).__name__
        if 200 <= status < 300:
            metrics.WEBHOOKS.labels("delivered").inc()
            return _Tried(None, is_delivered=True)
        if status == 410:
            metrics.WEBHOOKS.labels("given_up").inc()
            logger.error("Gave up the webhook %s (%s), since its receiver answered 410.", it.id, it.kind)
            return _Tried(None)
        metrics.WEBHOOKS.labels("failed").inc()
        if time.monotonic() >= self._remind_at:
            self._remind_at = time.monotonic() + _REMINDER_SECONDS
            logger.warning(
                "The webhook %s (%s) failed with %s. It will be sent again.", it.id, it.kind, failure
            )
        return _Tried(clock.now() + pause_after(it, retry_after))

    async def _post(self, it: Outgoing, default_tenant: str | None) -> tuple[int, str]:
        assert self._session is not None
        whose = {"sub": subject_of(it.user_id), "tenant": tenant_of(it.user_id) or default_tenant}
        data = whose | json.loads(it.details)
        body = dump_json({"type": it.kind, "timestamp": iso_time(it.at), "data": data}).encode()
        now = datetime.fromtimestamp(int(clock.now()), UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": it.id,
            "webhook-timestamp": f"{now.timestamp():.0f}",
            "webhook-signature": " ".join(signer.sign(it.id, now, body) for signer in self._signers),
        }
        trust = https_trust(self._settings.ca_file)
        # The answer's body is never read, so it can be neither large nor slow.
        async with self._session.post(
            self._url, data=body, headers=headers, allow_redirects=False, ssl=trust
        ) as answer:
            return answer.status, answer.headers.get("Retry-After", "").strip()


def _result_of(task: asyncio.Task[_Tried]) -> _Tried:
    """One that a stop has cut off is another replica's at once."""
    if task.cancelled():
        return _Tried(clock.now())
    return _Tried(clock.now() + _CLAIM_SECONDS) if task.exception() else task.result()
