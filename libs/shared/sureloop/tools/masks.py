"""Finding the secrets among what a server is given, and hiding them in what it says.

A value is a secret by its name, by its place in a URL, or by its look. Any other value is left alone,
because hiding `production` or a folder would spoil every result that holds it.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

_HIDDEN = "[secret]"
# A shorter value would be found all over ordinary text.
_SHORTEST_NAMED = 4
_SHORTEST_UNNAMED = 8
_RECENT_HEADERS = 16

_SECRET_WORD = re.compile(
    r".*(keys?|token|secrets?|password|passwd|passphrase|credentials?)"
    r"|(pg|db)?pass|pwd?|pat|pin|salt|o?auth|authorization|authentication|bearer|jwt|cookies?|creds"
    r"|sig|signature|session(id)?"
)
# A name such as TOKEN_FILE or AUTH_MODE says something about a secret, and holds none.
_DESCRIBING_WORD = re.compile(
    r"file|path|dir|folder|url|uri|endpoint|host|domain|name|user(name)?|header|prefix"
    r"|mode|type|method|scheme|provider|scopes?|limit|ttl|timeout|seconds"
)
_SWITCHES = ("true", "false", "none", "null")
_PATH = re.compile(r"[/~]|\.\.?[/\\]|[A-Za-z]:[/\\]")
_URL = re.compile(r"[\w+.:-]+://")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_ISSUED_KEY = re.compile(r"(sk|pk|rk|gh[opsur]|glpat|xox[a-z])[-_].{8}")
# A server may quote a key that it read from a file of its own: a long word with a digit, or a URL's user.
_LIKE_A_SECRET = re.compile(r"(?<![\w+-])(?=[\w+-]*\d)[\w+-]{20,}|(?<=://)[^\s/]+(?=@)", re.ASCII)


class _Given(NamedTuple):
    name: str
    value: str
    # It stands in a command or in a URL, where a key often has no name.
    bare: bool = False


def check_not_secret(not_secret: Collection[str]) -> None:
    if isinstance(not_secret, str):
        # `in` would match any part of it, and show the secret KEY along with KEY_FOLDER.
        raise ValueError("`not_secret` is a list of names")


class Masks:
    def __init__(
        self,
        named: Iterable[tuple[str, str]],
        arguments: Iterable[str],
        url: str,
        not_secret: Collection[str],
    ) -> None:
        self._not_secret = not_secret
        self._fixed = [*self._in_named(named), *_in_words(arguments, bare=True), *_in_url(url)]
        self._recent: list[tuple[str, str]] = []
        self.learn({})

    def learn(self, headers: Mapping[str, str]) -> None:
        """Hides what is secret in these too. A token may be new in each call, so the oldest are forgotten."""
        older = [pair for pair in self._recent if pair not in headers.items()]
        self._recent = [*older[-_RECENT_HEADERS:], *headers.items()]
        given = [
            part
            for part in (*self._fixed, *self._in_named(self._recent))
            if part.name not in self._not_secret and part.value not in self._not_secret
        ]
        self._secrets = _forms(filter(_is_secret, given))
        self._suspects = _forms(part for part in given if _is_secret(part) or _may_be_secret(part))

    def _in_named(self, named: Iterable[tuple[str, str]]) -> list[_Given]:
        return [part for name, value in named if name not in self._not_secret for part in _parts(name, value)]

    def hide(self, value: Any) -> Any:
        """Text, bytes or JSON data without the secrets."""
        return _without(self._secrets, value)

    def hide_in_error(self, value: Any) -> Any:
        """Errors are where servers quote their keys, so what only may be one is hidden too."""
        return _without(self._suspects, value)

    def hide_in_problem(self, text: str) -> str:
        """For why a server is down, which every user can read. It may quote a key that we never saw."""
        text = _LIKE_A_SECRET.sub(_HIDDEN, self.hide_in_error(text))
        # A word in which a secret was found may be a longer secret.
        return re.sub(rf"(?<![\w+-])([\w+-]*{re.escape(_HIDDEN)})+[\w+-]*", _HIDDEN, text)


def _without(secrets: list[str], value: Any) -> Any:
    match value:
        case str():
            for secret in secrets:
                value = value.replace(secret, _HIDDEN)
        case bytes():
            for secret in secrets:
                value = value.replace(secret.encode(errors="replace"), _HIDDEN.encode())
        case list():
            return [_without(secrets, item) for item in value]
        case dict():
            return {_without(secrets, key): _without(secrets, item) for key, item in value.items()}
        case _:
            pass
    return value


def _forms(secrets: Iterable[_Given]) -> list[str]:
    """The longest first, so that hiding a part cannot leave the rest of a whole."""
    forms = {
        form
        for _, value, _ in secrets
        for form in (value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace"))
    }
    return sorted(forms, key=lambda form: (-len(form), form))


def _is_secret(given: _Given) -> bool:
    name, value, _ = given
    if _names_a_secret(name):
        return len(value) >= _SHORTEST_NAMED and value.lower() not in _SWITCHES
    if _PATH.match(value) or _URL.match(value) or re.search(r"\s", value):
        return False
    # An id such as TENANT_ID looks like a key, and results are full of it.
    return _words_of(name)[-1:] != ["id"] and _looks_random(value)


def _may_be_secret(given: _Given) -> bool:
    value = given.value
    is_plain = _PATH.match(value) or _URL.match(value) or re.fullmatch(r"[A-Z]?[a-z]{1,15}", value)
    return given.bare and len(value) >= _SHORTEST_UNNAMED and not is_plain


def _words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _names_a_secret(name: str) -> bool:
    words = _words_of(name)
    if words[:1] in (["no"], ["disable"], ["skip"]):
        return False  # What follows a switch such as --no-auth is not its value.
    return any(map(_SECRET_WORD.fullmatch, words)) and not _DESCRIBING_WORD.fullmatch(words[-1])


def _looks_random(value: str) -> bool:
    if _UUID.search(value) or _ISSUED_KEY.match(value):
        return True
    for piece in re.findall(rf"[A-Za-z0-9]{{{_SHORTEST_UNNAMED},}}", value):
        runs = len(re.findall(r"\d+|\D+", piece))
        capitals = len(re.findall(r"[a-z][A-Z]", piece))
        if runs > 3 or (len(piece) >= 16 and (runs > 1 or capitals > 3)) or len(piece) >= 32:
            return True
    return False


def _parts(name: str, value: str) -> Iterator[_Given]:
    """A value, and what may be quoted without the rest: a key's lines, a bearer token, a URL's password."""
    value = value.strip()
    inside = list(_in_words([value], bare=False))
    if _names_a_secret(name):
        yield _Given(name, value)
        pieces = [*map(str.strip, value.splitlines()), *(part.value for part in inside)]
        yield from (_Given(name, piece) for piece in pieces if _is_worth_hiding(piece, value))
    # A value that is one word goes by its variable's name.
    yield from (part._replace(name=name) if part.value == value else part for part in inside)


def _is_worth_hiding(piece: str, whole: str) -> bool:
    """Of a secret's pieces, words such as `Bearer` and `PRIVATE` are not."""
    is_credential = re.fullmatch(rf"\w+ +{re.escape(piece)}", whole) is not None
    return is_credential or (len(piece) >= _SHORTEST_UNNAMED and not re.fullmatch("[A-Z-]+|[a-z_]+", piece))


def _in_words(texts: Iterable[str], *, bare: bool) -> Iterator[_Given]:
    """Reads `--name value`, `name=value`, `Name: value`, `Bearer value` and JSON, also within a script."""
    texts = list(texts)
    for flag, text in pairwise(texts):
        if re.fullmatch(r"-[\w-]+", flag) and _names_a_secret(flag) and not text.startswith("-"):
            yield _Given(flag, text)
    words = [word for text in texts for word in re.findall(r"(?:\{user\}|[^\s\"'{}\[\],;])+:?", _tight(text))]
    for before, word in pairwise(["", *words]):
        name, value = before.removesuffix(":") if _introduces_a_value(before) else "", word
        if not _URL.match(word) and (pair := re.fullmatch(r"([\w.-]+)[=:]([^=].*)", word)):
            if not (pair[1].startswith("-") or _names_a_secret(pair[1])):
                yield _Given(name, word)
            name, value = pair[1], pair[2]
        if _URL.match(value):
            yield from _in_url(value)
        if not (value.startswith("-") or value.endswith(":") or value in ("Bearer", "Basic")):
            yield _Given("token" if name == "Basic" else name, value, bare)


def _tight(text: str) -> str:
    """Joins a JSON key to its colon."""
    return re.sub(r"\"\s*:", ": ", text)


def _introduces_a_value(word: str) -> bool:
    return bool(re.fullmatch(r"-[\w-]+|[\w.-]+[:=]|([\w-]+:)?Bearer|Basic", word))


def _in_url(url: str) -> Iterator[_Given]:
    try:
        address = urlsplit(url.removeprefix("jdbc:"))
    except ValueError:
        return
    is_web = address.scheme in ("http", "https", "ws", "wss")
    parts = [
        _Given("password", address.password or ""),
        _Given("", address.username or "", bare=is_web),
        *(_Given("", segment, bare=True) for segment in address.path.split("/") if is_web),
        *(_Given(*pair.partition("=")[::2], bare=True) for pair in address.query.split("&")),
    ]
    for part in parts:
        yield part
        yield part._replace(value=unquote(part.value))
