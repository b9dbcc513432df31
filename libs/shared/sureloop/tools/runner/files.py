"""A call's dealings with storage: fetching the files it is given, and storing what is too large to send."""

import base64
import json
from collections.abc import Iterable
from pathlib import Path

from sureloop.protocol.events import StorageAccess
from sureloop.protocol.text import dump_json, wire_size
from sureloop.protocol.values import Attachment, FileRef, Outcome, Undelivered
from sureloop.storage import FileRefused, Storage
from sureloop.tools.arguments.signature import InvalidArguments
from sureloop.tools.values import File

# Without storage a result travels in its event, which may take 512 KiB.
MAX_CONTENT_BYTES = 384 * 1024
MAX_FOR_MODEL_BYTES = 96 * 1024
PREVIEW_BYTES = 8192
_END_BYTES = 4096


class Files:
    """A call says where storage is. `url` overrides that, for a runner on another network."""

    def __init__(self, url: str | None = None, ca_file: Path | None = None) -> None:
        self._ca_file = ca_file
        self._url = url
        self._clients: dict[str, Storage] = {}

    async def load(self, files: Iterable[File], access: StorageAccess | None, *, with_bytes: bool) -> None:
        """Without `with_bytes` this only checks that the caller has the files, and gives their names."""
        for file in files:
            if access is None or file.id is None:
                raise InvalidArguments("This server stores no files.")
            try:
                found = await self._client(access).describe(file.id, token=access.token)
                if with_bytes:
                    file.data = await self._client(access).read(found, token=access.token)
            except FileRefused as refusal:
                raise InvalidArguments(f"{file.id}: {refusal}") from None
            file.mime_type, file.name = found.mime_type, found.name

    async def sendable(self, outcome: Outcome, access: StorageAccess | None) -> Outcome:
        """Safe to repeat: one call's bytes are stored once. An `Outage` is the caller's to wait out."""
        if outcome.error:
            return outcome
        outcome = await self._store_attachments(outcome, access)
        try:
            return await self._store_text(outcome, access) if access else _fitted(outcome)
        except FileRefused:
            return _fitted(outcome)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()

    async def _store_attachments(self, outcome: Outcome, access: StorageAccess | None) -> Outcome:
        stored, refused = [], []
        for attachment in outcome.attachments:
            try:
                stored.append(await self._store_attachment(attachment, access))
            except FileRefused as refusal:
                refused.append(Undelivered(name=attachment.name, code=refusal.code, message=str(refusal)))
        notes = "".join(
            f"[The file {file.name or ''} was not delivered: {file.message}]\n" for file in refused
        )
        changes = {
            "attachments": (),
            "files": tuple(stored),
            "undelivered": (*outcome.undelivered, *refused),
            "for_model": notes + (outcome.for_model or outcome.content) if notes else outcome.for_model,
        }
        return outcome.model_copy(update=changes)

    async def _store_attachment(self, attachment: Attachment, access: StorageAccess | None) -> FileRef:
        if access is None:
            raise FileRefused(501, "no_storage", "This server stores no files.")
        data = base64.b64decode(attachment.base64)
        return await self._client(access).put(
            data, "file", mime_type=attachment.mime_type, name=attachment.name, token=access.token
        )

    async def _store_text(self, outcome: Outcome, access: StorageAccess) -> Outcome:
        async def put(text: str) -> FileRef:
            mime_type = "application/json" if text.startswith(("{", "[")) else "text/plain"
            return await self._client(access).put(
                text.encode(), "result", mime_type=mime_type, token=access.token
            )

        changes: dict[str, object] = {}
        content, for_model = outcome.content, outcome.for_model
        if not access.inline_bytes or _exceeds(content, access.inline_bytes, MAX_CONTENT_BYTES):
            end = end_of(content) if for_model is None else ""
            changes |= {"stored": await put(content), "content": preview_of(content), "end": end}
        if for_model and _exceeds(for_model, max(access.inline_bytes, PREVIEW_BYTES), MAX_FOR_MODEL_BYTES):
            stored = await put(for_model)
            changes |= {
                "stored_for_model": stored,
                "for_model": preview_of(for_model),
                "end": end_of(for_model),
            }
        return outcome.model_copy(update=changes)

    def _client(self, access: StorageAccess) -> Storage:
        url = self._url or access.url
        return self._clients.setdefault(url, Storage(url, ca_file=self._ca_file))


def preview_of(text: str, limit: int = PREVIEW_BYTES) -> str:
    """`limit` counts JSON's escapes, since a request to a provider may escape every character."""
    preview = text[:limit]
    while (size := len(json.dumps(preview)) - 2) > limit:
        preview = preview[: len(preview) * limit // size]
    return preview


def end_of(text: str) -> str:
    """The end of what the preview leaves out, since a long log has its error at the end."""
    rest = text[len(preview_of(text)) :]
    return preview_of(rest[-_END_BYTES:][::-1], _END_BYTES)[::-1]


def cut(text: str, limit: int) -> str:
    """An oversized result is cut, not failed: the model must not think that a write did not happen."""
    note = f"The call succeeded, but its result was cut. The limit is {limit} bytes."
    return dump_json({"truncated": True, "note": note, "preview": preview_of(text), "end": end_of(text)})


def _exceeds(text: str, inline_bytes: int, event_bytes: int) -> bool:
    return len(text.encode()) > inline_bytes or wire_size(text) > event_bytes


def _fitted(outcome: Outcome) -> Outcome:
    changes: dict[str, object] = {}
    if wire_size(outcome.content) > MAX_CONTENT_BYTES:
        changes |= {"content": cut(outcome.content, MAX_CONTENT_BYTES), "card_type": None}
    if outcome.for_model and wire_size(outcome.for_model) > MAX_FOR_MODEL_BYTES:
        changes |= {"for_model": cut(outcome.for_model, MAX_FOR_MODEL_BYTES)}
    return outcome.model_copy(update=changes)
