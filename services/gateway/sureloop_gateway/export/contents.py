"""What an export holds. Messages are made as history's are, so it shows nothing that history would hide."""

from collections.abc import AsyncIterator
from contextlib import suppress
from mimetypes import guess_extension
from typing import Any

from sureloop.protocol.text import dump_json
from sureloop.protocol.values import HOOK_SECONDS, ON_EXPORT, FileRef, Outcome, Thread
from sureloop.runtime import clock
from sureloop.runtime.errors import Outage
from sureloop.storage import FileRefused
from sureloop_gateway.auth import User
from sureloop_gateway.direct_calls import can_call_directly, outcome_of
from sureloop_gateway.export import rows
from sureloop_gateway.export.archive import Archive, json_list, safe_name
from sureloop_gateway.gateway import Gateway
from sureloop_gateway.runs.attachments import require_storage
from sureloop_gateway.views.messages import AUDIO, FILES, STORED, messages_of, plain
from sureloop_platform.http.allowance import MIB, Allowance
from sureloop_platform.locales import iso_time
from sureloop_platform.thread.formats import READING_COST, Unreadable
from sureloop_platform.users.ids import subject_of

Pieces = AsyncIterator[bytes]

_TURNS_PER_READ, _BYTES_PER_READ = 25, 2 * MIB
_ROWS_BYTES = 12 * MIB


class Export:
    """`user` is the one whose data it is, with their account, and no scopes."""

    def __init__(self, gateway: Gateway, user: User, allowance: Allowance) -> None:
        self._gateway, self._ports, self._user = gateway, gateway.ports, user
        self._archive = Archive(allowance)
        self._missing: list[dict[str, str]] = []

    async def pieces(self) -> Pieces:
        """An outage of the database or of storage cuts it off, so that no zip looks whole and is not."""
        for part in (self._profile, self._rows, self._threads, self._uploads, self._toolsets, self._summary):
            async for piece in part():
                yield piece
        yield self._archive.end()

    def _profile(self) -> Pieces:
        account = self._user.account
        profile = {"id": subject_of(self._user.id), "tenant": self._user.tenant}
        settings = {"suspended": bool(account.suspended), "tokensPerDay": account.tokens_per_day}
        chosen = {"name": account.name, "timezone": account.timezone, "locale": account.locale}
        return self._archive.add("profile.json", dump_json(profile | chosen | settings).encode())

    def _summary(self) -> Pieces:
        summary = {"exportedAt": iso_time(clock.now()), "missing": self._missing}
        return self._archive.add("export.json", dump_json(summary).encode())

    async def _rows(self) -> Pieces:
        async def pages(listing: rows.Listing) -> AsyncIterator[list[Any]]:
            await self._archive.make_room(_ROWS_BYTES)
            async for page in listing.pages(self._ports.database):
                yield [*map(rows.as_json, page)]

        for name, listing in rows.listings(self._user.id):
            async for piece in self._archive.add(f"{name}.json", json_list(pages(listing))):
                yield piece

    async def _threads(self) -> Pieces:
        done: set[str] = set()
        async for page in rows.threads_of(self._user.id).pages(self._ports.database):
            for row in page:
                if row.thread_id not in done:
                    done.add(row.thread_id)
                    async for piece in self._thread(
                        Thread(user_id=self._user.id, id=row.thread_id), len(done)
                    ):
                        yield piece

    async def _thread(self, thread: Thread, number: int) -> Pieces:
        try:
            state = (await self._ports.log.head(thread)).state
        except Unreadable:
            self._missing.append({"thread": thread.id, "why": "It cannot be read."})
            return
        if not state.exists:
            return
        about = {"id": thread.id, "title": state.title, "agent": state.agent, "archived": state.archived}
        start = dump_json(about | {"state": state.shared})[:-1] + ',"messages":['
        file_ids: list[str] = []
        name = f"threads/{safe_name(f'{number:04}', state.title)}.json"
        async for piece in self._archive.add(
            name, json_list(self._messages(thread, state.turns, file_ids), start, "]}")
        ):
            yield piece
        for file_id in file_ids:
            async for piece in self._file(file_id):
                yield piece

    async def _messages(self, thread: Thread, turns: int, file_ids: list[str]) -> AsyncIterator[list[Any]]:
        """With those that were edited away or answered again."""
        log, first = self._ports.log, 1
        while first <= turns:
            end = min(turns, first + _TURNS_PER_READ - 1)
            sizes, last = await log.sizes(thread, first, end), first
            size = sizes.get(first, 0)
            while last < end and size + sizes.get(last + 1, 0) <= _BYTES_PER_READ:
                last += 1
                size += sizes.get(last, 0)
            await self._archive.make_room(2 * size, to_work=READING_COST * size)
            try:
                messages = plain(messages_of(await log.turns(thread, first, last)))
            except Unreadable:
                self._missing.append({"thread": thread.id, "why": f"Turns {first} to {last} cannot be read."})
                messages = []
            for metadata in (message["metadata"] for message in messages):
                for key, field in ((FILES, "files"), (AUDIO, "audio"), (STORED, "wholeContent")):
                    if files := [*map(FileRef.model_validate, metadata.pop(key, ()))]:
                        metadata[field] = [_path_of(file) for file in files]
                        file_ids += (file.id for file in files)
            yield messages
            first = last + 1

    async def _uploads(self) -> Pieces:
        async for page in rows.uploads_of(self._user.id).pages(self._ports.database):
            for row in page:
                async for piece in self._file(row.id):
                    yield piece

    async def _file(self, file_id: str, name: str | None = None) -> Pieces:
        if (storage := self._ports.storage) is None:
            self._missing.append({"file": file_id, "why": "This server has no storage."})
            return
        try:
            file = await storage.describe(file_id, user_id=self._user.id)
            if self._archive.holds(name := name or _path_of(file)):
                return
            await self._archive.make_room(file.size, to_work=2 * file.size)
            data = await storage.read(file, user_id=self._user.id)
        except FileRefused as refusal:
            why = "It was deleted." if refusal.code == "file_not_found" else str(refusal)
            self._missing.append({"file": file_id, "why": why})
            return
        async for piece in self._archive.add(name, data):
            yield piece

    async def _toolsets(self) -> Pieces:
        for toolset in sorted(self._ports.catalog.with_hook(ON_EXPORT)):
            await self._archive.make_room(MIB)
            if (outcome := await self._ask(toolset)) is None or outcome.error:
                self._missing.append({"toolset": toolset, "why": "It gave no data. Try again later."})
                continue
            name = f"tools/{toolset}.{'json' if outcome.content.startswith(('{', '[')) else 'txt'}"
            whole = (
                self._file(outcome.stored.id, name)
                if outcome.stored
                else self._archive.add(name, outcome.content.encode())
            )
            files = [
                self._file(it.id, f"tools/{toolset}/{safe_name(it.id, it.name)}") for it in outcome.files
            ]
            for member in (whole, *files):
                async for piece in member:
                    yield piece
            self._missing += ({"toolset": toolset, "why": it.message} for it in outcome.undelivered)
            # Or they would be taken for uploads in the next export.
            for file in filter(None, (outcome.stored, outcome.stored_for_model, *outcome.files)):
                with suppress(FileRefused):
                    await require_storage(self._ports.storage, "file").delete(file.id, self._user.id)

    async def _ask(self, toolset: str) -> Outcome | None:
        if toolset not in self._ports.catalog.with_runners() or not can_call_directly(self._gateway):
            return None
        try:
            return await outcome_of(
                self._gateway, self._user, toolset, ON_EXPORT, "{}", HOOK_SECONDS[ON_EXPORT]
            )
        except Outage:
            return None


def _path_of(file: FileRef) -> str:
    ending = "" if file.name else guess_extension(file.mime_type) or ""
    return f"files/{safe_name(file.id, file.name)}{ending}"
