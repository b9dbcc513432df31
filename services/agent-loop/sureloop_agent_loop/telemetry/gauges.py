"""The loop's gauges, which are read when they are scraped."""

from collections.abc import Mapping

from sureloop.runtime import clock
from sureloop_agent_loop.core.guards.breaker import Breaker, ToolBreakers
from sureloop_platform import metrics
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.tool_matching import conflicts
from sureloop_platform.outbox import Outbox
from sureloop_platform.ports import Ports
from sureloop_platform.schedules.store import Schedules
from sureloop_platform.settings import Settings
from sureloop_platform.users.erasures import Erasures

# Sweepers come by four times a second, so a thread that is this late is not being served.
OVERDUE_SECONDS = 10


async def read_gauges(
    ports: Ports, agents: Mapping[str, Agent], tools: ToolBreakers, providers: Breaker, settings: Settings
) -> None:
    now, catalog = clock.now(), ports.catalog
    for kind, count in (tools.open_counts(now) | {"provider": providers.open_count(now)}).items():
        metrics.OPEN_BREAKERS.labels(kind).set(count)
    offline = catalog.offline()
    for toolset, specs in catalog.toolsets.items():
        metrics.TOOLSET_UP.labels(toolset).set(toolset not in offline)
        for spec in specs:
            # Prometheus sees no increase in a counter that is born at 1.
            for outcome in (
                ("ok", "tool_failed") if spec.effect == "read" else ("ok", "tool_failed", "outcome_unknown")
            ):
                metrics.TOOL_CALLS.labels(toolset, spec.name, outcome)
    metrics.CATALOG_PROBLEMS.labels("manifest").set(len(catalog.problems()))
    metrics.CATALOG_PROBLEMS.labels("clash").set(len(list(conflicts(agents, catalog.toolsets))))
    try:
        census = await ports.log.census(now - OVERDUE_SECONDS)
        oldest = await Erasures(ports.database).under_way(1)
    except BaseException:
        metrics.THREADS.clear()  # No figure is better than a stale one.
        raise
    for state, count in census.items():
        metrics.THREADS.labels(state).set(count)
    metrics.ERASURE_AGE.set(now - oldest[0].since if oldest else 0)
    metrics.SCHEDULE_AGE.set(await Schedules(ports.database, settings).lateness())
    metrics.WEBHOOK_AGE.set(await Outbox(ports.database).age())
