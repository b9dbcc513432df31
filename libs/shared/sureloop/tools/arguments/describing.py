"""The JSON Schema that a model is shown, with the words that Pydantic would leave out of it."""

import ast
import inspect
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Annotated, Any, ClassVar, get_args, get_origin

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, JsonSchemaWarningKind, NoDefault
from pydantic_core import PydanticSerializationError
from typing_extensions import Doc, get_type_hints

from sureloop.tools.arguments.parameters import class_docstring


class Lenient(GenerateJsonSchema):
    """A default that JSON cannot hold, such as a sentinel or infinity, is not shown. It still applies."""

    ignored_warning_kinds: ClassVar[set[JsonSchemaWarningKind]] = {  # type: ignore[misc]
        "skipped-choice",
        "non-serializable-default",
    }

    def get_default_value(self, schema: Any) -> Any:
        default = super().get_default_value(schema)
        try:
            json.dumps(self.encode_default(default), allow_nan=False)
        except (ValueError, PydanticSerializationError):
            return NoDefault
        return default


class Described(Lenient):
    def field_title_should_be_set(self, schema: object) -> bool:
        """Titles repeat the names, and cost tokens in every request."""
        return False

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        return _with_notes(super().model_schema(schema), schema)

    def typed_dict_schema(self, schema: Any) -> JsonSchemaValue:
        return _with_notes(super().typed_dict_schema(schema), schema)

    def dataclass_schema(self, schema: Any) -> JsonSchemaValue:
        described = _with_notes(super().dataclass_schema(schema), schema)
        add_words(described, [class_docstring(schema["cls"])])
        return described

    def named_tuple_schema(self, schema: Any) -> JsonSchemaValue:
        return _with_positions(super().named_tuple_schema(schema), schema["cls"])

    def call_schema(self, schema: Any) -> JsonSchemaValue:
        """Before Pydantic 2.14, this is a named tuple."""
        described, cls = super().call_schema(schema), schema["function"]
        return _with_positions(described, cls) if hasattr(cls, "_fields") else described

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        described = super().generate_inner(schema)
        # Pydantic sets an enum's description only after `enum_schema`.
        if schema["type"] == "enum":
            members, written = schema["cls"].__members__, _attribute_docstrings(schema["cls"])
            notes = (f"{members[name].value}: {text}" for name, text in written.items() if name in members)
            add_words(self.resolve_ref_schema(described), notes)
        return described

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        """Keys are text in JSON, so Pydantic does not say which of them must spell a number."""
        described = super().dict_schema(schema)
        if schema.get("keys_schema", {}).get("type") == "int":
            described["propertyNames"] = {"pattern": "^-?[0-9]+$"}
        return described


def add_words(described: JsonSchemaValue, words: Iterable[str]) -> None:
    """Adds to a description what it does not say yet."""
    said: list[str] = []
    for text in filter(None, (described.get("description"), *words)):
        if not any(_repeats(text, earlier) for earlier in said):
            said = [*(earlier for earlier in said if not _repeats(earlier, text)), text]
    if said:
        described["description"] = "\n".join(said)


def fields_of(schema: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """A class's fields in Pydantic's own schema, under whatever validators wrap them."""
    if "schema" in schema and not schema.get("root_model"):
        return fields_of(schema["schema"])
    fields = schema.get("fields", {})
    return fields if isinstance(fields, dict) else {field["name"]: field for field in fields}


def shown_fields(
    described: JsonSchemaValue, schema: Mapping[str, Any]
) -> Iterator[tuple[str, JsonSchemaValue]]:
    """Each field's name in Python, and its part of the JSON Schema, where it may go by an alias."""
    for name, field in fields_of(schema).items():
        if (shown := described.get("properties", {}).get(_shown_name(name, field))) is not None:
            yield name, shown


def _shown_name(name: str, field: Mapping[str, Any]) -> str:
    alias = field.get("validation_alias", name)
    if isinstance(alias, str):
        return alias
    return next((path[0] for path in alias if isinstance(path, list) and len(path) == 1), name)


def _repeats(text: str, other: str) -> bool:
    return f" {' '.join(text.split())} " in f" {' '.join(other.split())} "


def _with_notes(described: JsonSchemaValue, schema: Mapping[str, Any]) -> JsonSchemaValue:
    if (cls := schema.get("cls")) is None:
        return described
    notes = _notes_by_field(cls)
    for name, shown in shown_fields(described, schema):
        add_words(shown, notes.get(name, ()))
    return described


def _with_positions(described: JsonSchemaValue, cls: Any) -> JsonSchemaValue:
    """A named tuple is written as an array, which would not say what each position means."""
    notes = _notes_by_field(cls)
    for name, shown in zip(cls._fields, described.get("prefixItems", ()), strict=False):
        shown["title"] = name
        add_words(shown, notes.get(name, ()))
    add_words(described, [class_docstring(cls)])
    return described


def _notes_by_field(cls: Any) -> dict[str, list[str]]:
    if hasattr(cls, "__pydantic_fields__"):
        hints = {name: field.rebuild_annotation() for name, field in cls.__pydantic_fields__.items()}
    else:
        try:
            hints = get_type_hints(cls, include_extras=True)
        except NameError:
            hints = {}  # Pydantic found a local name that we cannot see.
    notes = {name: list(_notes(hint)) for name, hint in hints.items()}
    for name, text in _attribute_docstrings(cls).items():
        notes.setdefault(name, []).append(text)
    return notes


def _notes(hint: Any, aliases: tuple[Any, ...] = ()) -> Iterator[str]:
    """The text of `Annotated[str, "text"]` and of `Doc("text")`, however deep in a type."""
    parts = get_args(hint)
    if get_origin(hint) is Annotated:
        marks = (mark.documentation if isinstance(mark, Doc) else mark for mark in parts[1:])
        yield from (inspect.cleandoc(mark) for mark in marks if isinstance(mark, str))
        parts = parts[:1]
    elif hasattr(hint, "__value__") and hint not in aliases:
        parts, aliases = (hint.__value__, *parts), (*aliases, hint)
    for part in parts:
        yield from _notes(part, aliases)


def _attribute_docstrings(cls: type) -> dict[str, str]:
    """The string under each attribute, which only the source has."""
    written = {}
    for base in reversed(cls.__mro__):
        for statement, following in pairwise(_body_of(base)):
            match statement, following:
                case (
                    ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                    ast.Expr(ast.Constant(str(text))),
                ):
                    written[name] = inspect.cleandoc(text)
                case _:
                    pass
    return written


def _body_of(cls: type) -> list[ast.stmt]:
    # Finding a class means parsing its whole module, and these have nothing to tell.
    if cls.__module__.partition(".")[0] in ("builtins", "enum", "pydantic", "types", "typing"):
        return []
    try:
        source = inspect.getsource(cls)
        # A nested class is indented, which is valid only inside a block.
        tree = ast.parse(f"if True:\n{source}" if source[0].isspace() else source)
    except (OSError, TypeError, SyntaxError):
        return []
    return next((node.body for node in ast.walk(tree) if isinstance(node, ast.ClassDef)), [])
