"""A server may ask the user something during a call. It is declined, and the model is told."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from sureloop.protocol.text import shorten

_WHY = "That was declined, because a tool cannot put questions to the user."


@dataclass(eq=False)
class Call:
    # For the model, if the server asked something.
    note: str = ""
    # Whether the question is known to have been this call's.
    declined: bool = False


_current: ContextVar[Call] = ContextVar("mcp_call")


class Calls:
    """The calls that one server is working on."""

    def __init__(self) -> None:
        self.running: set[Call] = set()

    @contextmanager
    def one(self) -> Iterator[Call]:
        self.running.add(call := Call())
        token = _current.set(call)
        try:
            yield call
        finally:
            _current.reset(token)
            self.running.remove(call)

    def note_declined(self, question: str) -> None:
        """Before protocol 2026-07-28, a question does not say which call it belongs to."""
        suspects = [own] if (own := _current.get(None)) else list(self.running)
        for call in suspects:
            if len(suspects) == 1:
                call.note = f'[The server asked: "{shorten(question, 500)}" {_WHY}]'
                call.declined = True
            elif not call.declined:
                # The question may be about another user's call, so its words are left out.
                call.note = f"[The server asked a question during this call or another. {_WHY}]"
