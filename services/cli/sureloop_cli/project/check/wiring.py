"""Whether what agents name is what toolsets offer. What another team may serve cannot be judged here."""

import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path

from sureloop.protocol.text import shorten
from sureloop.tools.toolset import Toolset
from sureloop_cli.project.check.findings import Findings
from sureloop_cli.project.folders import bundled_toolsets, platform_tools
from sureloop_platform.agents.own_tools import TRANSFER
from sureloop_platform.agents.skills import skill_files
from sureloop_platform.agents.spec import Agent, Requirement, Stage
from sureloop_platform.agents.tool_matching import conflicts, hook_tool, matching


class Wiring:
    def __init__(
        self, toolsets: Sequence[Toolset], undiscovered: set[str], findings: Findings, *, all_loaded: bool
    ) -> None:
        # The tools of an MCP server are known only once it has answered.
        self._undiscovered = undiscovered
        self._known = {t.name: t.specs for t in toolsets if t.name not in undiscovered}
        self._bundled = {toolset.name: toolset.specs for toolset in bundled_toolsets()}
        self._findings = findings
        self._all_loaded = all_loaded

    def check_agent(self, path: Path, agent: Agent) -> None:
        given = platform_tools(has_skills=agent.skills != () and bool(skill_files(path.parent.parent)))
        given |= _colleagues(agent)
        for pattern in dict.fromkeys(_patterns(agent.plan)):
            if pattern not in given:
                self._check_pattern(path, pattern)
        for conflict in conflicts({path.stem: agent}, self._known):
            self._findings.add("error", f"{path}: {conflict}")
        self._check_timeouts(path, agent)
        for name in dict.fromkeys(agent.context):
            self._check_hook(path, "context", name, set())
        for name in dict.fromkeys((*agent.checks.input, *agent.checks.output)):
            self._check_hook(path, "checks", name, {"text"})
        for index, stage in enumerate(agent.plan):
            for requirement in stage.finish.requires if stage.finish else ():
                self._check_requirement(path, agent, index, requirement)

    def check_used(self, path: Path, toolset: Toolset, agents: Iterable[Agent]) -> None:
        name, patterns = (
            toolset.name,
            [it for agent in agents for it in (*_patterns(agent.plan), *agent.hooks)],
        )
        by_name = any(pattern.startswith(f"{name}.") for pattern in patterns)
        if not (by_name or name in self._undiscovered or matching(patterns, {name: toolset.specs})):
            advice = f"Add `{name}.*` to an agent's `tools`."
            self._findings.add("warning", f"{path}: no agent here uses toolset {name}. {advice}")

    def _check_pattern(self, path: Path, pattern: str) -> None:
        toolset, _, tool = pattern.rpartition(".")
        if matching([pattern], self._known) or toolset in self._undiscovered:
            return
        if toolset in self._known:
            advice = _advice(tool, [spec.name for spec in self._known[toolset]])
            lack = "has no tools" if tool == "*" else f"has no tool `{tool}`"
            self._findings.add("error", f"{path}: toolset {toolset} {lack}. {advice}")
        # A file that did not load may well hold it.
        elif self._all_loaded and (toolset or not self._undiscovered):
            names = [
                spelling
                for name, specs in (self._bundled | self._known).items()
                for spec in specs
                for spelling in (f"{name}.*", f"{name}.{spec.name}", spec.name)
            ] + sorted(platform_tools(has_skills=False) - {pattern})
            hint = "".join(
                f" Did you mean `{n}`?" for n in difflib.get_close_matches(pattern, names, 1, 0.75)
            )
            self._findings.add(
                "warning", f"{path}: nothing here serves `{pattern}`, so another team's runner must.{hint}"
            )

    def _check_hook(self, path: Path, key: str, name: str, given: set[str]) -> None:
        """`given` are the arguments that the platform calls it with."""
        if not matching([name], self._known):
            self._check_pattern(path, name)
        elif isinstance(tool := hook_tool(name, self._known), str):
            self._findings.add("error", f"{path}: in `{key}`, {tool}")
        else:
            schema, start = tool.spec.parameters, f"{path}: in `{key}`, {name}"
            if unmet := [it for it in schema.get("required", ()) if it not in given]:
                advice = "The platform passes no such argument, so give each a default."
                self._findings.add("error", f"{start} requires `{'`, `'.join(unmet)}`. {advice}")
            if given - schema.get("properties", {}).keys():
                self._findings.add("error", f"{start} must take the argument `text`.")

    def _check_timeouts(self, path: Path, agent: Agent) -> None:
        slow = {
            f"`{tool.toolset}.{name}`": tool.spec.timeout
            for name, tools in matching(_patterns(agent.plan), self._known).items()
            for tool in tools
            if tool.spec.timeout > agent.limits.seconds
        }
        if slow:
            named = shorten(", ".join(f"{name} ({seconds:g} s)" for name, seconds in slow.items()), 300)
            self._findings.add(
                "warning",
                f"{path}: `limits.seconds` is {agent.limits.seconds:g}, which is below the `timeout` of "
                f"{named}, so a run may end during a call. "
                f"Raise it above {max(slow.values()):g}, or lower the timeout.",
            )

    def _check_requirement(self, path: Path, agent: Agent, index: int, requirement: Requirement) -> None:
        stage = agent.plan[index]
        assert stage.finish is not None
        owner = f"stage `{stage.name}`" if agent.stages else "the agent"
        # Calls of earlier stages count too, and within a thread so do those of earlier turns.
        counted = agent.plan if stage.finish.within == "thread" else agent.plan[: index + 1]
        for name in (it for it in requirement.tool if it not in _colleagues(agent)):
            if not self._may_have(counted, name):
                advice = f"Add it to `tools`, or correct it. {_advice(_bare(name), self._tools_of(counted))}"
                self._findings.add(
                    "error", f"{path}: `finish` requires `{name}`, which {owner} lacks. {advice}"
                )
            elif not any(self._may_have([stage], choice) for choice in requirement.tool):
                self._findings.add(
                    "warning",
                    f"{path}: `finish` requires `{name}`, which {owner} cannot call itself. "
                    "If no other stage does, the run fails. Add it to this stage's `tools`.",
                )
        for name in (it for it in requirement.voided_by if it not in _colleagues(agent)):
            if not self._may_have(agent.plan, name):
                advice = _advice(_bare(name), self._tools_of(agent.plan))
                self._findings.add(
                    "error", f"{path}: `voided_by` names `{name}`, which the agent lacks. {advice}"
                )

    def _may_have(self, stages: Sequence[Stage], name: str) -> bool:
        """Rules go by bare names."""
        if _bare(name) in (*platform_tools(has_skills=True), *self._tools_of(stages)):
            return True
        return any(
            tool == _bare(name) or (tool == "*" and toolset not in self._known)
            for toolset, _, tool in (pattern.rpartition(".") for pattern in _patterns(stages))
        )

    def _tools_of(self, stages: Sequence[Stage]) -> list[str]:
        return list(matching(_patterns(stages), self._known))


def _patterns(stages: Sequence[Stage]) -> list[str]:
    return [pattern for stage in stages for pattern in stage.tools or ()]


def _colleagues(agent: Agent) -> set[str]:
    return {*agent.agents, *(TRANSFER + name for name in agent.handoffs)}


def _bare(name: str) -> str:
    return name.rpartition(".")[2]


def _advice(given: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(given, known, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"It has: {', '.join(known)}." if known else "Give it some."
