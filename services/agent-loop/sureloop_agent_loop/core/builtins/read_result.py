"""Shortening a long text for a prompt, and `read_result`, the tool with which the model reads the rest."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

from sureloop.protocol.text import dump_json
from sureloop.protocol.values import ToolSpec
from sureloop_agent_loop.core.prompt.tokens import end_of, estimate_tokens, start_of

# What the line that says how to read on costs.
NOTE_TOKENS = 45
_PAGE_CHARACTERS = 4000
_LONGEST_PAGE = 30_000
_MATCHES = 10
_AROUND = 150

READ_RESULT = ToolSpec(
    name="read_result",
    description="Read or search a result or message of which you were shown only a part.",
    parameters={
        "type": "object",
        "properties": {
            "call_id": {"type": "string", "maxLength": 64, "description": "As given above that part."},
            "offset": {"type": "integer", "minimum": 0, "description": "The character to start at."},
            "length": {"type": "integer", "minimum": 1, "description": "In characters, up to 30000."},
            "search": {"type": "string", "maxLength": 100, "description": "Plain text to find, in any case."},
        },
        "required": ["call_id"],
        "additionalProperties": False,
    },
    effect="read",
    approval="never",
)


@dataclass(frozen=True)
class Passage:
    """A text that a prompt may hold in part. `read_result` finds the whole by its `id`."""

    id: str
    kind: Literal["words", "result", "skill"]
    text: str
    # Of a result that is in storage, the log has only the start, which is `text`, and this end.
    stored_end: str | None = None

    @cached_property
    def tokens(self) -> int:
        rest = 0 if self.stored_end is None else NOTE_TOKENS + estimate_tokens(self.stored_end)
        return estimate_tokens(self.text) + rest

    def is_whole(self, limit: int) -> bool:
        return self.stored_end is None and self.tokens <= limit

    def within(self, limit: int, *, readable: bool) -> str:
        """The start and the end, since a log's error and a document's conclusion come last."""
        if self.is_whole(limit):
            return self.text
        room = limit - NOTE_TOKENS
        end = end_of(self.text if self.stored_end is None else self.stored_end, room // 3)
        start = start_of(self.text, room - estimate_tokens(end))
        arguments = dump_json({"call_id": self.id, "offset": len(start)})
        advice = f" For the rest, call {READ_RESULT.name} with {arguments}." if readable else ""
        return f"[Shortened.{advice}]\n{start}\n[…]\n{end}"


def page_of(text: str, offset: int = 0, length: int = _PAGE_CHARACTERS, search: str | None = None) -> str:
    offset = min(int(offset), len(text))
    if not search:
        end = min(offset + min(int(length), _LONGEST_PAGE), len(text))
        return f"[Characters {offset} to {end} of {len(text)}]\n{text[offset:end]}"
    found = list(islice(re.compile(re.escape(search), re.IGNORECASE).finditer(text, offset), _MATCHES + 1))
    lines = [
        f"[At {m.start()}] {text[max(0, m.start() - _AROUND) : m.end() + _AROUND]}" for m in found[:_MATCHES]
    ]
    more = [f"[More matches from offset {found[-1].start()}]"] if len(found) > _MATCHES else []
    return "\n".join(lines + more) or f"[No match from character {offset} on]"
