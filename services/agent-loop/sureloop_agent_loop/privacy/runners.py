"""What an erasure asks of tool teams' runners: to call `on_erase`, and to empty their ledgers."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from sureloop.protocol.events import CancelCall, RunCall
from sureloop.protocol.topics import calls_of
from sureloop.protocol.values import ON_ERASE, Caller, Thread
from sureloop.runtime import clock
from sureloop_platform.db.tables import audit
from sureloop_platform.ports import Ports
from sureloop_platform.users.erasures import Erasure, Erasures, HookCall
from sureloop_platform.users.ids import pseudonym, tenant_of

# How long a copy of the call may take to start. An old one must not erase a user who has come back.
_START_SECONDS = 10
_RECENT_CALLS = 500


class Runners:
    def __init__(self, ports: Ports, erasures: Erasures) -> None:
        self._ports = ports
        self._erasures = erasures
        self._noted: object = None

    async def note_changes(self) -> None:
        """Only a live runner's word counts, or an old manifest would bring back a retired toolset."""
        catalog = self._ports.catalog
        live, hooked = catalog.with_runners(), catalog.with_hook(ON_ERASE)
        if live and (live, hooked) != self._noted:
            await self._erasures.note_toolsets(with_hook=sorted(live & hooked), without=sorted(live - hooked))
        self._noted = live, hooked

    async def ask(self, erasure: Erasure) -> str | None:
        """Says which toolsets have yet to succeed, if any."""
        self._noted = None
        await self.note_changes()
        calls, recent = await self._erasures.open_calls(erasure), await self._recent_calls(erasure.user_id)
        if not calls:
            await self._empty_ledgers(erasure.user_id, recent)
            return None
        catalog, thread, now = self._ports.catalog, Thread.for_erasure(erasure.user_id), clock.now()
        live = catalog.with_runners()
        for call in calls:
            if call.toolset in live:
                command = RunCall(
                    thread=thread,
                    call_id=call.call_id,
                    tool=ON_ERASE,
                    effect="idempotent",
                    arguments="{}",
                    caller=Caller(tenant=erasure.tenant),
                    requested_at=erasure.since,
                    deadline=now + _START_SECONDS,
                    sent_at=clock.readings(),
                    after=tuple(it.id for it in recent if it.outcome in ("running", "outcome_unknown")),
                )
                await self._ports.bus.publish(calls_of(call.toolset), thread.key, command)
        return ", ".join(_described(call, is_live=call.toolset in live) for call in calls)

    async def _recent_calls(self, user_id: str) -> Sequence[Any]:
        query = select(audit.c.id, audit.c.tool, audit.c.outcome).filter_by(
            user_id=user_id, tenant=tenant_of(user_id)
        )
        query = query.where(audit.c.agent.is_not(None)).order_by(audit.c.at.desc()).limit(_RECENT_CALLS)
        async with self._ports.database.connect() as connection:
            return (await connection.execute(query)).all()

    async def _empty_ledgers(self, user_id: str, recent: Sequence[Any]) -> None:
        """Deleting each thread has asked for this already, but only once, and a crash may have lost that.

        The audit does not say whose tool it was, so the user is not named.
        """
        thread = Thread.for_erasure(pseudonym(user_id))
        for toolset, specs in self._ports.catalog.toolsets.items():
            names = {spec.name for spec in specs}
            for call in (call for call in recent if call.tool in names):
                command = CancelCall(
                    thread=thread, call_id=call.id, tool=call.tool, effect="write", forget=True
                )
                await self._ports.bus.publish(calls_of(toolset), thread.key, command)


def _described(call: HookCall, *, is_live: bool) -> str:
    if not is_live:
        return f"toolset {call.toolset} (down)"
    return f"toolset {call.toolset}" + (f" (failures: {call.failures})" if call.failures else "")
