"""Agents that name each other, in `agents` and `handoffs`: what must hold between their files."""

import difflib
import re
from collections.abc import Iterator, Mapping

from sureloop.protocol.values import TOOL_NAME
from sureloop_platform.agents.own_tools import ASK_USER, TRANSFER
from sureloop_platform.agents.spec import Agent, Colleague

MAX_DEPTH = 3

Agents = Mapping[str, Agent]


def introduced(agents: Agents) -> dict[str, Agent]:
    """Each with what it must know of those that it names."""

    def knowing(agent: Agent) -> Agent:
        colleagues = {
            name: Colleague(description=agents[name].description, scopes=agents[name].scopes)
            for name in (*agent.agents, *agent.handoffs)
        }
        # Not a copy, which would keep what the agent has cached.
        given = {key: getattr(agent, key) for key in agent.model_fields_set}
        return Agent.model_validate(given | {"colleagues": colleagues})

    return {name: knowing(it) if it.agents or it.handoffs else it for name, it in agents.items()}


def faults_of_team(name: str, agents: Agents) -> Iterator[str]:
    agent = agents[name]
    for key, names, prefix in (("agents", agent.agents, ""), ("handoffs", agent.handoffs, TRANSFER)):
        for other in names:
            if other not in agents:
                close = difflib.get_close_matches(other, agents, n=1)
                advice = f"Did you mean `{close[0]}`?" if close else f"Add agents/{other}.yaml."
                yield f"`{key}` names {other}, which is no agent. {advice}"
            elif not re.fullmatch(TOOL_NAME, prefix + other):
                yield f"`{key}`: providers refuse a tool called {prefix}{other}. Rename that agent."
    for other in (it for it in agent.handoffs if it in agents):
        if other == name:
            yield "`handoffs` names the agent itself. Leave it out."
        elif differing := unlike(agent, agents[other]):
            yield f"{other} would answer this agent's requests, so give both the same `{differing}`."
    yield from dict.fromkeys(_faults_below((name,), agents))


def unlike(source: Agent, target: Agent) -> str | None:
    """The key, if any, whose rule a handoff between these would get round."""
    if target.input not in (None, source.input):
        return "input"
    return next((key for key in ("checks", "output") if getattr(source, key) != getattr(target, key)), None)


def _faults_below(path: tuple[str, ...], agents: Agents) -> Iterator[str]:
    checks = agents[path[0]].checks
    for other in (it for it in agents[path[-1]].agents if it in agents):
        chain, child = " → ".join((*path, other)), agents[other]
        if other in path:
            yield f"`agents` makes a cycle: {chain}. Leave one of them out."
        elif len(path) > MAX_DEPTH:
            yield f"sub-agents may be {MAX_DEPTH} deep, and these are deeper: {chain}."
        elif child.lists(ASK_USER.name) and (checks.output or set(checks.input) - set(child.checks.input)):
            yield f"`ask_user` in {other} would get round this agent's `checks`. Leave it out there."
        else:
            yield from _faults_below((*path, other), agents)
