"""Turns the file references in messages into what a client can use: links, and whole results."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any

from ag_ui import core as ag

from sureloop.protocol.text import dump_json
from sureloop.protocol.values import FileRef
from sureloop.runtime.errors import Outage, wait_out
from sureloop.storage import FileRefused, Storage
from sureloop_gateway.stream.run_stream import Planned, Streamed
from sureloop_gateway.views.history import PAGE_BYTES, room_for_a_page
from sureloop_gateway.views.links import Links
from sureloop_gateway.views.messages import AUDIO, FILES, REFERENCES, STORED, WHOLE_BYTES, plain
from sureloop_platform.http.allowance import Allowance
from sureloop_platform.http.problems import Problem

Json = dict[str, Any]
_READ_SECONDS = 5


class Presenter:
    def __init__(self, storage: Storage | None, links: Links, user_id: str, allowance: Allowance) -> None:
        self._storage = storage
        self._links = links
        self._user_id = user_id
        self._allowance = allowance

    async def messages(self, messages: list[Json]) -> list[Json]:
        """Changes them in place."""
        marked = [message for message in messages if _is_marked(message.get("metadata"))]
        ids = [ref["id"] for m in marked for key in REFERENCES for ref in m["metadata"].get(key, ())]
        links = await self._links.to(ids, self._user_id)
        await asyncio.gather(*(self._present(message, links) for message in marked))
        return messages

    async def page(self, body: bytes) -> bytes:
        """A page of history, as it is cached."""
        if not any(f'"{key}"'.encode() in body for key in REFERENCES):
            return body
        page = json.loads(body)
        return dump_json({**page, "messages": await self.messages(page["messages"])}).encode()

    async def stream(self, events: AsyncIterator[Planned]) -> AsyncIterator[Streamed]:
        """Ask for the event after a large one only once that has been sent."""
        async for item in events:
            match item:
                case (id_, ag.ToolCallResultEvent() as event) if _is_marked(event.metadata):
                    [result] = await self.messages([event.model_dump(include={"content", "metadata"})])
                    yield id_, event.model_copy(update=result)
                case (id_, ag.BaseEvent() as event):
                    yield id_, event
                case (id_, read) if callable(read):
                    while not await self._has_room():
                        yield None
                    yield id_, await self._snapshot(read)
                    self._allowance.keep(0)
                case _:
                    yield None

    async def _has_room(self) -> bool:
        """It is too late to refuse, so the stream waits."""
        try:
            await room_for_a_page(self._allowance)
        except Problem:
            self._allowance.keep(0)
            return False
        return True

    async def _snapshot(self, read: Callable[[], Awaitable[list[ag.Message]]]) -> ag.BaseEvent:
        event = ag.MessagesSnapshotEvent(messages=await wait_out(read))
        if any(_is_marked(message.metadata) for message in event.messages):
            messages = await self.messages(plain(event.messages))
            event = ag.MessagesSnapshotEvent.model_validate({"messages": messages})
        self._allowance.keep(PAGE_BYTES)
        return event

    async def _present(self, message: Json, links: dict[str, str]) -> None:
        metadata = message["metadata"]
        files = [FileRef.model_validate(ref) for ref in metadata.pop(FILES, ())]
        if files:
            metadata["files"] = [described(file, links[file.id]) for file in files]
        parts = [("image" if file.is_image else "document", file) for file in files]
        parts += [("audio", FileRef.model_validate(ref)) for ref in metadata.pop(AUDIO, ())]
        if parts and message.get("role") == "user":
            words = [{"type": "text", "text": message["content"]}] if message["content"] else []
            message["content"] = words + [_part(kind, file, links[file.id]) for kind, file in parts]
        for stored in map(FileRef.model_validate, metadata.pop(STORED, ())):
            metadata.update(
                storage_bucket=stored.bucket,
                storage_path=stored.path,
                payload_sha256=stored.sha256,
                payload_bytes=stored.size,
                url=links[stored.id],
            )
            if len(message["content"].encode()) != stored.size:
                text = await self._read(stored) if stored.size <= WHOLE_BYTES else None
                message["content"] = text or message["content"]
                metadata.update({} if text else {"truncated": True})

    async def _read(self, file: FileRef) -> str | None:
        """If storage cannot give it just now, the client has the preview and the link."""
        if self._storage:
            with suppress(Outage, FileRefused, TimeoutError):
                async with asyncio.timeout(_READ_SECONDS):
                    return (await self._storage.read(file, user_id=self._user_id)).decode(errors="replace")
        return None


def described(file: FileRef, url: str) -> Json:
    name = {"name": file.name} if file.name else {}
    pages = {"pages": file.document.pages} if file.document else {}
    return {"id": file.id, "url": url, "mimeType": file.mime_type, "bytes": file.size, **name, **pages}


def _part(kind: str, file: FileRef, url: str) -> Json:
    source = {"type": "url", "value": url, "mimeType": file.mime_type}
    return {"type": kind, "source": source}


def _is_marked(metadata: Json | None) -> bool:
    return metadata is not None and any(key in metadata for key in REFERENCES)
