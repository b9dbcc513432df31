"""The one gate that every call passes, in this order:

known tool, allowed in this stage, scopes, arguments, not a repeat, budget, circuit. Approval follows, in
`dispatch.py`.
"""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

from sureloop.protocol.events import CallDirectly
from sureloop.protocol.failures import CallCode
from sureloop.protocol.text import shorten
from sureloop.protocol.values import Caller, Outcome
from sureloop_agent_loop.core import calls, dispatch, endings, pending
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards import circuit, repeats
from sureloop_agent_loop.core.guards.arguments import read_arguments, schema_problem
from sureloop_agent_loop.core.inputs import Proposal, World
from sureloop_agent_loop.core.toolbox import Toolbox, acceptable_name, announced, hands_over, is_subagent
from sureloop_platform.agents.spec import Guards
from sureloop_platform.agents.tool_matching import ServerTool
from sureloop_platform.thread.state import OpenCall, Queued
from sureloop_platform.thread.values import Guard

NEEDS_APPROVAL = Outcome.failure("not_allowed", "This call needs approval, so only an agent can make it.")


@dataclass(frozen=True)
class ParsedCall:
    """A proposal in a form that any provider accepts back, and what was wrong with it."""

    written_name: str
    name: str
    arguments: str
    repair: str | None = None
    problem: str | None = None


@dataclass(frozen=True)
class _Block:
    guard: Guard
    code: CallCode
    message: str


_OUT_OF_TIME = _Block("budget", "not_allowed", "This run has used up its time.")
# A frontend runs a call as soon as it sees one without a result, so there is no asking first.
_COMPOSED_ADDRESS = _Block(
    "approval",
    "not_allowed",
    "This conversation holds outside content, so the app takes only an address that the user or a result "
    "gave word for word. Give the user a link in your answer instead.",
)


def parse(toolbox: Toolbox, proposal: Proposal, guards: Guards, *, cut: bool) -> ParsedCall:
    check = toolbox.check_of(proposal.name)
    found = read_arguments(proposal.arguments, check, cut=cut, repair=guards.repair_arguments)
    frontend = toolbox.frontend.get(proposal.name)
    name = frontend.name if frontend else acceptable_name(proposal.name)
    return ParsedCall(proposal.name, name, found.json, found.repair, found.problem)


def check_new(draft: Draft, toolbox: Toolbox, parsed_calls: Sequence[ParsedCall], budget: int) -> None:
    """Check and dispatch each call of the reply that was just recorded. `budget` is its prompt's."""
    turn = draft.turn
    spent_before = turn.tool_calls - len(turn.calls)
    writes = {name for name, tool in toolbox.server.items() if tool.spec.effect == "write"}
    repeated = repeats.repeated_calls(turn.past_calls, turn.calls, draft.agent.guards, writes)
    for call, parsed in zip(turn.calls, parsed_calls, strict=True):
        block = _check_name(draft, toolbox, parsed.written_name) or _check_arguments(toolbox, parsed)
        if call.id in repeated:
            # Being told the same thing a third time would not help the model.
            block = _Block("repeat", "repeated_call", repeats.WARNING)
        elif not block and spent_before + call.position >= draft.budget.tool_calls:
            block = _Block("budget", "not_allowed", "This run has used up its budget of tool calls.")
        elif not block and turn.is_out_of_time(draft.world.now):
            block = _OUT_OF_TIME

        if block:
            _refuse(draft, call, block)
        elif parsed.written_name in toolbox.frontend and call.address:
            _refuse(draft, call, _COMPOSED_ADDRESS)
        elif parsed.written_name in toolbox.frontend:
            dispatch.to_frontend(draft, call)
        elif call.name in toolbox.built_in:
            dispatch.to_built_in(draft, toolbox, call, budget)
        else:
            _dispatch_to_server(draft, toolbox, call)
    if repeated and repeats.insists(turn.past_calls, only_repeats=len(repeated) == len(turn.calls)):
        endings.stop(draft, "loop_detected")


def check_again(draft: Draft, call_ids: Sequence[str]) -> None:
    """For calls that have waited, for a person or in the queue. They were counted already.

    The user's scopes and the tools themselves may have changed meanwhile.
    """
    toolbox = Toolbox(draft.agent, draft.state, draft.world.toolsets)
    for call in (call for call in draft.turn.calls if call.id in call_ids):
        if call.name in toolbox.built_in:
            _refuse(draft, call, _Block("known_tool", "unknown_tool", f"{call.name} no longer exists."))
        elif block := _check_name(draft, toolbox, call.name):
            _refuse(draft, call, block)
        elif not call.approved and draft.turn.is_out_of_time(draft.world.now):
            _refuse(draft, call, _OUT_OF_TIME)
        else:
            _dispatch_to_server(draft, toolbox, call)


def refusal_of_direct(request: CallDirectly, world: World, *, resent: bool) -> Outcome | None:
    """There is no model, stage or budget, and nobody to approve."""
    spec = announced(world.toolsets, request.toolset, request.tool)
    if spec is None:
        return Outcome.failure("unknown_tool", "There is no such tool. See GET /v1/tools.")
    if not (spec.direct and spec.effect == "read"):
        return Outcome.failure("not_allowed", "Only a `read` tool with `direct=True` can be called directly.")
    # A resent call may be the very probe that its circuit is waiting for.
    guards, tool = Guards(circuit_breaker=not resent), ServerTool(request.toolset, spec)
    if block := _check_scopes(request.caller, spec.scopes) or _check_circuit(world, tool, guards):
        return Outcome.failure(block.code, block.message)
    return NEEDS_APPROVAL if spec.approval == "always" else None


def _dispatch_to_server(draft: Draft, toolbox: Toolbox, call: OpenCall) -> None:
    tool, move = toolbox.server[call.name], dispatch.next_move(draft, toolbox, call)
    if pending.joins_identical(draft, call, tool) or (move == "wait" and isinstance(call.phase, Queued)):
        return
    if pending.has_too_many(draft, call):
        calls.close(draft, call, pending.TOO_MANY, guard="budget")
    elif block := _check_colleague(draft, toolbox, call) or _check_circuit(
        draft.world, tool, draft.agent.guards
    ):
        _refuse(draft, call, block)
    else:
        dispatch.to_server_tool(draft, tool, call, move)


def _refuse(draft: Draft, call: OpenCall, block: _Block) -> None:
    calls.close(draft, call, Outcome.failure(block.code, block.message), guard=block.guard)


def _check_name(draft: Draft, toolbox: Toolbox, name: str) -> _Block | None:
    if name not in toolbox.known:
        return _Block("known_tool", "unknown_tool", _no_such_tool(name, list(toolbox.allowed)))
    if name in toolbox.ambiguous:
        return _Block("known_tool", "unavailable", f"Several toolsets offer {name}, so it cannot be used.")
    if name in toolbox.server:
        return _check_scopes(draft.turn.caller, toolbox.server[name].spec.scopes)
    if name not in toolbox.frontend and name not in toolbox.built_in:
        return _Block("stage", "not_allowed", f"{name} cannot be used at this stage.")
    return None


def _check_scopes(caller: Caller, scopes: Sequence[str]) -> _Block | None:
    if lacking := caller.lacks(scopes):
        return _Block("scopes", "not_allowed", f"The user lacks the permission {', '.join(lacking)}.")
    return None


def _check_arguments(toolbox: Toolbox, parsed: ParsedCall) -> _Block | None:
    """A server tool's own validator judges its fields. A schema only approximates that validator."""
    name, problem = parsed.written_name, parsed.problem
    if not problem and name not in toolbox.server:
        problem = schema_problem(parsed.arguments, toolbox.check_of(name))
    return _Block("arguments", "invalid_arguments", problem) if problem else None


def _check_colleague(draft: Draft, toolbox: Toolbox, call: OpenCall) -> _Block | None:
    """For a call that involves another agent or staff. No runner judges it."""

    def is_handover(other: OpenCall) -> bool:
        return other.name in toolbox.server and hands_over(draft.agent, toolbox.server[other.name])

    if not (is_handover(call) or is_subagent(draft.agent, toolbox.server[call.name])):
        return None
    if is_handover(call) and any(is_handover(it) for it in draft.turn.calls if it.position < call.position):
        return _Block("stage", "not_allowed", "An earlier call passes the conversation on already.")
    problem = schema_problem(call.arguments, toolbox.check_of(call.name))
    return _Block("arguments", "invalid_arguments", problem) if problem else None


def _check_circuit(world: World, tool: ServerTool, guards: Guards) -> _Block | None:
    why = circuit.why_unavailable(world, tool, use_breaker=guards.circuit_breaker)
    return _Block("circuit", "unavailable", why) if why else None


def _no_such_tool(name: str, allowed: list[str]) -> str:
    if not allowed:
        return f"There is no tool called {shorten(name, 64)}, and no tool can be used now. Answer in words."
    nearest = difflib.get_close_matches(name[:64], allowed, n=3, cutoff=0) or allowed[:3]
    return f"There is no tool called {shorten(name, 64)}. The nearest are: {', '.join(nearest)}."
