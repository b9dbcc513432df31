"""Reading `agents/NAME.yaml`, with errors that say where and how to mend it."""

import difflib
import re
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sureloop.runtime.errors import SetupError
from sureloop.runtime.text_files import read_text
from sureloop_platform.agents.skills import load_skills
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.teams import faults_of_team, introduced

_LOADED = {"loaded_skills": "skills", "colleagues": "agents"}
_MAX_BYTES = 1024 * 1024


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
    text = _read(path)
    try:
        documents = [document for document in yaml.load_all(text, _Loader) if document is not None]
    except yaml.reader.ReaderError:
        raise SetupError(f"{path}: this is not plain UTF-8 text. Save it again as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SetupError(f"{path}{line}: {_explain_syntax(error, text)}") from None
    except RecursionError:
        raise SetupError(f"{path}: its values are nested too deeply.") from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise SetupError(f"{path}: expected one set of keys, starting with `instructions: ...`.")
    try:
        agent = Agent.model_validate({key: value for key, value in documents[0].items() if value is not None})
    except ValidationError as invalid:
        errors = invalid.errors()
        # Pydantic also calls a list too short when one of its items is wrong.
        errors = [error for error in errors if error["type"] != "too_short"] or errors
        raise SetupError("\n".join(f"{path}: {_explain(error)}" for error in errors)) from None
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
        + (_suggest(name, known) if known else "The project has no skills.")
        for name in agent.skills or ()
        if name not in known
    ]
    if missing:
        raise SetupError("\n".join(missing))


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise SetupError(f"{path}: an agent file may hold 1 MiB at most.")
        text = read_text(path)
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}.") from None
    except UnicodeError:
        raise SetupError(f"{path}: this is not plain UTF-8 text. Save it again as UTF-8.") from None
    # Text copied from a page has no-break spaces, which YAML takes for letters.
    return text.replace("\xa0", " ")


_DUPLICATE = "duplicate key"


class _Loader(yaml.SafeLoader):
    """YAML would silently let the last of two equal keys win."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"`{key.value}` appears twice. Keep one"
                    raise yaml.MarkedYAMLError(_DUPLICATE, problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        # No key takes a date, so what looks like one is text.
        if node.tag == "tag:yaml.org,2002:timestamp":
            return node.value
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError):
            raise yaml.MarkedYAMLError(
                problem="this value is unreadable", problem_mark=node.start_mark
            ) from None


def _explain_syntax(error: yaml.MarkedYAMLError, text: str) -> str:
    rest = text[error.problem_mark.index :] if error.problem_mark else ""
    if error.context == _DUPLICATE:
        return f"{error.problem}."
    if rest.startswith("```"):
        return "this is a Markdown fence. Remove the lines with ```."
    if rest.startswith("\t"):
        return "YAML allows no tab here. Use spaces."
    return f"{error.problem}. Indent with spaces, and quote text that holds `: ` or `*`."


def _explain(error: ErrorDetails) -> str:
    location = error["loc"]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    if error["type"] == "extra_forbidden":
        known = [name for name in _section_at(location[:-1]).model_fields if name not in _LOADED]
        return f"`{key}` is not a key. " + _suggest(location[-1], known)
    if error["type"] == "literal_error":
        known = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        return f"`{key}` cannot be {error['input']!r}. " + _suggest(error["input"], known)
    if error["type"] == "missing":
        return f"`{key}` is missing. Add it."
    if error["type"] == "string_type" and isinstance(error["input"], int | float):
        return f"`{key}`: YAML reads this as {error['input']}, not as text. Put it in quotes."
    message = {"tuple_type": "expected a list", "model_type": "expected keys and values"}.get(
        error["type"], error["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    )
    return f"`{key}`: {message}." if key else f"{message}."


def _suggest(given: object, known: list[str]) -> str:
    close = difflib.get_close_matches(str(given).lower(), known, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(known)}."


def _section_at(location: tuple[int | str, ...]) -> type[BaseModel]:
    section: type[BaseModel] = Agent
    for part in location:
        if isinstance(part, str):
            annotation = section.model_fields[part].annotation
            inner = (annotation, *get_args(annotation))
            section = next(t for t in inner if isinstance(t, type) and issubclass(t, BaseModel))
    return section
