"""A specification's schemas, as one JSON Schema that stands alone and fits in a prompt."""

import re
from collections import deque
from typing import Any

from sureloop.protocol.text import dump_json
from sureloop.tools.openapi.document import Document, Json

# About 8,000 tokens. Beyond it, what lies deepest is left for the API to check.
_ROOM = 32_000
_MOST_CHARACTERS = 128_000
_MOST_SCHEMAS = 50_000
_ALL = 1000
# To which depth fields keep their descriptions, and to which their own fields.
_DETAIL = ((_ALL, _ALL), (2, _ALL), (1, _ALL), (1, 6), (1, 5), (1, 4), (1, 3), (1, 2), (1, 1), (0, 1))

_KEPT = {
    *("type", "enum", "const", "default", "format", "pattern", "deprecated", "required", "dependentRequired"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
}
_ALTERNATIVES = ("anyOf", "oneOf")
_CONDITIONS = ("not", "if", "then", "else")
_OF_ITEMS = ("items", "prefixItems", "contains")
_OF_FIELDS = ("additionalProperties", "propertyNames")


def standalone(document: Document, schema: Json) -> Json:
    for described, deepest in _DETAIL:
        written = _Writer(document, described, deepest).whole(schema)
        if (size := len(dump_json(written))) <= _ROOM:
            break
    if size > _MOST_CHARACTERS:
        raise ValueError(f"its schema has over {_MOST_CHARACTERS:,} characters")
    return written


def parts_of(document: Document, schema: Any) -> list[Json]:
    """A schema, and all that it includes with `allOf`."""
    parts, waiting = [], deque([schema])
    while waiting:
        parts.append(part := document.followed(waiting.popleft()))
        waiting.extend(part.get("allOf") or ())
        if len(parts) > _ALL:
            raise ValueError("its schema includes itself")
    return parts


def read_only_fields(document: Document, schema: Any) -> set[str]:
    return {
        name
        for part in parts_of(document, schema)
        for name, field in (part.get("properties") or {}).items()
        if any(inner.get("readOnly") is True for inner in parts_of(document, field))
    }


class _Writer:
    def __init__(self, document: Document, described: int, deepest: int) -> None:
        self._document = document
        self._described = described
        self._deepest = deepest
        self._names: dict[str, str] = {}
        self._waiting: deque[tuple[str, int]] = deque()
        self._count = 0

    def whole(self, schema: Json) -> Json:
        written, definitions = self._written(schema, 0), {}
        while self._waiting:
            reference, depth = self._waiting.popleft()
            definitions[self._names[reference]] = self._written(self._document.target(reference), depth)
        return {**written, "$defs": definitions} if definitions else {**written}

    def _written(self, schema: Any, depth: int, unasked: set[str] | None = None) -> Any:
        """`unasked` are read-only fields that another part of the same object names."""
        if isinstance(schema, list):
            return [self._written(item, depth, unasked) for item in schema]
        if not isinstance(schema, dict):
            return schema
        self._count += 1
        if self._count > _MOST_SCHEMAS:
            raise ValueError("its schema is too large")
        unasked = read_only_fields(self._document, schema) | (unasked or set()) if depth else set()
        written = {key: value for key, value in schema.items() if key in _KEPT}
        if depth <= self._described and schema.get("description"):
            written["description"] = schema["description"]
        if isinstance(written.get("required"), list):
            written["required"] = [name for name in map(str, written["required"]) if name not in unasked]
        if written.get("type") == "string" and isinstance(written.get("enum"), list):
            # YAML's authors forget the quotes in `enum: [1, 2]`.
            written["enum"] = [dump_json(it) if isinstance(it, int | float) else it for it in written["enum"]]
        if isinstance(reference := schema.get("$ref"), str):
            written["$ref"] = f"#/$defs/{self._name(reference, depth)}"
        written |= self._inner(schema, depth, unasked)
        return _or_null(written) if schema.get("nullable") is True else written

    def _inner(self, schema: Json, depth: int, unasked: set[str]) -> Json:
        # With a schema that was cut short, a condition could refuse what the API takes.
        in_place = ("allOf", *_ALTERNATIVES, *(_CONDITIONS if self._deepest == _ALL else ()))
        inner = {key: self._written(schema[key], depth, unasked) for key in in_place if key in schema}
        # Alternatives often overlap, and a `discriminator` or the API itself tells them apart.
        if "oneOf" in inner and "anyOf" in inner:
            inner["allOf"] = [*inner.get("allOf", ()), {"anyOf": inner.pop("oneOf")}]
        elif "oneOf" in inner:
            inner["anyOf"] = inner.pop("oneOf")
        inner |= {key: self._written(schema[key], depth) for key in _OF_ITEMS if key in schema}
        if depth < self._deepest:
            inner |= {key: self._written(schema[key], depth + 1) for key in _OF_FIELDS if key in schema}
            for key in ("properties", "patternProperties"):
                if fields := schema.get(key):
                    asked = {name: field for name, field in fields.items() if name not in unasked}
                    inner[key] = {name: self._written(field, depth + 1) for name, field in asked.items()}
        return inner

    def _name(self, reference: str, depth: int) -> str:
        if reference not in self._names:
            name = re.sub(r"[^\w.-]", "_", reference.rpartition("/")[2], flags=re.ASCII)
            while name in self._names.values():
                name += "_"
            self._names[reference] = name
            self._waiting.append((reference, depth))
        return self._names[reference]


def _or_null(schema: Json) -> Json:
    """For 3.0's `nullable`. If null were refused, it would count as left out, and clear nothing."""
    if isinstance(schema.get("type"), str) and not schema.keys() & {"$ref", "allOf", "anyOf", "const"}:
        if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
            schema["enum"] = [*schema["enum"], None]
        return schema | {"type": [schema["type"], "null"]}
    notes: Json = {key: schema.pop(key) for key in ("description", "default") if key in schema}
    return {**notes, "anyOf": [schema, {"type": "null"}]}
