"""What every wire format needs in order to write a `Reply`."""

import json
import re
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Literal
from uuid import uuid4

from sureloop.testing._request import Json
from sureloop.testing._steps import Call, Hold, Reply, Thought

_WORD = re.compile(r"\s*\S+\s*|\s+")
_CHARACTERS_PER_TOKEN = 4


@dataclass
class Prose:
    """Neighbouring strings or thoughts, which a provider sends as one block."""

    kind: Literal["text", "thought"]
    pieces: list[str | Hold] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(piece for piece in self.pieces if isinstance(piece, str))


def blocks(reply: Reply) -> list[Prose | Call | Hold]:
    found: list[Prose | Call | Hold] = []
    holds: list[Hold] = []
    for part in reply.parts:
        if isinstance(part, Hold):
            holds.append(part)
            continue
        last = found[-1] if found else None
        if isinstance(part, Call):
            found += [*holds, part]
        else:
            prose = Prose("text") if isinstance(part, str) else Prose("thought")
            prose.pieces += _WORD.findall(part if isinstance(part, str) else part.text)
            if isinstance(last, Prose) and last.kind == prose.kind:
                last.pieces += [*holds, *prose.pieces]
            else:
                found += [*holds, prose]
        holds = []
    return [*found, *holds]


def arguments_of(call: Call) -> str:
    return call.arguments if isinstance(call.arguments, str) else json.dumps(dict(call.arguments))


def object_of(call: Call) -> Json | None:
    """The arguments for a format that sends them parsed, or None if they are no JSON object."""
    try:
        parsed = json.loads(arguments_of(call) or "{}")
    except ValueError:
        return None
    return parsed if isinstance(parsed, dict) else None


def fragments(call: Call) -> list[str]:
    # Short enough to split keys and escapes, but a huge call still takes few chunks.
    text = arguments_of(call)
    size = max(7, len(text) // 32)
    return [text[start : start + size] for start in range(0, len(text), size)]


def new_id(prefix: str, length: int = 24) -> str:
    return prefix + uuid4().hex[:length]


def id_of(call: Call, prefix: str, length: int = 24) -> str:
    return new_id(prefix, length) if call.id is None else call.id


@dataclass(frozen=True)
class Usage:
    """`input` includes the cached tokens, and `output` includes the reasoning."""

    input: int
    output: int
    reasoning: int
    cache_read: int
    cache_write: int


def usage_of(reply: Reply, chat: Json, cache_shares: tuple[float, float]) -> Usage | None:
    if reply.usage is None:
        return None
    read, written = _estimate(reply, chat) if isinstance(reply.usage, EllipsisType) else reply.usage
    thought = sum(len(part.text) for part in reply.parts if isinstance(part, Thought))
    reasoning = min(written, thought // _CHARACTERS_PER_TOKEN)
    return Usage(read, written, reasoning, int(read * cache_shares[0]), int(read * cache_shares[1]))


def _estimate(reply: Reply, chat: Json) -> tuple[int, int]:
    read = len(json.dumps([chat["messages"], chat.get("tools")], ensure_ascii=False))
    written = 0
    for part in reply.parts:
        if isinstance(part, Call):
            written += len(part.name) + len(arguments_of(part))
        elif not isinstance(part, Hold):
            written += len(part if isinstance(part, str) else part.text)
    return 1 + read // _CHARACTERS_PER_TOKEN, 1 + written // _CHARACTERS_PER_TOKEN
