"""The live catalog, and direct calls."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field

from sureloop.protocol.text import dump_json, wire_size
from sureloop.protocol.values import Caller, Effect, Outcome, is_among
from sureloop_gateway.body import Wire, read_json
from sureloop_gateway.direct_calls import can_call_directly, outcome_of
from sureloop_gateway.gateway import throttle
from sureloop_gateway.routes.dependencies import RoomForAPage, SignedIn, TheGateway, ThePresenter, TheUser
from sureloop_gateway.views.messages import result_metadata
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.tool_matching import Toolsets, conflicts, matching
from sureloop_platform.http.problems import Problem, invalid, unavailable

router = APIRouter(tags=["tools"])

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
    toolsets = gateway.ports.catalog.toolsets
    spec = next((spec for spec in toolsets.get(toolset, ()) if spec.name == tool), None)
    if spec is None:
        raise Problem(404, "unknown_tool", "There is no such tool. See GET /v1/tools.")
    namesakes = {name: tuple(s for s in specs if s.name == tool) for name, specs in toolsets.items()}
    if (toolset, tool) not in _listed_by(gateway.agents_for(user), namesakes):
        raise Problem(403, "not_allowed", "No agent that you may use lists this tool.")
    if not can_call_directly(gateway):
        raise unavailable("Direct calls need Redis. The operator must set SURELOOP_REDIS_URL.")
    await throttle(gateway, f"calls:{user.id}", "make {} direct calls")
    arguments = await read_json(request, 4 * _MAX_ARGUMENT_BYTES, if_empty={})
    if not isinstance(arguments, dict):
        raise invalid("body", "Send the tool's arguments as one JSON object.")
    if wire_size(encoded := dump_json(arguments)) > _MAX_ARGUMENT_BYTES:
        raise Problem(413, "body_too_large", "Arguments may take 256 KiB at most.", field="body")
    traceparent = request.headers.get("traceparent")
    outcome = await outcome_of(gateway, user, toolset, tool, encoded, spec.timeout, traceparent)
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


def _as_problem(failure: Outcome) -> Problem:
    code, message = failure.error or "tool_failed", "The tool failed."
    with suppress(ValueError, KeyError, TypeError):
        message = str(json.loads(failure.content)["error"]["message"])
    status = _STATUSES.get(code, 502 if failure.fault else 422)
    return Problem(status, code, message)
