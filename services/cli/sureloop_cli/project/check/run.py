"""Loads each file by itself, so that one mistake hides no other."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from sureloop.tools.runner.service import require_shared_database
from sureloop.tools.toolset import Toolset
from sureloop_cli.project.check.discovery import discover_tools
from sureloop_cli.project.check.findings import Findings, Severity
from sureloop_cli.project.check.migrations import check_migrations
from sureloop_cli.project.check.wiring import Wiring
from sureloop_cli.project.folders import collect_toolsets, project_folders, tool_files, toolsets_for
from sureloop_platform.agents.files import agent_files, claim_name, claim_triggers, read_agent, require_skills
from sureloop_platform.agents.skills import load_skill, skill_files
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.teams import faults_of_team, introduced
from sureloop_platform.catalog.vetting import vetted
from sureloop_platform.settings import Settings, load_settings
from sureloop_platform.triggers.setup import faults_of


def run_check(given: Sequence[Path], *, strict: bool, connect: bool = True) -> int:
    findings = Findings()
    # As in `dev`, tools may read variables from `.env` when they are imported.
    settings = None
    with findings.catching():
        settings = load_settings()
    folders: dict[Path, None] = {}
    for folder in given:
        with findings.catching():
            folders |= dict.fromkeys(project_folders([folder.resolve()]))
    skills = sum(_check_skills(folder, findings) for folder in folders)
    agents = _load_agents(list(folders), findings)
    own, all_loaded = _load_toolsets(list(folders), findings)
    if folders and not (agent_files(folders) or tool_files(folders)):
        findings.add(
            "error", f"{next(iter(folders))}: it has no agents/NAME.yaml and no tools/NAME.py. Add one."
        )

    toolsets = toolsets_for({path.stem: agent for path, agent in agents.items()}, list(own))
    if settings and settings.kafka_servers:
        with findings.catching():
            require_shared_database(toolsets, settings)
    undiscovered = discover_tools(own, findings) if connect else {t.name for t in own if t.discovers_tools}
    wiring = Wiring(toolsets, undiscovered, findings, all_loaded=all_loaded)
    for path, agent in agents.items():
        wiring.check_agent(path, agent)
        if settings:
            _check_claims(path, agent, settings, findings)
            for fault in faults_of(agent, settings):
                findings.add("error", f"{path}: {fault}")
    for toolset, path in own.items():
        check_migrations(toolset, findings)
        for fault in vetted(toolset.specs)[1]:
            findings.add("error", f"{path}: in toolset {toolset.name}, {fault}.")
        _note_unsaid(path, toolset, findings)
        # Without agents, these are a tool team's, for agents elsewhere.
        if agents and len(agents) == len(agent_files(folders)):
            wiring.check_used(path, toolset, agents.values())

    for text, severity in sorted(
        findings.all.items(), key=lambda finding: get_args(Severity).index(finding[1])
    ):
        print(f"{severity}: {text}")
    errors, warnings = findings.count("error"), findings.count("warning")
    read = f"{_count(len(agents), 'agent')}, {_count(len(own), 'toolset')} and {_count(skills, 'skill')}"
    print(f"Loaded {read}: {_count(errors, 'error')}, {_count(warnings, 'warning')}.")
    return 1 if errors or (strict and warnings) else 0


def _check_claims(path: Path, agent: Agent, settings: Settings, findings: Findings) -> None:
    """Only a warning, since the gateway's settings need not be these."""
    if lacking := [claim for claim in agent.claims if claim not in settings.jwt_claims]:
        findings.add(
            "warning",
            f"{path}: `claims` names {', '.join(lacking)}, which the model will not get. "
            "Add each to SURELOOP_JWT_CLAIMS.",
        )


def _note_unsaid(path: Path, toolset: Toolset, findings: Findings) -> None:
    tools = toolset.tools.values()
    if unsaid := [tool.spec.name for tool in tools if tool.untrusted is None and not tool.spec.untrusted]:
        # An API may have a thousand.
        names = ", ".join(unsaid[:20]) + (f" and {len(unsaid) - 20} more" if len(unsaid) > 20 else "")
        findings.add(
            "note",
            f"{path}: in toolset {toolset.name}, these tools do not set `untrusted`, so any text that they "
            f"return makes later writes ask: {names}. Set it to False if no outsider writes it.",
        )


def _check_skills(folder: Path, findings: Findings) -> int:
    files, loaded = skill_files(folder), 0
    for path in files.values():
        with findings.catching():
            load_skill(path)
            loaded += 1
    for path in sorted((folder / "skills").glob("[!._]*")):
        is_stray = path.name not in files if path.is_dir() else path.suffix.lower() == ".md"
        if is_stray and path.name.lower() != "readme.md":
            findings.add("warning", f"{path}: this is not loaded. A skill is skills/NAME/SKILL.md.")
    return loaded


def _load_agents(folders: list[Path], findings: Findings) -> dict[Path, Agent]:
    agents: dict[Path, Agent] = {}
    sources: dict[str, Path] = {}
    triggers: dict[str, Path] = {}
    for path in agent_files(folders):
        with findings.catching():
            claim_name(path, sources)
        with findings.catching():
            agents[path] = read_agent(path)
            require_skills(agents[path], path, list(skill_files(path.parent.parent)))
            claim_triggers(agents[path], path, triggers)
    named = {path.stem: agent for path, agent in agents.items()}
    # An agent that did not load would be called missing.
    if len(named) < len(sources):
        return agents
    faults = [f"{path}: {fault}" for path in agents for fault in faults_of_team(path.stem, named)]
    for fault in faults:
        findings.add("error", fault)
    return agents if faults else {path: introduced(named)[path.stem] for path in agents}


def _load_toolsets(folders: list[Path], findings: Findings) -> tuple[dict[Toolset, Path], bool]:
    found: dict[str, Toolset] = {}
    sources: dict[Toolset, Path] = {}
    errors = findings.count("error")
    for folder in folders:
        for path in sorted((folder / "tools").glob("[!.]*.py.txt")):
            advice = f"Rename it to {path.stem}."
            findings.add("warning", f"{path}: this is not loaded, since its name ends in .txt. {advice}")
    for path in tool_files(folders):
        with findings.catching(by_line=False):
            collect_toolsets(path, found)
        sources |= {toolset: path for toolset in found.values() if toolset not in sources}
    return sources, findings.count("error") == errors


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")
