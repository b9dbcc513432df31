"""The transaction that puts files in a folder, where equal bytes share one object."""

from collections.abc import Sequence
from dataclasses import replace

from sureloop.runtime.errors import Outage
from sureloop_storage.ids import no_such_file, repeatable_id
from sureloop_storage.rows import File, Rows


class NeedsBytes(Exception):
    """Undoes the transaction, so that the file's bytes can be written outside it."""

    def __init__(self, file: File) -> None:
        self.file = file


class TooSlow(Outage):
    """A write took so long that `sweep` gave it up as crashed."""

    def __init__(self) -> None:
        super().__init__("The object store", "a write took too long")


async def settle(
    rows: Rows,
    files: Sequence[File],
    folder: str,
    written: dict[str, str],
    damaged: set[str],
    review_in: float | None,
    new_pages: bytes | None,
) -> tuple[list[File], list[str]]:
    """The files as they now are in the folder, and the objects that this made spare.

    `written` has the paths, by SHA-256, of the objects that were written for this. They take the
    place of any that are `damaged`. `new_pages` is the text of a file that has no row yet.
    """
    await rows.enter(folder)
    unused = {path: sha256 for sha256, path in written.items()}
    for sha256, new in written.items():
        if (old := await rows.path_in(folder, sha256)) and old in damaged:
            if not await rows.keep(new, folder):
                raise TooSlow
            await rows.hand_over(old, new)
            # At once, so that no file below is given the damaged one.
            await rows.mark_for_deletion(old, folder, sha256)
            unused[old] = unused.pop(new)
    ids = [id for file in files for id in (file.id, repeatable_id(folder, file.id))]
    known = await rows.find(ids, None, lock=True)
    placed, arrived = [], []
    for wanted in files:
        file = known.get(repeatable_id(folder, wanted.id)) or known.get(wanted.id)
        if file and file.folder == folder:
            placed.append(file)
            continue
        if not file and wanted.path:
            raise no_such_file()
        path = await rows.path_in(folder, wanted.sha256)
        if file and file.folder is None:
            if path:
                await rows.repoint(file, path)
                unused[file.path] = file.sha256
            else:
                await rows.keep(path := file.path, folder)
                arrived.append(path)
            file = replace(file, path=path, folder=folder)
        else:
            if not path:
                if not (path := written.get(wanted.sha256)):
                    raise NeedsBytes(wanted)
                if not await rows.keep(path, folder):
                    raise TooSlow
                del unused[path]
                arrived.append(path)
            id = repeatable_id(folder, file.id) if file else wanted.id
            pages = await rows.pages_of(file) if file else new_pages
            await rows.add(file := replace(wanted, id=id, path=path, folder=folder), pages)
        known[file.id] = file
        placed.append(file)
    for path, sha256 in unused.items():
        await rows.mark_for_deletion(path, folder, sha256)
    await rows.plan_review([file.path for file in placed], arrived, review_in)
    return placed, list(unused)
