"""How an event reaches its handler, on any bus: order, retries and dead letters."""

import asyncio
import base64
import hashlib
import logging
import time
from typing import Generic

from opentelemetry.trace import SpanKind
from pydantic import ValidationError

from sureloop.bus.port import Bus, Handler, Undeliverable
from sureloop.protocol.events import EventAbandoned
from sureloop.protocol.text import clean_text, shorten
from sureloop.protocol.topics import DEAD_LETTERS, E, Topic
from sureloop.runtime.errors import Forbidden, wait_out
from sureloop.runtime.tasks import Tasks
from sureloop.telemetry import metrics, tracing
from sureloop.telemetry.logs import about

logger = logging.getLogger(__name__)

_TRIES = 3
# In base64 this still fits Kafka's default limit of 1 MiB, and every event that we write fits whole.
_KEPT_BYTES = 700 * 1024


class Delivery(Generic[E]):
    """Handles events with one key in order, and those with different keys at the same time."""

    def __init__(self, bus: Bus, topic: Topic[E], handler: Handler[E], label: str | None = None) -> None:
        """`label` stands for the topic's name in metrics, traces and logs."""
        self._bus = bus
        self._topic = topic
        self._handler = handler
        self._tasks = Tasks()
        self.topic_name = label or topic.name
        self._dead_letters = metrics.DEAD_LETTERS.labels(self.topic_name)
        self._latest: dict[str, asyncio.Task[None]] = {}

    def __len__(self) -> int:
        return len(self._tasks)

    def submit(self, key: str, body: bytes) -> asyncio.Task[None]:
        """The task ends normally once the event is handled or dead-lettered."""
        self._latest[key] = self._tasks.spawn(self._deliver(key, body, self._latest.get(key)))
        return self._latest[key]

    async def close(self) -> None:
        await self._tasks.close(grace=1)

    async def _deliver(self, key: str, body: bytes, previous: asyncio.Task[None] | None) -> None:
        try:
            if previous:
                await asyncio.wait([previous])
            if reason := await self._handle(body):
                await self._abandon(key, body, reason)
        finally:
            if self._latest.get(key) is asyncio.current_task():
                del self._latest[key]

    async def _handle(self, body: bytes) -> str | None:
        try:
            event = self._topic.events.validate_json(body)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            return f"Unreadable at {'.'.join(map(str, error['loc'])) or 'the top'}: {error['msg']}"
        name = self.topic_name
        with (
            about(*map(vars(event).get, ("thread", "run_id", "traceparent"))),
            tracing.span(f"process {name}", SpanKind.CONSUMER, self._bus.attributes(name, "process")),
        ):
            return await self._keep_trying(event)

    async def _keep_trying(self, event: E) -> str | None:
        for tried in range(_TRIES):
            if tried:
                await asyncio.sleep(0.1 * tried)
            try:
                await wait_out(lambda: self._handler(event))
            except Undeliverable as refusal:
                return str(refusal)
            except (Exception, asyncio.CancelledError) as error:
                # A handler that only awaited something cancelled has failed like any other.
                if (
                    isinstance(error, asyncio.CancelledError)
                    and (task := asyncio.current_task())
                    and task.cancelling()
                ):
                    raise
                logger.exception("Handling an event on %s failed", self.topic_name)
                failure = type(error).__name__
            else:
                return None
        return f"Its handler failed {_TRIES} times, last with {failure}"

    async def _abandon(self, key: str, body: bytes, reason: str) -> None:
        letter = EventAbandoned(
            id=hashlib.sha256(self._topic.name.encode() + body).hexdigest()[:12],
            topic=self._topic.name,
            key=shorten(key, 200),
            reason=clean_text(shorten(reason, 500)),
            body_base64=base64.b64encode(body[:_KEPT_BYTES]).decode(),
            truncated=len(body) > _KEPT_BYTES,
            at=time.time(),
        )
        self._dead_letters.inc()
        logger.error("Dead letter %s from %s: %s", letter.id, self.topic_name, letter.reason)
        try:
            await wait_out(
                lambda: self._bus.send(DEAD_LETTERS.name, letter.id, letter.model_dump_json().encode())
            )
        except Forbidden:
            # A tool team may not: it could plant a request there, for an operator to replay.
            logger.error("Dead letter %s is dropped, because we may not write dead letters.", letter.id)
