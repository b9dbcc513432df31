"""A reply's citations are those of its quotes that we find in a document."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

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
_LAYOUT = re.compile(r"(?<=[^\W\d])[-\u2010\xad\x02\ufffe] ?(?=[^\W\d])|(?<!\d) | (?!\d)")
_PLAIN_MARKS = str.maketrans("‘’“”", "''\"\"")


def quotes_in(text: str) -> list[str]:
    found = (
        match[match.lastindex or 0].strip(" *").rstrip(".,;:!?。，；：！？")
        for match in _QUOTE.finditer(text)
    )
    return [it for it in dict.fromkeys(found) if len(_bare(it).encode()) >= _SHORTEST_BYTES][:_MOST]


def found_in(quotes: Sequence[str], documents: Mapping[str, Sequence[str]]) -> tuple[Citation, ...]:
    """`documents` has the pages of each file. The first page that holds a quote is cited."""
    wanted, found = {quote: _pattern(quote) for quote in quotes}, {}
    for file_id, number, page in _pages(documents):
        for quote in [quote for quote, pattern in wanted.items() if pattern.search(page)]:
            found[quote] = Citation(file_id=file_id, page=number, quote=quote)
            del wanted[quote]
        if not wanted:
            break
    return tuple(found[quote] for quote in quotes if quote in found)


def _pages(documents: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, int, str]]:
    for file_id, pages in documents.items():
        yield from ((file_id, number, _bare(page)) for number, page in enumerate(pages, 1))


def _pattern(quote: str) -> re.Pattern[str]:
    """A part of a number is not that number."""
    bare = _bare(quote)
    before = r"(?<!\d)(?<!\d[.,])" if bare[0].isdigit() else ""
    return re.compile(before + re.escape(bare) + (r"(?![.,]?\d)" if bare[-1].isdigit() else ""))


def _bare(text: str) -> str:
    return _LAYOUT.sub(
        "", " ".join(unicodedata.normalize("NFKC", text).casefold().translate(_PLAIN_MARKS).split())
    )
