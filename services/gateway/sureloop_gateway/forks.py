"""Copying a thread's ended turns into a new one, which has its own files."""

import re
from collections.abc import Iterator, Sequence

from sureloop.protocol.record import replace
from sureloop.protocol.values import FileRef, Thread
from sureloop.runtime import clock
from sureloop.storage import FileRefused, Storage
from sureloop_gateway.gateway import Gateway, no_such_message, no_such_thread, size_of_turns
from sureloop_gateway.runs.attachments import refusals_as_problems, require_storage
from sureloop_platform.http.allowance import Allowance
from sureloop_platform.http.problems import Problem, being_erased
from sureloop_platform.thread import branches
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.fold import fold
from sureloop_platform.thread.formats import READING_COST, read_entry
from sureloop_platform.thread.state import State
from sureloop_platform.thread.values import Decider
from sureloop_platform.users.accounts import Admission

_NOT_COPIED = e.RunJoined | e.FeedbackGiven | e.ThreadChanged
_IDS = ("message_id", "client_message_id")
_FILES_AT_ONCE = 20
# A copied file expires unless a log names it by then.
_COPY_SECONDS = 600


async def fork(
    gateway: Gateway,
    source: Thread,
    state: State,
    copy: Thread,
    message_id: str | None,
    admission: Admission,
    allowance: Allowance,
) -> None:
    """One append makes the whole copy, so a crash leaves no half of it."""
    log = gateway.ports.log
    if (await log.head(copy)).state.head:
        raise _taken()
    size = await size_of_turns(log, source, 1, state.turns, "This thread is too long to fork")
    await allowance.work(size * READING_COST)
    every = [entry for entry in await log.turns(source, 1, state.turns) if entry.seq <= state.head]
    through = _last_turn(state, every, message_id)
    wanted = (
        _unnamed(it) for it in branches.taken_by_fork(every, through) if not isinstance(it, _NOT_COPIED)
    )
    kept = await _with_own_files(gateway, copy, sorted(wanted, key=lambda entry: entry.seq))
    # An erasure may have taken entries away as they were read.
    if not (now := (await log.head(source)).state).exists or now.epoch != state.epoch:
        raise no_such_thread()
    effects = branches.left_by_fork(every, through)
    kept.append(
        e.Forked(
            seq=kept[-1].seq + 1,
            at=clock.now(),
            turn=through,
            title=state.title,
            renamed=state.renamed,
            effects=effects,
            taints=state.tainted and bool(effects),
        )
    )
    if not await log.append(copy, kept, copied := fold(kept), None, is_copy=True, admission=admission):
        raise _taken() if await gateway.accounts.still_admits(admission) else being_erased()
    gateway.ports.live.tell_of(copy, State(), kept[-1:], copied)


def _last_turn(state: State, every: Sequence[e.Entry], message_id: str | None) -> int:
    ended = state.unfinished[0].number - 1 if state.unfinished else state.turns
    through = ended
    if message_id:
        named = (it for it in every if message_id in (getattr(it, name, None) for name in _IDS))
        if not (through := max((entry.turn for entry in named), default=0)):
            raise no_such_message()
    # Without an edit that is still being answered, the copy would hold what that has replaced.
    elif any(edit.turn <= ended for edit in branches.message_edits_in(it for it in every if it.turn > ended)):
        through = state.turns
    if not 0 < through <= ended:
        raise Problem(409, "busy", "That turn has not ended. Wait for it, or cancel it.", field="messageId")
    return through


async def _with_own_files(gateway: Gateway, copy: Thread, entries: list[e.Entry]) -> list[e.Entry]:
    """A file's copy has another id and path. The model may have written the id, so all text is changed."""
    files = list({file.id: file for file in _files_in(entries)}.values())
    names: dict[str, str] = {}
    for start in range(0, len(files), _FILES_AT_ONCE):
        old, storage = (
            files[start : start + _FILES_AT_ONCE],
            require_storage(gateway.ports.storage, "threadId"),
        )
        with refusals_as_problems("threadId"):
            new = await _copies(storage, old, copy)
        for before, after in zip(old, new, strict=True):
            names |= {before.id: after.id, before.path: after.path}
    if not names:
        return entries
    name = re.compile("|".join(map(re.escape, names)))
    return [read_entry(name.sub(lambda found: names[found[0]], it.model_dump_json())) for it in entries]


async def _copies(storage: Storage, files: list[FileRef], copy: Thread) -> list[FileRef]:
    """A file that has been deleted stays as it is named, and so is missing from both threads."""
    try:
        ids = [file.id for file in files]
        return await storage.attach(ids, copy.folder(0), copy.user_id, accept_seconds=_COPY_SECONDS)
    except FileRefused as refusal:
        if refusal.code != "file_not_found":
            raise
    return files if len(files) == 1 else [(await _copies(storage, [file], copy))[0] for file in files]


def _unnamed(entry: e.Entry) -> e.Entry:
    """Without its approver, whose erasure would not find the copy."""
    if isinstance(entry, e.CallApproved | e.CallSettled) and entry.by:
        return replace(entry, by=Decider(user_id="", decision_id=entry.by.decision_id))
    return entry


def _files_in(entries: Sequence[e.Entry]) -> Iterator[FileRef]:
    for entry in entries:
        if isinstance(entry, e.UserSaid):
            yield from (*entry.files, *([entry.audio.file] if entry.audio else ()))
        elif isinstance(entry, e.CallFinished | e.Afterword | e.ContextRead):
            yield from filter(
                None, (*entry.outcome.files, entry.outcome.stored, entry.outcome.stored_for_model)
            )


def _taken() -> Problem:
    return Problem(
        409, "thread_exists", "You have, or had, a thread with this id. Choose another.", field="threadId"
    )
