"""What routes depend on."""

import asyncio
import math
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from sureloop.agents.spec import Agent
from sureloop.facts import Thread
from sureloop.log.state import State
from sureloop.outages import Outage
from sureloop.ports import Ports
from sureloop.settings import Settings
from sureloop_gateway.auth import Authenticator, User
from sureloop_gateway.links import Links
from sureloop_gateway.presenter import Presenter
from sureloop_gateway.problems import Problem, no_such_thread
from sureloop_gateway.profiles import Profiles


@dataclass(frozen=True)
class Gateway:
    ports: Ports
    agents: Mapping[str, Agent]
    settings: Settings
    authenticator: Authenticator
    profiles: Profiles


@dataclass(frozen=True)
class Found:
    thread: Thread
    state: State


@asynccontextmanager
async def promptly() -> AsyncIterator[None]:
    """A database that hangs is as unavailable as one that refuses."""
    try:
        async with asyncio.timeout(5):
            yield
    except TimeoutError:
        raise Outage("The database", "no answer") from None


async def _gateway(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway


TheGateway = Annotated[Gateway, Depends(_gateway)]
Bearer = Annotated[
    HTTPAuthorizationCredentials | None, Depends(HTTPBearer(bearerFormat="JWT", auto_error=False))
]


async def _user(gateway: TheGateway, bearer: Bearer) -> User:
    return await gateway.authenticator.user(bearer.credentials if bearer else None)


TheUser = Annotated[User, Depends(_user)]


async def _links(request: Request, gateway: TheGateway) -> Links:
    return Links(gateway.ports.storage, gateway.settings, str(request.base_url))


TheLinks = Annotated[Links, Depends(_links)]


async def _presenter(gateway: TheGateway, links: TheLinks, user: TheUser) -> Presenter:
    return Presenter(gateway.ports.storage, links, user.id)


ThePresenter = Annotated[Presenter, Depends(_presenter)]


async def throttle(gateway: Gateway, key: str, what: str) -> None:
    limit = gateway.settings.runs_per_minute
    if limit and (wait := math.ceil(await gateway.ports.live.throttle(key, limit))):
        detail = f"You may {what.format(limit)} a minute. Try again in {wait} seconds."
        raise Problem(429, "rate_limited", detail, headers={"Retry-After": str(wait)})


async def _own_thread(thread_id: str, gateway: TheGateway, user: TheUser) -> Found:
    """The user is part of a thread's name, so there is no way to name another's."""
    thread = Thread(user_id=user.id, id=thread_id)
    async with promptly():
        head = await gateway.ports.log.head(thread)
    if not head.exists:
        raise no_such_thread()
    return Found(thread, head.state)


OwnThread = Annotated[Found, Depends(_own_thread)]
