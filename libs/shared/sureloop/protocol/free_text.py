"""Whether data holds free text, in which someone outside could have written an order for the model."""

import re
from collections.abc import Container, Iterator
from typing import Any

from sureloop.protocol.text import parse_json

_PLAIN = re.compile(
    r"|[-+]?\d[\d.,]{0,40}(?:e[-+]?\d{1,3})?|true|false|null"
    r"|(?:\d{4}-\d\d-\d\d[T ]?)?(?:\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[-+]\d\d:?\d\d)?)?"
    r"|-?P[\d.YMWDTHS]{2,40}"
    r"|[0-9a-f]{8}(?:-?[0-9a-f]{4}){4}[0-9a-f]{8}",
    re.IGNORECASE,
)
# Keys are seldom declared. Up to three words in snake or camel case, or four Chinese characters, are a name.
_NAME = re.compile(
    r"_?(?:[A-Za-z][a-z\d]{0,15}|[A-Z]{2,5})(?:[_-][A-Za-z\d][a-z\d]{0,15}|[A-Z][a-z\d]{0,15}){0,2}|[\u4e00-\u9fff]{1,4}"
)
_MOST_NAMES = 24


def is_plain(text: str) -> bool:
    """A number, a boolean, a date, a time, a duration or a UUID."""
    return bool(_PLAIN.fullmatch(text))


def holds_free_text(data: Any, declared: Container[str] = ()) -> bool:
    """`data` is parsed JSON. `declared` are the author's own words: fields' names and enums' values."""
    names = set()
    for text, is_key in strings_in(data):
        if text not in declared and not is_plain(text):
            names.add(text)
            if not (is_key and _NAME.fullmatch(text)) or len(names) > _MOST_NAMES:
                return True
    return False


def data_in(text: str) -> Any:
    """What the text holds if it is JSON, and otherwise the text."""
    try:
        return parse_json(text)
    except ValueError:
        return text


def strings_in(data: Any) -> Iterator[tuple[str, bool]]:
    """Each with whether it is a key."""
    if isinstance(data, str):
        yield data, False
    elif isinstance(data, dict):
        for key, value in data.items():
            yield key, True
            yield from strings_in(value)
    elif isinstance(data, list):
        for item in data:
            yield from strings_in(item)
