"""A reply's citations are those of its quotes that we find in a document."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate

from sureloop_platform.thread.values import Citation

_MOST = 20
# Fewer letters would be found anywhere. A Chinese character counts as three.
_SHORTEST_BYTES = 12
_QUOTE = re.compile(
    r'"([^"\n]{1,1000})"|[“„]([^“”\n]{1,1000})[”“]|[「«]([^「«»」\n]{1,1000})[»」]'
    r'|^ ?> ?([^"“„「«\n]{1,1000})$',
    re.MULTILINE,
)
# What a page's layout adds: spaces, line breaks and hyphens. A space between digits parts two numbers.
_LAYOUT = re.compile(r"((?<=[^\W\d])[-\u2010\xad\x02\ufffe] ?(?=[^\W\d])|(?<!\d) | (?!\d))")
_IN_NUMBER = re.compile(r"(?<=\d)[.,]?\d|(?<=\d[.,])\d")
_PLAIN_MARKS = str.maketrans("‘’“”", "''\"\"")


def quotes_in(text: str) -> list[str]:
    found = (
        match[match.lastindex or 0].strip(" *").rstrip(".,;:!?。，；：！？")
        for match in _QUOTE.finditer(text)
    )
    return [it for it in dict.fromkeys(found) if len(_Text(it).bare.encode()) >= _SHORTEST_BYTES][:_MOST]


def found_in(quotes: Sequence[str], documents: Mapping[str, Sequence[str]]) -> tuple[Citation, ...]:
    """`documents` has the pages of each file. The first page that holds a quote is cited."""
    wanted, found = {quote: _Text(quote).bare for quote in quotes}, {}
    for file_id, number, page in _pages(documents):
        for quote in [quote for quote, bare in wanted.items() if page.holds(bare)]:
            found[quote] = Citation(file_id=file_id, page=number, quote=quote)
            del wanted[quote]
        if not wanted:
            break
    return tuple(found[quote] for quote in quotes if quote in found)


class _Text:
    def __init__(self, text: str) -> None:
        plain = unicodedata.normalize("NFKC", text).casefold().translate(_PLAIN_MARKS)
        # Words and layout, in turns.
        self._parts = _LAYOUT.split(" ".join(plain.split()))
        self.bare = "".join(self._parts[::2])

    def holds(self, bare: str) -> bool:
        """A part of a number is not that number, and "lawful" is not in "unlawful"."""
        end = 0
        while (start := self.bare.find(bare, end)) >= 0:
            end = start + len(bare)
            if not (self._cuts(start) or self._cuts(end)):
                return True
        return False

    def _cuts(self, at: int) -> bool:
        # Scripts without case may have no spaces either.
        in_letters = 0 < at < len(self.bare) and self.bare[at - 1].islower() and self.bare[at].islower()
        return at not in self._spaces if in_letters else bool(_IN_NUMBER.match(self.bare, at))

    @cached_property
    def _spaces(self) -> set[int]:
        ends = accumulate(map(len, self._parts[::2]))
        return {at for at, layout in zip(ends, self._parts[1::2], strict=False) if layout == " "}


def _pages(documents: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, int, _Text]]:
    for file_id, pages in documents.items():
        yield from ((file_id, number, _Text(page)) for number, page in enumerate(pages, 1))
