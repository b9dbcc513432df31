"""Uploading and downloading files."""

import time
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile
from starlette.types import Message

from sureloop.call_tokens import CallTokens
from sureloop.storage import MAX_UPLOAD_BYTES
from sureloop.text import clean_text
from sureloop_gateway.content import too_large
from sureloop_gateway.intake import refusals_as_problems, require_storage
from sureloop_gateway.presenter import described
from sureloop_gateway.problems import Problem, invalid
from sureloop_gateway.routes.needs import Bearer, TheGateway, TheLinks, TheUser, throttle

router = APIRouter(tags=["files"])

_MAX_FORM_BYTES = MAX_UPLOAD_BYTES + 64 * 1024
_FORM = {
    "type": "object",
    "properties": {"file": {"type": "string", "format": "binary"}},
    "required": ["file"],
}
# Types that no browser runs or renders as a page.
_HARMLESS = ("application/json", "text/plain")


@router.post(
    "/v1/files",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}},
)
async def upload(request: Request, gateway: TheGateway, user: TheUser, links: TheLinks) -> dict[str, Any]:
    """Gives `{id, url, mimeType}`. An upload that no message uses expires."""
    storage = require_storage(gateway.ports.storage, "file")
    await throttle(gateway, f"uploads:{user.id}", "upload {} files")
    async with _limited(request).form(max_files=1, max_fields=10) as form:
        if not isinstance(given := form.get("file"), UploadFile):
            raise invalid("file", "Send multipart/form-data, with the file as the field `file`.")
        data = await given.read()
    name, mime_type = (text and clean_text(text[:200]) for text in (given.filename, given.content_type))
    with refusals_as_problems("file"):
        file = await storage.put(data, "file", mime_type=mime_type, name=name, user_id=user.id)
    return described(file, (await links.to([file.id], user.id))[file.id])


@router.get("/v1/files/{file_id}", response_class=Response)
async def download(
    file_id: str, gateway: TheGateway, links: TheLinks, bearer: Bearer, expires: str = "", signature: str = ""
) -> Response:
    """For the file's owner, or for anyone with a signed link."""
    signed = links.is_signed(file_id, expires, signature) and gateway.ports.storage is not None
    owner = None
    if not (signed and int(expires) > time.time()):
        if signature and not bearer:
            code, what = ("link_expired", "has expired") if signed else ("bad_signature", "is not valid")
            raise Problem(
                403, code, f"This link {what}. The thread's history has a fresh one.", field="signature"
            )
        owner = (await gateway.authenticator.user(bearer.credentials if bearer else None)).id
    if (storage := gateway.ports.storage) is None:
        raise Problem(404, "file_not_found", "You have no file with this id.", field="id")
    with refusals_as_problems("id"):
        file = await storage.describe(file_id, user_id=owner)
        data = await storage.read(file, user_id=owner)
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name or file.id, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, max-age=300",
    }
    safe = file.is_image or file.mime_type in _HARMLESS
    return Response(data, media_type=file.mime_type if safe else "application/octet-stream", headers=headers)


@router.get("/.well-known/jwks.json", tags=["about"])
async def call_token_keys(gateway: TheGateway) -> dict[str, Any]:
    """The public key that verifies a tool's `ctx.token`."""
    secret = gateway.settings.service_secret
    return CallTokens(secret.get_secret_value()).key_set() if secret else {"keys": []}


def _limited(request: Request) -> Request:
    """Starlette would spool a file of any size to disk."""
    if int(request.headers.get("content-length", 0)) > _MAX_FORM_BYTES:
        raise too_large("file")
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > _MAX_FORM_BYTES:
            raise too_large("file")
        return message

    return Request(request.scope, receive)
