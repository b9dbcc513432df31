"""Whether a schema's references can be followed: within the schema, to an end, and not too many."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from sureloop.protocol.text import shorten

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
# Keywords whose schemas apply to the same value as the schema that holds them.
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_MAX_BRANCHES = 10_000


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
