"""Stopping what a user has under way, as they could have done themselves."""

import secrets
from collections.abc import Iterator
from contextlib import suppress

from sqlalchemy import select

from sureloop.protocol.events import CancelRun, DecideApproval, Decision
from sureloop.protocol.topics import REQUESTS
from sureloop.protocol.values import Thread
from sureloop_gateway.gateway import promptly
from sureloop_platform.db.tables import threads
from sureloop_platform.ports import Ports
from sureloop_platform.thread.formats import Unreadable
from sureloop_platform.thread.state import Asked, State


async def stop_all_of(ports: Ports, user_id: str) -> None:
    unfinished = select(threads.c.thread_id).filter_by(user_id=user_id).where(threads.c.due_at.is_not(None))
    async with promptly(), ports.database.connect() as connection:
        ids = (await connection.execute(unfinished)).scalars().all()
    for thread in (Thread(user_id=user_id, id=id_) for id_ in ids):
        with suppress(Unreadable):
            async with promptly():
                state = (await ports.log.head(thread)).state
            for request in _requests(thread, state):
                await ports.bus.check()
                await ports.bus.publish(REQUESTS, thread.key, request)


def _requests(thread: Thread, state: State) -> Iterator[CancelRun | DecideApproval]:
    # The queue first, or the next in it would begin.
    for turn in reversed(state.unfinished):
        yield CancelRun(thread=thread, run_id=turn.run_id)
    # An approver does not see that a requester is suspended, and the call would run in their name.
    for call in (pending.call for pending in state.pending):
        if isinstance(asked := call.phase, Asked):
            yield DecideApproval(
                thread=thread,
                id=secrets.token_hex(12),
                decision=Decision(call_id=call.id, question=asked.number, approved=False),
                approvals=call.approvals,
                by=thread.user_id,
                scopes=(),
                accept_by=asked.expires_at,
            )
