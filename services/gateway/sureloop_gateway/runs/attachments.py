"""A request's new messages, with their files made safe and put in the thread's folder."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sureloop.protocol.events import FrontendResult, UserMessage
from sureloop.protocol.record import replace
from sureloop.protocol.values import Audio, FileRef, Thread
from sureloop.storage import FileRefused, Storage
from sureloop.tools.runner.files import end_of, preview_of
from sureloop_gateway.asr import language_hint, no_asr
from sureloop_gateway.gateway import Gateway
from sureloop_gateway.runs.content import MAX_FILES, FilePart, check_size, read_content
from sureloop_gateway.runs.run_input import ClientMessage
from sureloop_platform.http.problems import Problem, invalid


def require_storage(storage: Storage | None, field: str) -> Storage:
    if storage is None:
        detail = "This server takes no files. Its operator must set SURELOOP_STORAGE_URL."
        raise Problem(422, "unsupported_content", detail, field=field)
    return storage


@contextmanager
def refusals_as_problems(field: str) -> Iterator[None]:
    try:
        yield
    except FileRefused as refusal:
        # Storage's 401 is about our own secret, and would make a client throw its good token away.
        status = 502 if refusal.status in (401, 403) else refusal.status
        raise Problem(status, refusal.code, str(refusal), field=field) from None


class Attachments:
    """Those of one request. If its run is refused, they are left to expire."""

    def __init__(self, gateway: Gateway, thread: Thread, epoch: int, erasures: int) -> None:
        # Whether what we keep differs from the client's copy, as a link does from inline data.
        self.altered = False
        self._storage, self._settings = gateway.ports.storage, gateway.settings
        self._hears = gateway.asr is not None
        self._user_id, self._folder = thread.user_id, thread.folder(epoch)
        self._erasures = erasures

    async def messages(
        self, new: Sequence[tuple[int, ClientMessage]], locale: str
    ) -> tuple[UserMessage, ...]:
        """`new` holds each message with its place in the request."""
        taken: list[UserMessage] = []
        for index, message in reversed(new):
            try:
                room = MAX_FILES - sum(len(_files_of(other)) for other in taken)
                taken.append(await self._take(message, f"messages[{index}].content", room, locale))
            except Problem as refusal:
                if not taken:
                    raise
                # Stock clients keep a message that we refused, and send it again before each later one.
                cause = refusal.document.detail.partition(": ")[2]
                taken.append(UserMessage(id=message.id, text=f"[This message was refused. {cause}]"))
                self.altered = True
        for place, kept in enumerate(taken):
            if files := _files_of(kept):
                files = await self._attach(files)
                audio = kept.audio and replace(kept.audio, file=files.pop())
                taken[place], self.altered = replace(kept, files=tuple(files), audio=audio), True
        return tuple(reversed(taken))

    async def result(self, result: FrontendResult) -> FrontendResult:
        """A frontend's large result is stored, as a runner's would be."""
        data = result.content.encode()
        if self._storage is None or result.error or len(data) <= self._settings.inline_result_bytes:
            return result
        with refusals_as_problems("messages"):
            loose = await self._storage.put(
                data, "result", mime_type="text/plain", user_id=self._user_id, erasures=self._erasures
            )
        [stored] = await self._attach([loose])
        return replace(result, content=preview_of(result.content), end=end_of(result.content), stored=stored)

    async def _attach(self, files: list[FileRef]) -> list[FileRef]:
        storage, ids = require_storage(self._storage, "messages"), [file.id for file in files]
        with refusals_as_problems("messages"):
            seconds = self._settings.accept_seconds
            return await storage.attach(ids, self._folder, self._user_id, accept_seconds=seconds)

    async def _take(self, message: ClientMessage, field: str, room: int, locale: str) -> UserMessage:
        text, parts = read_content(message.content, field, hears=self._hears)
        if not (text.strip() or parts):
            raise invalid(field, "The message is empty.")
        if len(parts) > room:
            raise Problem(422, "too_many_files", f"A run takes {MAX_FILES} files at most.", field=field)
        voice = [part for part in parts if part.kind == "audio"]
        if voice and not self._hears:
            raise no_asr(voice[0].field)
        if len(voice) > 1:
            raise Problem(422, "too_many_files", "A message may hold one recording.", field=voice[1].field)
        language = language_hint(voice[0].language, locale, f"{voice[0].field}.metadata") if voice else None
        stored = [
            (p.kind, await _stored(require_storage(self._storage, p.field), self._user_id, self._erasures, p))
            for p in parts
        ]
        files = tuple(file for kind, file in stored if kind != "audio")
        audio = next((Audio(file=file, language=language) for kind, file in stored if kind == "audio"), None)
        return UserMessage(id=message.id, text=text, files=files, audio=audio)


def _files_of(message: UserMessage) -> list[FileRef]:
    return [*message.files, *([message.audio.file] if message.audio else [])]


async def _stored(storage: Storage, user_id: str, erasures: int, part: FilePart) -> FileRef:
    with refusals_as_problems(part.field):
        if part.id is None:
            data = await asyncio.to_thread(part.decoded)
            return await storage.put(
                data, part.kind, mime_type=part.mime_type, name=part.name, user_id=user_id, erasures=erasures
            )
        file = await storage.describe(part.id, user_id=user_id)
    if part.kind == "audio":
        check_size(file.size, "audio", part.field)
    if part.kind == "image" and not file.is_image:
        raise Problem(
            422, "not_an_image", "This file is not an image. Send it as a document.", field=part.field
        )
    return file
