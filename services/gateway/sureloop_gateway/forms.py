"""Reading a form that holds one file, within limits."""

from dataclasses import dataclass, field
from typing import Any

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect
from starlette.types import Message

from sureloop.protocol.text import clean_text
from sureloop_gateway.problems import Problem, invalid
from sureloop_gateway.runs.content import Kind, check_size
from sureloop_platform.speech import MAX_AUDIO_BYTES

_MAX_FORM_BYTES = MAX_AUDIO_BYTES + 64 * 1024


@dataclass(frozen=True)
class Form:
    data: bytes = field(repr=False)
    name: str | None
    mime_type: str | None
    fields: dict[str, str]


def documented_form(*texts: str) -> dict[str, Any]:
    properties = {
        "file": {"type": "string", "format": "binary"},
        **{name: {"type": "string"} for name in texts},
    }
    schema = {"type": "object", "properties": properties, "required": ["file"]}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


async def read_form(request: Request, kind: Kind) -> Form:
    try:
        async with _limited(request, kind).form(max_files=1, max_fields=10) as form:
            if not isinstance(given := form.get("file"), UploadFile):
                raise invalid("file", "Send multipart/form-data, with the file as the field `file`.")
            data = await given.read()
    except ClientDisconnect:
        raise Problem(400, "upload_incomplete", "The upload stopped before its end.", field="file") from None
    name, mime_type = (text and clean_text(text[:200]) for text in (given.filename, given.content_type))
    return Form(data, name, mime_type, {key: value for key, value in form.items() if isinstance(value, str)})


def _limited(request: Request, kind: Kind) -> Request:
    """Starlette would spool a file of any size to disk."""

    def check(size: int) -> None:
        if size > _MAX_FORM_BYTES:
            check_size(size, kind, "file")

    check(int(request.headers.get("content-length", 0)))
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    return Request(request.scope, receive)
