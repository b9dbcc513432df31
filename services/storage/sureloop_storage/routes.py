"""Storage's HTTP interface. `sureloop.storage` is its client."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from pydantic import BaseModel, Field, ValidationError

from sureloop.protocol.values import FileRef
from sureloop.storage import Kind, View
from sureloop.telemetry.health import Health
from sureloop_platform.http.allowance import MIB, allowance_of
from sureloop_platform.http.problems import Problem, invalid
from sureloop_platform.http.requests import read_body
from sureloop_storage.callers import Authenticator, Caller
from sureloop_storage.decoders.pool import Decoders
from sureloop_storage.files import Files
from sureloop_storage.ids import no_such_file, stored_by
from sureloop_storage.objects import OPAQUE
from sureloop_storage.uploads import make_safe, receive
from sureloop_storage.views import Views, document_of

router = APIRouter()

_MAX_IDS = 10_000
# As JSON and as strings, whose characters may take four bytes each.
_TEXT_COPIES = 8
_NEVER_A_PAGE = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}


@dataclass(frozen=True)
class Parts:
    health: Health
    files: Files
    decoders: Decoders
    views: Views
    authenticator: Authenticator


class _Ids(BaseModel):
    ids: list[str] = Field(max_length=_MAX_IDS, fail_fast=True)


async def _parts(request: Request) -> Parts:
    parts: Parts = request.app.state.parts
    return parts


Service = Annotated[Parts, Depends(_parts)]


async def _anyone(
    request: Request, service: Service, user: Annotated[str | None, Query(pattern=r"^[^\x00]+$")] = None
) -> Caller:
    caller = service.authenticator.identify(request.headers.get("authorization", ""), user)
    allowance_of(request).admit(caller.user_id or "")
    return caller


Anyone = Annotated[Caller, Depends(_anyone)]


async def _platform(caller: Anyone) -> Caller:
    if caller.grant:
        raise Problem(403, "forbidden", "A call's token can only put, describe and read files.")
    return caller


Platform = Annotated[Caller, Depends(_platform)]


async def _ids(request: Request, _: Platform) -> list[str]:
    """Not a body parameter, which FastAPI would read whole before it knew who sent it."""
    body = await read_body(request, MIB, Problem(413, "body_too_large", "The ids may take 1 MiB at most."))
    try:
        return _Ids.model_validate_json(body).ids
    except ValidationError:
        raise invalid("ids", f"expected a list of at most {_MAX_IDS} file ids") from None


Ids = Annotated[list[str], Depends(_ids)]
Folder = Annotated[str, Path(pattern=r"^[0-9a-f]{32}-[0-9]+$", max_length=64)]
PageNumbers = Annotated[str | None, Query(pattern=r"^[0-9]{1,9}(,[0-9]{1,9})*$")]


@router.post("/v1/files", status_code=201)
async def put(
    request: Request,
    service: Service,
    caller: Anyone,
    kind: Kind,
    name: str | None = None,
    type: str | None = None,
    erasures: int | None = None,
) -> FileRef:
    user_id = caller.named_user()
    received = await receive(request, kind, name, type)
    upload = await make_safe(received, kind, service.decoders, from_tool=caller.grant is not None)
    if caller.grant and caller.grant.folder:
        return await service.files.put_for_call(upload, caller.grant)
    return await service.files.put_loose(upload, user_id, caller.grant, erasures)


@router.get("/v1/files/{id}")
async def describe(service: Service, caller: Anyone, id: str) -> FileRef:
    file = await service.files.describe(id, caller.user_id)
    if caller.grant and not (id in caller.grant.files or stored_by(caller.grant, file)):
        raise no_such_file()
    return file


@router.delete("/v1/files/{id}", status_code=204)
async def delete(service: Service, caller: Platform, id: str) -> None:
    await service.files.delete(id, caller.named_user())


@router.delete("/v1/files", status_code=204)
async def erase_user(service: Service, caller: Platform) -> None:
    await service.files.erase_user(caller.named_user())


@router.get("/v1/files/{id}/content")
async def read(request: Request, service: Service, caller: Anyone, id: str) -> Response:
    await allowance_of(request).transfer((await describe(service, caller, id)).size)
    return Response(await service.files.read(id, caller.user_id), headers=_NEVER_A_PAGE, media_type=OPAQUE)


@router.get("/v1/files/{id}/views")
async def views(service: Service, caller: Platform, id: str, pages: PageNumbers = None) -> list[View]:
    numbers = [int(number) for number in pages.split(",")] if pages else []
    return await service.views.of(id, caller.user_id, numbers)


@router.get("/v1/files/{id}/pages")
async def pages(
    request: Request, service: Service, caller: Platform, id: str, only: int | None = None
) -> list[str]:
    document = document_of(await service.files.describe(id, caller.user_id), [] if only is None else [only])
    await allowance_of(request).transfer(document.text_bytes)
    await allowance_of(request).work(_TEXT_COPIES * document.text_bytes)
    texts = await service.files.pages(id, caller.user_id)
    return texts if only is None else [texts[only - 1]]


@router.post("/v1/folders/{folder}/files")
async def attach(
    service: Service,
    caller: Platform,
    folder: Folder,
    ids: Ids,
    accept_seconds: Annotated[float | None, Query(ge=0, allow_inf_nan=False)] = None,
) -> list[FileRef]:
    return await service.files.attach(ids, folder, caller.named_user(), accept_seconds)


@router.delete("/v1/folders/{folder}", status_code=204)
async def erase(service: Service, _: Platform, folder: Folder) -> None:
    await service.files.erase(folder)


@router.post("/v1/links")
async def links(service: Service, caller: Platform, ids: Ids) -> dict[str, str]:
    return await service.files.links(ids, caller.user_id)


@router.get("/readyz")
async def ready(service: Service) -> dict[str, str]:
    await service.health.check()
    return {"status": "ok"}
