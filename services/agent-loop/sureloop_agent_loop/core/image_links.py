"""A frontend loads an image in an answer with no click, so its address could carry the user's data away.

In a thread with outside content, an image becomes a link unless a source gave its address word for word.
"""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from sureloop_agent_loop.core.addresses import Sources

_TAGS = "img|image|video|audio|source|track|iframe|frame|embed|object|link|style|script|input|svg|meta|base"
_ATTRIBUTES = "style|background"
# Where Markdown or HTML that loads an address may begin.
_LOADS = re.compile(rf"!+\[|<(?:{_TAGS})(?![\w-])|(?<=[\s/\"'])(?:{_ATTRIBUTES})\s*=", re.IGNORECASE)
# The end of a text that may yet become that.
_MAY_LOAD = re.compile(
    rf"!+$|<[a-z]{{0,6}}$|(?<=[\s/\"'])(?:[sb][a-z]{{0,9}}|(?:{_ATTRIBUTES})\s+)$", re.IGNORECASE
)
_LOOKS = r"""(?: (?:alt|width|height)="[^"<>\[\n]*")*"""
# The forms that no renderer reads in another way.
_SIMPLE_IMAGE = re.compile(
    r"""!\[[^\[\]<\n\\`|$]*\]\((?P<inline>[^\s()<>\\]+)\)"""
    rf"""|<img{_LOOKS} src="(?P<src>[^\s"<>]+)"{_LOOKS} ?/?>"""
)
_ANY_IMG = re.compile(r"""<img\b[^<>]*?\ssrc\s*=\s*["']?([^\s"'<>()]+)[^<>]*>""", re.IGNORECASE)
_REMOTE = re.compile(r"//|\\|&#?\w+;|&#|https?:", re.IGNORECASE)
# Renderers differ on where code begins and ends, so only a fenced block is sure to be code.
_PARSERS = (MarkdownIt().enable("table"), MarkdownIt().disable(["backticks", "code"]))


class ImageLinks:
    """Passes streamed text on. From the first thing that may load a composed address, it holds the rest."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._text = ""
        self._passed = 0

    def add(self, piece: str) -> str:
        # The same would be dropped later, from between the halves of `![`.
        self._text += piece.replace("\0", "")
        start = end = self._passed
        while (found := _LOADS.search(self._text, end)) and (image := self._given(self._text, found.start())):
            end = image.end()
        found = found or _MAY_LOAD.search(self._text, end)
        self._passed = found.start() if found else len(self._text)
        return self._text[start : self._passed]

    def rest(self) -> str:
        start, self._passed = self._passed, len(self._text)
        if start == self._passed or not self._loads_composed(start):
            return self._text[start:]
        # The character before tells an attribute from a word.
        before = self._text[max(0, start - 1) : start]
        return as_links(before + self._text[start:])[len(before) :]

    def _given(self, text: str, at: int) -> re.Match[str] | None:
        image = _SIMPLE_IMAGE.match(text, at)
        return image if image and self._sources.give(image["inline"] or image["src"]) else None

    def _loads_composed(self, start: int) -> bool:
        if not _LOADS.search(self._text, start):
            return False
        # Browsers drop these from an address.
        may_be_remote = _REMOTE.search(re.sub(r"[\t\n\r]", "", self._text))
        for token in (token for parser in _PARSERS for token in _tokens(parser.parse(self._text))):
            if token.type == "image" and not self._sources.give(str(token.attrs["src"])):
                return True
            # Some renderers take for HTML what others show as text.
            html = token.content if may_be_remote and token.type != "fence" and "<" in token.content else ""
            if any(
                found[0][0] != "!" and not self._given(html, found.start()) for found in _LOADS.finditer(html)
            ):
                return True
        return False


def as_links(text: str) -> str:
    """The same text, in which nothing loads by itself."""

    def defused(found: re.Match[str]) -> str:
        return found[0].lstrip("!").replace("<", "&lt;").replace("=", "&#61;")

    return _LOADS.sub(defused, _ANY_IMG.sub(r"[image](\1)", text))


def _tokens(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from _tokens(token.children or [])
