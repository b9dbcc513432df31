"""What the routes under /v1/admin depend on: the caller's scope, and a user in the caller's tenant."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Path
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Scope

from sureloop.protocol.values import holds
from sureloop_gateway.auth import ADMIN, User
from sureloop_gateway.routes.dependencies import TheUser
from sureloop_platform.http.problems import Problem
from sureloop_platform.users.ids import is_name, tenant_of, user_id_of


async def _admin(user: TheUser) -> User:
    if not holds(user.scopes, ADMIN):
        raise Problem(403, "forbidden", f"This needs the scope {ADMIN}.")
    return user


TheAdmin = Annotated[User, Depends(_admin)]


async def _named_user(admin: TheAdmin, sub: Annotated[str, Path(description="Percent-encoded.")]) -> str:
    subject = unquote(sub, errors="surrogateescape")
    if not is_name(subject):
        raise Problem(404, "user_not_found", "No user can have this name.", field="sub")
    return user_id_of(tenant_of(admin.id), subject)


# The id of the user that `{sub}` names. We keep no list of users, so they may have left no trace yet.
NamedUser = Annotated[str, Depends(_named_user)]


class _EncodedRoute(APIRoute):
    """Matches the path as it was sent. Decoded, the user `a%2Fexport` would be taken for `a`'s export."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches({**scope, "path": scope["raw_path"].decode("latin-1")})


def admin_router() -> APIRouter:
    return APIRouter(
        prefix="/v1/admin", tags=["admin"], dependencies=[Depends(_admin)], route_class=_EncodedRoute
    )
