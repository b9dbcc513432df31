"""JSON Schema as servers write it, rewritten as draft 2020-12, which is what model providers expect.

Only what has one reading is rewritten. Anything else is kept, for the check of the schema to refuse.
"""

import math
import re
from typing import Any

_HOLD_SCHEMAS = {
    *("items", "prefixItems", "additionalItems", "contains", "unevaluatedItems"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
}
_HOLD_NAMED_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
# These choose a draft, or change what a reference is relative to.
_IDENTIFIERS = {"$schema", "$id", "id"}
# These only describe. One of the wrong type is dropped, since no argument is judged by it.
_NOTES = {"title": str, "description": str, "format": str, "examples": list, "deprecated": bool}
_TYPE_NAMES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}


def modernised(schema: Any) -> Any:
    if isinstance(schema, list):
        return [modernised(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: value for key, value in schema.items() if _says_something(key, value)}
    for rewrite in (_required, _bounds, _tuples, _dependencies, _types):
        rewrite(schema)
    for key, value in schema.items():
        if key in _HOLD_SCHEMAS:
            schema[key] = modernised(value)
        elif key in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            schema[key] = {name: modernised(_spelt_out(inner)) for name, inner in value.items()}
    return schema


def _spelt_out(schema: Any) -> Any:
    """The validator does not name the field that a bare `false` refuses."""
    return {"not": {}} if schema is False else {} if schema in (True, None, []) else schema


def _says_something(key: str, value: Any) -> bool:
    """Go writes an unset field as `null`, PHP an empty object as `[]`, and Python no bound as `Infinity`."""
    if isinstance(value, float) and not math.isfinite(value):
        return False
    if value is None or value == []:
        return key in ("default", "const") or (key, value) == ("required", [])
    return key not in _IDENTIFIERS and isinstance(value, _NOTES.get(key, object))


def _required(schema: dict[str, Any]) -> None:
    """Draft 3 has `required: true` on the property itself."""
    listed, properties = schema.get("required", []), schema.get("properties")
    if isinstance(listed, bool):
        del schema["required"]
        listed = []
    if isinstance(listed, list) and all(isinstance(name, str) for name in listed):
        named = properties.items() if isinstance(properties, dict) else ()
        marked = [name for name, inner in named if isinstance(inner, dict) and inner.get("required") is True]
        if listed or marked:
            schema["required"] = list(dict.fromkeys(listed + marked))


def _bounds(schema: dict[str, Any]) -> None:
    """In draft 4, `exclusiveMinimum` says whether `minimum` itself is refused."""
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)


def _tuples(schema: dict[str, Any]) -> None:
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
        schema["items"] = schema.pop("additionalItems", {})
    if isinstance(schema.get("$ref"), str):
        schema["$ref"] = re.sub(r"/items(?=/\d+(/|$))", "/prefixItems", schema["$ref"])


def _dependencies(schema: dict[str, Any]) -> None:
    """Older drafts have one keyword for what are now two."""
    if isinstance(schema.get("dependencies"), dict):
        needs = schema.pop("dependencies").items()
        schema["dependentRequired"] = {name: need for name, need in needs if isinstance(need, list)}
        schema["dependentSchemas"] = {name: need for name, need in needs if not isinstance(need, list)}


def _types(schema: dict[str, Any]) -> None:
    """Types go by a programming language's names too, and OpenAPI allows null with `nullable`."""
    given = schema.get("type")
    names: list[Any] = given if isinstance(given, list) else [given]
    if not all(isinstance(name, str) for name in names):
        return
    names = [_TYPE_NAMES.get(name.lower(), name.lower()) for name in names]
    if schema.pop("nullable", False) is True:
        names.append("null")
    names = list(dict.fromkeys(names))
    schema["type"] = names if len(names) > 1 else names[0]
    if "any" in names:
        del schema["type"]
