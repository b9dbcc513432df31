"""What models are shown of stored images. It is made on demand, so that only the whole file is stored."""

import base64
import time
from collections import OrderedDict

from sureloop.storage import View
from sureloop_storage.files import Files
from sureloop_storage.images import ImagePool
from sureloop_storage.uploads import refusals_of_images

# Each step of a turn asks again. A deleted image is never served from here, and soon leaves.
_REMEMBERED_SECONDS = 300
_REMEMBERED_BYTES = 64 * 2**20


class Views:
    def __init__(self, files: Files, images: ImagePool) -> None:
        self._files = files
        self._images = images
        # By SHA-256, with when it was last asked for, the oldest first.
        self._remembered: OrderedDict[str, tuple[float, list[View]]] = OrderedDict()
        self._bytes = 0

    async def of(self, id: str, user_id: str | None) -> list[View]:
        file = await self._files.describe(id, user_id)
        if (views := self._take(file.sha256)) is None:
            with refusals_of_images():
                pieces = await self._images.show(await self._files.read(id, user_id))
            views = [
                View(
                    url=f"data:{it.mime_type};base64,{base64.b64encode(it.data).decode()}", caption=it.caption
                )
                for it in pieces
            ]
            self._take(file.sha256)  # another request may have made them meanwhile
        self._remembered[file.sha256] = time.monotonic(), views
        self._bytes += sum(len(view.url) for view in views)
        await self.sweep()
        return views

    async def sweep(self) -> None:
        while self._remembered:
            sha256, (asked_at, _) = next(iter(self._remembered.items()))
            if self._bytes <= _REMEMBERED_BYTES and time.monotonic() - asked_at < _REMEMBERED_SECONDS:
                return
            self._take(sha256)

    def _take(self, sha256: str) -> list[View] | None:
        _, views = self._remembered.pop(sha256, (0, None))
        self._bytes -= sum(len(view.url) for view in views or ())
        return views
