"""Exporting and erasing all of a user's data, at their own request or an administrator's."""

import asyncio
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from sureloop.runtime.errors import Outage
from sureloop_gateway.auth import User
from sureloop_gateway.export.contents import Export
from sureloop_gateway.gateway import Gateway, promptly, throttle
from sureloop_gateway.routes.administrators import NamedUser, TheAdmin, admin_router
from sureloop_gateway.routes.dependencies import TheGateway, TheUser
from sureloop_platform.http.allowance import allowance_of
from sureloop_platform.http.problems import being_erased
from sureloop_platform.users.commands import recorded
from sureloop_platform.users.erasures import Erasures

_own, _admin = APIRouter(tags=["about"]), admin_router()
routers = _own, _admin

_POLL_SECONDS = 0.2
_ERASING: dict[str, Any] = {"status_code": 204, "responses": {202: {"description": "It is under way."}}}
_ZIP: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"application/zip": {}}}}}
_DOWNLOAD = {
    "Content-Disposition": 'attachment; filename="export.zip"',
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


@_own.get("/v1/me/export", **_ZIP)
async def export_me(request: Request, gateway: TheGateway, user: TheUser) -> Response:
    """A zip of all your data."""
    return await _export(request, gateway, user.id, by=user)


@_admin.get("/users/{sub}/export", **_ZIP)
async def export_user(request: Request, gateway: TheGateway, admin: TheAdmin, user_id: NamedUser) -> Response:
    """The same zip as the user would get."""
    return await _export(request, gateway, user_id, by=admin)


@_own.delete("/v1/me", **_ERASING)
async def erase_me(gateway: TheGateway, user: TheUser) -> Response:
    """Erase all of your data, here and in tool teams' tables. It cannot be undone."""
    await throttle(gateway, f"changes:{user.id}", "make {} changes")
    return await _erase(gateway, user.id, by=user)


@_admin.delete("/users/{sub}", **_ERASING)
async def erase_user(gateway: TheGateway, admin: TheAdmin, user_id: NamedUser) -> Response:
    """Erase all of a user's data. A suspension and a quota stay."""
    return await _erase(gateway, user_id, by=admin)


async def _export(request: Request, gateway: Gateway, user_id: str, *, by: User) -> Response:
    await throttle(gateway, f"exports:{by.id}", "ask for {} exports")
    async with promptly():
        account = await gateway.accounts.get(user_id)
    if account.erasing or by.account.erasing:
        raise being_erased()
    async with recorded(gateway.ports.database, "users.export", by=by.id, about=user_id):
        export = Export(gateway, User(user_id, (), by.tenant, account=account), allowance_of(request))
    return StreamingResponse(export.pieces(), media_type="application/zip", headers=_DOWNLOAD)


async def _erase(gateway: Gateway, user_id: str, *, by: User) -> Response:
    database = gateway.ports.database
    # A repeat is not recorded, since its row could come after the erasure had passed the audit.
    async with promptly():
        is_new = not (await gateway.accounts.get(user_id)).erasing
    if is_new:
        async with recorded(database, "users.erase", by=by.id, about=user_id):
            await Erasures(database).begin(user_id, by.tenant)
    with suppress(TimeoutError, Outage):
        async with asyncio.timeout(gateway.settings.accept_seconds):
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                if not (await gateway.accounts.get(user_id)).erasing:
                    return Response(status_code=204)
    return Response(status_code=202)
