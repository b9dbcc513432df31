"""`read_result`, the platform's own tool: the rest of a result that was too large for the prompt."""

import re
from itertools import islice

from sureloop.facts import ToolSpec
from sureloop.text import dump_json

# No team's toolset can have this name.
PLATFORM = "_platform"
_PAGE_CHARACTERS = 4000
_MATCHES = 10
_AROUND = 150

READ_RESULT = ToolSpec(
    name="read_result",
    description="Read on in a tool result of which you saw only the start, or search it.",
    parameters={
        "type": "object",
        "properties": {
            "call_id": {
                "type": "string",
                "maxLength": 64,
                "description": "As given at the top of the result.",
            },
            "offset": {"type": "integer", "minimum": 0, "description": "The character to start at."},
            "search": {"type": "string", "maxLength": 100, "description": "Plain text to find, in any case."},
        },
        "required": ["call_id"],
        "additionalProperties": False,
    },
    effect="read",
    approval="never",
)


def how_to_read_on(call_id: str, shown: str, size: int) -> str:
    arguments = dump_json({"call_id": call_id, "offset": len(shown)})
    return f"[Below is the start of {size} bytes. For more, call {READ_RESULT.name} with {arguments}.]"


def page_of(text: str, offset: int, search: str | None) -> str:
    offset = min(offset, len(text))
    if not search:
        end = min(offset + _PAGE_CHARACTERS, len(text))
        return f"[Characters {offset} to {end} of {len(text)}]\n{text[offset:end]}"
    found = list(islice(re.compile(re.escape(search), re.IGNORECASE).finditer(text, offset), _MATCHES + 1))
    lines = [
        f"[At {m.start()}] {text[max(0, m.start() - _AROUND) : m.end() + _AROUND]}" for m in found[:_MATCHES]
    ]
    more = [f"[More matches from offset {found[-1].start()}]"] if len(found) > _MATCHES else []
    return "\n".join(lines + more) or f"[No match from character {offset} on]"
