"""Reading a model's arguments before Pydantic does, so that each value is right or refused.

Pydantic alone would round a decimal, take `true` for 1 and 2026 for a moment in 1970, drop a misspelt field
of a nested model, and refuse the `null` that many models write for an argument that they leave out.
"""

import difflib
import json
import math
from decimal import Decimal
from typing import Any, Literal

from sureloop.protocol.text import shorten
from sureloop.tools.arguments.problems import InvalidArguments, Path, Problem
from sureloop.tools.arguments.screening_schema import DROPS_OTHERS, Schema

_KINDS = {type(None): "null", bool: "boolean", str: "string", list: "array", dict: "object"}
_NUMBERS = {"integer", "number"}
_TIMES = {
    "date": "a date, such as 2026-03-08",
    "date-time": "a date and time, such as 2026-03-08T14:30:00+01:00",
    "time": "a time, such as 14:30",
    "duration": "a duration, such as PT1H30M",
}


class _Number(float):
    """A JSON number with a point or an exponent, which remembers its digits."""

    def __init__(self, text: str) -> None:
        if not math.isfinite(self):
            raise ValueError(f"{shorten(text, 20)} is not a JSON number")
        self.exact = Decimal(text)


class Screening:
    """One call's arguments. With `same_kinds`, text does not pass for a number or a boolean."""

    def __init__(self, arguments: str, guide: Schema, *, same_kinds: bool = False) -> None:
        self.problems: list[Problem] = []
        self._definitions = guide.get("$defs", {})
        self._same_kinds = same_kinds
        self._met_union = self._met_open_class = False
        try:
            written = json.loads(arguments, parse_float=_Number, parse_constant=_Number)
            self.value = self._screen(written, [guide], ())
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise InvalidArguments(f"The arguments are not valid JSON: {shorten(str(error), 120)}") from None

    @property
    def extra(self) -> Literal["forbid"] | None:
        """For Pydantic, which would give up a union's branch for one that ignores the fields."""
        return "forbid" if self._met_union and not self._met_open_class else None

    def _screen(self, value: Any, schemas: list[Schema], path: Path) -> Any:
        choices = self._choices(schemas)
        if expected := self._misread(value, choices):
            self.problems.append(Problem(path, f"Input should be {expected}"))
        if isinstance(value, dict):
            return self._screen_object(value, _of_kind("object", choices), path)
        if isinstance(value, list):
            arrays = _of_kind("array", choices)
            return [
                self._screen(item, [_item(array, index) for array in arrays], (*path, index))
                for index, item in enumerate(value)
            ]
        return _exact(value, choices) if isinstance(value, _Number) else value

    def _screen_object(self, value: dict[str, Any], objects: list[Schema], path: Path) -> dict[str, Any]:
        self._met_union |= len(objects) > 1
        objects = _likeliest(value, objects)
        self._met_open_class |= any(_is_open_class(each) for each in objects)
        screened = {}
        for name, item in value.items():
            schemas = [schema for each in objects if (schema := _field(each, name)) is not None]
            if objects and not schemas:
                self._screen_unknown(name, value, objects[0], path)
            elif not (item is None and self._null_means_default(name, objects, schemas)):
                self._screen_key(name, objects, path)
                screened[name] = self._screen(item, schemas, (*path, name))
        return screened

    def _screen_unknown(self, name: str, value: dict[str, Any], schema: Schema, path: Path) -> None:
        """A record may be passed on with fields to spare, but a misspelt field must not be lost."""
        known = schema.get("properties", ())
        absent = [field.lower() for field in known if field not in value]
        if not schema.get(DROPS_OTHERS) or difflib.get_close_matches(name[:100].lower(), absent):
            message = f"Unknown field. The fields are: {', '.join(known) or 'none'}"
            self.problems.append(Problem((*path, name), message))

    def _screen_key(self, name: str, objects: list[Schema], path: Path) -> None:
        keys = self._choices([each.get("propertyNames", {}) for each in objects])
        if all(key.get("format") in _TIMES for key in keys):
            self._screen(name, [{"type": "string", **key} for key in keys], (*path, name))

    def _null_means_default(self, name: str, objects: list[Schema], schemas: list[Schema]) -> bool:
        optional = any(
            name in each.get("properties", ()) and name not in each.get("required", ()) for each in objects
        )
        return optional and not _of_kind("null", self._choices(schemas))

    def _choices(self, schemas: list[Schema]) -> list[Schema]:
        """Follows references, and takes unions apart."""
        choices: list[Schema] = []
        for schema in schemas:
            if "$ref" in schema:
                choices += self._choices([self._definitions.get(schema["$ref"].rpartition("/")[2], {})])
            elif branches := schema.get("anyOf") or schema.get("oneOf"):
                choices += self._choices(branches)
            else:
                choices.append(schema)
        # Branches that lead to one definition would otherwise multiply at each level of a recursive type.
        return list({id(choice): choice for choice in choices}.values())

    def _misread(self, value: Any, choices: list[Schema]) -> str | None:
        """What was expected, if Pydantic might take `value` for something that the model did not mean."""
        kind = _kind_of(value)
        kinds = {each for choice in choices for each in _kinds(choice)}
        formats = {choice.get("format") for choice in choices}
        if not choices or kind == "null":
            return None
        if isinstance(value, str):
            wrong = self._misreads_text(value, choices, kinds, formats)
        elif kind in kinds or (kind == "integer" and "number" in kinds):
            wrong = False
        else:
            wrong = (
                self._same_kinds
                or (kind == "boolean" and bool(kinds & _NUMBERS))
                or (kind in _NUMBERS and bool(formats & _TIMES.keys()))
                or (kind == "number" and "integer" in kinds)
                or (kind == "object" and any("prefixItems" in choice for choice in choices))
            )
        return " or ".join(dict.fromkeys(filter(None, map(_expected, choices)))) if wrong else None

    def _misreads_text(self, text: str, choices: list[Schema], kinds: set[str], formats: set[Any]) -> bool:
        texts = {choice.get("format") for choice in _of_kind("string", choices)}
        if texts - {"custom", *_TIMES}:
            return False
        if self._same_kinds and not texts and "decimal" not in formats:
            return True
        try:
            number = float(text)
        except ValueError:
            return False
        if not math.isfinite(number):
            # NaN is above no threshold, so it would pass any approval function that has one.
            return "number" in kinds
        # "1.000" is a thousand in much of the world, and "20260308" is not a count of seconds.
        return (
            "custom" not in texts
            and "number" not in kinds
            and ("." in text if "integer" in kinds else bool(texts))
        )


def _exact(number: _Number, choices: list[Schema]) -> float | Decimal:
    decimals = [choice for choice in choices if choice.get("format") == "decimal"]
    others = {kind for choice in choices if choice not in decimals for kind in _kinds(choice)}
    is_rounded = Decimal(repr(number)) != number.exact
    if decimals and (is_rounded or not others & {"number", "string"}):
        return number.exact
    if "integer" in others and "number" not in others and _kind_of(number) == "integer":
        return int(number.exact)
    return float(number)


def _likeliest(value: dict[str, Any], objects: list[Schema]) -> list[Schema]:
    """The branches of a union that `value` was meant for: by its tags first, and then by its fields."""

    def distance(schema: Schema) -> tuple[int, int]:
        fields = schema.get("properties", {})
        tags = {name: allowed for name, field in fields.items() if (allowed := _allowed(field))}
        return (
            sum(value.get(name) not in (None, *allowed) for name, allowed in tags.items()),
            sum(name not in value for name in schema.get("required", ()))
            + sum(_field(schema, name) is None for name in value),
        )

    distances = [distance(schema) for schema in objects]
    return [schema for schema, each in zip(objects, distances, strict=True) if each == min(distances)]


def _is_open_class(schema: Schema) -> bool:
    return "properties" in schema and schema.get("additionalProperties") is not False


def _field(schema: Schema, name: str) -> Schema | None:
    """None for a field that the object may not have."""
    others = next(
        iter(schema.get("patternProperties", {}).values()), schema.get("additionalProperties", True)
    )
    field = schema.get("properties", {}).get(name, others)
    return None if field is False else {} if field is True else field


def _item(schema: Schema, index: int) -> Schema:
    leading = schema.get("prefixItems", ())
    item = leading[index] if index < len(leading) else schema.get("items")
    return item if isinstance(item, dict) else {}


def _allowed(schema: Schema) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))


def _kind_of(value: Any) -> str:
    if isinstance(value, _Number):
        return "integer" if value.exact == value.exact.to_integral_value() else "number"
    return _KINDS.get(type(value), "integer" if isinstance(value, int) else "number")


def _kinds(schema: Schema) -> set[str]:
    if allowed := _allowed(schema):
        return {_kind_of(value) for value in allowed}
    kind = schema.get("type", [*_KINDS.values(), *_NUMBERS])
    return {kind} if isinstance(kind, str) else set(kind)


def _of_kind(kind: str, choices: list[Schema]) -> list[Schema]:
    return [choice for choice in choices if kind in _kinds(choice)]


def _expected(schema: Schema) -> str | None:
    if allowed := _allowed(schema):
        return " or ".join(map(repr, allowed))
    if schema.get("format") == "custom" or schema.get("type") == "null":
        return None
    return _TIMES.get(schema.get("format", "")) or f"a valid {' or '.join(sorted(_kinds(schema)))}"
