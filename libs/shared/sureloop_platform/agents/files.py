"""Reading `agents/NAME.yaml`, with errors that say where and how to mend it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sureloop.runtime.errors import SetupError
from sureloop_platform.agents.skills import load_skills
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.teams import faults_of_team, introduced
from sureloop_platform.yaml_files import read_keys, suggest, validated

_LOADED = {"loaded_skills": "skills", "colleagues": "agents"}


def load_agents(folders: Iterable[Path]) -> dict[str, Agent]:
    agents: dict[str, Agent] = {}
    sources: dict[str, Path] = {}
    triggers: dict[str, Path] = {}
    for path in agent_files(folders):
        name = claim_name(path, sources)
        agents[name] = load_agent(path)
        claim_triggers(agents[name], path, triggers)
    if faults := [f"{sources[name]}: {it}" for name in agents for it in faults_of_team(name, agents)]:
        raise SetupError("\n".join(faults))
    return introduced(agents)


def agent_files(folders: Iterable[Path]) -> list[Path]:
    return [
        path
        for folder in folders
        for path in sorted((folder / "agents").glob("*"))
        # Editors and macOS leave hidden companions beside a file.
        if not path.name.startswith((".", "~"))
        and path.name.lower().removesuffix(".txt").endswith((".yaml", ".yml"))
    ]


def claim_name(path: Path, sources: dict[str, Path]) -> str:
    if path.suffix.lower() == ".txt":
        raise SetupError(f"{path}: an editor added .txt to the name. Rename it to {path.stem}.")
    if not re.fullmatch(r"[\w-]{1,64}", path.stem):
        raise SetupError(f"{path}: the file's name is the agent's. Use up to 64 letters, digits, _ and -.")
    if sources.setdefault(path.stem, path) != path:
        raise SetupError(f"{path}: {sources[path.stem]} is also called {path.stem}. Rename one.")
    return path.stem


def claim_triggers(agent: Agent, path: Path, sources: dict[str, Path]) -> None:
    for name in (trigger.name for trigger in agent.triggers):
        if name in sources:
            raise SetupError(f"{path}: {sources[name]} has a trigger called {name} already. Rename one.")
        sources[name] = path


def load_agent(path: Path) -> Agent:
    agent = read_agent(path)
    found = {} if agent.skills == () else load_skills(path.absolute().parent.parent)
    require_skills(agent, path, list(found))
    chosen = tuple(skill for name, skill in found.items() if agent.skills is None or name in agent.skills)
    # Not a copy, which would keep what the agent has cached.
    return Agent(**{key: getattr(agent, key) for key in agent.model_fields_set}, loaded_skills=chosen)


def read_agent(path: Path) -> Agent:
    """The file alone, without its skills."""
    keys = read_keys(path, "an agent file", 1, first="instructions")
    agent = validated(Agent, {key: value for key, value in keys.items() if value is not None}, path)
    for key in agent.model_fields_set & _LOADED.keys():
        raise SetupError(f"{path}: `{key}` is not a key. Did you mean `{_LOADED[key]}`?")
    for key, schema in (("input", agent.input), ("output", agent.output)):
        if schema is not None:
            _require_schema(schema, f"{path}: `{key}`")
    return agent


def _require_schema(schema: dict[str, Any], where: str) -> None:
    from sureloop_platform.agents.schemas import validator_of

    try:
        validator_of(schema)
    except ValueError as error:
        raise SetupError(f"{where} is not a JSON Schema: {error}") from None


def require_skills(agent: Agent, path: Path, known: list[str]) -> None:
    missing = [
        f"{path}: there is no skills/{name}/SKILL.md. "
        + (suggest(name, known) if known else "The project has no skills.")
        for name in agent.skills or ()
        if name not in known
    ]
    if missing:
        raise SetupError("\n".join(missing))
