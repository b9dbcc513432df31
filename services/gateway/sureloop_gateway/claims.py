"""Reading a verified token's claims, in the shapes that identity providers give them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from sureloop.protocol.text import clean_json, clean_text, parse_json
from sureloop_platform.users.ids import is_name


def audiences_in(claims: dict[str, Any]) -> list[str]:
    """Cognito's access tokens name only a `client_id`, and Clerk's only an `azp`."""
    named = claims.get("aud") or claims.get("client_id") or claims.get("azp")
    return [name for name in (named if isinstance(named, list) else [named]) if isinstance(name, str)]


def scopes_in(claims: dict[str, Any], paths: Sequence[str]) -> list[str]:
    names = (name for path in paths for value in _values_at(claims, path) for name in _names(value))
    return [name for name in dict.fromkeys(names) if name == clean_text(name)]


def claims_at(claims: dict[str, Any], paths: Sequence[str]) -> dict[str, Any]:
    return {path: clean_json(value) for path in paths for value in islice(_values_at(claims, path), 1)}


def tenant_in(claims: dict[str, Any], path: str) -> str | None:
    """Keycloak lists a user's organisations, or maps each to its details. With several, we do not guess."""
    match list(_values_at(claims, path)):
        case [[name] | str(name) | int(name)] if type(name) in (str, int) and is_name(str(name)):
            return str(name)
        case [dict(named)] if len(named) == 1:
            [(name, details)] = named.items()
            return name if isinstance(details, dict) and is_name(name) else None
        case _:
            return None


def _values_at(value: Any, path: str) -> Iterator[Any]:
    """A name may itself hold dots, as in `https://example.com/roles` or `resource_access.my.app.roles`."""
    if isinstance(value, list):
        # Of objects, such as `[{"key": "admin"}]`. Each gives one name, which may hold spaces.
        yield [found for item in value for found in _values_at(item, path)]
    elif isinstance(value, dict) and path in value:
        yield value[path]
    elif isinstance(value, dict):
        for name, inner in value.items():
            if path.startswith(f"{name}."):
                yield from _values_at(inner, path[len(name) + 1 :])


def _names(value: Any) -> list[str]:
    if isinstance(value, str) and value.startswith("["):
        # Cognito's own attributes can only be strings, so people keep JSON in them.
        with suppress(ValueError):
            value = parse_json(value)
    if isinstance(value, str):
        return re.findall(r"[^\s,]+", value)
    if isinstance(value, dict):
        # Zitadel maps each role to the organisations that gave it. With Firebase it is usually to `true`.
        return [name for name, held in value.items() if held is True or (held and isinstance(held, dict))]
    return [name for name in value if isinstance(name, str)] if isinstance(value, list) else []
