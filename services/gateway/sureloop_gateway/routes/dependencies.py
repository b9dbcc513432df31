"""What routes depend on."""

import re
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from sureloop.protocol.values import Thread
from sureloop_gateway.auth import User
from sureloop_gateway.gateway import Gateway, no_such_thread, promptly
from sureloop_gateway.views.history import room_for_a_page
from sureloop_gateway.views.links import Links
from sureloop_gateway.views.presenter import Presenter
from sureloop_platform.http.allowance import allowance_of
from sureloop_platform.thread.state import State


@dataclass(frozen=True)
class Found:
    thread: Thread
    state: State


async def _gateway(request: HTTPConnection) -> Gateway:
    """A run's other dependencies call this directly, since `Depends` would cost more than the call."""
    gateway: Gateway = request.app.state.gateway
    return gateway


TheGateway = Annotated[Gateway, Depends(_gateway)]
Bearer = Annotated[
    HTTPAuthorizationCredentials | None, Depends(HTTPBearer(bearerFormat="JWT", auto_error=False))
]


async def _signed_in(request: HTTPConnection, bearer: Bearer) -> User:
    user = await (await _gateway(request)).authenticator.user(bearer.credentials if bearer else None)
    allowance_of(request).admit(user.id)
    return user


async def _user(request: HTTPConnection, bearer: Bearer) -> User:
    user, only_reads = await _signed_in(request, bearer), request.scope.get("method") in ("GET", "DELETE")
    return await (await _gateway(request)).active(user, only_reads=only_reads)


TheUser = Annotated[User, Depends(_user)]
# For what is no user's own, and is served while the database is down.
SignedIn = Annotated[User, Depends(_signed_in)]


async def _room_for_a_page(request: HTTPConnection, _: SignedIn) -> None:
    await room_for_a_page(allowance_of(request))


RoomForAPage = Annotated[None, Depends(_room_for_a_page)]


async def _links(request: HTTPConnection, gateway: TheGateway) -> Links:
    return Links(gateway.ports.storage, gateway.settings, re.sub("^ws", "http", str(request.base_url)))


TheLinks = Annotated[Links, Depends(_links)]


async def presenter_for(request: HTTPConnection, user: TheUser) -> Presenter:
    gateway = await _gateway(request)
    return Presenter(gateway.ports.storage, await _links(request, gateway), user.id, allowance_of(request))


ThePresenter = Annotated[Presenter, Depends(presenter_for)]


async def _own_thread(thread_id: str, gateway: TheGateway, user: TheUser) -> Found:
    """The user is part of a thread's name, so there is no way to name another's."""
    thread = Thread(user_id=user.id, id=thread_id)
    async with promptly():
        head = await gateway.ports.log.head(thread)
    if not head.exists:
        raise no_such_thread()
    return Found(thread, head.state)


OwnThread = Annotated[Found, Depends(_own_thread)]
