"""Reading a specification, in JSON or YAML, and following the references within it."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

import webencodings
import yaml

from sureloop.protocol.text import shorten

Json = dict[str, Any]

# OpenAPI is YAML 1.2. PyYAML reads 1.1, where `no` is false, `12:30` is 750, and a date is no string.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}
_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_SafeLoader):  # type: ignore[misc]
    yaml_implicit_resolvers = {
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{form})\Z")) for tag, form in _SCALARS.items()]
    }

    def construct_mapping(self, node: Any, deep: bool = False) -> Json:
        """Keys are text as it was written, even `200` and `null`."""
        self.flatten_mapping(node)
        return {str(key.value): self.construct_object(value, deep) for key, value in node.value}


class Document:
    def __init__(self, source: bytes | Mapping[str, Any]) -> None:
        """Raises `ValueError`, with a message that follows the specification's name."""
        try:
            # A dict may come from another YAML reader, with dates and integer keys.
            root = (
                _parsed(source) if isinstance(source, bytes) else json.loads(json.dumps(source, default=str))
            )
        except RecursionError:
            raise ValueError("is nested too deeply") from None
        if not isinstance(root, dict) or not root.keys() & {"openapi", "swagger"}:
            raise ValueError("is not an OpenAPI specification: it has no `openapi` field")
        if "openapi" not in root:
            raise ValueError("is Swagger 2. Convert it to OpenAPI 3 first, as with `npx swagger2openapi`")
        if not re.match(r"3(\.[01](\D|$)|$)", version := str(root["openapi"])):
            raise ValueError(f"is OpenAPI {shorten(version, 20)}, and only 3.0 and 3.1 are supported")
        if not (root.get("paths") and isinstance(root["paths"], dict)):
            raise ValueError("has no `paths`")
        self.root: Json = root

    def target(self, reference: str) -> Any:
        shown = repr(shorten(reference, 100))
        if not reference.startswith("#/"):
            raise ValueError(f"its reference {shown} is no path within the specification. Nothing is fetched")
        node: Any = self.root
        try:
            for step in unquote(reference).split("/")[1:]:
                step = step.replace("~1", "/").replace("~0", "~")
                node = node[int(step) if isinstance(node, list) else step]
        except (LookupError, ValueError, TypeError):
            raise ValueError(f"its reference {shown} leads nowhere") from None
        return node

    def followed(self, node: Any) -> Json:
        """The object that `node` is or refers to, with the fields that stand beside the reference."""
        seen = set()
        while isinstance(node, dict) and isinstance(reference := node.get("$ref"), str):
            if reference in seen:
                raise ValueError(f"its reference {shorten(reference, 100)!r} leads back to itself")
            seen.add(reference)
            target = self.target(reference)
            beside = {key: value for key, value in node.items() if key != "$ref"}
            node = target | beside if isinstance(target, dict) else beside
        return node if isinstance(node, dict) else {}


def _parsed(raw: bytes) -> Any:
    try:
        text, _ = webencodings.decode(raw, "utf-8", errors="strict")
    except UnicodeError:
        raise ValueError("is not UTF-8 text. Save it again as UTF-8") from None
    try:
        return json.loads(text)
    except ValueError as error:
        fault = f"is not valid JSON: {error}" if text.lstrip().startswith("{") else None
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "a control character")
        where = f", in line {mark.line + 1}" if mark else ""
        raise ValueError(fault or f"is not valid YAML: {problem}{where}") from None
