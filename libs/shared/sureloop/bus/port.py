from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, Generic

from opentelemetry.trace import SpanKind

from sureloop.protocol.events import MAX_EVENT_BYTES, Event
from sureloop.protocol.topics import E, Topic
from sureloop.runtime.errors import Check, SetupError
from sureloop.telemetry import tracing

Handler = Callable[[E], Awaitable[None]]
Unsubscribe = Callable[[], Awaitable[None]]
ManifestHandler = Callable[[str, bytes], None]


class EventTooLarge(ValueError):
    pass


class Undeliverable(Exception):
    """Raised by a handler, so that its event becomes a dead letter at once, with this as the reason."""


@dataclass(frozen=True)
class Foreign(Generic[E]):
    """Another system's topic, which we only read."""

    # It has no prefix of ours.
    name: str
    group: str
    # Makes a key and an event of a record's id and value. Dead letters are replayed to `replay_to`.
    as_event: Callable[[str, bytes], tuple[str, E]]
    replay_to: Topic[E]


class Bus(ABC):
    """Delivers each event at least once, and in order for its key. Failures raise `Outage`."""

    system = "kafka"

    async def publish(self, topic: Topic[E], key: str, event: E) -> None:
        if not (tracing.is_on() and isinstance(event, Event) and event.traceparent):
            await self._publish(topic, key, event)
            return
        current = tracing.current_traceparent()
        within = tracing.trace_id(current) == tracing.trace_id(event.traceparent)
        with (
            tracing.continuing(current if within else event.traceparent),
            tracing.span(f"send {topic.name}", SpanKind.PRODUCER, self.attributes(topic.name, "send")),
        ):
            await self._publish(
                topic, key, event.model_copy(update={"traceparent": tracing.current_traceparent()})
            )

    def attributes(self, topic_name: str, operation: str) -> tracing.Attributes:
        return {
            "messaging.system": self.system,
            "messaging.destination.name": topic_name,
            "messaging.operation.name": operation,
            "messaging.operation.type": operation,
        }

    async def _publish(self, topic: Topic[E], key: str, event: E) -> None:
        body = topic.events.dump_json(event)
        if len(body) > MAX_EVENT_BYTES:
            raise EventTooLarge(f"An event on {topic.name} takes {len(body)} bytes of {MAX_EVENT_BYTES}")
        await self.send(topic.name, key, body)

    @abstractmethod
    async def send(self, topic_name: str, key: str, body: bytes) -> None: ...

    @abstractmethod
    async def subscribe(
        self, topic: Topic[E], group: str, handler: Handler[E], while_able: Check | None = None
    ) -> Unsubscribe:
        """Share the topic's events with the group's other members, who get all while `while_able` fails."""

    async def follow(self, foreign: Foreign[E], handler: Handler[E], while_able: Check) -> Unsubscribe:
        """Like `subscribe`, once the topic exists. A new group gets only what is written from now on."""
        raise SetupError("there is no Kafka. Set SURELOOP_KAFKA_SERVERS")

    @abstractmethod
    async def watch_manifests(self, handler: ManifestHandler, expected: Collection[str] = ()) -> Unsubscribe:
        """Give `handler` each toolset's latest manifest before returning, and every later one, once.

        A new toolset is noticed at once if it is `expected`, and otherwise within 30 seconds.
        """

    @abstractmethod
    async def create(self, topics: Iterable[Topic[Any]]) -> None:
        """Safe to repeat."""

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def check(self) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...
