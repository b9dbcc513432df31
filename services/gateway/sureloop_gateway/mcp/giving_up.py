"""An older client that stops waiting keeps its connection open, and sends `notifications/cancelled`.

That names only a request, and may reach another gateway. So the cache says which run each request waits for.
If it has lost that, the run goes on as if its caller were there.
"""

import json

from sureloop_gateway.gateway import promptly
from sureloop_gateway.mcp.retries import digest
from sureloop_gateway.stream.presence import Presence
from sureloop_platform.ports import Ports
from sureloop_platform.thread.entries import RunAccepted


async def expect(presence: Presence, request_id: str | int, session: str) -> None:
    waited_for = json.dumps([presence.thread.key, presence.run.run_id, presence.only_watches])
    await presence.ports.live.cache(_key(presence.thread.user_id, request_id, session), waited_for.encode())


async def give_up(ports: Ports, user_id: str, request_id: str | int, session: str) -> None:
    if not (waited_for := await ports.live.cached(_key(user_id, request_id, session))):
        return
    thread_key, run_id, only_watches = json.loads(waited_for)
    async with promptly():
        thread = await ports.log.named(thread_key)
        run = await ports.log.opening(thread, run_id) if thread else None
    if thread and isinstance(run, RunAccepted):
        await Presence(ports, thread, run, only_watches).leave()


def _key(user_id: str, request_id: str | int, session: str) -> str:
    return f"mcp:{digest(user_id, request_id, session)}"
