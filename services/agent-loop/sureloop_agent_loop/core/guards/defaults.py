"""A call's arguments as its tool will get them, as far as its schema tells: with the defaults filled in."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Context, Decimal
from typing import Any

from sureloop.protocol.text import dump_json
from sureloop.protocol.values import ToolSpec

Json = dict[str, Any]

# Wide enough that no digit is rounded away.
_EXACT = Context(prec=5000)


def as_tool_gets(arguments: str, spec: ToolSpec | None, *, canonical: bool = False) -> Any:
    """Numbers come as text. `canonical` spells each number, time and UUID in one way."""
    root = spec.parameters if spec else {}

    def read(value: Any, schema: Any) -> Any:
        choices = _choices(schema, root)
        if isinstance(value, dict):
            fields = _fields(value, choices)
            # A tool reads null as the default, unless the field's type allows null.
            given = {k: v for k, v in value.items() if v is not None or _takes_null(fields.get(k), root)}
            return {
                key: read(item, fields.get(key)) for key, item in (given | _defaults(fields, given)).items()
            }
        if isinstance(value, list):
            array = next((choice for choice in choices if "items" in choice), {})
            items = [read(item, array.get("items")) for item in value]
            return sorted(items, key=dump_json) if canonical and array.get("uniqueItems") else items
        if value is None or isinstance(value, bool):
            return value
        return _spelt_one_way(value, choices) if canonical else str(value)

    return read(json.loads(arguments, parse_float=Decimal), root)


def _choices(schema: Any, root: Json, depth: int = 0) -> list[Json]:
    """Follows references, and takes unions apart."""
    if not isinstance(schema, dict) or depth > 4:
        return []
    if isinstance(reference := schema.get("$ref"), str):
        definitions = root.get("$defs") or root.get("definitions") or {}
        return _choices(definitions.get(reference.rpartition("/")[2]), root, depth + 1)
    branches = schema.get("anyOf") or schema.get("oneOf")
    return (
        [choice for branch in branches[:20] for choice in _choices(branch, root, depth + 1)]
        if branches
        else [schema]
    )


def _fields(value: Json, choices: list[Json]) -> Json:
    """Of the one branch of a union that has all these keys. If there are several, we do not guess."""
    objects = [choice["properties"] for choice in choices if "properties" in choice]
    fitting = [fields for fields in objects if len(objects) == 1 or value.keys() <= fields.keys()]
    return fitting[0] if len(fitting) == 1 else {}


def _defaults(fields: Json, given: Json) -> Json:
    defaults = {name: field.get("default") for name, field in fields.items() if isinstance(field, dict)}
    return {name: default for name, default in defaults.items() if default is not None and name not in given}


def _takes_null(field: Any, root: Json) -> bool:
    """Whether null says something other than leaving the field out."""
    has_default = isinstance(field, dict) and field.get("default") is not None
    return has_default and any("null" in choice.get("type", "null") for choice in _choices(field, root))


def _spelt_one_way(value: str | float | Decimal, choices: list[Json]) -> str:
    text, formats = str(value).strip(), {choice.get("format") for choice in choices}
    takes_numbers = any(
        kind in choice.get("type", "") for choice in choices for kind in ("integer", "number")
    )
    with suppress(ValueError, ArithmeticError):
        if takes_numbers or not isinstance(value, str):
            return str(Decimal(text).normalize(_EXACT))
        if "date-time" in formats:
            moment = datetime.fromisoformat(text)
            return str(moment.astimezone(UTC) if moment.tzinfo else moment)
        if "uuid" in formats:
            return text.lower()
    return text
