"""Vetting a manifest's tools. A schema that a provider rejects would fail every run of its agents."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from sureloop.facts import ToolSpec
from sureloop.text import parse_json, shorten

_DRAFTS = (
    "https://json-schema.org/draft/2020-12/schema",
    "http://json-schema.org/draft-07/schema#",
    "http://json-schema.org/draft-04/schema#",
)
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
# Keywords whose schemas apply to the same value as the schema that holds them.
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_MAX_BRANCHES = 10_000


def vetted(tools: Sequence[ToolSpec]) -> tuple[tuple[ToolSpec, ...], list[str]]:
    """The usable tools, and why each other one is left out."""
    counts = Counter(tool.name for tool in tools)
    faults = {
        tool.name: fault
        for tool in tools
        if (fault := "it is listed twice" if counts[tool.name] > 1 else schema_fault(tool.parameters))
    }
    usable = tuple(tool for tool in tools if tool.name not in faults)
    return usable, [f"its tool {name} is left out, because {fault}" for name, fault in faults.items()]


def schema_fault(schema: dict[str, Any]) -> str | None:
    # A runner imports this module, and has only the SDK.
    import jsonschema_rs

    try:
        parse_json(json.dumps(schema, allow_nan=False))
    except (ValueError, RecursionError):
        return "its schema is nested too deeply, or holds a number that JSON lacks"
    if schema.get("type", "object") != "object":
        return "its arguments are not an object"
    if not any(jsonschema_rs.meta.is_valid(schema | {"$schema": draft}) for draft in _DRAFTS):
        return "its schema is not valid JSON Schema"
    return reference_fault(schema)


def reference_fault(schema: dict[str, Any]) -> str | None:
    sizes: dict[int, int | None] = {}
    try:
        if any(_branches(node, schema, sizes) > _MAX_BRANCHES for node in _objects(schema)):
            return "its schema's references multiply beyond reason"
    except _BadReference as bad:
        return f"its schema's reference {shorten(bad.args[0], 80)!r} {bad.args[1]}"
    except RecursionError:
        return "its schema's references are nested too deeply"
    return None


class _BadReference(Exception):
    pass


def _objects(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _objects(child)


def _branches(node: Any, root: dict[str, Any], sizes: dict[int, int | None]) -> int:
    """How many schemas one value is checked against. None marks a count that is under way."""
    if isinstance(node, list):
        return sum(_branches(item, root, sizes) for item in node)
    if not isinstance(node, dict):
        return 1
    if id(node) not in sizes:
        sizes[id(node)] = None
        parts = [node[key] for key in _IN_PLACE if key in node]
        parts += [_target(node[key], root) for key in _REFERENCES if isinstance(node.get(key), str)]
        sizes[id(node)] = 1 + _branches(parts, root, sizes)
    if (size := sizes[id(node)]) is None:
        raise _BadReference(str(node.get("$ref", "#")), "leads back to itself")
    return size


def _target(reference: str, root: dict[str, Any]) -> Any:
    if reference != "#" and not reference.startswith("#/"):
        why = "is not a path within the schema, such as #/$defs/Name. Nothing outside it is fetched"
        raise _BadReference(reference, why)
    node: Any = root
    try:
        for step in unquote(reference).split("/")[1:]:
            node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, ValueError, TypeError):
        raise _BadReference(reference, "leads nowhere") from None
    return node
