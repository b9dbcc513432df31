"""Which run a call stands for: a new one, or that of the call which it repeats.

Only the log is read. A call's ids follow from its words and from how often they have been said,
so copies that reach two gateways at once choose the same run, and the loop starts that once.
"""

import hashlib
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from sureloop.protocol.values import Thread
from sureloop_gateway.views.history import PAGE_BYTES
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import State
from sureloop_platform.thread.store import ThreadLog
from sureloop_platform.thread.team_entries import SubagentCalled

PREFIX = "mcp-"
WINDOW_SECONDS = 300
# Enough for a full queue, and the turn that it waits for.
RECENT_TURNS = 25


@dataclass(frozen=True)
class Call:
    user_id: str
    agent: str
    message: str
    thread_id: str | None
    key: str | None
    # Its JSON-RPC id, and its session if it has one.
    request: tuple[str | int, str | None]

    def ids(self, number: int) -> tuple[Thread, str]:
        """The thread and run for the call that says these words for that time."""
        words = digest(self.user_id, self.agent, self.message, self.thread_id, self.key)
        run_id = f"{PREFIX}{words}-{number}"
        return Thread(user_id=self.user_id, id=self.thread_id or run_id), run_id

    def message_id(self, run_id: str) -> str:
        return f"{run_id}-{digest(*self.request)}"


async def place(log: ThreadLog, call: Call) -> tuple[Thread, str, bool]:
    """The call's thread and run, and whether it is a retry."""

    async def is_used(number: int) -> bool:
        thread, run_id = call.ids(number)
        if call.thread_id:
            return await log.opening(thread, run_id) is not None
        # Even a thread that was erased keeps its head, so the numbers have no gaps.
        return (await log.head(thread)).state.head > 0

    if not (number := await _last(is_used)):
        return *call.ids(1), False
    thread, run_id = call.ids(number)
    head, opening = await log.head(thread), await log.opening(thread, run_id)
    if opening is None or isinstance(opening, e.RunRefused):
        # A refused call has not run, and may be tried again. One whose thread was deleted has.
        was_deleted = opening is None or opening.seq < head.state.epoch or head.state.deleting
        is_retry = bool(call.key and opening and was_deleted)
    elif call.key:
        is_retry = True
    else:
        _, recent = await log.newest_turns(thread, head.state.turns, RECENT_TURNS, PAGE_BYTES)
        is_retry = repeats(call, opening, head.state, recent, head.database_time)
    return *call.ids(number if is_retry else number + 1), is_retry


def repeats(call: Call, earlier: e.Entry, state: State, recent: Sequence[e.Entry], now: float) -> bool:
    """Whether a call with no key is a retry of the one with the same words that opened with `earlier`."""
    turn = next((it for it in state.unfinished if it.number == earlier.turn), None)
    own = [it for it in recent if it.turn == earlier.turn and it.seq > earlier.seq]
    # A question is for the caller, who may well answer two in a row with the same word.
    if turn and (turn is not state.turn or not turn.waiting or awaits_approval(state)):
        return True
    ends = [it for it in own if isinstance(it, e.RunEnded | e.TurnEnded)]
    if not ends or now - ends[-1].at > WINDOW_SECONDS:
        return False
    said = [it for it in recent if isinstance(it, e.UserSaid) and it.origin == "user"]
    if any(it.seq > ends[0].seq for it in said):
        return False
    latest = turn or state.last
    return (
        any(it.message_id == call.message_id(earlier.run_id) for it in said)
        or any(isinstance(it, e.PresenceChanged) and it.left for it in own)
        or any(isinstance(it, e.ApprovalAsked) and not it.question.inquiry for it in own)
        or any(isinstance(it, SubagentCalled) for it in own)
        # Of an older turn the state does not say.
        or not (latest and latest.number == earlier.turn and not latest.had_effects)
    )


def awaits_approval(state: State) -> bool:
    questions = state.turn.questions if state.turn and state.turn.waiting else ()
    return any(not it.question.inquiry for it in questions)


async def _last(is_used: Callable[[int], Awaitable[bool]]) -> int:
    """The highest number in use, or 0. It doubles and then halves, as a daily job says the same for years."""
    used, free = 0, 1
    while await is_used(free):
        used, free = free, 2 * free
    while free - used > 1:
        middle = (used + free) // 2
        used, free = (middle, free) if await is_used(middle) else (used, middle)
    return used


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]
