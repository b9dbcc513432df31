"""What this worker remembers of its threads, to spare reading them again.

It may be stale. That is harmless, because an append names the head that it follows, and then fails.
"""

from collections import OrderedDict
from dataclasses import dataclass

from sureloop.protocol.values import Thread
from sureloop_agent_loop.core.prompt.turns import LoggedTurn, by_turn
from sureloop_platform.key_timers import KeyTimers
from sureloop_platform.thread.entries import Entry, RunAccepted
from sureloop_platform.thread.formats import READING_COST
from sureloop_platform.thread.state import State
from sureloop_platform.thread.store import ThreadLog

_RUNNING_THREADS = 2000
# The memory for threads that wait for their user. It holds about a hundred of 24,000 tokens.
_RESTING_BYTES = 128 * 1024 * 1024
# Another worker may have ended the thread, and deleted it.
_SECONDS = 600


@dataclass
class _Remembered:
    state: State
    # The turns in the prompt's window by their numbers, once they have been read.
    turns: dict[int, LoggedTurn] | None
    size: int = 0


class ThreadCache:
    def __init__(self, log: ThreadLog) -> None:
        self._log = log
        self._running: OrderedDict[str, _Remembered] = OrderedDict()
        self._resting: OrderedDict[str, _Remembered] = OrderedDict()
        self._resting_bytes = 0
        self._expiry = KeyTimers(_SECONDS, self._remove)

    def state_of(self, thread: Thread) -> State | None:
        """Only while it runs. After a database's failover, an old state's `head` may name another log."""
        return found.state if (found := self._running.get(thread.key)) else None

    def forget_if_stale(self, thread: Thread, stored: State) -> None:
        if (found := self._find(thread)) and found.state != stored:
            self._expiry.drop(thread.key)

    def appended(self, thread: Thread, before: State, new: list[Entry], after: State) -> None:
        old = self._find(thread)
        self._expiry.drop(thread.key)
        if after.deleting:
            return
        turns: dict[int, LoggedTurn] | None = {} if before.head == 0 else None
        if old and old.state.head == before.head:
            turns = old.turns
        turns = None if turns is None else _extended(turns, before, new, after)
        if _is_running(after):
            self._running[thread.key] = _Remembered(after, turns)
        # A single turn is read as quickly as it is kept, and many threads never have a second.
        elif turns and len(turns) > 1 and not thread.is_hidden:
            turns = {number: turn.without_app_data() for number, turn in turns.items()}
            size = READING_COST * len(after.model_dump_json()) + sum(turn.size for turn in turns.values())
            if size > _RESTING_BYTES // 10:
                return
            self._resting[thread.key] = _Remembered(after, turns, size)
            self._resting_bytes += size
        else:
            return
        self._expiry.renew(thread.key)
        if len(self._running) > _RUNNING_THREADS:
            self._expiry.drop(next(iter(self._running)))
        while self._resting_bytes > _RESTING_BYTES:
            self._expiry.drop(next(iter(self._resting)))

    async def window(self, thread: Thread, state: State) -> list[LoggedTurn]:
        """The turns that its prompt may hold, as they were at the state's head."""
        known = self._running.get(thread.key)
        known = known if known and known.state.head == state.head else None
        turns = known.turns if known else None
        if turns is None:
            read = await self._log.turns(thread, state.window.first_turn, state.turns, state.current.run_id)
            turns = {turn.number: turn for turn in by_turn(it for it in read if it.seq <= state.head)}
            if known:
                known.turns = turns
        current = state.current.number
        return [turns[number] for number in sorted(turns) if number <= current]

    def _find(self, thread: Thread) -> _Remembered | None:
        return self._running.get(thread.key) or self._resting.get(thread.key)

    def _remove(self, key: str) -> None:
        self._resting_bytes -= (self._running.pop(key, None) or self._resting.pop(key)).size


def _is_running(state: State) -> bool:
    return state.turn is not None and not state.turn.waiting


def _extended(
    turns: dict[int, LoggedTurn], before: State, new: list[Entry], after: State
) -> dict[int, LoggedTurn] | None:
    """None if the window has moved back, or if they may lack the running run's tools and context."""
    first, run_id = after.window.first_turn, after.latest_run_id
    is_new = any(isinstance(it, RunAccepted) and it.run_id == run_id for it in new)
    goes_on = _is_running(before) and run_id == before.latest_run_id
    if first < before.window.first_turn or (_is_running(after) and not (is_new or goes_on)):
        return None
    turns = {number: turn for number, turn in turns.items() if number >= first}
    for number in {entry.turn for entry in new if entry.turn >= first}:
        added = [entry for entry in new if entry.turn == number]
        turns[number] = turns[number].extended(added) if number in turns else LoggedTurn(added)
    return turns
