from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from sureloop.bus.topics import E, Topic

MAX_EVENT_BYTES = 512 * 1024

Handler = Callable[[E], Awaitable[None]]
Unsubscribe = Callable[[], Awaitable[None]]
ManifestHandler = Callable[[str, bytes], None]


class EventTooLarge(ValueError):
    pass


class Bus(ABC):
    """Delivers each event at least once, and in order for its key. Failures raise `Outage`."""

    async def publish(self, topic: Topic[E], key: str, event: E) -> None:
        body = topic.events.dump_json(event)
        if len(body) > MAX_EVENT_BYTES:
            raise EventTooLarge(f"An event on {topic.name} takes {len(body)} bytes of {MAX_EVENT_BYTES}")
        await self.send(topic.name, key, body)

    @abstractmethod
    async def send(self, topic_name: str, key: str, body: bytes) -> None: ...

    @abstractmethod
    async def subscribe(self, topic: Topic[E], group: str, handler: Handler[E]) -> Unsubscribe:
        """Share the topic's events with the group's other members."""

    @abstractmethod
    async def watch_manifests(self, handler: ManifestHandler) -> Unsubscribe:
        """Give `handler` each toolset's latest manifest before returning, and every later one."""

    @abstractmethod
    async def create(self, topics: Iterable[Topic[Any]]) -> None:
        """Safe to repeat."""

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def check(self) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...
