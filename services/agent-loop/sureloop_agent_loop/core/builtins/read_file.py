"""`read_file`, with which the model pages through a document or searches it."""

from collections.abc import Iterable, Sequence

from sureloop.protocol.text import shorten
from sureloop.protocol.values import ToolSpec
from sureloop_agent_loop.core.builtins.ranking import best_matches, terms_of

_MOST_CHARACTERS = 30_000
_MATCHES = 8

READ_FILE = ToolSpec(
    name="read_file",
    description="Read a page of a document in this conversation, or search it.",
    parameters={
        "type": "object",
        "properties": {
            "file_id": {"type": "string", "maxLength": 64},
            "page": {"type": "integer", "minimum": 1},
            "search": {"type": "string", "maxLength": 300, "description": "Words to look for on all pages."},
        },
        "required": ["file_id"],
        "additionalProperties": False,
    },
    effect="read",
    approval="never",
)


def in_pages(pages: Sequence[str], scans: Sequence[int], numbers: Iterable[int]) -> str:
    def page(number: int) -> str:
        text = pages[number - 1]
        scan = " It is a scan. Unless you are shown its picture, tell the user that you could not read it."
        rest = " Only its start follows." if len(text) > _MOST_CHARACTERS else ""
        heading = f"[Page {number} of {len(pages)}.{scan if number in scans else ''}{rest}]"
        return f"{heading}\n{text[:_MOST_CHARACTERS]}"

    return "\n".join(map(page, numbers))


def searched(pages: Sequence[str], scans: Sequence[int], query: str) -> str:
    matches = best_matches(pages, terms_of(query), _MATCHES)
    lines = [f"[Page {it.index + 1}] {it.excerpt(pages[it.index])}" for it in matches]
    unread = shorten(", ".join(map(str, scans)), 300)
    return "\n".join(
        [
            *(lines or ["[No page has those words.]"]),
            *(
                [f"[These pages are scans, and were not searched. Read them by page: {unread}]"]
                if scans
                else []
            ),
        ]
    )
