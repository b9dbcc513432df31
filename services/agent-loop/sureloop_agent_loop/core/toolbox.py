"""Which tools an agent has, and which of them this user may call at this stage."""

import hashlib
import re
from collections.abc import Container, Iterable
from functools import partial

from sureloop.protocol.values import TOOL_NAME, FrontendTool, ToolSpec
from sureloop_agent_loop.core.builtins.load_skill import LOAD_SKILL
from sureloop_agent_loop.core.builtins.read_file import READ_FILE
from sureloop_agent_loop.core.builtins.read_result import READ_RESULT
from sureloop_agent_loop.core.builtins.search_tools import SEARCH_TOOLS
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards.arguments import Check, check_by
from sureloop_agent_loop.core.guards.client_schemas import ClientSchemas
from sureloop_platform.agents.own_tools import (
    ASK_USER,
    HAND_TO_STAFF,
    OWN_TOOLS,
    OWN_TOOLSET_OF,
    PLATFORM,
    TRANSFER,
)
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.tool_matching import ServerTool, Toolsets, matching, tools_of_stage
from sureloop_platform.thread.state import OpenCall, Sent, State

Tool = ToolSpec | FrontendTool


class Toolbox:
    """Each tool goes by the name that the model uses for it."""

    def __init__(
        self, agent: Agent, state: State, toolsets: Toolsets, frontend: Iterable[FrontendTool] = ()
    ) -> None:
        turn = state.current
        in_stage = tools_of_stage(agent, turn.stage, toolsets)
        if state.parent:
            in_stage = {name: it for name, it in in_stage.items() if not _needs_own_thread(agent, it[0])}
        # Where two toolsets offer one name, we do not guess which was meant.
        self.server = {name: tools[0] for name, tools in in_stage.items() if len(tools) == 1}
        self.ambiguous = in_stage.keys() - self.server.keys()

        elsewhere = [pattern for stage in agent.stages for pattern in stage.tools or agent.tools]
        taken = in_stage.keys() | matching(elsewhere, toolsets).keys() if elsewhere else set(in_stage)
        declared = _by_alias([tool for tool in frontend if tool.name not in taken], taken)
        taken |= declared.keys()
        built_in = {spec.name: spec for spec in _built_in_tools(agent, state) if spec.name not in taken}
        self.known = taken | built_in.keys()

        without_tools = bool(agent.stages) and agent.stages[turn.stage].tools == ()
        self.frontend = {} if without_tools else declared
        self.built_in = {} if without_tools else built_in
        self.skills = agent.loaded_skills if LOAD_SKILL.name in self.built_in else ()
        self.allowed: dict[str, Tool] = {
            name: tool.spec for name, tool in self.server.items() if not turn.caller.lacks(tool.spec.scopes)
        }
        self.allowed |= self.frontend
        self._client_schemas = ClientSchemas()

    def check_of(self, name: str) -> Check:
        if name in self.frontend:
            return partial(self._client_schemas.errors, self.frontend[name])
        tool = self.allowed.get(name) or self.built_in.get(name)
        return check_by(tool.parameters if tool else {})


def tool_of(draft: Draft, call: OpenCall) -> ServerTool | None:
    """For a call to one of the agent's server tools, in any stage."""
    toolsets = draft.world.toolsets
    if isinstance(call.phase, Sent):
        spec = announced(toolsets, call.phase.toolset, call.name)
        return ServerTool(call.phase.toolset, spec) if spec else None
    patterns = (pattern for stage in draft.agent.plan for pattern in stage.tools or ())
    return next(iter(matching(patterns, toolsets).get(call.name, ())), None)


def announced(toolsets: Toolsets, toolset: str, name: str) -> ToolSpec | None:
    specs = OWN_TOOLS if toolset == PLATFORM else toolsets.get(toolset, ())
    return next((spec for spec in specs if spec.name == name), None)


def is_subagent(agent: Agent, tool: ServerTool) -> bool:
    return tool.toolset == PLATFORM and tool.spec.name in agent.agents


def hands_over(agent: Agent, tool: ServerTool) -> bool:
    """Whether it passes the conversation to another agent, or to staff."""
    is_named_so = tool.spec is HAND_TO_STAFF or tool.spec.name.startswith(TRANSFER)
    return tool.toolset == PLATFORM and is_named_so and not is_subagent(agent, tool)


def _needs_own_thread(agent: Agent, tool: ServerTool) -> bool:
    """Nobody would see what a schedule or another agent said in a child's."""
    schedules = tool.toolset == PLATFORM and OWN_TOOLSET_OF.get(tool.spec.name) == "schedules"
    return schedules or hands_over(agent, tool)


def acceptable_name(name: str) -> str:
    """Providers take only letters, digits, _ and -, also in the calls of a history."""
    cleaned = re.sub(r"[^A-Za-z0-9_-]", "_", name[:64]) or "unnamed"
    return cleaned if re.match(TOOL_NAME, cleaned) else f"_{cleaned}"[:64]


def _built_in_tools(agent: Agent, state: State) -> list[ToolSpec]:
    asks = [ASK_USER] if ASK_USER.name in (agent.plan[state.current.stage].tools or ()) else []
    skills = [LOAD_SKILL] if agent.loaded_skills else []
    files = [READ_FILE] if state.has_documents else []
    return [*skills, *asks, *files, READ_RESULT, *([] if agent.tool_search is False else [SEARCH_TOOLS])]


def _by_alias(tools: list[FrontendTool], taken: Container[str]) -> dict[str, FrontendTool]:
    """A frontend may name a tool `ui.showMap`. The model knows it as `ui_showMap`."""
    names = {tool.name for tool in tools}
    aliased: dict[str, FrontendTool] = {}
    for tool in {tool.name: tool for tool in tools}.values():
        alias = acceptable_name(tool.name)
        if alias != tool.name and (alias in taken or alias in names or alias in aliased):
            alias = f"{alias[:55]}_{hashlib.sha256(tool.name.encode()).hexdigest()[:8]}"
        aliased[alias] = tool
    return aliased
