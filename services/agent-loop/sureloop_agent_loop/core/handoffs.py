"""Passing the conversation to another agent, which finishes the turn and keeps the thread."""

from sureloop.protocol.text import dump_json
from sureloop.protocol.values import Caller, Outcome
from sureloop_agent_loop.core import calls
from sureloop_agent_loop.core.draft import Draft
from sureloop_platform.agents.own_tools import TRANSFER
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.teams import unlike
from sureloop_platform.thread.state import OpenCall
from sureloop_platform.thread.team_entries import HandedOff

MAX_HANDOFFS = 3

_TOO_MANY = Outcome.failure(
    "not_allowed", f"This request has been passed on {MAX_HANDOFFS} times. Answer the user yourself."
)
_CANNOT = Outcome.failure("not_allowed", "That agent cannot take this conversation now.")


def transfer(draft: Draft, call: OpenCall) -> None:
    name = call.name.removeprefix(TRANSFER)
    target = _able_to_take(draft, name, draft.agent, draft.turn.caller)
    if sum(it.turn == draft.turn.number for it in draft.state.handoffs) >= MAX_HANDOFFS:
        calls.close(draft, call, _TOO_MANY, guard="budget")
    elif target is None:
        calls.close(draft, call, _CANNOT, guard="scopes")
    else:
        told = f"The conversation has been passed to you, the agent {name}. Go on with what the user asked."
        calls.close(draft, call, Outcome(content=dump_json({"agent": name}), for_model=told, trusted=True))
        draft.add(HandedOff(agent=name, agent_version=target.version))


def keeper(draft: Draft, name: str, named: Agent, caller: Caller) -> Agent | None:
    """Who answers a request for the agent `name` in its place. A frontend goes on naming the first one."""
    handoffs = draft.state.handoffs
    if not any(it.source == name for it in handoffs):
        return None
    return _able_to_take(draft, handoffs[-1].target, named, caller)


def _able_to_take(draft: Draft, name: str, source: Agent, caller: Caller) -> Agent | None:
    """A turn keeps its own agent's version, but the other's file may have changed since."""
    target = draft.world.deployed.get(name)
    return target if target and not (caller.lacks(target.scopes) or unlike(source, target)) else None
