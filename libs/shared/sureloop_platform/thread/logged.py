"""What every entry has."""

from typing import Literal

from sureloop.protocol.record import Record


class Logged(Record):
    v: Literal[1] = 1
    seq: int = 0
    at: float = 0
    turn: int = 0
    run_id: str = ""


def result_id(call_id: str) -> str:
    return f"{call_id}-result"
