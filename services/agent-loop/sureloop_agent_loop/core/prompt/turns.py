"""A thread's log by turns. Each keeps what a prompt made of it, so that the next need not make it again."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from sureloop.protocol.record import replace
from sureloop_agent_loop.core.prompt.conversation import Piece, pieces_of
from sureloop_platform.agents.spec import Agent
from sureloop_platform.thread import branches
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.formats import READING_COST
from sureloop_platform.thread.values import Edit

# The entries of an ordinary step. After an attempt's start, they change nothing that came before them.
_ONLY_ADD = e.ModelReplied | e.CallSent | e.CallFinished | e.AttemptStarted


class _KeptPieces(NamedTuple):
    # Besides the entries, the pieces depend on nothing else.
    key: tuple[Agent | Sequence[Edit], str]
    entry_count: int
    pieces: list[Piece]


class LoggedTurn:
    """Its entries never change."""

    def __init__(self, entries: Iterable[e.Entry]) -> None:
        self.entries = tuple(entries)
        self.number = self.entries[0].turn
        self.runs = [entry for entry in self.entries if isinstance(entry, e.RunAccepted)]
        self.edits = branches.message_edits_in(self.runs)
        self.earlier_effects = [effect for run in self.runs for effect in run.earlier_effects]
        self._as_current: _KeptPieces | None = None
        self._as_earlier: _KeptPieces | None = None

    @cached_property
    def size(self) -> int:
        """About the memory that it takes, with its pieces."""
        return READING_COST * sum(len(entry.model_dump_json()) for entry in self.entries)

    def without_app_data(self) -> "LoggedTurn":
        """A client sends its tools and context with every run, and only that run's prompts need them."""
        if not any(run.tools or run.context for run in self.runs):
            return self
        return LoggedTurn(
            replace(it, tools=(), context=None) if isinstance(it, e.RunAccepted) else it
            for it in self.entries
        )

    def extended(self, new: Sequence[e.Entry]) -> "LoggedTurn":
        turn = LoggedTurn((*self.entries, *new))
        if all(isinstance(entry, _ONLY_ADD) for entry in new):
            turn._as_current = self._as_current
        return turn

    def pieces_as_current(self, agent: Agent, model: str) -> list[Piece]:
        if (kept := self._as_current) and kept.key == (agent, model):
            pieces = kept.pieces + pieces_of(self.entries[kept.entry_count :], agent, model)
        else:
            pieces = pieces_of(branches.current(self.entries), agent, model)
        if isinstance(self.entries[-1], e.AttemptStarted):
            self._as_current = _KeptPieces((agent, model), len(self.entries), pieces)
        return pieces

    def pieces_as_earlier(self, later_edits: Sequence[Edit], model: str) -> list[Piece]:
        if not (self._as_earlier and self._as_earlier.key == (later_edits, model)):
            standing = branches.current(self.entries)
            standing = [it for it in standing if all(branches.survives(it, edit) for edit in later_edits)]
            self._as_earlier = _KeptPieces(
                (later_edits, model), len(self.entries), pieces_of(standing, None, model)
            )
        return self._as_earlier.pieces


def by_turn(entries: Iterable[e.Entry]) -> list[LoggedTurn]:
    """Takes them in the order of the conversation."""
    return [LoggedTurn(group) for _, group in groupby(entries, key=lambda entry: entry.turn)]


def conversation_of(turns: Sequence[LoggedTurn], agent: Agent, model: str) -> list[Piece]:
    """The last turn is the current one."""
    *earlier, current = turns
    newest_first, edits = [current.pieces_as_current(agent, model)], current.edits
    for turn in reversed(earlier):
        newest_first.append(turn.pieces_as_earlier(edits, model))
        edits = turn.edits + edits
    return [piece for pieces in reversed(newest_first) for piece in pieces]
