"""Reading a YAML file that a person wrote, with errors that say where and how to mend it."""

import difflib
import re
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import ErrorDetails

from sureloop.runtime.errors import SetupError
from sureloop.runtime.text_files import read_text

M = TypeVar("M", bound=BaseModel)


def read_keys(path: Path, kind: str, mebibytes: int, *, first: str) -> dict[str, Any]:
    """`kind` names such a file in messages, and `first` is a key that it might begin with."""
    text = _read(path, kind, mebibytes)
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
        raise SetupError(f"{path}: expected one set of keys, starting with `{first}: ...`.")
    return documents[0]


def validated(model: type[M], data: Any, path: Path, at: tuple[int | str, ...] = ()) -> M:
    """`at` is where in the file the data is."""
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        errors = invalid.errors()
        # Pydantic also calls a list too short when one of its items is wrong.
        errors = [error for error in errors if error["type"] != "too_short"] or errors
        raise SetupError("\n".join(f"{path}: {_explain(error, model, at)}" for error in errors)) from None


def _read(path: Path, kind: str, mebibytes: int) -> str:
    try:
        if path.stat().st_size > mebibytes * 1024 * 1024:
            raise SetupError(f"{path}: {kind} may hold {mebibytes} MiB at most.")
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
        # YAML 1.1 would read 12:30 as 750.
        if node.tag.endswith((":int", ":float")) and ":" in node.value:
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


def _explain(error: ErrorDetails, model: type[BaseModel], at: tuple[int | str, ...]) -> str:
    location = error["loc"]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in (*at, *location)).lstrip(
        "."
    )
    if error["type"] == "extra_forbidden":
        known = _keys_of(_section_at(model, location[:-1]))
        return f"`{key}` is not a key. " + suggest(location[-1], known)
    if error["type"] == "literal_error":
        known = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        return f"`{key}` cannot be {error['input']!r}. " + suggest(error["input"], known)
    if error["type"] == "missing":
        return f"`{key}` is missing. Add it."
    if error["type"] == "string_type" and isinstance(error["input"], int | float):
        return f"`{key}`: YAML reads this as {error['input']}, not as text. Put it in quotes."
    message = {"tuple_type": "expected a list", "model_type": "expected keys and values"}.get(
        error["type"], error["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    )
    return f"`{key}`: {message}." if key else f"{message}."


def suggest(given: object, known: list[str]) -> str:
    close = difflib.get_close_matches(str(given).lower(), known, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(known)}."


def _keys_of(section: type[BaseModel]) -> list[str]:
    """Without the fields that are loaded from elsewhere."""
    hidden: Any = SkipJsonSchema
    fields = section.model_fields
    return [name for name in fields if not any(isinstance(it, hidden) for it in fields[name].metadata)]


def _section_at(section: type[BaseModel], location: tuple[int | str, ...]) -> type[BaseModel]:
    for part in location:
        if isinstance(part, str) and part in section.model_fields:
            section = next(_sections_in(section.model_fields[part].annotation), section)
    return section


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections_in(inner)
