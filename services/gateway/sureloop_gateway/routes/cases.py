"""A thread as a case. That holds what its user is not shown, such as briefs and withheld answers."""

from typing import Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Request, Response

from sureloop.protocol.values import Thread, holds
from sureloop_gateway.auth import EVAL
from sureloop_gateway.cases import recorded_case
from sureloop_gateway.gateway import no_such_thread, promptly, throttle
from sureloop_gateway.routes.administrators import NamedUser, TheAdmin, admin_router
from sureloop_gateway.routes.dependencies import OwnThread, TheGateway, TheUser
from sureloop_platform.http.allowance import allowance_of
from sureloop_platform.http.problems import Problem
from sureloop_platform.users.commands import recorded

_YAML = "application/yaml"


async def _may_record(gateway: TheGateway, user: TheUser) -> None:
    if not holds(user.scopes, EVAL):
        raise Problem(
            403, "forbidden", f"A case holds what users are not shown, so this needs the scope {EVAL}."
        )
    await throttle(gateway, f"cases:{user.id}", "record {} cases")


_ROUTE: dict[str, Any] = {
    "dependencies": [Depends(_may_record)],
    "response_class": Response,
    "responses": {200: {"description": "A case for `sureloop eval run`", "content": {_YAML: {}}}},
}
_own, _admins = APIRouter(tags=["threads"]), admin_router()
routers = (_own, _admins)


@_own.get("/v1/threads/{thread_id}/case", **_ROUTE)
async def record_case(found: OwnThread, request: Request, gateway: TheGateway) -> Response:
    return _answer(await recorded_case(gateway, found.thread, found.state, allowance_of(request)))


@_admins.get("/users/{sub}/threads/{thread_id}/case", **_ROUTE)
async def record_users_case(
    user_id: NamedUser, thread_id: str, request: Request, gateway: TheGateway, admin: TheAdmin
) -> Response:
    """It is recorded in the audit."""
    thread = Thread(user_id=user_id, id=unquote(thread_id))
    async with promptly():
        head = await gateway.ports.log.head(thread)
    if thread.is_hidden or not head.exists:
        raise no_such_thread()
    async with recorded(gateway.ports.database, "threads.record", by=admin.id, about=user_id):
        return _answer(await recorded_case(gateway, thread, head.state, allowance_of(request)))


def _answer(text: str) -> Response:
    return Response(text, media_type=_YAML, headers={"Cache-Control": "no-store"})
