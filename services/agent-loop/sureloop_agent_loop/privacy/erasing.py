"""Takes each erasure of a user further, until nothing is left. Every replica looks for those that are due.

No progress is recorded but what tool teams have answered. Each round looks at what is left, and removes that.
"""

import logging
import re
from collections.abc import Awaitable, Callable

from sureloop.protocol.events import CallAnswered, DeleteThread
from sureloop.protocol.values import Outcome, Thread
from sureloop.runtime import clock
from sureloop.runtime.errors import Outage
from sureloop.runtime.tasks import Tasks
from sureloop_agent_loop.privacy.decisions import unname_decider
from sureloop_agent_loop.privacy.runners import Runners
from sureloop_agent_loop.privacy.threads import erase_threads
from sureloop_platform.ports import Ports
from sureloop_platform.users.erasures import Erasure, Erasures

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_AT_ONCE = 20
# For a write that was admitted just before the erasure began to finish committing.
_COMMIT_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 10


class UserEraser:
    def __init__(
        self,
        ports: Ports,
        handle: Callable[[Thread, DeleteThread], Awaitable[None]],
        lease_seconds: float,
        *,
        announces: bool = False,
    ) -> None:
        self._announces = announces
        self._ports = ports
        self._handle = handle
        self._lease_seconds = lease_seconds
        self._erasures = Erasures(ports.database)
        self._runners = Runners(ports, self._erasures)
        self._busy: set[str] = set()
        self._tasks = Tasks()

    def start(self) -> None:
        self._tasks.repeat(_POLL_SECONDS, self._look)

    async def stop(self) -> None:
        await self._tasks.close()

    async def take_answer(self, answer: CallAnswered) -> None:
        succeeded = isinstance(answer.reply, Outcome) and answer.reply.error is None
        await self._erasures.take_answer(answer.thread.user_id, answer.call_id, succeeded=succeeded)

    async def _look(self) -> None:
        await self._runners.note_changes()
        for erasure in await self._erasures.due():
            has_room = erasure.account not in self._busy and len(self._busy) < _AT_ONCE
            if has_room and await self._erasures.claim(erasure, clock.now() + self._lease_seconds):
                self._busy.add(erasure.account)
                self._tasks.spawn(self._round(erasure))

    async def _round(self, erasure: Erasure) -> None:
        try:
            if waits_for := await self._try(erasure):
                # It slows down only while it waits for the same thing, whatever the counts.
                is_same = re.sub(r"\d", "", waits_for) == re.sub(r"\d", "", erasure.waits_for or "")
                pause = min((clock.now() - erasure.since) / 10, _LONGEST_PAUSE_SECONDS) if is_same else 0
                await self._erasures.put_off(erasure, clock.now() + pause, waits_for)
        except Outage as outage:
            logger.debug("%s", outage)
        finally:
            self._busy.discard(erasure.account)

    async def _try(self, erasure: Erasure) -> str | None:
        """What it must wait for, or None if it is over."""
        try:
            if erasure.is_named:
                if waits_for := await self._erase_elsewhere(erasure):
                    return waits_for
                await self._erasures.remove_rows(erasure, announce=self._announces)
            await self._ports.database.scrub()
        except Outage as outage:
            return f"{outage.server}, which is unavailable"
        except Exception as error:
            logger.exception("Erasing a user failed, and will be tried again")
            return f"a step that fails with {type(error).__name__}"
        await self._erasures.end(erasure)
        return None

    async def _erase_elsewhere(self, erasure: Erasure) -> str | None:
        async def goes_on() -> bool:
            return await self._erasures.put_off(erasure, clock.now() + self._lease_seconds, "its threads")

        has_settled = clock.now() > erasure.since + _COMMIT_SECONDS
        if left := await erase_threads(self._ports, erasure, self._handle, goes_on):
            return left
        if not has_settled:
            return "requests that had been admitted"
        await unname_decider(self._ports, erasure.user_id, goes_on)
        if self._ports.storage:
            await self._ports.storage.erase_user(erasure.user_id)
        # Last, so that no call of theirs starts after a team has deleted its rows.
        return await self._runners.ask(erasure)
