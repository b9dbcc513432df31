"""A function's signature, as a JSON Schema for the model and a validator for the runner."""

import json
import re
from collections.abc import Callable, Generator, Iterable
from functools import partial
from typing import Annotated, Any, get_origin

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    PydanticUndefinedAnnotation,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    with_config,
)
from pydantic.fields import FieldInfo
from pydantic_core import SchemaError
from typing_extensions import TypedDict

from sureloop.protocol.text import dump_json
from sureloop.protocol.values import FILE_ID
from sureloop.tools.arguments.declared import declared_in
from sureloop.tools.arguments.describing import Described, add_words, shown_fields
from sureloop.tools.arguments.docstrings import read_docstring
from sureloop.tools.arguments.parameters import Parameter, Parameters, return_type
from sureloop.tools.arguments.problems import InvalidArguments as InvalidArguments
from sureloop.tools.arguments.problems import describe, problems_in
from sureloop.tools.arguments.screening import Screening
from sureloop.tools.arguments.screening_schema import Guide
from sureloop.tools.values import File

_UNUSABLE = (PydanticUserError, PydanticUndefinedAnnotation, SchemaError)


class Arguments(dict[str, Any]):
    """A call's validated arguments: `args["cents"]`, or `args.cents`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class Signature:
    def __init__(self, function: Callable[..., Any], *docstrings: str) -> None:
        parameters = Parameters(function)
        self.function = parameters.by_keyword()
        self.context_parameter = parameters.context
        fields = {name: _field(*argument) for name, argument in parameters.arguments.items()}
        try:
            self._adapter = _adapter(fields)
            self.schema = self._adapter.json_schema(schema_generator=Described)
        except _UNUSABLE as error:
            raise _explain(fields, error) from None
        self._guide = self._adapter.json_schema(schema_generator=Guide)
        del self.schema["title"]
        self.declared_words = declared_in(return_type(function))
        self.takes_files = FILE_ID in dump_json(self.schema)

        types = {name: str(hint) for name, (hint, _) in parameters.arguments.items()}
        read = [read_docstring(text, dict.fromkeys(parameters.hidden, "") | types) for text in docstrings]
        self.description = "\n\n".join(dict.fromkeys(each.description for each in read if each.description))
        for name, shown in shown_fields(self.schema, self._adapter.core_schema):
            add_words(shown, (each.arguments.get(name, "") for each in read))

    def parse(self, arguments: str, files: list[File] | None = None) -> Arguments:
        """The files that the arguments name are added to `files`, still empty."""
        screening = Screening(arguments, self._guide)
        text = json.dumps(screening.value, default=str)
        return Arguments(validated(screening, partial(self._adapter.validate_json, text, context=files)))


def validated(screening: Screening, validate: Callable[..., Any]) -> Any:
    """What `validate` returns. If it or the screening objects, the model is told of both at once."""
    try:
        value = validate(extra=screening.extra)
    except ValidationError as invalid:
        problems = screening.problems + problems_in(invalid.errors(), screening.value)
        raise InvalidArguments(describe(problems)) from None
    if screening.problems:
        raise InvalidArguments(describe(screening.problems))
    return value


def _field(hint: Any, default: Any) -> Any:
    if get_origin(hint) in (Iterable, Generator):
        # Pydantic would check each item only when the tool reads it, and it could be read only once.
        hint = Annotated[hint, AfterValidator(list)]
    if default is Parameter.empty:
        return hint
    return Annotated[hint, default if isinstance(default, FieldInfo) else Field(default)]


def _adapter(fields: dict[str, Any]) -> TypeAdapter[Any]:
    # Not a model, since `schema`, `json` or `_id` cannot name a model's field.
    keys = TypedDict("Arguments", fields)  # type: ignore[misc]
    keys.__module__ = "builtins"  # It has no source in which to look for docstrings.
    return TypeAdapter(with_config(ConfigDict(extra="forbid", allow_inf_nan=False))(keys))


def _explain(fields: dict[str, Any], error: Exception) -> ValueError:
    """Pydantic does not say which argument it cannot use, so each is tried alone."""
    for name, field in fields.items():
        try:
            adapter = _adapter({name: field})
            adapter.rebuild()
            adapter.json_schema(schema_generator=Described)
        except _UNUSABLE as own:
            # Pydantic goes on to advise settings that a tool does not have.
            cause = re.split(r"\. Set |\n", str(own))[0].rstrip(".:")
            return ValueError(
                f"a model cannot write `{name}` as JSON ({cause}). Use plain types or Pydantic models, "
                "and keep clients in `ctx.state`"
            )
    return ValueError(str(error))
