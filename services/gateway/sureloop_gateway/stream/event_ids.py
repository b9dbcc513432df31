"""An event's id holds all that another gateway needs to go on from that event."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

_FORM = re.compile(r"([1-9]\d{0,8})\.(\d{1,2})\.(\d{1,9})(?:r(\d{1,9}))?(d?)")


class Part:
    """The order of the events that one entry can give. Not an enum, whose members are slow to look up."""

    ATTACHED = 0
    STEP = 1
    REASONING_START = 2
    REASONING = 3
    REASONING_END = 4
    TEXT_START = 5
    TEXT = 6
    TEXT_END = 7
    CALLS = 8
    SNAPSHOT = 9
    RUN = 10


class Position(NamedTuple):
    seq: int
    part: int = 0
    offset: int = 0


@dataclass(frozen=True)
class EventId:
    position: Position
    # How many characters of this attempt's reasoning the client has, if it has a message for it.
    reasoned: int | None = None
    # The client's transcript may differ from the log's, so it gets a snapshot before the run ends.
    drifted: bool = False

    def __str__(self) -> str:
        seq, part, offset = self.position
        reasoned = "" if self.reasoned is None else f"r{self.reasoned}"
        return f"{seq}.{part}.{offset}{reasoned}{'d' if self.drifted else ''}"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if not (match := _FORM.fullmatch(text.strip())):
            return None
        *position, reasoned, drifted = match.groups()
        return cls(Position(*map(int, position)), int(reasoned) if reasoned else None, bool(drifted))
