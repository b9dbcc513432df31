"""Fitting a conversation into the tokens that a prompt has left for it.

Nothing changes until they are exceeded. Then the window moves well inside them, so that the prompt's
prefix holds still for many calls afterwards. A turn that begins with room to spare moves it back.
"""

from collections.abc import Sequence
from typing import Any

from sureloop_agent_loop.core.builtins.read_result import NOTE_TOKENS, Passage
from sureloop_agent_loop.core.prompt.conversation import Piece
from sureloop_agent_loop.core.prompt.files import picture_sizes, text_tokens
from sureloop_platform.thread.state import Turn
from sureloop_platform.thread.values import Window

# Shares of the room.
_REFILL_TO = 0.75
_MOVE_BACK_BELOW = 0.5
_FOR_EARLIER_TURNS = 0.25
_SUMMARISE_ABOVE = 0.7
_SUMMARISE_TO = 0.35
_WORTH_A_SUMMARY = 0.15

# How many turns one move back may restore. It bounds what a turn reads.
_TURNS_BACK = 50
SHORTEST = NOTE_TOKENS + 60
_WHEN_OLD = {"result": SHORTEST, "words": 500}
_LABEL_TOKENS = 30
_PIXELS_PER_TOKEN = 750


def oldest_turn_to_restore(window: Window) -> int:
    return max(window.oldest_turn, window.first_turn - _TURNS_BACK)


class Fit:
    """Which pieces a prompt holds, and how much of each. A call is never parted from its result."""

    def __init__(self, pieces: Sequence[Piece], window: Window, turn: Turn, room: int) -> None:
        self.window = window
        self._all = pieces
        self._turn = turn.number
        self._room = room
        # Limits for this prompt alone, by kind of passage.
        self._squeezed: dict[str, int] = {}
        self._tokens: int | None = None
        self.moved_back = turn.steps == 0 and window.is_trimmed and self.tokens < room * _MOVE_BACK_BELOW
        if self.moved_back:
            self._move_back()
        if self.tokens <= room:
            return
        self._shorten_old_passages()
        self._drop_old_turns()
        if self.tokens > room:
            self._drop_old_steps()
        for kinds in (("result", "words"), ("skill",)):
            if self.tokens > room:
                self._squeeze(kinds)

    @property
    def pieces(self) -> list[Piece]:
        return [piece for piece in self._all if self._holds(piece)]

    @property
    def tokens(self) -> int:
        if self._tokens is None:
            self._tokens = sum(map(self._size, self.pieces))
        return self._tokens

    @property
    def leaving_turn(self) -> int:
        """The last turn to summarise now, so that none has to leave before its summary is there. Or 0."""
        total, leaving = self.tokens, self.window.first_turn - 1 if self.window.dropped_from else 0
        if total <= self._room * _SUMMARISE_ABOVE:
            return leaving
        freed, last = 0, leaving
        for piece in self.pieces:
            if piece.turn == self._turn or (
                piece.turn > last and total - freed <= self._room * _SUMMARISE_TO
            ):
                break
            freed, last = freed + self._size(piece), piece.turn
        return last if freed >= self._room * _WORTH_A_SUMMARY else leaving

    def is_whole(self, piece: Piece) -> bool:
        if self._is_unlimited(piece):
            return all(passage.stored_end is None for passage in piece.passages)
        return all(passage.is_whole(self.limit(piece, passage)) for passage in piece.passages)

    def limit(self, piece: Piece, passage: Passage) -> int:
        # One huge passage must not push the whole conversation out.
        fits = passage.tokens <= self._room * (1 - _FOR_EARLIER_TURNS)
        limit = passage.tokens if fits else self._room // 2
        is_request = piece.asked and piece.turn == self._turn
        if piece.seq <= self.window.shorten_through and not is_request:
            limit = min(limit, _WHEN_OLD.get(passage.kind, limit))
        return max(SHORTEST, min(limit, self._squeezed.get(passage.kind, limit)))

    def _holds(self, piece: Piece) -> bool:
        return piece.turn >= self.window.first_turn and (
            piece.seq >= self.window.drop_before or not piece.steps or _has_skill(piece)
        )

    def _size(self, piece: Piece) -> int:
        fixed = piece.fixed_tokens + (_file_tokens(piece) if piece.files else 0)
        if self._is_unlimited(piece):
            return fixed + piece.passage_tokens
        return fixed + sum(min(passage.tokens, self.limit(piece, passage)) for passage in piece.passages)

    def _is_unlimited(self, piece: Piece) -> bool:
        """As most are. It spares looking at each of their passages."""
        is_small = piece.passage_tokens <= self._room * (1 - _FOR_EARLIER_TURNS)
        return is_small and piece.seq > self.window.shorten_through and not self._squeezed

    def _move(self, **changes: Any) -> None:
        self.window, self._tokens = self.window.model_copy(update=changes), None

    def _move_back(self) -> None:
        dropped_from = self.window.dropped_from
        first = self.window.first_turn if dropped_from is None else max(dropped_from, self._all[0].turn)
        self._move(
            first_turn=first,
            dropped_from=None if first == dropped_from else dropped_from,
            shorten_through=0,
            drop_before=0,
        )

    def _shorten_old_passages(self) -> None:
        total, replies = self.tokens, self._replies()
        for piece in self.pieces:
            is_old = piece.turn < self._turn or (replies and piece.seq < replies[-1])
            if total > self._room * _REFILL_TO and is_old and piece.seq > self.window.shorten_through:
                total -= self._size(piece)
                self._move(shorten_through=piece.seq)
                total += self._size(piece)

    def _drop_old_turns(self) -> None:
        """Earlier turns keep a share, however much the current one holds."""
        total, earlier = self.tokens, [piece for piece in self.pieces if piece.turn < self._turn]
        share = sum(self._size(piece) for piece in earlier if not _has_skill(piece))
        for piece in earlier:
            if piece.turn >= self.window.first_turn:
                if total <= self._room * _REFILL_TO or share <= self._room * _FOR_EARLIER_TURNS:
                    return
                self._move(first_turn=piece.turn + 1, dropped_from=self.window.oldest_turn)
            total -= self._size(piece)
            share -= 0 if _has_skill(piece) else self._size(piece)

    def _drop_old_steps(self) -> None:
        """A long turn gives up its first calls, unless only its latest results are too large."""
        replies = self._replies()
        steps = [p for p in self.pieces if p.steps and not _has_skill(p) and p.seq not in replies[-1:]]
        total, share = self.tokens, sum(map(self._size, steps))
        for piece in steps:
            if total <= self._room * _REFILL_TO or share <= self._room * _FOR_EARLIER_TURNS:
                return
            self._move(drop_before=piece.seq + 1)
            total, share = total - self._size(piece), share - self._size(piece)

    def _squeeze(self, kinds: tuple[str, ...]) -> None:
        """Cut the longest passages of these kinds to one length, the greatest at which all fits."""
        lengths = sorted(
            min(passage.tokens, self.limit(piece, passage))
            for piece in self.pieces
            for passage in piece.passages
            if passage.kind in kinds
        )
        room = self._room - (self.tokens - sum(lengths))
        for index, length in enumerate(lengths):
            if length > (share := room // (len(lengths) - index)):
                self._squeezed |= dict.fromkeys(kinds, share)
                self._tokens = None
                return
            room -= length

    def _replies(self) -> list[int]:
        return [piece.seq for piece in self._all if piece.turn == self._turn and piece.role == "assistant"]


def _has_skill(piece: Piece) -> bool:
    return any(step.result.kind == "skill" for step in piece.steps)


def _file_tokens(piece: Piece) -> int:
    pixels = sum(width * height for file in piece.images for width, height in picture_sizes(file))
    return (
        sum(_LABEL_TOKENS * (2 if file.document else 1) for file in piece.files)
        + sum(map(text_tokens, piece.documents))
        + pixels // _PIXELS_PER_TOKEN
    )
