"""Storage's SQL. A transaction that changes a folder locks it first, so changes to one take turns."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from sqlalchemy import ColumnElement, RowMapping, Table, delete, exists, insert, or_, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection

from sureloop.database.statements import DatabaseClock
from sureloop.protocol.values import FILE_ID, Document
from sureloop_platform.db.tables import accounts, entries, files, folders, objects
from sureloop_platform.http.problems import Problem
from sureloop_platform.users.ids import account_key
from sureloop_storage.ids import no_such_file

# Far longer than a write can take, so that none completes after a sweep has removed its row.
WRITE_SECONDS = 900

# The stored state of an object that is marked for deletion.
_MARKED = "doomed"
_DELETE_NOW = {"state": _MARKED, "due_at": 0}
_DESCRIPTION = [column for column in files.c if column is not files.c.pages]


@dataclass(frozen=True)
class File:
    id: str
    user_id: str
    path: str
    name: str | None
    mime_type: str
    size: int
    width: int | None
    height: int | None
    document: Document | None
    # These two are its object's.
    sha256: str
    folder: str | None


class Moved(Exception):
    """A file went into a folder, or was deleted, after it was read."""


class Rows:
    def __init__(self, connection: AsyncConnection) -> None:
        self._execute = connection.execute
        self._is_sqlite = connection.dialect.name == "sqlite"

    async def find(self, ids: Iterable[str], user_id: str | None, *, lock: bool = False) -> dict[str, File]:
        query = (
            select(*_DESCRIPTION, objects.c.sha256, objects.c.folder)
            .join(objects, objects.c.path == files.c.path)
            .where(files.c.id.in_([id for id in ids if re.fullmatch(FILE_ID, id)]))
            .where(or_(objects.c.due_at.is_(None), objects.c.due_at > DatabaseClock()))
        )
        if user_id is not None:
            query = query.where(files.c.user_id == user_id)
        if lock:
            # Only a loose file can change under a folder's lock. One order for all prevents deadlocks.
            loose = query.with_only_columns(objects.c.path).where(objects.c.folder.is_(None))
            await self._execute(loose.order_by(objects.c.path).with_for_update(of=objects))
        return {row["id"]: _file(row) for row in (await self._execute(query)).mappings()}

    async def add(self, file: File, pages: bytes | None) -> None:
        values = {name: value for name, value in asdict(file).items() if name in files.c}
        document = file.document and file.document.model_dump_json()
        await self._execute(insert(files).values(values | {"document": document, "pages": pages}))

    async def pages_of(self, file: File) -> bytes | None:
        """None unless it is a document."""
        if not file.document:
            return None
        pages: bytes | None = (await self._execute(select(files.c.pages).filter_by(id=file.id))).scalar()
        if pages is None:
            raise no_such_file()
        return pages

    async def repoint(self, file: File, path: str) -> None:
        await self._execute(update(files).where(files.c.id == file.id).values(path=path))

    async def hand_over(self, old: str, new: str) -> None:
        """The object at `new` takes the files of the one at `old`, and its review."""
        review_at = (await self._execute(select(objects.c.review_at).where(objects.c.path == old))).scalar()
        await self._execute(update(objects).where(objects.c.path == new).values(review_at=review_at))
        await self._execute(update(files).where(files.c.path == old).values(path=new))

    async def enter(self, folder: str) -> None:
        """Lock the folder until the transaction ends, unless it is erased."""
        if await self._lock(folder):
            raise Problem(410, "folder_erased", "The thread was deleted, so it takes no more files.")

    async def erase(self, folder: str) -> list[str]:
        """Mark its objects for deletion. Returns the paths still being written, whose rows must stay."""
        row = self._insert(folders).values(name=folder, erased=True)
        await self._execute(row.on_conflict_do_update(index_elements=["name"], set_={"erased": True}))
        inside = objects.c.folder == folder
        await self._execute(update(objects).where(inside, objects.c.state == "kept").values(_DELETE_NOW))
        await self._execute(delete(files).where(files.c.path.in_(select(objects.c.path).where(inside))))
        return await self._paths(inside, objects.c.state == "writing")

    async def remove(self, file: File) -> bool:
        """Whether its object is now marked for deletion, which it is unless another file shares it."""
        if file.folder:
            await self._lock(file.folder)
        if (await self.find([file.id], file.user_id, lock=True)).get(file.id) != file:
            raise Moved
        await self._execute(delete(files).where(files.c.id == file.id))
        unshared = objects.c.path == file.path, ~exists().where(files.c.path == file.path)
        return bool((await self._execute(update(objects).where(*unshared).values(_DELETE_NOW))).rowcount)

    async def erase_user(self, user_id: str) -> None:
        """Mark their objects for deletion, if they are being erased."""
        erasing = select(accounts.c.key).filter_by(key=account_key(user_id), erasing=user_id)
        # The lock keeps their erasure from ending, and so the user from returning, until this is done.
        if (await self._execute(erasing.with_for_update(read=True))).first():
            theirs = objects.c.path.in_(select(files.c.path).filter_by(user_id=user_id))
            await self._execute(update(objects).where(theirs).values(_DELETE_NOW))
            await self._execute(delete(files).filter_by(user_id=user_id))

    async def admits(self, user_id: str, erasures: int | None) -> bool:
        """False if they are being erased, or have been more often than this."""
        query = select(accounts.c.erasing, accounts.c.erasures).filter_by(key=account_key(user_id))
        row = (await self._execute(query)).first()
        return row is None or not (row.erasing or (erasures is not None and row.erasures > erasures))

    async def path_in(self, folder: str, sha256: str) -> str | None:
        same = await self._paths(
            objects.c.folder == folder, objects.c.sha256 == sha256, objects.c.state == "kept"
        )
        return same[0] if same else None

    async def marked_in(self, folder: str) -> list[str]:
        return await self._paths(objects.c.folder == folder, objects.c.state == _MARKED)

    async def reserve(self, path: str, folder: str | None, sha256: str) -> None:
        due_at = DatabaseClock() + WRITE_SECONDS
        await self._execute(
            insert(objects).values(path=path, folder=folder, sha256=sha256, state="writing", due_at=due_at)
        )

    async def keep(self, path: str, folder: str | None, loose_seconds: float = 0) -> bool:
        """False if a sweep has already marked the object for deletion."""
        kept = await self._execute(
            update(objects)
            .where(objects.c.path == path, objects.c.state != _MARKED)
            .values(state="kept", folder=folder, due_at=None if folder else DatabaseClock() + loose_seconds)
        )
        return kept.rowcount == 1

    async def mark_for_deletion(self, path: str, folder: str | None, sha256: str) -> None:
        """Makes the row again if a sweep gave up on a write that has completed after all."""
        row = self._insert(objects).values(path=path, folder=folder, sha256=sha256, **_DELETE_NOW)
        await self._execute(
            row.on_conflict_do_update(index_elements=["path"], set_={**_DELETE_NOW, "folder": folder})
        )

    async def any_due(self) -> bool:
        query = select(objects.c.path).where(await self._is_due()).limit(1)
        return (await self._execute(query)).first() is not None

    async def mark_due(self, limit: int) -> list[str]:
        due = select(objects.c.path).where(await self._is_due()).order_by(objects.c.due_at).limit(limit)
        paths = list((await self._execute(due.with_for_update(skip_locked=True))).scalars())
        await self._execute(update(objects).where(objects.c.path.in_(paths)).values(_DELETE_NOW))
        await self._execute(delete(files).where(files.c.path.in_(paths)))
        return paths

    async def forget(self, paths: Iterable[str]) -> None:
        await self._execute(delete(objects).where(objects.c.path.in_(paths), objects.c.state == _MARKED))

    async def plan_review(self, paths: list[str], arrived: list[str], seconds: float | None) -> None:
        """Of `paths`, one that the folder already kept for good stays so. None keeps them all for good."""
        unsettled = or_(objects.c.path.in_(arrived), objects.c.review_at.is_not(None))
        review_at = None if seconds is None else DatabaseClock() + seconds
        await self._execute(
            update(objects).where(objects.c.path.in_(paths), unsettled).values(review_at=review_at)
        )

    async def to_review(self, limit: int) -> list[tuple[str, str]]:
        due = select(objects.c.path, objects.c.folder).where(objects.c.review_at <= await self._now())
        return [(path, folder) for path, folder in await self._execute(due.limit(limit))]

    async def review(self, path: str, folder: str) -> None:
        """Keep the object for good if its thread's log names one of its files, or else have it deleted."""
        await self._lock(folder)
        # Another run may just have brought it again.
        due = update(objects).where(objects.c.path == path, objects.c.review_at <= DatabaseClock())
        if not (await self._execute(due.values(review_at=None))).rowcount:
            return
        in_log = entries.c.thread == folder.partition("-")[0], entries.c.body.contains(files.c.id)
        named = select(files.c.id).where(files.c.path == path, select(entries.c.seq).where(*in_log).exists())
        if (await self._execute(named.limit(1))).first() is None:
            await self._execute(update(objects).where(objects.c.path == path).values(_DELETE_NOW))
            await self._execute(delete(files).where(files.c.path == path))

    async def _lock(self, folder: str) -> bool:
        """Says whether the folder is erased."""
        row = self._insert(folders).values(name=folder, erased=False)
        lock = row.on_conflict_do_update(index_elements=["name"], set_={"erased": folders.c.erased})
        return bool((await self._execute(lock.returning(folders.c.erased))).scalar_one())

    async def _is_due(self) -> ColumnElement[bool]:
        return objects.c.due_at <= await self._now()

    async def _now(self) -> float:
        """An index cannot be searched with a clock that moves during the statement."""
        return (await self._execute(select(DatabaseClock()))).scalar_one()

    async def _paths(self, *conditions: ColumnElement[bool]) -> list[str]:
        return list((await self._execute(select(objects.c.path).where(*conditions))).scalars())

    def _insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        return sqlite.insert(table) if self._is_sqlite else postgresql.insert(table)


def _file(row: RowMapping) -> File:
    values = dict(row)
    values["document"] = row["document"] and Document.model_validate_json(row["document"])
    return File(**values)
