"""Hearing of changes to a user's threads, and to the approvals that they may decide."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, suppress
from typing import Annotated

from fastapi import APIRouter, Header
from fastapi.responses import StreamingResponse

from sureloop.protocol.values import Thread
from sureloop.runtime import clock
from sureloop.runtime.errors import Outage
from sureloop_gateway.auth import User
from sureloop_gateway.gateway import Gateway, promptly
from sureloop_gateway.inbox import Inbox
from sureloop_gateway.routes.dependencies import TheGateway, TheUser
from sureloop_gateway.stream.sse import UNBUFFERED, EventStream
from sureloop_platform.live.port import ApprovalChanged, Changed, Item, Progress, inbox_key, list_key
from sureloop_platform.ports import Ports
from sureloop_platform.users.ids import tenant_of

router = APIRouter(tags=["threads"])

# A stream then ends, so that its client shows a token again.
_WATCH_SECONDS = 600
# For replicas' clocks, and for an append that took a while to commit.
_OVERLAP_SECONDS = 5
_EVENTS = "`thread.changed`, `approval.requested`, `approval.decided` and `call.progressed` events"


@router.get(
    "/v1/me/events",
    response_class=StreamingResponse,
    responses={200: {"description": _EVENTS, "content": {EventStream.media_type: {}}}},
)
async def watch(
    gateway: TheGateway,
    user: TheUser,
    last_event_id: Annotated[float | None, Header(ge=0, allow_inf_nan=False)] = None,
) -> StreamingResponse:
    """With `Last-Event-ID`, it begins with what has changed since. An event may come twice."""
    frames = _frames(gateway, user, last_event_id)
    return StreamingResponse(frames, media_type=EventStream.media_type, headers=UNBUFFERED)


async def _frames(gateway: Gateway, user: User, since: float | None) -> AsyncIterator[str]:
    """The live stream may lose a change, so the database is asked too, as often as a keep-alive is due."""
    ports, began = gateway.ports, clock.now()
    watcher, ask_at = _Watcher(ports, user, since or began), began
    with ExitStack() as following:
        queue = following.enter_context(ports.live.follow(list_key(user.id)))
        await ports.live.listening(list_key(user.id))
        if user.scopes:
            following.enter_context(ports.live.follow(inbox := inbox_key(tenant_of(user.id)), queue))
            await ports.live.listening(inbox)
        while (now := clock.now()) < began + _WATCH_SECONDS:
            if now < ask_at:
                with suppress(TimeoutError):
                    for frame in watcher.hear(await asyncio.wait_for(queue.get(), ask_at - now)):
                        yield frame
                continue
            ask_at = now + gateway.settings.keep_alive_seconds
            with suppress(Outage):
                async with promptly():
                    if (await gateway.accounts.get(user.id)).suspended:
                        return
                for frame in await watcher.ask(
                    max(watcher.asked_at - _OVERLAP_SECONDS, 0 if since else began)
                ):
                    yield frame
                watcher.asked_at = now
            yield f"id: {watcher.asked_at}\n: keep-alive\n\n"


class _Watcher:
    def __init__(self, ports: Ports, user: User, asked_at: float) -> None:
        self.asked_at = asked_at
        self._ports = ports
        self._user_id = user.id
        self._inbox = Inbox(ports.database, user)
        self._threads: dict[str, tuple[float, str]] = {}
        self._approvals: dict[str, float] = {}

    def hear(self, item: Item) -> Iterator[str]:
        if isinstance(item, Changed):
            self._threads[item.thread_id] = item.at, item.status
            yield self._frame(item.at, type="thread.changed", threadId=item.thread_id, status=item.status)
        elif isinstance(item, Progress):
            call = {"threadId": item.thread_id, "toolCallId": item.call_id}
            yield self._frame(
                self.asked_at, type="call.progressed", **call, message=item.message, fraction=item.fraction
            )
        elif isinstance(item, ApprovalChanged) and self._inbox.may_decide(item.user_id, item.approver):
            self._approvals[item.id] = item.changed_at
            if item.status == "waiting":
                yield self._frame(item.changed_at, type="approval.requested", id=item.id)
            else:
                yield self._frame(item.changed_at, type="approval.decided", id=item.id, status=item.status)

    async def ask(self, since: float) -> list[str]:
        async with promptly():
            threads = await self._ports.log.changes(self._user_id, since)
            approvals = await self._inbox.changes(since)
        news: list[Item] = [it for it in approvals if it.changed_at > self._approvals.get(it.id, 0)]
        for row, deleted in threads:
            status = "deleted" if deleted else row.status
            at, said = self._threads.get(row.thread_id, (0, ""))
            # A running thread's row changes with each step, and a deleted one's as it is erased.
            is_news = row.updated_at > at and not (said == status and status in ("running", "deleted"))
            if is_news and not Thread(user_id=self._user_id, id=row.thread_id).is_hidden:
                news.append(Changed(thread_id=row.thread_id, status=status, at=row.updated_at))
        return [frame for item in news for frame in self.hear(item)]

    def _frame(self, at: float, **event: object) -> str:
        return f"id: {min(self.asked_at, at)}\ndata: {json.dumps(event)}\n\n"
