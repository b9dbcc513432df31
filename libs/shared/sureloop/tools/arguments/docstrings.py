"""Moving each argument's text out of a docstring. Whatever is not recognised stays, word for word.

Docstring parsers keep only the sections that they know, so they would drop some of what the author wrote.
"""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass

_TITLES = (
    r"(?:(?:keyword|other|optional|required|input) )?(?:args?|arguments?|param(?:eter)?s?|inputs?)"
    r"|(?:输入|请求)?参数(?:说明|列表)?|參數|入参"
)
_HEADING = re.compile(rf"(?:#+ *)?[*_【]*(?:{_TITLES})[*_】]* *[:：]?[*_]*", re.IGNORECASE)
_UNDERLINE = re.compile(r"[-=~]{3,}")
# As in `cents (int): Text`, "- `cents` - Text", or NumPy's `width, height : int`.
_ENTRY = re.compile(
    r"(?P<bullet>[-*+•] +|\d+\. +)?(?:\*\*|`)*(?P<names>\*?\w+(?:, *\w+)*)(?:\*\*|`)* *"
    r"(?:[(（](?P<type>.*?)[)）] *)?"
    r"(?:$|(?:[:：](?:\*\*)?|(?<= )--?(?= )|[–—]+) *(?P<text>.*))"
)
# Sphinx's `:param int cents: Text`, and Epydoc's `@param cents: Text`. Neither needs a heading.
_FIELD = re.compile(
    r"[:@](?P<tag>param|parameter|arg|argument|key|keyword|kwarg|type) +"
    r"(?:(?P<type>[^:：]+) +)?(?P<names>\w+) *[:：] *(?P<text>.*)"
)
# An entry for something that is no parameter. At a heading's own depth, anything else ends its section.
_OTHER_ENTRY = re.compile(r"[-*+•] |\d+\. |\*{0,2}[a-z_]+ *[:(]|\*{1,2}[a-z]+$|[^:]+ : ")
_FILLERS = {"optional", "required", "or", "of", "none"}


@dataclass(frozen=True)
class Docstring:
    description: str
    arguments: dict[str, str]


def read_docstring(docstring: str, annotations: Mapping[str, str]) -> Docstring:
    """`annotations` has each parameter's name, and its type as text."""
    reader = _Reader(docstring, annotations)
    description = re.sub(r"\n{3,}", "\n\n", "\n".join(reader.read())).strip()
    return Docstring(description, {name: " ".join(filter(None, said)) for name, said in reader.said.items()})


class _Reader:
    def __init__(self, docstring: str, annotations: Mapping[str, str]) -> None:
        self.said: dict[str, list[str]] = {}
        self._lines = [line.rstrip() for line in inspect.cleandoc(docstring).splitlines()]
        self._annotations = annotations

    def read(self) -> list[str]:
        """Returns the lines that describe no argument."""
        kept: list[str] = []
        while self._lines:
            line = self._lines[0].strip()
            if _HEADING.fullmatch(line):
                kept += self._read_section()
            elif (field := _FIELD.fullmatch(line)) and field["names"] in self._annotations:
                text = _joined(field["text"], self._take_block()[1:])
                kind, text = (text, "") if field["tag"] == "type" else (field["type"], text)
                self._note(field["names"], kind, text)
            else:
                kept.append(self._lines.pop(0))
        return kept

    def _read_section(self) -> list[str]:
        heading = [self._lines.pop(0)]
        if underlined := bool(self._lines and _UNDERLINE.fullmatch(self._lines[0].strip())):
            heading.append(self._lines.pop(0))
        kept: list[str] = []
        while self._lines and not _FIELD.fullmatch(line := self._lines[0].strip()):
            entry, indented = _ENTRY.fullmatch(line), _indent(self._lines[0]) > _indent(heading[0])
            names = re.split(", *", entry["names"]) if entry else []
            if entry and all(name in self._annotations for name in names):
                self._read_entry(entry, names, indented=indented, underlined=underlined)
            elif not line:
                kept.append(self._lines.pop(0))
            elif indented or _OTHER_ENTRY.match(line):
                kept += self._take_block()
            else:
                break
        return heading + kept if any(kept) else kept

    def _read_entry(
        self, entry: re.Match[str], names: list[str], *, indented: bool, underlined: bool
    ) -> None:
        first, *rest = self._take_block()
        # Some authors do not indent the lines that continue an entry.
        while indented and self._lines and _indent(self._lines[0]) == _indent(first):
            if _ENTRY.fullmatch(self._lines[0].strip()):
                break
            rest += self._take_block()
        kind, text = entry["type"], entry["text"] or ""
        if underlined and not kind and (rest or " :" in first):
            kind, text = text, ""  # NumPy puts the type after the colon, and the text below.
        for name in names:
            self._note(name, kind, _joined(text, rest))

    def _take_block(self) -> list[str]:
        """The next line, with those that are indented under it."""
        end = 1
        for index, line in enumerate(self._lines[1:], 2):
            if line and _indent(line) <= _indent(self._lines[0]):
                break
            end = index if line else end
        block, self._lines = self._lines[:end], self._lines[end:]
        return block

    def _note(self, name: str, kind: str | None, text: str) -> None:
        # The schema already gives the type, but a type may say more, as in `(int, in cents)`.
        says_more = kind and not _words(kind) <= _words(self._annotations[name]) | _FILLERS
        self.said.setdefault(name, []).extend([text, f"({kind})" if says_more else ""])


def _joined(first: str, rest: list[str]) -> str:
    return inspect.cleandoc("\n".join([first, *rest]))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
