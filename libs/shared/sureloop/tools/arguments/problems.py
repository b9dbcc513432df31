"""Telling a model which of its arguments to mend, by the names that it wrote."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sureloop.protocol.text import shorten

Path = tuple[str | int, ...]

_MAX_READ = 500
_MAX_TOLD = 4
_SHOULD_BE = "Input should be "


class InvalidArguments(Exception):
    pass


@dataclass(frozen=True)
class Problem:
    path: Path
    message: str
    # A literal that does not match, which suggests that another branch of a union was meant.
    is_tag: bool = False


def describe(problems: Sequence[Problem]) -> str:
    first: dict[Path, str] = {}
    for problem in problems:
        first.setdefault(problem.path, problem.message)
    fields: dict[str, list[str]] = {}
    for path, message in list(first.items())[:_MAX_TOLD]:
        fields.setdefault(message, []).append(shorten(".".join(map(str, path)), 100) or "arguments")
    told = "; ".join(f"{', '.join(names)}: {shorten(message, 240)}" for message, names in fields.items())
    return f"{told}; and more" if len(first) > _MAX_TOLD else told


def problems_in(errors: Sequence[Mapping[str, Any]], arguments: Any) -> list[Problem]:
    """From Pydantic's errors, which list what every branch of every union had against a value."""
    # A default that is computed from a refused argument is no mistake of its own.
    mistakes = [error for error in errors[:_MAX_READ] if error["type"] != "default_factory_not_called"]
    return _choose([(_steps(error, arguments), error) for error in mistakes], ())


@dataclass(frozen=True)
class _Step:
    """A part of an error's location. It is a field or an index, or else the label of a union's branch."""

    name: str | int
    is_label: bool


_Located = tuple[list[_Step], Mapping[str, Any]]


def _steps(error: Mapping[str, Any], arguments: Any) -> list[_Step]:
    """A label may also be a field's name, so the true path is the one that leads to the refused value."""
    location = error["loc"]
    searched = len(location) - ("missing" in error["type"] and bool(location))
    reached: dict[Path, tuple[Any, tuple[int, ...]]] = {(): (arguments, ())}
    for position, name in enumerate(location[:searched]):
        for path, (value, used) in list(reached.items()):
            if name in (
                value if isinstance(value, dict) else range(len(value) if isinstance(value, list) else 0)
            ):
                reached[*path, name] = (value[name], (*used, position))
    _, used = max(reached.values(), key=lambda end: (end[0] == error.get("input", ...), len(end[1])))
    return [
        _Step(name, position < searched and position not in used) for position, name in enumerate(location)
    ]


def _choose(errors: list[_Located], path: Path) -> list[Problem]:
    problems = [_problem(error, path) for steps, error in errors if not steps]
    groups: dict[_Step, list[_Located]] = {}
    for steps, error in errors:
        if steps:
            groups.setdefault(steps[0], []).append((steps[1:], error))
    branches = []
    for step, group in groups.items():
        if step.is_label:
            branches.append(_choose(group, path))
        else:
            problems += _choose(group, (*path, step.name))
    return problems + _nearest(branches, path) if branches else problems


def _nearest(branches: list[list[Problem]], path: Path) -> list[Problem]:
    """The branch that the value nearly fits. If it fits none, what each of them expects."""
    entered = [branch for branch in branches if any(problem.path != path for problem in branch)]
    if not entered:
        return [_either([problem for branch in branches for problem in branch])]
    nearest = min(entered, key=lambda branch: (sum(problem.is_tag for problem in branch), len(branch)))
    for tag in (problem for problem in nearest if problem.is_tag):
        rivals = [problem for branch in entered for problem in branch if problem.path == tag.path]
        if len(rivals) == len(entered) > 1:
            return [_either(rivals)]
    return nearest


def _either(problems: list[Problem]) -> Problem:
    first, *others = dict.fromkeys(problem.message for problem in problems)
    message = ", or ".join([first, *(other.removeprefix(_SHOULD_BE) for other in others)])
    return Problem(problems[0].path, message, all(problem.is_tag for problem in problems))


def _problem(error: Mapping[str, Any], path: Path) -> Problem:
    kind, message, context = error["type"], error["msg"], error.get("ctx", {})
    if kind.startswith("union_tag") and (tag := re.search(r"'([^']+)'$", context["discriminator"])):
        expected = context.get("expected_tags")
        return Problem((*path, tag[1]), f"{_SHOULD_BE}one of {expected}" if expected else "Field required")
    if kind in ("extra_forbidden", "unexpected_keyword_argument"):
        return Problem(path, "Unknown field")
    if "[key]" in error["loc"]:
        return Problem(path, re.sub(r"^(Input|String)\b", "This key", message))
    # The rest of "a valid integer, unable to parse string as an integer" adds nothing.
    return Problem(path, message.partition(", unable to ")[0], kind == "literal_error")
