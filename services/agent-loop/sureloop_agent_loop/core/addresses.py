"""Addresses that the model composed. Outside text can order it to put the user's data into one.

An address carries nothing away if the user, the agent's author or a result gave it word for word.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from sureloop.text import shorten

# With a scheme, or a host that is followed by a path or a query.
_ADDRESS = re.compile(
    r"(?:\b[a-z][a-z\d+.-]{1,15}:[/\\]{2}|\bhttps?:|\bwww\.|(?<!\S)[/\\]{2}(?=[\w-]+\.\w)"
    r"|(?<![\w./-])(?:[\w-]{1,63}\.){1,20}(?:[a-z]{2,24}|\d{1,3}(?=[:/].*\?))(?::\d{1,5})?(?=/|[?#]\S))"
    r"""[^\s<>"'`]+""",
    re.IGNORECASE,
)
# Whatever such an argument holds is an address.
_NAMES_AN_ADDRESS = re.compile(r"(?:^|_)(?:url|uri|link|href|host|hostname|domain|site|website|endpoint)s?$")
# Beside an address, such an argument is sent to it.
_GOES_WITH_IT = re.compile(r"(?:^|_)(?:params|query_string|headers|cookies|body|data|json|payload|path)$")
_ESCAPES = {"\\/": "/", "\\u0026": "&", "&amp;": "&"}


class Sources:
    """All the text in a prompt that the model did not write."""

    def __init__(self, texts: Sequence[str] = ()) -> None:
        self._texts = texts

    def give(self, address: str) -> bool:
        return address in self._text or _unescaped(address) in self._text

    @cached_property
    def _text(self) -> str:
        return _unescaped("\n".join(self._texts))


def composed_address(arguments: str, sources: Sources) -> str | None:
    """The first address in a call's arguments that has something of the model's own in it."""
    strings = list(_strings(json.loads(arguments), ()))
    addresses = [address for path, text in strings for address in _addresses(path, text)]
    carried = [text for path, text in strings if any(map(_GOES_WITH_IT.search, path))]
    if composed := next((address for address in addresses if not sources.give(address)), None):
        return shorten(composed, 200)
    return shorten(addresses[0], 200) if addresses and set(carried) - {"", *addresses} else None


def _addresses(path: tuple[str, ...], text: str) -> list[str]:
    # Taken whole, since an HTTP client would send what follows a space too.
    if (path and _NAMES_AN_ADDRESS.search(path[-1])) or _ADDRESS.match(text.strip()):
        return [text.strip()] if text.strip() else []
    return [found.rstrip(".,;:!?)]。，") for found in _ADDRESS.findall(text)]


def _strings(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Every key and value as text, each with the keys above it in snake case."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield path, key
            yield from _strings(item, (*path, re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key).lower()))
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, path)
    elif value is not None and not isinstance(value, bool):
        yield path, str(value)


def _unescaped(text: str) -> str:
    for escape, character in _ESCAPES.items():
        text = text.replace(escape, character)
    return text
