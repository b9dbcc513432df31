"""Deleting a thread: stop its turns, erase its log, then erase its files.

Each step is recorded before the next is taken, so a sweeper finishes what a crash interrupts.
"""

from sureloop_agent_loop.core import callbacks, endings, pending
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.inputs import FolderErased, LogErased
from sureloop_platform.thread.entries import DeletionAsked, FilesErased, ThreadDeleted


def begin(draft: Draft, epoch: int) -> None:
    state = draft.state
    # A repeat must not delete a new conversation under the same id.
    if state.deleting or epoch != state.epoch or not state.turns:
        return
    draft.add(DeletionAsked(), turn=0, run_id="")
    stop_all(draft)


def stop_all(draft: Draft) -> None:
    for turn in reversed(draft.state.unfinished):
        endings.cancel(draft, turn.run_id)
    pending.withdraw(draft, draft.state.pending)
    for waiting in draft.state.pending:
        callbacks.settle(draft, waiting.call.id, callbacks.NEVER_CAME)


def take_progress(draft: Draft, erased: LogErased | FolderErased) -> None:
    state = draft.state
    if isinstance(erased, FolderErased):
        if erased.epoch in state.unerased:
            draft.add(FilesErased(epoch=erased.epoch), turn=0, run_id="")
    elif state.deleting and state.is_idle and erased.epoch == state.epoch:
        draft.add(ThreadDeleted(), turn=0, run_id="")
