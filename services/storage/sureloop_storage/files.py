"""Files: their rows and their objects, kept in step.

An object's row is committed before the object is written, and deleted after the object is. Each write
has a path of its own, so a late write or delete cannot touch another's object. No transaction waits for
the object store. A document's text is in its file's row, so the two are stored and erased as one.
"""

import asyncio
import hashlib
import logging
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, replace
from urllib.parse import quote

from sureloop.database.engine import Database
from sureloop.protocol.values import FileRef
from sureloop.runtime.errors import Outage
from sureloop.runtime.peer import with_second_try
from sureloop_platform.call_tokens import Grant
from sureloop_platform.http.problems import Problem, being_erased
from sureloop_storage.ids import id_for_call, marked_id, no_such_file, repeatable_id
from sureloop_storage.objects import OPAQUE, Full, Objects
from sureloop_storage.placing import NeedsBytes, TooSlow, settle
from sureloop_storage.rows import File, Moved, Rows
from sureloop_storage.uploads import Upload, unpack_pages

logger = logging.getLogger(__name__)

_DELETES_AT_ONCE = 8
_SWEEP_BATCH = 200
# For a run that was accepted at its last moment to show in the log.
_COMMIT_SECONDS = 2


class Files:
    def __init__(self, database: Database, objects: Objects, upload_seconds: float) -> None:
        self._database = database
        self._objects = objects
        self._upload_seconds = upload_seconds

    async def put_loose(
        self, upload: Upload, user_id: str, grant: Grant | None = None, erasures: int | None = None
    ) -> FileRef:
        id = marked_id(grant, secrets.token_hex(6)) if grant else f"file_{secrets.token_hex(12)}"
        file = _file(id, user_id, upload, await _sha256(upload.data), None)
        path = await self._write(upload.data, file, None)
        async with self._change() as rows:
            admitted = await rows.admits(user_id, erasures)
            if kept := admitted and await rows.keep(path, None, self._upload_seconds):
                await rows.add(file := replace(file, path=path), upload.pages)
        if not kept:
            await self._discard({path: file.sha256}, None)
            raise TooSlow if admitted else being_erased()
        return self._ref(file)

    async def put_for_call(self, upload: Upload, grant: Grant) -> FileRef:
        sha256 = await _sha256(upload.data)
        id = id_for_call(grant, sha256, upload.name, upload.mime_type)
        file = _file(id, grant.user_id, upload, sha256, grant.folder)
        return (await self._place([file], grant.folder, upload))[0]

    async def attach(
        self, ids: Sequence[str], folder: str, user_id: str, accept_seconds: float | None = None
    ) -> list[FileRef]:
        async with self._change() as rows:
            await rows.enter(folder)
            found = await rows.find([*ids, *(repeatable_id(folder, id) for id in ids)], user_id)
        # A copy made earlier still answers a retry when its original has gone.
        files = [found.get(repeatable_id(folder, id)) or found.get(id) for id in ids]
        if None in files:
            raise no_such_file()
        review_in = (
            None if accept_seconds is None else max(accept_seconds + _COMMIT_SECONDS, self._upload_seconds)
        )
        return await self._place([file for file in files if file], folder, review_in=review_in)

    async def describe(self, id: str, user_id: str | None) -> FileRef:
        return self._ref(await self._find(id, user_id))

    async def read(self, id: str, user_id: str | None) -> bytes:
        file = await self._find(id, user_id)
        while (data := await self._objects.read(file.path)) is None:
            # It may just have been erased, or replaced by an identical object in a folder.
            before, file = file, await self._find(id, user_id)
            if file.path == before.path:
                raise _damaged(file, "its bytes are missing")
        if await _sha256(data) != file.sha256:
            raise _damaged(file, "it does not match its SHA-256")
        return data

    async def pages(self, id: str, user_id: str | None) -> list[str]:
        file = await self._find(id, user_id)
        async with self._database.connect() as connection:
            packed = await Rows(connection).pages_of(file)
        return await asyncio.to_thread(unpack_pages, packed) if packed else []

    async def links(self, ids: Sequence[str], user_id: str | None) -> dict[str, str]:
        if not self._objects.signs_links:
            advice = "Set SURELOOP_S3_URL and SURELOOP_S3_PUBLIC_URL for storage."
            raise Problem(409, "links_not_configured", f"The bucket has no public address. {advice}")
        async with self._database.connect() as connection:
            found = await Rows(connection).find(ids, user_id)
        return {
            id: await self._objects.link(
                file.path, _type_of(file), f"attachment; filename*=UTF-8''{quote(file.name or id, safe='')}"
            )
            for id, file in found.items()
        }

    async def erase(self, folder: str) -> None:
        async with self._change() as rows:
            unfinished = await rows.erase(folder)
            marked = await rows.marked_in(folder)
        await self._delete(marked)
        # These writes may still complete, so their rows stay until their writer or `sweep` removes them.
        for path in unfinished:
            await self._objects.delete(path)

    async def erase_user(self, user_id: str) -> None:
        async with self._change() as rows:
            await rows.erase_user(user_id)
        await self.sweep()

    async def delete(self, id: str, user_id: str) -> None:
        while True:
            file = await self._find(id, user_id)
            with suppress(Moved):
                async with self._change() as rows:
                    is_marked = await rows.remove(file)
                break
        # Nobody can read it now, and `sweep` finishes what this cannot.
        with suppress(Outage):
            await self._delete([file.path] if is_marked else [])
            await self._database.scrub()

    async def sweep(self) -> None:
        """Remove expired uploads, and what a crash left half written or half erased."""
        await self._review()
        async with self._database.connect() as connection:
            if not await Rows(connection).any_due():
                return
        while True:
            async with self._change() as rows:
                paths = await rows.mark_due(_SWEEP_BATCH)
            await self._delete(paths)
            if len(paths) < _SWEEP_BATCH:
                break
        # The deleted rows held the files' names, which must not stay in the database's own log.
        await self._database.scrub()

    async def _review(self) -> None:
        """The log says whether a file's run was accepted, so no crash of a gateway can lose the file."""
        while True:
            async with self._database.connect() as connection:
                due = await Rows(connection).to_review(_SWEEP_BATCH)
            for path, folder in due:
                async with self._change() as rows:
                    await rows.review(path, folder)
            if len(due) < _SWEEP_BATCH:
                return

    async def _place(
        self, files: Sequence[File], folder: str, new: Upload | None = None, review_in: float | None = None
    ) -> list[FileRef]:
        """Put all of `files` in the folder, or none. `new` is the content of a file that has no row yet."""
        written: dict[str, str] = {}
        pages = new.pages if new else None

        async def write(file: File) -> None:
            content = await self.read(file.id, file.user_id) if new is None else new.data
            written[file.sha256] = await self._write(content, file, folder)

        try:
            damaged = await self._damaged_copies(files, folder)
            for file in damaged.values():
                await write(file)
            while True:
                try:
                    async with self._change() as rows:
                        placed, spare = await settle(
                            rows, files, folder, written, set(damaged), review_in, pages
                        )
                    break
                except NeedsBytes as need:
                    missing = need.file
                await write(missing)
        except (Problem, TooSlow):
            # Not after any other error, since the transaction may have been committed.
            await self._discard({path: sha256 for sha256, path in written.items()}, folder)
            raise
        # The files are in place, and `sweep` deletes what is left over.
        with suppress(Outage):
            await self._delete(spare)
        return [self._ref(file) for file in placed]

    async def _damaged_copies(self, files: Sequence[File], folder: str) -> dict[str, File]:
        """The objects, by path, that these files would share, but that the store has lost or spoilt."""
        async with self._database.connect() as connection:
            rows = Rows(connection)
            copies = {
                await rows.path_in(folder, f.sha256): f for f in files if f.folder != folder or not f.path
            }
        return {
            path: file
            for path, file in copies.items()
            if path
            and ((data := await self._objects.read(path)) is None or await _sha256(data) != file.sha256)
        }

    async def _write(self, data: bytes, file: File, folder: str | None) -> str:
        """A write that reports an outage may still complete, so its row is left for `sweep`."""

        async def attempt(again: bool) -> str:
            name = secrets.token_hex(16)
            path = f"{name[:2]}/{name}"
            async with self._change() as rows:
                if folder:
                    await rows.enter(folder)
                await rows.reserve(path, folder, file.sha256)
            try:
                await self._objects.write(path, data, _type_of(file), again)
            except Full:
                logger.error("The disk is too full for a file of %d bytes. Make room on it.", len(data))
                await self._discard({path: file.sha256}, folder)
                raise Problem(507, "storage_full", "The server's disk has no room for this file.") from None
            return path

        return await with_second_try(attempt)

    async def _discard(self, sha256_by_path: dict[str, str], folder: str | None) -> None:
        with suppress(Outage):
            for path, sha256 in sha256_by_path.items():
                async with self._change() as rows:
                    await rows.mark_for_deletion(path, folder, sha256)
                await self._delete([path])

    async def _delete(self, paths: Sequence[str]) -> None:
        for start in range(0, len(paths), _DELETES_AT_ONCE):
            batch = paths[start : start + _DELETES_AT_ONCE]
            await asyncio.gather(*map(self._objects.delete, batch))
            async with self._database.write() as connection:
                await Rows(connection).forget(batch)

    async def _find(self, id: str, user_id: str | None) -> File:
        async with self._database.connect() as connection:
            if file := (await Rows(connection).find([id], user_id)).get(id):
                return file
        raise no_such_file()

    @asynccontextmanager
    async def _change(self) -> AsyncIterator[Rows]:
        async with self._database.transaction() as connection:
            yield Rows(connection)

    def _ref(self, file: File) -> FileRef:
        return FileRef(**asdict(file), bucket=self._objects.bucket)


def _file(id: str, user_id: str, upload: Upload, sha256: str, folder: str | None) -> File:
    """It has no path until its bytes are written."""
    found = upload.width, upload.height, upload.document
    return File(id, user_id, "", upload.name, upload.mime_type, len(upload.data), *found, sha256, folder)


async def _sha256(data: bytes) -> str:
    digest = await asyncio.to_thread(hashlib.sha256, data) if len(data) > 1 << 18 else hashlib.sha256(data)
    return digest.hexdigest()


def _type_of(file: File) -> str:
    """For the bucket to serve it with. Only an image's type is known to be harmless."""
    return file.mime_type if file.width else OPAQUE


def _damaged(file: File, why: str) -> Problem:
    logger.error("The object %s of %s is damaged: %s", file.path, file.id, why)
    return Problem(502, "file_damaged", f"The stored file is damaged: {why}.")
