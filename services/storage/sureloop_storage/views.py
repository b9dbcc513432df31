"""What models are shown of images and PDFs. It is made on demand, so that only the whole file is stored."""

import base64
import time
from collections import OrderedDict
from collections.abc import Sequence

from sureloop.protocol.values import Document, FileRef
from sureloop.storage import View
from sureloop_platform.http.problems import Problem, invalid
from sureloop_storage.decoders.pool import Decoders
from sureloop_storage.files import Files
from sureloop_storage.uploads import refusals_of_decoders

# Each step of a turn asks again. A deleted image is never served from here, and soon leaves.
_REMEMBERED_SECONDS = 300
_REMEMBERED_BYTES = 64 * 2**20
MOST_PAGES_DRAWN = 8


class Views:
    def __init__(self, files: Files, decoders: Decoders) -> None:
        self._files = files
        self._decoders = decoders
        # By SHA-256 and pages, with when it was last asked for, the oldest first.
        self._remembered: OrderedDict[str, tuple[float, list[View]]] = OrderedDict()
        self._bytes = 0

    async def of(self, id: str, user_id: str | None, pages: Sequence[int]) -> list[View]:
        """Of an image, or of these pages of a PDF."""
        file = await self._files.describe(id, user_id)
        if len(pages) > MOST_PAGES_DRAWN:
            raise invalid("pages", f"ask for at most {MOST_PAGES_DRAWN} at once")
        if pages:
            document_of(file, pages)
        key = f"{file.sha256} {pages}"
        if (views := self._take(key)) is None:
            data = await self._files.read(id, user_id)
            with refusals_of_decoders():
                pieces = await (self._decoders.draw(data, pages) if pages else self._decoders.show(data))
            views = [
                View(
                    url=f"data:{it.mime_type};base64,{base64.b64encode(it.data).decode()}", caption=it.caption
                )
                for it in pieces
            ]
            self._take(key)  # another request may have made them meanwhile
        self._remembered[key] = time.monotonic(), views
        self._bytes += sum(len(view.url) for view in views)
        await self.sweep()
        return views

    async def sweep(self) -> None:
        while self._remembered:
            key, (asked_at, _) = next(iter(self._remembered.items()))
            if self._bytes <= _REMEMBERED_BYTES and time.monotonic() - asked_at < _REMEMBERED_SECONDS:
                return
            self._take(key)

    def _take(self, key: str) -> list[View] | None:
        _, views = self._remembered.pop(key, (0, None))
        self._bytes -= sum(len(view.url) for view in views or ())
        return views


def document_of(file: FileRef, pages: Sequence[int]) -> Document:
    """Refuses a file that lacks any of these pages."""
    if not (document := file.document):
        raise Problem(422, "not_a_document", "This file was not read as a document, so it has no pages.")
    if not all(1 <= page <= document.pages for page in pages):
        raise Problem(404, "page_not_found", f"The file's pages are numbered from 1 to {document.pages}.")
    return document
