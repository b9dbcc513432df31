"""Which of the catalog's tools an agent's patterns name."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from sureloop.protocol.values import ToolSpec
from sureloop_platform.agents.own_tools import (
    HAND_TO_STAFF,
    OWN_TOOLS,
    OWN_TOOLSET_OF,
    OWN_TOOLSETS,
    PLATFORM,
)
from sureloop_platform.agents.spec import Agent

Toolsets = Mapping[str, tuple[ToolSpec, ...]]


class ServerTool(NamedTuple):
    toolset: str
    spec: ToolSpec


def matching(patterns: Iterable[str], toolsets: Toolsets) -> dict[str, list[ServerTool]]:
    """In a fixed order, since tools are part of the prompt's prefix."""
    wanted = set(patterns)
    found: dict[str, list[ServerTool]] = {}
    for toolset in sorted(toolsets):
        for spec in _named(wanted, toolset, toolsets[toolset]):
            found.setdefault(spec.name, []).append(ServerTool(toolset, spec))
    for spec in OWN_TOOLS:
        own = OWN_TOOLSET_OF[spec.name]
        if own not in toolsets and not wanted.isdisjoint((f"{own}.*", f"{own}.{spec.name}")):
            found.setdefault(spec.name, []).append(ServerTool(PLATFORM, spec))
    return found


def _named(patterns: set[str], toolset: str, specs: tuple[ToolSpec, ...]) -> Iterable[ToolSpec]:
    """A toolset may have thousands of tools, and must cost nothing to an agent that names none of them."""
    if f"{toolset}.*" in patterns:
        return specs
    names = {name for it in patterns if "." not in (name := it.removeprefix(f"{toolset}."))}
    return [spec for spec in specs if spec.name in names] if names else ()


def tools_of_stage(agent: Agent, stage: int, toolsets: Toolsets) -> dict[str, list[ServerTool]]:
    """With those that stand for other agents. A stage that has its own `tools` must name them there."""
    listed = agent.plan[stage].tools or ()
    found = matching(listed, toolsets)
    for spec in agent.colleague_tools:
        if not agent.stages or agent.stages[stage].tools is None or spec.name in listed:
            found.setdefault(spec.name, []).append(ServerTool(PLATFORM, spec))
    if HAND_TO_STAFF.name in listed:
        found.setdefault(HAND_TO_STAFF.name, [ServerTool(PLATFORM, HAND_TO_STAFF)])
    return found


def has_notes(agent: Agent, toolsets: Toolsets) -> bool:
    """Whether the user's notes go into its prompts."""
    listed = [it for stage in agent.plan for it in stage.tools or () if it.startswith("memory.")]
    return "memory" not in toolsets and any(it != "memory.search_history" for it in listed)


def named_toolsets(agents: Mapping[str, Agent]) -> set[str]:
    patterns = [pattern for agent in agents.values() for stage in agent.plan for pattern in stage.tools or ()]
    patterns += [name for agent in agents.values() for name in agent.hooks]
    return {pattern.partition(".")[0] for pattern in patterns if "." in pattern} - OWN_TOOLSETS.keys()


def conflicts(agents: Mapping[str, Agent], toolsets: Toolsets) -> Iterator[str]:
    for agent_name, agent in agents.items():
        clashes = {
            name: [tool.toolset for tool in tools]
            for stage in range(len(agent.plan))
            for name, tools in tools_of_stage(agent, stage, toolsets).items()
            if len(tools) > 1
        }
        for name, owners in clashes.items():
            yield (
                f"Toolsets {' and '.join(owners)} each offer {name} to agent {agent_name}, so it gets none "
                f"of them. Rename one, or list only the one that is meant, as in {owners[0]}.{name}."
            )


def hook_tool(name: str, toolsets: Toolsets) -> ServerTool | str:
    """One of an agent's `context` tools or `checks`, or why it cannot be that."""
    match [tool for tools in matching([name], toolsets).values() for tool in tools]:
        case [tool] if tool.spec.effect == "read" and tool.spec.approval != "always":
            return tool
        case [_]:
            return f"{name} must be a `read` tool that needs no approval."
        case []:
            return f"No toolset offers {name}."
        case _:
            return f"Several toolsets offer {name}."
