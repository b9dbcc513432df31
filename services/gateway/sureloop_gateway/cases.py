"""Reading all that a case needs: a thread's log, its sub-agents', and its files."""

import asyncio
from contextlib import suppress

from sureloop.protocol.values import FileRef, Thread
from sureloop.storage import FileRefused, Storage
from sureloop_gateway.gateway import Gateway, no_such_thread
from sureloop_platform.agents.tool_matching import has_notes
from sureloop_platform.cases.files import case_text
from sureloop_platform.cases.masking import without_secrets
from sureloop_platform.cases.recording import Logs, case_of
from sureloop_platform.cases.steps import Json
from sureloop_platform.http.allowance import MIB, Allowance
from sureloop_platform.http.problems import Problem
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import State
from sureloop_platform.thread.store import ThreadLog
from sureloop_platform.thread.team_entries import ChildStarted
from sureloop_platform.users.memories import Memories

_MOST_TEXT_BYTES, _MOST_PICTURE_BYTES = 4 * MIB, 16 * MIB
_MOST_SCANS = 8


class _Room:
    def __init__(self, size: int, what: str) -> None:
        self._left, self._limit = size, f"{size // MIB} MiB of {what}"

    def take(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise Problem(
                413,
                "thread_too_large",
                f"A case may hold {self._limit}. Fork an earlier part, and record that.",
            )


async def recorded_case(gateway: Gateway, thread: Thread, state: State, allowance: Allowance) -> str:
    if state.turn and not state.turn.waiting:
        raise Problem(409, "busy", "This thread is running. Record it once it has ended or paused.")
    await allowance.transfer(_MOST_TEXT_BYTES + _MOST_PICTURE_BYTES)
    await allowance.work(32 * _MOST_TEXT_BYTES)
    ports, room = gateway.ports, _Room(_MOST_TEXT_BYTES, "text")
    children: dict[str, list[e.Entry]] = {}
    root = await _whole_log(ports.log, thread, state, room)
    left = [it.child.id for it in root if isinstance(it, ChildStarted)]
    while left:
        child = thread.child(state.epoch, call_id := left.pop())
        children[call_id] = await _whole_log(ports.log, child, (await ports.log.head(child)).state, room)
        if not children[call_id] and any(isinstance(it, e.Forked) for it in root):
            raise Problem(
                409, "busy", "A fork lacks its sub-agents' steps. Record the thread that it was made from."
            )
        left += (it.child.id for it in children[call_id] if isinstance(it, ChildStarted))
    # An erasure may have taken entries away as they were read.
    if not (now := (await ports.log.head(thread)).state).exists or now.epoch != state.epoch:
        raise no_such_thread()

    entries = Logs(root, children).entries
    outcomes = [it.outcome for it in entries if isinstance(it, e.CallFinished | e.Afterword | e.ContextRead)]
    stored = [file for it in outcomes for file in (it.rest, it.stored_for_model) if file]
    files = [file for it in entries if isinstance(it, e.UserSaid) for file in it.files]
    files += (file for it in outcomes for file in it.files)
    reader = _Files(ports.storage, thread.user_id, room)
    logs = Logs(root, children, {file.id: text for file in stored if (text := await reader.text(file))})
    # The first mention of a document is of all of it.
    rest: Json = {
        "files": {id_: await reader.whole(it) for id_, it in {it.id: it for it in reversed(files)}.items()}
    }
    agent = gateway.agents.get(state.agent)
    if agent and has_notes(agent, ports.catalog.toolsets):
        rest["notes"] = [
            it.text for it in await Memories(ports.database).of(thread.user_id) if it.created_at < root[0].at
        ]

    def written() -> str:
        case = case_of(logs, toolsets) | rest
        return case_text(without_secrets({key: value for key, value in case.items() if value}))

    toolsets = dict(ports.catalog.toolsets)
    return await asyncio.to_thread(written)


async def _whole_log(log: ThreadLog, thread: Thread, state: State, room: _Room) -> list[e.Entry]:
    entries: list[e.Entry] = []
    while page := await log.after(thread, entries[-1].seq if entries else state.epoch, limit=50):
        room.take(sum(len(entry.model_dump_json()) for entry in page))
        entries += page
    return [entry for entry in entries if entry.seq <= state.head]


class _Files:
    """A file that has been deleted stays in the case, with no content."""

    def __init__(self, storage: Storage | None, user_id: str, room: _Room) -> None:
        self._storage, self._user_id = storage, user_id
        self._text_room, self._picture_room = room, _Room(_MOST_PICTURE_BYTES, "pictures")

    async def text(self, file: FileRef) -> str | None:
        self._text_room.take(file.size)
        with suppress(FileRefused):
            if self._storage:
                return (await self._storage.read(file, user_id=self._user_id)).decode(errors="replace")
        return None

    async def whole(self, file: FileRef) -> Json:
        keys: Json = {
            "name": file.name,
            "type": file.mime_type,
            "bytes": file.size,
            "width": file.width,
            "height": file.height,
        }
        scans = file.document.scans if file.document else ()
        with suppress(FileRefused):
            if self._storage and file.document:
                self._text_room.take(file.document.text_bytes)
                keys |= {
                    "pages": await self._storage.pages(file, user_id=self._user_id),
                    "scans": list(scans),
                }
            if self._storage and file.has_pictures:
                views = await self._storage.views(file, user_id=self._user_id, pages=scans[:_MOST_SCANS])
                self._picture_room.take(sum(len(it.url) for it in views))
                keys["pictures"] = [
                    {"url": it.url} | ({"caption": it.caption} if it.caption else {}) for it in views
                ]
        return {key: value for key, value in keys.items() if value}
