"""A generation is a project as it stood at one moment: its settings, agents and toolsets."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from sureloop.tools.runner.service import require_shared_database
from sureloop.tools.toolset import Toolset
from sureloop_cli.dev.edits import ENV_FILE, Stamps, differences
from sureloop_cli.dev.metrics import TeamMetrics
from sureloop_cli.project.folders import (
    PACKAGE_PREFIX,
    mismatches,
    project_agents,
    project_folders,
    project_toolsets,
    toolsets_for,
)
from sureloop_cli.serve.models import with_a_model, with_default_model
from sureloop_gateway.auth import verifies_tokens
from sureloop_platform.agents.spec import Agent
from sureloop_platform.settings import Settings, load_settings
from sureloop_platform.triggers.setup import require_triggers


@dataclass(frozen=True)
class Generation:
    stamps: Stamps
    # What `.env` added to the environment.
    variables: Mapping[str, str]
    settings: Settings
    agents: Mapping[str, Agent]
    toolsets: list[Toolset]
    modules: Mapping[str, ModuleType]
    # For the person at the terminal.
    notes: list[str]


class Generations:
    """Loading one changes the environment, `sys.modules` and the metrics, which `restore` undoes."""

    def __init__(self, given: Sequence[Path], *, one_model: bool) -> None:
        self._given = given
        self._one_model = one_model
        self._variables: dict[str, str] = {}
        self.metrics = TeamMetrics()

    def load(self, stamps: Stamps, previous: Generation | None = None) -> Generation:
        self.metrics.begin_again()
        changed = differences(previous.stamps, stamps) if previous else []
        if ENV_FILE in changed:
            self._set_variables({})
        settings = self._load_settings()
        if ENV_FILE in changed or any(map(_is_tool_source, changed)):
            _forget_tools(changed)
        folders = project_folders(self._given)
        agents = project_agents(folders)
        require_triggers(agents, settings)
        if self._one_model:
            agents = {name: with_default_model(agent) for name, agent in agents.items()}
        toolsets = toolsets_for(agents, project_toolsets(folders))
        if settings.kafka_servers:
            require_shared_database(toolsets, settings)
        # On Kafka, tools and agents may be in other processes.
        notes = [] if settings.kafka_servers else list(mismatches(agents, toolsets))
        settings = with_a_model(settings, agents, notes.append)
        return Generation(stamps, dict(self._variables), settings, agents, toolsets, _tool_modules(), notes)

    def restore(self, generation: Generation) -> None:
        self._set_variables(generation.variables)
        _forget_tools([])
        sys.modules.update(generation.modules)
        self.metrics.restore()

    def _load_settings(self) -> Settings:
        before = set(os.environ)
        try:
            settings = load_settings()
        finally:
            self._variables |= {name: os.environ[name] for name in os.environ.keys() - before}
        if "drain_seconds" not in settings.model_fields_set:
            # No other replica can take over, and a read or answer that is cut off resumes at the next start.
            settings = settings.model_copy(update={"drain_seconds": 2})
        if settings.log_content is None and not verifies_tokens(settings):
            # The only user is the developer, who needs to read why a tool failed.
            settings = settings.model_copy(update={"log_content": True})
        return settings

    def _set_variables(self, variables: Mapping[str, str]) -> None:
        for name in self._variables.keys() - variables.keys():
            os.environ.pop(name, None)
        os.environ.update(variables)
        self._variables = dict(variables)


def _is_tool_source(path: Path) -> bool:
    return path.suffix == ".py" and "tools" in path.parts


def _tool_modules() -> dict[str, ModuleType]:
    return {name: module for name, module in sys.modules.copy().items() if name.startswith(PACKAGE_PREFIX)}


def _forget_tools(changed: Sequence[Path]) -> None:
    for name in _tool_modules():
        del sys.modules[name]
    for path in filter(_is_tool_source, changed):
        # Python would trust the bytecode of a file that was saved at the same size within one second.
        with suppress(OSError):
            os.unlink(importlib.util.cache_from_source(str(path)))
    importlib.invalidate_caches()
