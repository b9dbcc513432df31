"""The caller's profile, what is available, and health."""

from typing import Literal

from fastapi import APIRouter, Request

from sureloop.protocol.values import holds
from sureloop.runtime.errors import Outage
from sureloop_gateway.asr import Asr
from sureloop_gateway.auth import ADMIN, EVAL, STAFF, verifies_tokens
from sureloop_gateway.body import Wire, documented, read_json, validated
from sureloop_gateway.gateway import promptly
from sureloop_gateway.profiles import Profile, profile_of
from sureloop_gateway.routes.dependencies import SignedIn, TheGateway, TheUser

router = APIRouter(tags=["about"])


class AgentSummary(Wire):
    name: str
    description: str
    tools: list[str]
    stages: list[str]


class AgentList(Wire):
    agents: list[AgentSummary]


class Readiness(Wire):
    state: Literal["idle", "downloading", "loading", "ready", "missing", "failed", "unavailable"]
    # From 0 to 1, while downloading.
    progress: float | None = None
    detail: str | None = None


class ServerStatus(Wire):
    model: Readiness
    speech: Readiness
    files: bool
    # Whether the caller is an administrator.
    admin: bool
    # Whether the caller is a member of staff.
    staff: bool
    # Whether the caller may record a thread as a case.
    cases: bool
    # Whether the gateway verifies tokens.
    tokens: bool
    # The caller's, where there are tenants.
    tenant: str | None = None


@router.get("/v1/me")
async def read_profile(gateway: TheGateway, user: TheUser) -> Profile:
    return profile_of(user.account, gateway.settings)


@router.put("/v1/me", openapi_extra=documented(Profile))
async def change_profile(request: Request, gateway: TheGateway, user: TheUser) -> Profile:
    """A field that is left out stays as it was. One that is null returns to its default."""
    changes = validated(Profile, await read_json(request))
    async with promptly():
        await gateway.accounts.change_profile(user.admission, changes.model_dump(exclude_unset=True))
        return profile_of(await gateway.accounts.get(user.id), gateway.settings)


@router.get("/v1/agents")
async def list_agents(gateway: TheGateway, user: SignedIn) -> AgentList:
    """The agents that the caller may use."""
    return AgentList(
        agents=[
            AgentSummary(
                name=name,
                description=agent.description,
                tools=sorted({pattern for stage in agent.plan for pattern in stage.tools or ()}),
                stages=[stage.name for stage in agent.stages],
            )
            for name, agent in gateway.agents_for(user).items()
        ]
    )


@router.get("/v1/status", response_model_exclude_none=True)
async def read_status(gateway: TheGateway, user: SignedIn) -> ServerStatus:
    """What a frontend may offer, and what is still being prepared."""
    return ServerStatus(
        model=Readiness(**gateway.model_status()) if gateway.model_status else Readiness(state="ready"),
        speech=await speech_readiness(gateway.asr),
        files=gateway.ports.storage is not None,
        admin=holds(user.scopes, ADMIN),
        staff=holds(user.scopes, STAFF),
        cases=holds(user.scopes, EVAL),
        tokens=verifies_tokens(gateway.settings),
        tenant=user.tenant,
    )


async def speech_readiness(asr: Asr | None) -> Readiness:
    """`failed` is not final, unlike `unavailable`: the next use tries again."""
    if asr is None:
        return Readiness(state="unavailable", detail="This server takes no speech.")
    try:
        engine = await asr.status()
    except Outage:
        return Readiness(state="failed", detail="The speech service does not answer.")
    percent = engine.get("progress")
    return Readiness(
        state="failed" if engine["state"] == "unavailable" else engine["state"],
        progress=None if percent is None else percent / 100,
        detail=engine.get("detail"),
    )


@router.get("/readyz")
async def ready(gateway: TheGateway) -> dict[str, str]:
    """503 while the database or Kafka is down."""
    await gateway.ports.health.check()
    return {"status": "ok"}
