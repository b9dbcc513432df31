"""Cutting text into pages, and how much of it there may be."""

import re
from collections.abc import Iterable, Iterator

from sureloop_storage.refusals import Refused

PAGE_CHARACTERS = 8000
MAX_PAGES = 3000
MAX_TEXT_BYTES = 8 * 2**20

# Control characters other than the tab and the newline, and what UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff]")


def too_large(what: str) -> Refused:
    return Refused("document_too_large", f"The document {what}. Send it in parts.")


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise too_large(f"has more than {MAX_PAGES:,} pages")


def within_limits(pages: Iterable[str]) -> list[str]:
    """Stops reading as soon as there is too much. Even an empty document has a page."""
    kept: list[str] = []
    size = 0
    for page in pages:
        kept.append(_UNPRINTABLE.sub("", re.sub("\r\n?|[\v\f]", "\n", page)))
        check_pages(len(kept))
        if (size := size + len(kept[-1].encode())) > MAX_TEXT_BYTES:
            raise too_large(f"holds more than {MAX_TEXT_BYTES >> 20} MiB of text")
    return kept or [""]


def paged(blocks: Iterable[str], between: str, heading: str = "") -> Iterator[str]:
    """Each page is `heading` and as many whole blocks as fit. A block that fits no page is cut."""
    room = PAGE_CHARACTERS - len(heading)
    page: list[str] = []
    size = 0
    for block in blocks:
        for piece in _pieces(block, room):
            if page and size + len(piece) > room:
                yield heading + between.join(page)
                page, size = [], 0
            page.append(piece)
            size += len(piece) + len(between)
    if page:
        yield heading + between.join(page)


def _pieces(block: str, room: int) -> Iterator[str]:
    start = 0
    while len(block) - start > room:
        ends = (block.rfind(mark, start + room // 2, start + room) + 1 for mark in ("\n", "。", " "))
        end = next(filter(None, ends), start + room)
        yield block[start:end].removesuffix("\n")
        start = end
    yield block[start:]
