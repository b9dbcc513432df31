"""Vetting a manifest's tools. A schema that a provider rejects would fail every run of its agents."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import jsonschema_rs

from sureloop.protocol.references import reference_fault
from sureloop.protocol.text import parse_json
from sureloop.protocol.values import ToolSpec

_DRAFTS = (
    "https://json-schema.org/draft/2020-12/schema",
    "http://json-schema.org/draft-07/schema#",
    "http://json-schema.org/draft-04/schema#",
)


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
    try:
        parse_json(json.dumps(schema, allow_nan=False))
    except (ValueError, RecursionError):
        return "its schema is nested too deeply, or holds a number that JSON lacks"
    if schema.get("type", "object") != "object":
        return "its arguments are not an object"
    if not any(jsonschema_rs.meta.is_valid(schema | {"$schema": draft}) for draft in _DRAFTS):
        return "its schema is not valid JSON Schema"
    return reference_fault(schema)
