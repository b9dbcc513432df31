"""Carries out the next step of a thread's deletion. Every step is safe to repeat."""

import asyncio
from contextlib import suppress

from sureloop.protocol.events import CancelCall
from sureloop.protocol.topics import calls_of
from sureloop.protocol.values import Thread
from sureloop.runtime.errors import Outage
from sureloop_agent_loop.core.inputs import FolderErased, LogErased
from sureloop_platform.ports import Ports
from sureloop_platform.thread.entries import CallFinished, CallSent, CallSettled
from sureloop_platform.thread.formats import Unreadable
from sureloop_platform.thread.waits import OnErasure


async def erase(ports: Ports, thread: Thread, wait: OnErasure, through: int) -> LogErased | FolderErased:
    if wait.of_log:
        # A ledger empties itself within a day anyway, so no trouble with this may hold up the rest.
        with suppress(Outage, Unreadable):
            await _tell_runners(ports, thread)
        await ports.log.erase(thread, through)
        return LogErased(wait.epoch)
    if thread.is_child:
        return FolderErased(wait.epoch)  # Its root's erasure does the rest for both.
    # Only now can no gateway read the thread, and cache it again.
    await ports.live.forget(thread.history_key)
    if ports.storage:
        await ports.storage.erase(thread.folder(wait.epoch))
    await ports.database.scrub()
    return FolderErased(wait.epoch)


async def _tell_runners(ports: Ports, thread: Thread) -> None:
    """Before the log goes, since only it knows which calls their ledgers hold."""
    sent: dict[str, CallSent] = {}
    seq = 0
    while entries := (await ports.log.following(thread, seq))[0]:
        seq, sends = entries[-1].seq, []
        for entry in entries:
            if isinstance(entry, CallSent) and entry.effect != "read":
                sent[entry.call_id] = entry
            elif isinstance(entry, CallFinished | CallSettled) and (call := sent.pop(entry.call_id, None)):
                sends.append(_forget(ports, thread, call, entry.tool))
        await asyncio.gather(*sends)


async def _forget(ports: Ports, thread: Thread, call: CallSent, tool: str) -> None:
    # A toolset that was retired may have no topic.
    if call.toolset in ports.catalog.toolsets:
        command = CancelCall(thread=thread, call_id=call.call_id, tool=tool, effect=call.effect, forget=True)
        await ports.bus.publish(calls_of(call.toolset), thread.key, command)
