"""Fires schedules that are due. Every replica does, so one live replica is enough.

A firing's run has an id that follows from its schedule and its time. So one that is sent again, after a crash
or by two replicas, starts nothing more.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from sureloop.protocol.events import OpenRun
from sureloop.protocol.values import Caller, Thread
from sureloop.runtime import clock
from sureloop.runtime.errors import Outage
from sureloop.telemetry.tracing import traceparent_from
from sureloop_platform import metrics
from sureloop_platform.agents.spec import Agent
from sureloop_platform.ports import Ports
from sureloop_platform.schedules.store import Schedule, Schedules
from sureloop_platform.settings import Settings
from sureloop_platform.thread.entries import RunAccepted
from sureloop_platform.thread.formats import Unreadable
from sureloop_platform.users.accounts import Accounts

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5
_BATCH = 25
_PATIENCE_SECONDS = 60


class Scheduler:
    def __init__(
        self,
        ports: Ports,
        agents: Mapping[str, Agent],
        handle: Callable[[Thread, OpenRun], Awaitable[None]],
        settings: Settings,
    ) -> None:
        self._ports = ports
        self._agents = agents
        self._handle = handle
        self._schedules = Schedules(ports.database, settings)
        self._accept_seconds = settings.accept_seconds
        self._claim_seconds = self._schedules.claim_seconds
        # Prometheus sees no increase in a counter that is born at 1.
        for result in ("opened", "skipped", "refused"):
            metrics.FIRINGS.labels(result)

    async def fire_due(self) -> None:
        while due := await self._schedules.claim(_BATCH, self._claim_seconds):
            await asyncio.gather(*map(self._try, due))

    async def _try(self, schedule: Schedule) -> None:
        """If it fails, its claim lapses, and it is tried again."""
        with suppress(Outage, Unreadable):
            await self._fire(schedule)

    async def _fire(self, schedule: Schedule) -> None:
        account = await Accounts(self._ports.database).get(schedule.user_id)
        if account.suspended or account.erasing:
            await self._schedules.pause(schedule.user_id)
            return
        # After the account, so that an erasure either has removed it or refuses its run.
        if not (stored := await self._schedules.get(schedule.user_id, schedule.id)) or stored.due_at is None:
            return
        request, agent = self._request(schedule, account.erasures or 0), self._agents.get(schedule.agent)
        if agent is None or request.caller.lacks(agent.scopes):
            await self._give_up_if_late(schedule)
            return
        await self._handle(request.thread, request)
        opening = await self._ports.log.opening(request.thread, request.run_id)
        if isinstance(opening, RunAccepted):
            metrics.FIRINGS.labels("opened").inc()
            metrics.FIRING_LATE_SECONDS.observe(max(0, opening.at - schedule.next_at))
            await self._schedules.advance(schedule, opening.at)
        elif opening or clock.now() < request.accept_by:
            metrics.FIRINGS.labels("skipped").inc()
            await self._schedules.advance(schedule, clock.now())

    async def _give_up_if_late(self, schedule: Schedule) -> None:
        """During a deployment, another replica may have its agent."""
        if clock.now() > schedule.next_at + _PATIENCE_SECONDS:
            metrics.FIRINGS.labels("refused").inc()
            logger.warning("Schedule %s is paused, as its agent is gone or needs another scope", schedule.id)
            await self._schedules.pause(schedule.user_id, schedule.id)

    def _request(self, schedule: Schedule, erasures: int) -> OpenRun:
        series = f"schedule-{schedule.id}-"
        # A call that is sent again after its schedule has fired makes it anew, and perhaps for another time.
        is_single = schedule.by_model and not schedule.cron
        run_id = f"{series}once" if is_single else f"{series}{schedule.next_at:.0f}"
        return OpenRun(
            thread=Thread(user_id=schedule.user_id, id=schedule.thread_id or run_id),
            run_id=run_id,
            origin="schedule",
            agent=schedule.agent,
            caller=Caller.model_validate_json(schedule.caller),
            text=schedule.message,
            accept_by=clock.now() + self._accept_seconds,
            erasures=erasures,
            epoch=schedule.epoch,
            series=series if schedule.cron else None,
            chained=schedule.by_model,
            traceparent=traceparent_from(None),
        )
