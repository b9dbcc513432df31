"""From what a caller sent to what is safe to keep."""

import asyncio
import json
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from fastapi import Request

from sureloop.protocol.values import Document
from sureloop.storage import MAX_RESULT_BYTES, MAX_UPLOAD_BYTES, Kind
from sureloop_platform import metrics
from sureloop_platform.http.problems import Problem
from sureloop_platform.http.requests import read_body
from sureloop_platform.speech import MAX_AUDIO_BYTES
from sureloop_storage.decoders.pool import Decoders
from sureloop_storage.documents.formats import PDF_START, declared_format
from sureloop_storage.images import MIME_TYPES, looks_like_image
from sureloop_storage.objects import OPAQUE
from sureloop_storage.refusals import Refused

_MAX_NAME_CHARS = 120
_MIME_TYPE = re.compile(r"[a-z0-9][a-z0-9.+_-]{0,63}/[a-z0-9][a-z0-9.+_-]{0,126}")
# Invisible too, but Persian and emoji are spelled with them.
_JOINERS = "\u200c\u200d"


@dataclass(frozen=True)
class Upload:
    data: bytes = field(repr=False)
    name: str | None
    mime_type: str
    width: int | None = None
    height: int | None = None
    document: Document | None = None
    # A document's text, as it is stored.
    pages: bytes | None = field(default=None, repr=False)


async def receive(request: Request, kind: Kind, name: str | None, mime_type: str | None) -> Upload:
    limit = {"result": MAX_RESULT_BYTES, "audio": MAX_AUDIO_BYTES}.get(kind, MAX_UPLOAD_BYTES)
    too_large = Problem(413, "file_too_large", f"The {kind} is larger than {limit >> 20} MiB.")
    body = await read_body(request, limit, too_large)
    if not body and kind != "result":
        raise Problem(422, "empty_file", f"The {kind} is empty: it has no bytes.")
    return Upload(body, clean_name(name or ""), clean_type(mime_type or ""))


async def make_safe(upload: Upload, kind: Kind, decoders: Decoders, *, from_tool: bool) -> Upload:
    if kind in ("result", "audio"):
        return upload
    with refusals_of_decoders():
        # Any other type is not an image, even if it is a picture. An SVG may hold scripts.
        if kind == "image" or upload.mime_type in MIME_TYPES or looks_like_image(upload.data):
            return await _as_image(upload, kind, decoders, from_tool)
        return await _with_text(upload, decoders, from_tool)


async def _as_image(upload: Upload, kind: Kind, decoders: Decoders, from_tool: bool) -> Upload:
    """A user's image loses its metadata. A tool's is its work, and is kept byte for byte."""
    try:
        image = await (decoders.inspect if from_tool else decoders.normalise)(upload.data)
    except Refused as refusal:
        is_other_format = refusal.code == "not_an_image" and upload.mime_type not in MIME_TYPES
        is_too_much = refusal.code in ("image_too_large", "image_too_long", "decoder_failed")
        if kind == "file" and (is_other_format or (from_tool and is_too_much)):
            return upload  # No model can be shown it, but its owner can have it.
        raise
    return Upload(image.data, upload.name, image.mime_type, image.width, image.height)


async def _with_text(upload: Upload, decoders: Decoders, from_tool: bool) -> Upload:
    declared = declared_format(upload.name, upload.mime_type)
    if not (format := "pdf" if upload.data.startswith(PDF_START) else declared):
        return upload
    try:
        text = await decoders.read(upload.data, format)
    except Refused as refusal:
        if from_tool or not declared:
            metrics.DOCUMENTS.labels(format, "kept_unread").inc()
            return upload
        metrics.DOCUMENTS.labels(format, refusal.code).inc()
        raise
    metrics.DOCUMENTS.labels(format, "read").inc()
    size = sum(len(page.encode()) for page in text.pages)
    document = Document(pages=len(text.pages), text_bytes=size, scans=tuple(text.scans))
    return replace(upload, document=document, pages=await asyncio.to_thread(_pack_pages, text.pages))


def _pack_pages(pages: list[str]) -> bytes:
    return zlib.compress(json.dumps(pages, ensure_ascii=False).encode())


def unpack_pages(packed: bytes) -> list[str]:
    pages: list[str] = json.loads(zlib.decompress(packed))
    return pages


@contextmanager
def refusals_of_decoders() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        status = 413 if refusal.code in ("image_too_large", "image_too_long", "document_too_large") else 422
        raise Problem(status, refusal.code, str(refusal)) from None


def clean_type(declared: str) -> str:
    bare = declared.partition(";")[0].strip().lower()
    return bare if _MIME_TYPE.fullmatch(bare) else OPAQUE


def clean_name(given: str) -> str | None:
    """One short line with no folders, and no hidden characters that could disguise its extension."""
    last = " ".join(re.split(r"[/\\]", given)[-1].split())
    shown = (c for c in last if c in _JOINERS or unicodedata.category(c) not in ("Cc", "Cf", "Cs"))
    name = unicodedata.normalize("NFC", "".join(shown)).strip()
    if len(name) > _MAX_NAME_CHARS:
        # The end has the extension.
        name = f"{name[: _MAX_NAME_CHARS - 16]}…{name[-15:]}"
    return name if name.strip(".") else None
