"""Where an MCP server is, and the secrets that it is given."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from os import PathLike
from typing import Any
from urllib.parse import quote, unquote, urlsplit

_HIDDEN = "[secret]"
# A shorter value, such as `1` or `debug`, would be found all over ordinary text.
_SHORTEST_SECRET = 8
_SHORTEST_NAMED_SECRET = 4
_SECRET_NAME = re.compile("key|token|secret|pass|auth", re.IGNORECASE)
# A server may quote a key that it read from a file of its own: a long word with a digit, or a URL's user.
_LIKE_A_SECRET = re.compile(r"(?<![\w+-])(?=[\w+-]*\d)[\w+-]{20,}|(?<=://)[^\s/]+(?=@)", re.ASCII)
_HEADER_NAME = r"[\w!#$%&'*+.^`|~-]+"


@dataclass(frozen=True, repr=False)
class Server:
    command: Sequence[str | PathLike[str]] | None = None
    cwd: str | PathLike[str] | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    not_secret: Collection[str] = ()

    def __post_init__(self) -> None:
        """No message here quotes a value."""
        if (self.command is None) == (self.url is None):
            raise ValueError("give either `command` or `url`")
        if self.url is None:
            if isinstance(self.command, str) or not self.command:
                raise ValueError('`command` is a list, such as ["uvx", "mcp-server-time"]')
            if self.headers:
                raise ValueError("`headers` go with `url`. Give a command `env`")
        elif not re.match(r"https?://[^\s/]\S*\Z", self.url):
            raise ValueError("`url` starts with http:// or https://, and has no spaces")
        elif self.env or self.cwd:
            raise ValueError("`env` and `cwd` go with `command`. Give a URL `headers`")
        if isinstance(self.not_secret, str):
            # `in` would match any part of it, and show the secret KEY along with KEY_FOLDER.
            raise ValueError("`not_secret` is a list of names")
        for name, value in (*self.env.items(), *self.headers.items()):
            if not isinstance(value, str):
                raise ValueError(f"the value of {name} is {type(value).__name__}, and must be a string")
        for name, value in self.headers.items():
            if not (re.fullmatch(_HEADER_NAME, name, re.ASCII) and re.fullmatch(r"[\t -~]*", value.strip())):
                raise ValueError(f"the header {name!r} has a character that HTTP does not allow")

    def hide(self, value: Any) -> Any:
        """Text, bytes or JSON data without the secrets, which servers are apt to quote in their errors."""
        match value:
            case str():
                for secret in self._secrets:
                    value = value.replace(secret, _HIDDEN)
            case bytes():
                for secret in self._secrets:
                    value = value.replace(secret.encode(errors="replace"), _HIDDEN.encode())
            case list():
                return [self.hide(item) for item in value]
            case dict():
                return {self.hide(key): self.hide(item) for key, item in value.items()}
            case _:
                pass
        return value

    def hide_more(self, text: str) -> str:
        """For the reason of a failure, which every user can read. All that might be a secret is hidden."""
        words = [word for part in (self.command or ())[1:] for word in re.split(r"[\s\"']+", str(part))]
        named = [*pairwise(["", *words]), *(word.partition("=")[::2] for word in words)]
        given = [(name, value) for name, value in named if not value.startswith("-")]
        given += [("", part) for part in re.split("[/?]", self.url or "")[3:]]
        text = self.hide(text)
        for secret in _forms(given):
            text = text.replace(secret, _HIDDEN)
        text = _LIKE_A_SECRET.sub(_HIDDEN, text)
        # A word in which a secret was found may be a longer secret.
        return re.sub(rf"(?<![\w+-])([\w+-]*{re.escape(_HIDDEN)})+[\w+-]*", _HIDDEN, text)

    @cached_property
    def _secrets(self) -> list[str]:
        given = [*self.env.items(), *self.headers.items(), *_within(self.url or "")]
        return _forms([(name, value.strip()) for name, value in given if name not in self.not_secret])


def _forms(given: list[tuple[str, str]]) -> list[str]:
    """The longest first, so that hiding a part cannot leave the rest of a whole."""
    forms = {
        form
        for pair in given
        for name, value in _parts(*pair)
        if len(value) >= (_SHORTEST_NAMED_SECRET if _SECRET_NAME.search(name) else _SHORTEST_SECRET)
        for form in (value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace"))
    }
    return sorted(forms, key=lambda form: (-len(form), form))


def _parts(name: str, value: str) -> Iterator[tuple[str, str]]:
    """A value, and what may be quoted without the rest: a key's lines, a bearer token, a URL's password."""
    yield name, value
    yield from (("", line.strip()) for line in value.splitlines())
    if credentials := re.fullmatch(r"\w+ +(\S+)", value):
        yield name, credentials[1]
    if re.match(r"[\w+.-]+://", value):
        yield from _within(value)


def _within(url: str) -> Iterator[tuple[str, str]]:
    try:
        address = urlsplit(url)
    except ValueError:
        return
    pairs = [pair.partition("=")[::2] for pair in address.query.split("&")]
    for name, value in (("password", address.password or ""), *pairs):
        yield name, value
        yield name, unquote(value)
