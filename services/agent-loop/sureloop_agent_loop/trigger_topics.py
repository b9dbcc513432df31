"""Reads the Kafka topics that triggers name. A record is done with once it has its run, or a dead letter."""

import asyncio
import base64
import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from itertools import count

from sureloop.bus.port import Foreign, Undeliverable, Unsubscribe
from sureloop.protocol.events import OpenRun, Request, TakeRecord
from sureloop.protocol.topics import REQUESTS
from sureloop.protocol.values import Thread
from sureloop.runtime.tasks import Tasks
from sureloop_platform import metrics
from sureloop_platform.agents.spec import Agent
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings
from sureloop_platform.triggers.causes import MAX_PAYLOAD_BYTES, Cause, Refusal, cause_of, triggers_of
from sureloop_platform.triggers.requests import opened_in, request_for
from sureloop_platform.users.tenancy import Tenancy, gateways_tenancy

logger = logging.getLogger(__name__)

# So that a burst of records leaves the database's connections to users' runs.
_AT_ONCE = 4
_PAUSE_SECONDS = 1
_REMINDER_TRIES = 30


class TriggerTopics:
    def __init__(
        self,
        ports: Ports,
        agents: Mapping[str, Agent],
        handle: Callable[[Thread, OpenRun], Awaitable[None]],
        settings: Settings,
    ) -> None:
        self._ports = ports
        self._triggers = triggers_of(agents)
        self._handle = handle
        self._settings = settings
        self._tenancy = Tenancy.of(settings)
        self._places = asyncio.Semaphore(_AT_ONCE)
        self._joining = Tasks()
        self._joined: list[Unsubscribe] = []

    def start(self) -> None:
        """Nothing waits for these, so a topic that cannot be read holds up no other work."""
        for name, (_, trigger) in self._triggers.items():
            if trigger.topic:
                topic = Foreign(trigger.topic, f"triggers.{name}", partial(self._as_event, name), REQUESTS)
                self._joining.spawn(self._join(topic))

    async def stop(self) -> None:
        await self._joining.close()
        await asyncio.gather(*(leave() for leave in self._joined))

    async def take(self, record: Request, *, waits: bool = True) -> None:
        """Unless it `waits`, a record whose thread has no room just now becomes a dead letter too."""
        assert isinstance(record, TakeRecord)
        if record.trigger not in self._triggers:
            raise Undeliverable(f"No agent has the trigger {record.trigger}.")
        while True:
            try:
                async with self._places:
                    if result := await self._try(record):
                        metrics.TRIGGER_EVENTS.labels(record.trigger, result).inc()
                        return
            except Refusal as refusal:
                if not (waits and refusal.passes):
                    metrics.TRIGGER_EVENTS.labels(record.trigger, "refused").inc()
                    which = f"The trigger {record.trigger} refused {record.record_id}"
                    raise Undeliverable(f"{which}: {refusal}") from None
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _try(self, record: TakeRecord) -> str | None:
        await self._read_tenancy()
        cause = self._cause(record)
        if isinstance(request := await request_for(self._ports, self._settings, cause), Thread):
            return "repeated"
        await self._handle(cause.thread, request)
        return "opened" if await opened_in(self._ports, cause) else None

    async def _join(self, topic: Foreign[Request]) -> None:
        has_log = partial(self._ports.health.check, "database")
        for tried in count():
            try:
                await self._read_tenancy()
                self._joined.append(await self._ports.bus.follow(topic, self.take, has_log))
            except Exception as error:
                if tried % _REMINDER_TRIES == 0:
                    logger.warning(
                        "The topic %s is not being read: %s", topic.name, str(error) or repr(error)
                    )
                if not self._settings.kafka_servers:
                    return
                await asyncio.sleep(2 * _PAUSE_SECONDS)
            else:
                logger.info("Reading the topic %s, as %s", topic.name, topic.group)
                return

    def _as_event(self, name: str, record_id: str, value: bytes) -> tuple[str, Request]:
        """Its key is its thread's, so a thread's records keep their order, and hold up no other's."""
        kept = base64.b64encode(value[: MAX_PAYLOAD_BYTES + 1]).decode()
        record = TakeRecord(trigger=name, record_id=record_id, value_base64=kept)
        try:
            return self._cause(record).thread.key, record
        except Refusal:
            return record_id, record

    def _cause(self, record: TakeRecord) -> Cause:
        agent, trigger = self._triggers[record.trigger]
        return cause_of(
            agent, trigger, base64.b64decode(record.value_base64), record.record_id, self._tenancy
        )

    async def _read_tenancy(self) -> None:
        self._tenancy = await gateways_tenancy(self._ports.database, self._settings)
