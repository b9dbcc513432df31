"""The storage service's client.

A *folder* holds one thread's files, and is erased with it. A file in no folder is loose, and expires.
"""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter

from sureloop.protocol.text import parse_json
from sureloop.protocol.values import FILE_ID, FileRef
from sureloop.runtime.errors import Outage, answering_within
from sureloop.runtime.peer import CHECK_SECONDS, WANTS_HEARTBEATS, Peer
from sureloop.telemetry.tracing import trace_headers

MAX_UPLOAD_BYTES = 20 * 1024 * 1024
MAX_RESULT_BYTES = 32 * 1024 * 1024
MAX_TRANSFER_SECONDS = 300

# `image` must be one. `file` is treated as one if it looks like one. The others are kept byte for byte.
Kind = Literal["image", "file", "result", "audio"]


class View(BaseModel):
    """One picture that a model is shown of an image."""

    url: str  # A `data:` URL.
    caption: str = ""  # Which page, frame or piece it is, unless it is the whole image.


# The failures on the server's side that waiting does not mend.
_LASTING = ("file_damaged", "storage_full")
_REFS = TypeAdapter(list[FileRef])
_PAGES = TypeAdapter(list[str])
_VIEWS = TypeAdapter(list[View])


class FileRefused(Exception):
    """Storage said no, and trying again will not help. The message names the cause, for the user."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class Storage:
    """Each call takes a `token`: a call's own, or by default the service secret, which must name the user."""

    def __init__(self, url: str, service_secret: str | None = None, ca_file: Path | None = None) -> None:
        self.url = url.rstrip("/")
        self._service_secret = service_secret
        self._peer = Peer("Storage", ca_file, seconds=MAX_TRANSFER_SECONDS)

    async def put(
        self,
        data: bytes,
        kind: Kind,
        *,
        mime_type: str | None = None,
        name: str | None = None,
        user_id: str | None = None,
        erasures: int | None = None,
        token: str | None = None,
    ) -> FileRef:
        """With a call's token the file goes in the call's folder, and a repeat gives the same file.

        It is refused if the user has by then been erased more often than `erasures`.
        """
        query = {
            "kind": kind,
            "type": mime_type and mime_type[:200],
            "name": name and name[-200:],
            "user": user_id,
            "erasures": None if erasures is None else str(erasures),
        }
        return FileRef.model_validate_json(await self._ask("POST", "/v1/files", token, query, data=data))

    async def describe(
        self, file_id: str, *, user_id: str | None = None, token: str | None = None
    ) -> FileRef:
        """With the service secret and no user, any user's file is found: that is for signed links."""
        return FileRef.model_validate_json(
            await self._ask("GET", _path_of(file_id), token, {"user": user_id})
        )

    async def read(self, file: FileRef, *, user_id: str | None = None, token: str | None = None) -> bytes:
        data = await self._ask("GET", f"/v1/files/{file.id}/content", token, {"user": user_id})
        if hashlib.sha256(data).hexdigest() != file.sha256:
            raise FileRefused(502, "file_damaged", "The stored file does not match its SHA-256.")
        return data

    async def views(self, file: FileRef, *, user_id: str, pages: Sequence[int] = ()) -> list[View]:
        """An image as a model should get it: scaled, and in several pictures if it is long or has several.

        Of a document, it gives a picture of each of `pages`.
        """
        query = {"user": user_id, "pages": ",".join(map(str, pages)) or None}
        return _VIEWS.validate_json(await self._ask("GET", f"/v1/files/{file.id}/views", None, query))

    async def pages(self, file: FileRef, *, user_id: str, only: int | None = None) -> list[str]:
        """The text of each page of a document, or of `only` that one."""
        query = {"user": user_id, "only": None if only is None else str(only)}
        return _PAGES.validate_json(await self._ask("GET", f"/v1/files/{file.id}/pages", None, query))

    async def attach(
        self, file_ids: Sequence[str], folder: str, user_id: str, *, accept_seconds: float | None = None
    ) -> list[FileRef]:
        """The same files, in order, as they are in this folder. An id may change.

        `accept_seconds` is for a run that may yet be refused: its files expire unless the log names them.
        """
        query = {"user": user_id, "accept_seconds": None if accept_seconds is None else str(accept_seconds)}
        return _REFS.validate_json(
            await self._ask("POST", f"/v1/folders/{folder}/files", None, query, json={"ids": list(file_ids)})
        )

    async def erase(self, folder: str) -> None:
        """Returns when the folder's objects are gone. Nothing can be put in it afterwards."""
        await self._ask("DELETE", f"/v1/folders/{folder}")

    async def delete(self, file_id: str, user_id: str) -> None:
        await self._ask("DELETE", _path_of(file_id), None, {"user": user_id})

    async def erase_user(self, user_id: str) -> None:
        """All their files. It does nothing unless they are being erased, so a late request is safe."""
        await self._ask("DELETE", "/v1/files", None, {"user": user_id})

    async def bucket_links(self, file_ids: Sequence[str], user_id: str) -> dict[str, str]:
        """Presigned links, by id, for those of the files that exist and are the user's."""
        links: dict[str, str] = parse_json(
            await self._ask("POST", "/v1/links", None, {"user": user_id}, json={"ids": list(file_ids)})
        )
        return links

    async def check(self) -> None:
        async with answering_within(CHECK_SECONDS, "Storage"):
            await self._ask("GET", "/readyz")

    async def close(self) -> None:
        await self._peer.close()

    async def _ask(
        self,
        method: str,
        path: str,
        token: str | None = None,
        query: dict[str, str | None] | None = None,
        **body: Any,
    ) -> bytes:
        """Every request may be repeated. At worst that leaves a second loose file, which expires."""
        authorization = {"Authorization": f"Bearer {token or self._service_secret}"}
        answer = await self._peer.ask(
            method,
            self.url + path,
            params={name: value for name, value in (query or {}).items() if value is not None},
            headers=authorization | WANTS_HEARTBEATS | trace_headers(),
            **body,
        )
        if answer.ok:
            return answer.body
        problem = parse_json(answer.body) if answer.content_type == "application/problem+json" else {}
        if not problem or (answer.status >= 500 and problem["code"] not in _LASTING):
            raise Outage("Storage", f"it answered {answer.status}")
        raise FileRefused(answer.status, problem["code"], problem["detail"])


def _path_of(file_id: str) -> str:
    if not re.fullmatch(FILE_ID, file_id):
        raise FileRefused(404, "file_not_found", "You have no file with this id.")
    return f"/v1/files/{file_id}"
