"""A frontend loads an image in an answer with no click, so its address could carry the user's data away.

In a thread with outside content, an image becomes a link unless a source gave its address word for word.
"""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from sureloop_agent_loop.core.guards.addresses import Sources

_TAGS = "img|image|video|audio|source|track|iframe|frame|embed|object|link|style|script|input|svg|meta|base"
_ATTRIBUTES = "style|background"
# Where HTML, or Markdown too, may begin to load an address.
_HTML_LOADS = re.compile(rf"<(?:{_TAGS})(?![\w-])|(?<=[\s/\"'])(?:{_ATTRIBUTES})\s*+=", re.IGNORECASE)
_LOADS = re.compile(rf"!\[|{_HTML_LOADS.pattern}", re.IGNORECASE)
# The end of a text that may yet become that.
_MAY_LOAD = re.compile(
    rf"(?:!|<[a-z]{{0,6}}|(?<=[\s/\"'])(?:[sb][a-z]{{0,9}}|(?:{_ATTRIBUTES})\s++))\Z", re.IGNORECASE
)
_LOOKS = r"""(?: (?:alt|width|height)="[^"<>\[\n]{0,300}+")*+"""
# The forms that no renderer reads in another way.
_SIMPLE_IMAGE = re.compile(
    r"""!\[[^\[\]<\n\\`|$]{0,300}+\]\((?P<inline>[^\s()<>\\]{1,4000}+)\)"""
    rf"""|<img{_LOOKS} src="(?P<src>[^\s"<>]{{1,4000}}+)"{_LOOKS} ?/?>"""
)
_REST_OF_TAG = re.compile(r"""(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>"']){0,2000}+>""")
_IMG = re.compile(r"""<img\b[^<>]{0,300}?\ssrc\s*+=\s*+["']?([^\s"'<>()]++)[^<>]{0,300}+>""", re.IGNORECASE)
# What an address on another host needs, however it is escaped; or a query, for a redirect on this one.
_REMOTE = re.compile(r"//|\\|%5c|&#|&\w+;|https?:|\?", re.IGNORECASE)
# Renderers differ on where code begins and ends, so only a fenced block is sure to be code.
_PARSERS = (MarkdownIt().enable("table"), MarkdownIt().disable(["backticks", "code"]))
_MOST_PARSED = 50_000


class ImageLinks:
    """Passes streamed text on. From the first thing that may load a composed address, it holds the rest."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._text = ""
        self._passed = 0

    def add(self, piece: str) -> str:
        # It would be dropped later, perhaps from the middle of `![`.
        self._text += piece.replace("\0", "")
        start = end = self._passed
        while (found := _LOADS.search(self._text, end)) and (
            image := _given(self._text, found.start(), self._sources)
        ):
            end = image.end()
        found = found or _MAY_LOAD.search(self._text, end)
        self._passed = found.start() if found else len(self._text)
        return self._text[start : self._passed]

    def rest(self) -> str:
        start = self._passed
        self._text = with_images_as_links(self._text, self._sources, start)
        self._passed = len(self._text)
        return self._text[start:]


def with_images_as_links(text: str, sources: Sources, start: int = 0) -> str:
    """Rewrites only the paragraphs that load a composed address, and nothing before `start`."""
    if not _LOADS.search(text, start):
        return text
    # A rewrite may change how the lines after it are read, so the text is judged again.
    for _ in range(3 if len(text) <= _MOST_PARSED else 0):
        if not (lines := set(_loading_lines(text, sources))):
            return text
        starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text)), len(text)]
        for line in sorted(lines, reverse=True):
            if line - 1 not in lines:
                last = next(n for n in range(line, len(starts)) if n not in lines)
                text = _defused(text, max(start, starts[line]), max(start, starts[last]))
    return _defused(text, start, len(text))


def _loading_lines(text: str, sources: Sources) -> Iterator[int]:
    for block in (block for parser in _PARSERS for block in parser.parse(text)):
        if (
            block.map
            and block.type != "fence"
            and (_has_image(block, sources) or _has_html(block.content, sources))
        ):
            yield from range(*block.map)


def _has_image(token: Token, sources: Sources) -> bool:
    if token.type == "image" and _is_remote(address := str(token.attrs["src"])) and not sources.give(address):
        return True
    return any(_has_image(child, sources) for child in token.children or ())


def _has_html(block: str, sources: Sources) -> bool:
    """In the block's own text, since some renderers take for HTML what others do not."""
    for found in _HTML_LOADS.finditer(block, max(0, block.find("<"))) if "<" in block else ():
        tag = _REST_OF_TAG.match(block, found.start())
        # What these load is named after the tag.
        end = tag.end() if tag and found[0].lower() not in ("<style", "<script", "<svg") else len(block)
        if _is_remote(block[found.start() : end]) and not _given(block, found.start(), sources):
            return True
    return False


def _is_remote(text: str) -> bool:
    # Browsers drop these from an address.
    return bool(_REMOTE.search(re.sub(r"[\t\n\r]", "", text)))


def _given(text: str, at: int, sources: Sources) -> re.Match[str] | None:
    image = _SIMPLE_IMAGE.match(text, at)
    return image if image and sources.give(image["inline"] or image["src"]) else None


def _defused(text: str, start: int, end: int) -> str:
    """The same text, in which nothing between `start` and `end` loads by itself."""

    def harmless(found: re.Match[str]) -> str:
        if found[0] == "![":
            return " [" if found.string.endswith("!", 0, found.start()) else "["
        return found[0].replace("<", "&lt;").replace("=", "&#61;")

    # The character before tells an attribute from a word.
    before = text[max(0, start - 1) : start]
    part = _LOADS.sub(harmless, before + _IMG.sub(r" [image](\1)", text[start:end]))
    return text[:start] + part[len(before) :] + text[end:]
