"""Carries out the next step of a thread's deletion. Every step is safe to repeat."""

from sureloop.facts import Thread
from sureloop.log.state import State
from sureloop.ports import Ports
from sureloop_agent_loop.core.inputs import FolderErased, LogErased
from sureloop_agent_loop.core.pending import log_is_to_be_erased


async def erase_next(ports: Ports, thread: Thread, state: State) -> LogErased | FolderErased:
    if log_is_to_be_erased(state):
        await ports.log.erase(thread, through=state.head)
        await ports.live.forget(thread.history_key)
        return LogErased(state.epoch)
    if ports.storage:
        await ports.storage.erase(thread.folder(state.unerased[0]))
    return FolderErased(state.unerased[0])
