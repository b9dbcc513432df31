"""Addresses that the model composed. Outside text can order it to put the user's data into one.

An address carries nothing away if the user, the agent's author or a result gave it word for word.
"""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal
from urllib.parse import unquote

from sureloop.protocol.text import shorten

Writer = Literal["person", "tool", "model"]

_URL = re.compile(r"""(?:[a-z]{2,12}:[/\\]{2}|https?:|(?<!\S)[/\\]{2}(?=\w))[^\s<>"'`]++""", re.IGNORECASE)
_HOST = re.compile(r"(?:[\w-]++\.)++[\w-]++(?::\d++)?(?:(?P<path>[/?#])|$)")
_URL_OR_HOST_WITH_PATH = re.compile(
    rf"""{_URL.pattern}|(?<![\w.-])(?:[\w-]++\.)++[a-z]{{2,}}+(?::\d++)?[/?#][^\s<>"'`]++""", re.IGNORECASE
)
_AFTER_AN_ADDRESS = ".,;:!?)]。，"
# Each costs a search of the whole prompt.
_MOST_JUDGED = 100


def _named(*names: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|_)(?:{'|'.join(names)})s?$")


# What an argument's name says of its value.
_FOR_A_HOST = _named(
    "url",
    "uri",
    "link",
    "href",
    "host",
    "host_?name",
    "domain",
    "site",
    "website",
    "endpoint",
    "address",
    "server",
)
_FOR_WORDS = _named(
    "q", "query", "search", "text", "prompt", "question", "message", "content", "body", "note"
)
_FOR_A_FILE = _named("path", "file", "file_?name", "dir", "directory", "folder", "pattern")
_SENT_TO_THE_ADDRESS = _named(
    "param", "query_string", "header", "cookie", "body", "data", "json", "payload", "path"
)


class Sources:
    """All the text of a prompt, in order, each with who wrote it."""

    def __init__(self, texts: Sequence[tuple[Writer, str]] = ()) -> None:
        self._texts = texts

    def give(self, address: str) -> bool:
        """A result that only quotes what the model wrote before it gives nothing."""
        wanted = _comparable(re.sub(r"^https?://|/$", "", address))
        writers = [writer for writer, text in self._comparable if wanted in text]
        # Such a match could run from a planted address on into the next field.
        is_one_word = not re.search(r"""[\s"<>]""", address)
        return "person" in writers or (is_one_word and writers[:1] == ["tool"])

    @cached_property
    def _comparable(self) -> list[tuple[Writer, str]]:
        return [(writer, _comparable(text)) for writer, text in self._texts]


def composed_address(arguments: str, sources: Sources) -> str | None:
    """The first address in a call's arguments that has something of the model's own in it."""
    strings = list(_strings(json.loads(arguments), ("",)))
    addresses = list(
        dict.fromkeys(address for path, text in strings for address in _addresses(path[-1], text.strip()))
    )
    composed = next((address for address in addresses[:_MOST_JUDGED] if not sources.give(address)), None)
    carried = {text for path, text in strings if _is_sent_along(path, text)} - {"", *addresses}
    if addresses and (composed or carried or len(addresses) > _MOST_JUDGED):
        return shorten(composed or addresses[0], 200)
    return None


def without_composed(text: str, sources: Sources) -> str:
    """For a sub-agent's answer. To its parent that is a result, which vouches for every address in it."""
    count = itertools.count()

    def kept(found: re.Match[str]) -> str:
        address = found[0].rstrip(_AFTER_AN_ADDRESS)
        is_given = next(count) < _MOST_JUDGED and sources.give(address)
        return found[0] if is_given else f"(an address that no source gave){found[0][len(address) :]}"

    return _URL_OR_HOST_WITH_PATH.sub(kept, text)


def _addresses(name: str, text: str) -> list[str]:
    if not _FOR_WORDS.search(name):
        host = _HOST.match(text)
        is_host = host and (_FOR_A_HOST.search(name) or (host["path"] and not _FOR_A_FILE.search(name)))
        if is_host or _URL.match(text):
            # Taken whole, since an HTTP client would send what follows a space too.
            return [text]
    return [found.rstrip(_AFTER_AN_ADDRESS) for found in _URL.findall(text)]


def _is_sent_along(path: tuple[str, ...], text: str) -> bool:
    is_query_string = "query" in path[:-1] or (path[-1] == "query" and bool(re.match(r"\??[\w-]+=", text)))
    return is_query_string or any(map(_SENT_TO_THE_ADDRESS.search, path))


def _strings(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Every key and value as text, each with the keys above it in snake case."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield (*path, ""), key
            yield from _strings(item, (*path, re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key[:100]).lower()))
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, path)
    elif value is not None and not isinstance(value, bool):
        yield path, str(value)


def _comparable(text: str) -> str:
    """Without the escapes of JSON, HTML and URLs."""
    return unquote(text.replace("\\/", "/").replace("\\u0026", "&").replace("&amp;", "&"))
