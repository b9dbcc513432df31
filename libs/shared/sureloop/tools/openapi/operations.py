"""A specification's operations, and where they are served."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from sureloop.protocol.text import clean_text, shorten
from sureloop.tools.arguments.schemas import usable_name
from sureloop.tools.openapi.document import Document, Json

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_METHODS = ("get", "put", "post", "delete", "options", "head", "patch")
# As much as tool search reads.
_MAX_DESCRIPTION = 2000


@dataclass(frozen=True)
class Operation:
    # Its `operationId`, or else its route. It is unique.
    key: str
    method: str
    path: str
    entry: Json
    # Of its path, which all methods there share.
    shared: Json

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def aliases(self) -> set[str]:
        """By which `only` and `overrides` may name it."""
        return {self.route, usable_name(self.key), str(self.entry.get("operationId") or self.route)}

    @property
    def servers(self) -> list[str]:
        return servers_of(self.entry) or servers_of(self.shared)

    @property
    def description(self) -> str:
        route = f"{self.route} (deprecated)" if self.entry.get("deprecated") is True else self.route
        summary, details = (self.entry.get(key) or self.shared.get(key) for key in ("summary", "description"))
        texts = (text.strip() for text in (summary, route, details) if isinstance(text, str))
        return shorten(clean_text("\n".join(dict.fromkeys(filter(None, texts)))), _MAX_DESCRIPTION)


def operations_of(document: Document) -> tuple[dict[str, Operation], list[str]]:
    """By key, and a remark for each path that cannot be read."""
    found, remarks = [], []
    for path, item in document.root["paths"].items():
        try:
            shared = {} if path.startswith("x-") else document.followed(item)
        except ValueError as error:
            remarks.append(f"the path {shorten(path, 100)!r} is left out, because {error}.")
            continue
        for method in _METHODS:
            if isinstance(entry := shared.get(method), dict):
                key = str(entry.get("operationId") or f"{method.upper()} {path}")
                found.append(Operation(key, method.upper(), path, entry, shared))
    uses = Counter(operation.key for operation in found)
    unique = [it if uses[it.key] == 1 else replace(it, key=f"{it.key} {it.route}") for it in found]
    return {operation.key: operation for operation in unique}, remarks


def servers_of(holder: Json) -> list[str]:
    servers = holder.get("servers")
    return [_address(server) for server in servers] if isinstance(servers, list) else []


def _address(server: Any) -> str:
    def default(found: re.Match[str]) -> str:
        try:
            return str(server["variables"][found[1]]["default"])
        except (KeyError, TypeError):
            return found[0]

    return PLACEHOLDER.sub(default, str(server.get("url", "") if isinstance(server, dict) else server))
