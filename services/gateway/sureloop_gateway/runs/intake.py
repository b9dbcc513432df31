"""A request's new messages, with their files made safe and put in the thread's folder."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sureloop.protocol.events import FrontendResult, UserMessage
from sureloop.protocol.values import Audio, FileRef, Thread
from sureloop.storage import FileRefused, Storage
from sureloop.tools.runner.files import end_of, preview_of
from sureloop_gateway.asr import language_hint, no_asr
from sureloop_gateway.runs.content import MAX_FILES, FilePart, check_size, read_content
from sureloop_gateway.runs.run_input import ClientMessage
from sureloop_platform.http.problems import Problem, invalid


@dataclass(frozen=True)
class Intake:
    messages: tuple[UserMessage, ...]
    # What we keep differs from the client's copy, as a link does from inline data.
    altered: bool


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


async def take_in(
    storage: Storage | None,
    thread: Thread,
    epoch: int,
    new: Sequence[tuple[int, ClientMessage]],
    locale: str,
    *,
    hears: bool,
    accept_seconds: float,
) -> Intake:
    """`new` holds each message with its place in the request. Refused messages' files are left to expire."""
    taken: list[UserMessage] = []
    altered = False
    for index, message in reversed(new):
        try:
            room = MAX_FILES - sum(len(_files_of(other)) for other in taken)
            field = f"messages[{index}].content"
            taken.append(await _take(storage, thread.user_id, message, field, room, locale, hears))
        except Problem as refusal:
            if not taken:
                raise
            # Stock clients keep a message that we refused, and send it again before each later one.
            cause = refusal.document.detail.partition(": ")[2]
            taken.append(UserMessage(id=message.id, text=f"[This message was refused. {cause}]"))
            altered = True
    for place, kept in enumerate(taken):
        if storage and (ids := [file.id for file in _files_of(kept)]):
            with refusals_as_problems("messages"):
                files = await storage.attach(
                    ids, thread.folder(epoch), thread.user_id, accept_seconds=accept_seconds
                )
            audio = kept.audio and Audio(file=files.pop(), language=kept.audio.language)
            taken[place], altered = kept.model_copy(update={"files": tuple(files), "audio": audio}), True
    return Intake(tuple(reversed(taken)), altered)


async def keep_result(
    storage: Storage | None,
    thread: Thread,
    epoch: int,
    result: FrontendResult,
    inline_bytes: int,
    accept_seconds: float,
) -> FrontendResult:
    """A frontend's large result is stored, as a runner's would be."""
    data = result.content.encode()
    if storage is None or result.error or len(data) <= inline_bytes:
        return result
    with refusals_as_problems("messages"):
        loose = await storage.put(data, "result", mime_type="text/plain", user_id=thread.user_id)
        [stored] = await storage.attach(
            [loose.id], thread.folder(epoch), thread.user_id, accept_seconds=accept_seconds
        )
    shortened = {"content": preview_of(result.content), "end": end_of(result.content)}
    return result.model_copy(update={**shortened, "stored": stored})


async def _take(
    storage: Storage | None,
    user_id: str,
    message: ClientMessage,
    field: str,
    room: int,
    locale: str,
    hears: bool,
) -> UserMessage:
    text, parts = read_content(message.content, field, hears=hears)
    if not (text.strip() or parts):
        raise invalid(field, "The message is empty.")
    if len(parts) > room:
        raise Problem(422, "too_many_files", f"A run takes {MAX_FILES} files at most.", field=field)
    voice = [part for part in parts if part.kind == "audio"]
    if voice and not hears:
        raise no_asr(voice[0].field)
    if len(voice) > 1:
        raise Problem(422, "too_many_files", "A message may hold one recording.", field=voice[1].field)
    language = language_hint(voice[0].language, locale, f"{voice[0].field}.metadata") if voice else None
    stored = [(part, await _stored(require_storage(storage, part.field), user_id, part)) for part in parts]
    return UserMessage(
        id=message.id,
        text=text,
        files=tuple(file for part, file in stored if part.kind != "audio"),
        audio=next(
            (Audio(file=file, language=language) for part, file in stored if part.kind == "audio"), None
        ),
    )


def _files_of(message: UserMessage) -> list[FileRef]:
    return [*message.files, *([message.audio.file] if message.audio else [])]


async def _stored(storage: Storage, user_id: str, part: FilePart) -> FileRef:
    with refusals_as_problems(part.field):
        if part.id is None:
            data = await asyncio.to_thread(part.decoded)
            return await storage.put(
                data, part.kind, mime_type=part.mime_type, name=part.name, user_id=user_id
            )
        file = await storage.describe(part.id, user_id=user_id)
    if part.kind == "audio":
        check_size(file.size, "audio", part.field)
    if part.kind == "image" and not file.is_image:
        raise Problem(
            422, "not_an_image", "This file is not an image. Send it as a document.", field=part.field
        )
    return file
