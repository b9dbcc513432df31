"""The parts that serving any request may need."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from sureloop.protocol.values import Caller
from sureloop.runtime.errors import Outage
from sureloop_gateway.asr import Asr
from sureloop_gateway.auth import Authenticator, User
from sureloop_gateway.problems import Problem
from sureloop_gateway.profiles import Profiles
from sureloop_gateway.runs.run_input import Region
from sureloop_platform.agents.spec import Agent
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings

ModelStatus = Callable[[], dict[str, Any]]


@dataclass(frozen=True)
class Gateway:
    ports: Ports
    agents: Mapping[str, Agent]
    settings: Settings
    authenticator: Authenticator
    profiles: Profiles
    asr: Asr | None = None
    # Known only where the model runs in this process.
    model_status: ModelStatus | None = None

    async def caller(self, user: User, region: Region | None = None) -> Caller:
        chosen = (await self.profiles.get(user.id)).model_dump(exclude_none=True)
        return Caller(scopes=user.scopes, **chosen | (region.model_dump(exclude_none=True) if region else {}))


@asynccontextmanager
async def promptly() -> AsyncIterator[None]:
    """A database that hangs is as unavailable as one that refuses."""
    try:
        async with asyncio.timeout(5):
            yield
    except TimeoutError:
        raise Outage("The database", "no answer") from None


async def throttle(gateway: Gateway, key: str, what: str) -> None:
    limit = gateway.settings.runs_per_minute
    if limit and (wait := math.ceil(await gateway.ports.live.throttle(key, limit))):
        detail = f"You may {what.format(limit)} a minute. Try again in {wait} seconds."
        raise Problem(429, "rate_limited", detail, headers={"Retry-After": str(wait)})
