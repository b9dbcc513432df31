"""The live catalog, and direct calls."""

import asyncio
import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field

from sureloop.protocol.events import CallDirectly
from sureloop.protocol.text import dump_json, wire_size
from sureloop.protocol.topics import REQUESTS
from sureloop.protocol.values import Caller, Effect, Outcome, Thread, is_among
from sureloop.runtime import clock
from sureloop.telemetry.tracing import current_traceparent, traceparent_from
from sureloop_gateway.body import Wire, read_json
from sureloop_gateway.gateway import throttle
from sureloop_gateway.routes.dependencies import RoomForAPage, SignedIn, TheGateway, ThePresenter, TheUser
from sureloop_gateway.views.messages import result_metadata
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.tool_matching import Toolsets, conflicts, matching
from sureloop_platform.http.problems import Problem, invalid, unavailable
from sureloop_platform.live.port import Answered
from sureloop_platform.ports import Ports

router = APIRouter(tags=["tools"])

_RESEND_SECONDS = 3
_MAX_ARGUMENT_BYTES = 256 * 1024
_STATUSES = {"unknown_tool": 404, "not_allowed": 403, "unavailable": 503, "timeout": 504}
_ARGUMENTS = {"requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}}}


class ToolSummary(Wire):
    toolset: str
    name: str
    description: str
    parameters: dict[str, Any]
    effect: Effect
    approval: str
    approver: str | None = Field(exclude_if=lambda scope: scope is None)
    scopes: tuple[str, ...]
    direct: bool
    available: bool


class ToolList(Wire):
    tools: list[ToolSummary]
    problems: list[str]


class DirectResult(Wire):
    content: str
    metadata: dict[str, Any]


@router.get("/v1/tools")
async def list_tools(gateway: TheGateway, user: SignedIn, _: RoomForAPage) -> ToolList:
    """The tools whose scopes the caller holds. One is `available` if it is on, and has a live runner."""
    catalog = gateway.ports.catalog
    offline = catalog.offline()
    caller = Caller(scopes=user.scopes)
    agents = gateway.agents_for(user)
    listed = _listed_by(agents, catalog.toolsets)
    return ToolList(
        problems=[*catalog.problems(), *conflicts(agents, catalog.toolsets)],
        tools=[
            ToolSummary(
                toolset=toolset,
                available=toolset not in offline and not is_among(catalog.switched_off, toolset, spec.name),
                approval="conditional" if spec.runner_asks else spec.approval,
                direct=spec.direct and (toolset, spec.name) in listed,
                **spec.model_dump(
                    include={"name", "description", "parameters", "effect", "approver", "scopes"}
                ),
            )
            for toolset, specs in sorted(catalog.toolsets.items())
            for spec in specs
            if not caller.lacks(spec.scopes)
        ],
    )


@router.post("/v1/tools/{toolset}/{tool}", openapi_extra=_ARGUMENTS)
async def call_directly(
    toolset: str, tool: str, request: Request, gateway: TheGateway, user: TheUser, presenter: ThePresenter
) -> DirectResult:
    """Call a `direct` tool of an agent that you may use, without a model. The body holds its arguments."""
    ports, settings = gateway.ports, gateway.settings
    toolsets = ports.catalog.toolsets
    spec = next((spec for spec in toolsets.get(toolset, ()) if spec.name == tool), None)
    if spec is None:
        raise Problem(404, "unknown_tool", "There is no such tool. See GET /v1/tools.")
    namesakes = {name: tuple(s for s in specs if s.name == tool) for name, specs in toolsets.items()}
    if (toolset, tool) not in _listed_by(gateway.agents_for(user), namesakes):
        raise Problem(403, "not_allowed", "No agent that you may use lists this tool.")
    if settings.kafka_servers and not settings.redis_url:
        raise unavailable("Direct calls need Redis. The operator must set SURELOOP_REDIS_URL.")
    await throttle(gateway, f"calls:{user.id}", "make {} direct calls")
    arguments = await read_json(request, 4 * _MAX_ARGUMENT_BYTES, if_empty={})
    if not isinstance(arguments, dict):
        raise invalid("body", "Send the tool's arguments as one JSON object.")
    if wire_size(encoded := dump_json(arguments)) > _MAX_ARGUMENT_BYTES:
        raise Problem(413, "body_too_large", "Arguments may take 256 KiB at most.", field="body")
    call_id, now = f"call_{secrets.token_hex(12)}", clock.now()
    call = CallDirectly(
        thread=Thread.for_direct_call(user.id, call_id),
        call_id=call_id,
        toolset=toolset,
        tool=tool,
        arguments=encoded,
        caller=gateway.caller(user),
        requested_at=now,
        deadline=now + spec.timeout + settings.accept_seconds,
        traceparent=current_traceparent() or traceparent_from(request.headers.get("traceparent")),
    )
    outcome = await _outcome_of(ports, call)
    if outcome.error:
        raise _as_problem(outcome)
    [result] = await presenter.messages([{"content": outcome.content, "metadata": result_metadata(outcome)}])
    return DirectResult(**result)


def _listed_by(agents: Mapping[str, Agent], toolsets: Toolsets) -> set[tuple[str, str]]:
    """Where two toolsets offer a name to a stage, the agent gets neither tool, and so does its user."""
    return {
        (tools[0].toolset, name)
        for agent in agents.values()
        for stage in agent.plan
        for name, tools in matching(stage.tools or (), toolsets).items()
        if len(tools) == 1
    }


async def _outcome_of(ports: Ports, call: CallDirectly) -> Outcome:
    with ports.live.follow(call.thread.key) as items:
        await ports.live.listening(call.thread.key)
        while (left := call.deadline - clock.now()) > 0:
            await ports.bus.publish(REQUESTS, call.thread.key, call)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, _RESEND_SECONDS)):
                    while True:
                        if isinstance(item := await items.get(), Answered):
                            return item.outcome
    return Outcome.failure("timeout", "The tool did not answer in time.")


def _as_problem(failure: Outcome) -> Problem:
    code, message = failure.error or "tool_failed", "The tool failed."
    with suppress(ValueError, KeyError, TypeError):
        message = str(json.loads(failure.content)["error"]["message"])
    status = _STATUSES.get(code, 502 if failure.fault else 422)
    return Problem(status, code, message)
