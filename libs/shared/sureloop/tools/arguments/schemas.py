"""For tools that were written for something else: their names, and the JSON Schemas they come with."""

import hashlib
import re
from collections.abc import Callable
from typing import Any

from sureloop.protocol.references import reference_fault
from sureloop.protocol.text import clean_json, parse_json, shorten
from sureloop.protocol.values import TOOL_NAME
from sureloop.tools.arguments.dialects import modernised
from sureloop.tools.arguments.signature import Arguments, InvalidArguments
from sureloop.tools.values import File

# The keyword under which such a tool's function gets its context. `ctx` may be an argument of its own.
CONTEXT = "<context>"


def usable_name(name: str, *, marked: bool = False) -> str:
    """A name that every provider accepts. A mark keeps apart those that would otherwise be the same."""
    if re.fullmatch(TOOL_NAME, name) and not marked:
        return name
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_-")
    plain = plain if plain[:1].isalpha() else f"tool_{plain}".rstrip("_")
    if marked or len(plain) > 64 or not name.isascii():
        return f"{plain[:57]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"
    return plain


class SchemaSignature:
    """Validates arguments and passes them on as they were written. `check` may refuse more."""

    context_parameter: str | None = CONTEXT
    takes_files = False

    def __init__(
        self, schema: dict[str, Any], description: str, check: Callable[[Any], object] | None = None
    ) -> None:
        # Slow to import, and most toolsets never need it.
        from sureloop.tools.arguments.validation import Validator

        self.description = description.strip()
        # Some providers refuse a schema without these two.
        self.schema: dict[str, Any] = {"type": "object", "properties": {}, **modernised(clean_json(schema))}
        if self.schema["type"] not in ("object", ["object", "null"], ["null", "object"]):
            raise ValueError("its schema does not describe an object")
        self.schema["type"] = "object"
        if fault := reference_fault(self.schema):
            raise ValueError(fault)
        self._validator = Validator(self.schema)
        self._check = check

    def parse(self, arguments: str, files: list[File] | None = None) -> Arguments:
        try:
            parsed = parse_json(arguments)
        except ValueError as error:
            raise InvalidArguments(f"The arguments are not valid JSON: {shorten(str(error), 120)}") from None
        self._validator.drop_refused_nulls(parsed)
        if problems := self._validator.problems(parsed):
            raise InvalidArguments("; ".join(problems))
        if self._check:
            self._check(parsed)
        return WrittenArguments(parsed, self.schema["properties"])


class WrittenArguments(Arguments):
    """An approval function reads the default of an argument that was left out, as it would for ours."""

    def __init__(self, written: dict[str, Any], properties: dict[str, Any]) -> None:
        super().__init__(written)
        self._properties = properties

    def __missing__(self, name: str) -> Any:
        return self._properties[name]["default"]
