"""Uploading and downloading files."""

import re
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from sureloop.runtime import clock
from sureloop_gateway.forms import documented_form, read_form
from sureloop_gateway.gateway import throttle
from sureloop_gateway.routes.dependencies import Bearer, TheGateway, TheLinks, TheUser
from sureloop_gateway.runs.attachments import refusals_as_problems, require_storage
from sureloop_gateway.runs.content import Kind, check_size
from sureloop_gateway.views.presenter import described
from sureloop_platform.call_tokens import CallTokens
from sureloop_platform.http.allowance import allowance_of
from sureloop_platform.http.problems import Problem

router = APIRouter(tags=["files"])

# Types that no browser runs or renders as a page.
_HARMLESS = re.compile(r"application/json|text/plain|audio/(aac|amr|flac|mp4|mpeg|ogg|wav|webm|x-m4a|x-wav)")


@router.post("/v1/files", status_code=201, openapi_extra=documented_form())
async def upload(request: Request, gateway: TheGateway, user: TheUser, links: TheLinks) -> dict[str, Any]:
    """Gives `{id, url, mimeType}`, and a document's `pages`. An upload that no message uses expires."""
    storage = require_storage(gateway.ports.storage, "file")
    await throttle(gateway, f"uploads:{user.id}", "upload {} files")
    form = await read_form(request, "file")
    kind: Kind = "audio" if (form.mime_type or "").startswith("audio/") and form.data else "file"
    check_size(len(form.data), kind, "file")
    with refusals_as_problems("file"):
        file = await storage.put(
            form.data,
            kind,
            mime_type=form.mime_type,
            name=form.name,
            user_id=user.id,
            erasures=user.admission.erasures,
        )
    return described(file, (await links.to([file.id], user.id))[file.id])


@router.get("/v1/files/{file_id}", response_class=Response)
async def download(
    file_id: str,
    request: Request,
    gateway: TheGateway,
    links: TheLinks,
    bearer: Bearer,
    expires: str = "",
    signature: str = "",
) -> Response:
    """For the file's owner, or for anyone with a signed link."""
    signed = links.is_signed(file_id, expires, signature) and gateway.ports.storage is not None
    owner = None
    if not (signed and int(expires) > clock.now()):
        if signature and not bearer:
            code, what = ("link_expired", "has expired") if signed else ("bad_signature", "is not valid")
            raise Problem(
                403, code, f"This link {what}. The thread's history has a fresh one.", field="signature"
            )
        user = await gateway.authenticator.user(bearer.credentials if bearer else None)
        owner = (await gateway.active(user, only_reads=True)).id
    allowance = allowance_of(request)
    allowance.admit(owner or links.holder_of(signature))
    if (storage := gateway.ports.storage) is None:
        raise _no_such_file()
    with refusals_as_problems("id"):
        file = await storage.describe(file_id, user_id=owner)
        await allowance.transfer(file.size)
        await allowance.work(2 * file.size)
        data = await storage.read(file, user_id=owner)
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name or file.id, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, max-age=300",
        # Or a browser would serve its copy to the next user who signs in there.
        "Vary": "Authorization",
        "Accept-Ranges": "bytes",
    }
    safe = file.is_image or _HARMLESS.fullmatch(file.mime_type)
    media_type = file.mime_type if safe else "application/octet-stream"
    if (part := _part_wanted(request, len(data))) is None:
        return Response(data, 200, headers, media_type)
    headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{len(data)}"
    return Response(data[part], 206, headers, media_type)


@router.get("/v1/files/{file_id}/pages/{page}")
async def read_page(file_id: str, page: int, gateway: TheGateway, user: TheUser) -> dict[str, Any]:
    """Gives `{page, pages, text, scan}`: one page of a document of yours, as models read it."""
    if (storage := gateway.ports.storage) is None:
        raise _no_such_file()
    with refusals_as_problems("id"):
        file = await storage.describe(file_id, user_id=user.id)
    with refusals_as_problems("page"):
        [text] = await storage.pages(file, user_id=user.id, only=page)
    assert file.document
    return {"page": page, "pages": file.document.pages, "text": text, "scan": page in file.document.scans}


@router.delete("/v1/files/{file_id}", status_code=204)
async def delete(file_id: str, gateway: TheGateway, user: TheUser) -> None:
    """Erase one of your files. A message that held it stays, and its link then gives 404."""
    if (storage := gateway.ports.storage) is None:
        raise _no_such_file()
    await throttle(gateway, f"changes:{user.id}", "make {} changes")
    with refusals_as_problems("id"):
        await storage.delete(file_id, user.id)


def _no_such_file() -> Problem:
    return Problem(404, "file_not_found", "You have no file with this id.", field="id")


def _part_wanted(request: Request, size: int) -> slice | None:
    """Safari plays no audio without ranges. For several, or a malformed one, it gets the whole file."""
    wanted = re.fullmatch(r"bytes=([0-9]{0,15})-([0-9]{0,15})", request.headers.get("range", ""))
    if not (wanted and (wanted[1] or wanted[2])) or "if-range" in request.headers:
        return None
    start = int(wanted[1]) if wanted[1] else max(0, size - int(wanted[2]))
    stop = min(size, int(wanted[2]) + 1) if wanted[1] and wanted[2] else size
    if start >= size:
        detail = f"The file has {size} bytes."
        raise Problem(416, "range_not_satisfiable", detail, headers={"Content-Range": f"bytes */{size}"})
    return slice(start, stop) if start < stop else None


@router.get("/.well-known/jwks.json", tags=["about"])
async def call_token_keys(gateway: TheGateway) -> dict[str, Any]:
    """The public key that verifies a tool's `ctx.token`."""
    secret = gateway.settings.service_secret
    return CallTokens(secret.get_secret_value()).key_set() if secret else {"keys": []}
