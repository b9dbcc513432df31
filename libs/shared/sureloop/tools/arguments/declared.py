"""The words that a tool's author has declared in types: fields' names, and enums' and literals' values."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter


def declared_in(annotation: Any) -> frozenset[str]:
    try:
        return frozenset(_words(TypeAdapter(annotation).json_schema(mode="serialization")))
    except Exception:
        # A type that Pydantic cannot describe declares nothing, so its text counts as free.
        return frozenset()


@lru_cache(maxsize=1024)
def declared_in_class(cls: type) -> frozenset[str]:
    return declared_in(cls)


def _words(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        listed = [*node.get("properties", ()), node.get("const"), *node.get("enum", ())]
        yield from (word for word in listed if isinstance(word, str))
    for part in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _words(part)
