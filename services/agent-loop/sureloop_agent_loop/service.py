"""Wires the loop up, and takes it down so that no run fails."""

import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from sureloop.bus.port import Handler
from sureloop.protocol.events import (
    CallAnswered,
    CallDirectly,
    CallProgressed,
    CallReport,
    Request,
    TakeRecord,
    Transcribed,
)
from sureloop.protocol.manifests import ANNOUNCE_SECONDS
from sureloop.protocol.topics import PLATFORM_TOPICS, REQUESTS, RESULTS, TRANSCRIPTS, E, Topic
from sureloop.runtime.errors import Check, wait_out
from sureloop.runtime.tasks import Tasks
from sureloop.telemetry import metrics
from sureloop.telemetry.health import CHECK_SECONDS
from sureloop_agent_loop.effects.direct_calls import DirectCalls
from sureloop_agent_loop.effects.providers import Providers, require_one_destination
from sureloop_agent_loop.models.litellm_table import load_rows
from sureloop_agent_loop.models.port import Model
from sureloop_agent_loop.models.traits import traits_of
from sureloop_agent_loop.privacy.erasing import UserEraser
from sureloop_agent_loop.privacy.retention import ROUND_SECONDS, expire_threads
from sureloop_agent_loop.scheduler import POLL_SECONDS, Scheduler
from sureloop_agent_loop.sweeper import Sweeper
from sureloop_agent_loop.telemetry.gauges import read_gauges
from sureloop_agent_loop.trigger_topics import TriggerTopics
from sureloop_agent_loop.webhooks import Deliveries
from sureloop_agent_loop.worker import Worker
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.tool_matching import conflicts
from sureloop_platform.live.port import Progress
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings

logger = logging.getLogger(__name__)

_GROUP = "agent-loop"


def model_names(agents: Mapping[str, Agent]) -> set[str | None]:
    """Every model that these agents may call. None stands for the default one."""
    return {choice.name for agent in agents.values() for choice in agent.models}


@asynccontextmanager
async def serve_loop(
    ports: Ports, agents: Mapping[str, Agent], model: Model, settings: Settings
) -> AsyncIterator[Check]:
    require_one_destination(model_names(agents), settings)
    providers = Providers(model, settings)
    names = {name or settings.model or "" for name in model_names(agents)}
    load_rows(names)
    worker = Worker(ports, agents, providers, settings)
    worlds = worker.worlds
    sweeper = Sweeper(ports, worker.handle)
    direct = DirectCalls(ports, worlds.breakers, settings)
    eraser = UserEraser(
        ports, worker.handle, settings.lease_seconds, announces="user.erased" in settings.webhooks_sent
    )
    topics = TriggerTopics(ports, agents, worker.handle, settings)
    deliveries = Deliveries(ports.database, settings)
    chores = Tasks()
    reported: set[str] = set()

    async def on_request(request: Request) -> None:
        if isinstance(request, CallDirectly):
            await direct.send(request)
        elif isinstance(request, TakeRecord):
            # The thread's own requests are behind it.
            await topics.take(request, waits=False)
        else:
            await worker.handle(request.thread, request)

    async def on_result(answer: CallReport | Transcribed) -> None:
        if isinstance(answer, CallProgressed):
            shown = Progress(call_id=answer.call_id, message=answer.message, fraction=answer.fraction)
            ports.live.publish(answer.thread.key, shown)
        elif isinstance(answer, CallAnswered) and answer.thread.is_direct_call:
            direct.pass_on(answer)
        elif isinstance(answer, CallAnswered) and answer.thread.is_erasure:
            await eraser.take_answer(answer)
        else:
            await worker.handle(answer.thread, answer)

    async def report_conflicts() -> None:
        nonlocal reported
        found = set(conflicts(agents, ports.catalog.toolsets))
        for conflict in sorted(found - reported):
            logger.error("%s", conflict)
        reported = found

    async def consume(topic: Topic[E], handler: Handler[E]) -> None:
        has_log = partial(ports.health.check, "database")
        stack.push_async_callback(
            await wait_out(partial(ports.bus.subscribe, topic, _GROUP, handler, has_log))
        )

    await wait_out(
        partial(worlds.versions.save, [*agents.values(), *(it.for_throwaway_runs for it in agents.values())])
    )
    await wait_out(partial(ports.bus.create, PLATFORM_TOPICS))
    # Unwound from the bottom: stop taking work, finish or hand over model calls, then stop renewing.
    async with AsyncExitStack() as stack:
        stack.enter_context(
            metrics.read_at_scrapes(
                partial(read_gauges, ports, agents, worlds.breakers, providers.breaker, settings)
            )
        )
        stack.push_async_callback(deliveries.stop)
        deliveries.start()
        stack.push_async_callback(worker.sender.tasks.close, grace=1)
        stack.push_async_callback(worker.summariser.tasks.close, grace=1)
        stack.push_async_callback(chores.close)
        chores.repeat(settings.lease_seconds / 4, worker.attempts.renew_leases)
        chores.repeat(ANNOUNCE_SECONDS, report_conflicts)
        if ports.storage:
            worlds.vision = {name: sees for name in names if (sees := traits_of(name).vision) is not None}
            chores.repeat(
                CHECK_SECONDS, partial(worlds.storage_grace.check, partial(ports.health.check, "storage"))
            )
        chores.repeat(CHECK_SECONDS, partial(worlds.grace.check, ports.health.check))
        stack.push_async_callback(worker.attempts.drain)
        stack.push_async_callback(sweeper.stop)
        sweeper.start()
        stack.push_async_callback(eraser.stop)
        eraser.start()
        if settings.retention_days:
            seconds = settings.retention_days * 86_400
            chores.repeat(
                min(ROUND_SECONDS, seconds), partial(expire_threads, ports, worker.handle, seconds), first=1
            )
        stack.push_async_callback((firings := Tasks()).close)
        firings.repeat(POLL_SECONDS, Scheduler(ports, agents, worker.handle, settings).fire_due)
        stack.push_async_callback(topics.stop)
        topics.start()
        await consume(RESULTS, on_result)
        await consume(TRANSCRIPTS, on_result)
        await consume(REQUESTS, on_request)
        yield ports.health.check
        worlds.draining = True
