"""A case file: what it may say, and reading and writing it."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sureloop.protocol.values import FILE_ID, ToolSpec
from sureloop.runtime.errors import SetupError
from sureloop_platform.agents.spec import Names, Section
from sureloop_platform.cases.steps import STEPS, Arguments, Delegates, Ending, Json, Person, Request, Step
from sureloop_platform.yaml_files import read_keys, suggest, validated

MAX_MEBIBYTES = 32
_MOST_VALUES, _DEEPEST = 2_000_000, 100
_Place = tuple[int | str, ...]
_ON_ONE_LINE = ("arguments", "edited")
_HEADING = """\
# A case for `sureloop eval run`. It holds a user's words, and what tools said about them.
# Read it before you share or commit it. Deleting the thread does not delete this file.
"""


class ExpectedCall(Section):
    tool: str
    # Others may be there too.
    arguments: Arguments = {}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"tool": value} if isinstance(value, str) else value


Calls = Annotated[tuple[ExpectedCall, ...], BeforeValidator(lambda it: it if isinstance(it, list) else [it])]


class Expect(Section):
    calls: Calls = ()
    no_calls: Calls = ()
    # All the tools that a person is asked to approve.
    approvals: Names | None = None
    ending: Ending | None = None
    words: Names = ()
    no_words: Names = ()
    rubric: str | None = None


class Picture(Section):
    url: str = Field(pattern=r"^data:image/")
    caption: str | None = None


class File(Section):
    name: str | None = None
    type: str = "application/octet-stream"
    bytes: int = 0
    width: int | None = None
    height: int | None = None
    # A document's text, and which of its pages are pictures.
    pages: tuple[str, ...] | None = None
    scans: tuple[int, ...] = ()
    # As a model is shown them.
    pictures: tuple[Picture, ...] = ()


class Case(Section):
    note: str = ""
    agent: str
    time: (
        Annotated[datetime, AfterValidator(lambda it: it if it.tzinfo else it.replace(tzinfo=UTC))] | None
    ) = None
    caller: Person = Person()
    # The user's own, from `memory.remember`.
    notes: Names = ()
    expect: Expect = Expect()
    ignore: Names = ()
    steps: tuple[Any, ...] = Field(min_length=1)
    # By toolset. They stand in for one that the project cannot describe by itself.
    tools: dict[str, tuple[ToolSpec, ...]] = {}
    files: dict[Annotated[str, Field(pattern=FILE_ID)], File] = {}


def read_case(path: Path) -> Case:
    data = read_keys(path, "a case", MAX_MEBIBYTES, first="agent")
    for count, (at, value) in enumerate(_values(data, ())):
        if count > _MOST_VALUES or len(at) > _DEEPEST:
            raise SetupError(f"{path}: `{_name(at[:3])}` is too large or too deep. Look at its `*` aliases.")
        for key in (it for it in value if not isinstance(it, str)) if isinstance(value, dict) else ():
            raise SetupError(
                f"{path}: `{_name((*at, str(key)))}`: YAML does not read this key as text. Put it in quotes."
            )
        if isinstance(value, set | bytes | tuple) or (isinstance(value, float) and not math.isfinite(value)):
            raise SetupError(f"{path}: `{_name(at)}`: JSON has no such value. Write it as text or a list.")
    return case_from(data, path)


def _values(value: Any, at: _Place) -> Iterator[tuple[_Place, Any]]:
    yield at, value
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _values(inner, (*at, key))


def _name(at: _Place) -> str:
    return "".join(f"[{it}]" if isinstance(it, int) else f".{it}" for it in at)[1:]


def case_from(data: Json, path: Path) -> Case:
    case = validated(Case, {key: value for key, value in data.items() if value is not None}, path)
    steps = _steps(case, case.steps, path, ("steps",))
    if not isinstance(steps[0], Request):
        raise SetupError(f"{path}: `steps[0]` must begin the conversation, as `user: Hello` does.")
    return case.model_copy(update={"steps": steps})


def _steps(case: Case, given: tuple[Any, ...], path: Path, at: _Place) -> tuple[Step, ...]:
    steps: list[Step] = []
    for index, keys in enumerate(given):
        name = _name((*at, index))
        if not (keys and isinstance(keys, dict)):
            raise SetupError(f"{path}: `{name}`: expected keys and values, as in `user: Hello`.")
        if (verb := next((key for key in keys if key in STEPS), None)) is None:
            first = next((key for key in keys if key != "at"), "at")
            raise SetupError(f"{path}: `{name}.{first}` is no kind of step. {suggest(first, list(STEPS))}")
        step = validated(STEPS[verb], keys, path, (*at, index))
        for id_ in set(getattr(step, "files", ())) - case.files.keys():
            raise SetupError(f"{path}: `{name}.files` names {id_}, which `files` lacks. Add it there.")
        if isinstance(step, Delegates):
            step = step.model_copy(update={"steps": _steps(case, step.steps, path, (*at, index, "steps"))})
        steps.append(step)
    return tuple(steps)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_dict(self, data: Any) -> yaml.MappingNode:
        node = super().represent_dict(data)
        for key, value in node.value:
            if key.value in _ON_ONE_LINE and isinstance(value, yaml.CollectionNode):
                value.flow_style = True
        return node

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        node = super().represent_list(data)
        node.flow_style = len(str(data)) < 80 and not any(isinstance(it, dict | list) for it in data)
        return node

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # The reader takes a plain no-break space for one that was pasted by mistake, so it is escaped.
        style = '"' if "\xa0" in data or "\x85" in data else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(dict, _Dumper.represent_dict)
_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(str, _Dumper.represent_str)


def case_text(data: Json) -> str:
    """What a person seldom reads comes last, and takes few lines."""

    def dumped(part: Json, flow: bool | None, width: int) -> str:
        return yaml.dump(
            part, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=flow, width=width
        )

    parts = [dumped({key: value}, None if key == "tools" else False, 110) for key, value in data.items()]
    return _HEADING + "".join(parts).replace("\xa0", "\\_")
