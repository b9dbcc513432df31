"""Names of tables and columns, and how they appear in SQL."""

import re
import unicodedata

from sureloop import ToolError

_TOKEN = re.compile(
    r"""
      (?P<comment> --[^\n]* | /\*.*?(?:\*/|\Z) )
    | (?P<quoted> "(?:[^"]|"")*" | '(?:[^']|'')*' | `(?:[^`]|``)*` | \[[^\]]*\] )
    | (?P<literal> [xX]'[0-9a-fA-F]*' | 0[xX]\w+ | (?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? )
    | [\w$\x80-\U0010ffff]+
    | (?P<sign> ->> | -> | \|\| | << | >> | <> | [<>=!]= | \S )
    """,
    re.VERBOSE | re.DOTALL,
)


def tidy(name: str) -> str:
    """On one line, since a header often wraps in a photo."""
    if "\0" in name:
        raise ToolError(f"The name {name!r} holds a NUL character. Leave it out.")
    return unicodedata.normalize("NFC", " ".join(name.split()))


def key(name: str) -> str:
    """The same for names that differ only in case or spacing. SQL ignores case too."""
    return tidy(name).lower()


def quote(name: str, mark: str = '"') -> str:
    return mark + name.replace(mark, mark * 2) + mark


def words(sql: str) -> list[str]:
    """The key of everything in a query that could be a name or a keyword, in order."""
    return [key(unquote(token)) for token in tokens(sql) if not token["sign"]]


def tokens(sql: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(sql) if not token["comment"]]


def with_backticks(sql: str) -> str:
    """SQLite takes a misspelt "name" for text, and sums it to 0. A misspelt `name` is an error."""
    return _TOKEN.sub(
        lambda token: f" {quote(unquote(token), '`')} " if token[0][0] == '"' else token[0], sql
    )


def unquote(token: re.Match[str]) -> str:
    text = token[0]
    return text[1:-1].replace(text[-1] * 2, text[-1]) if token["quoted"] else text
