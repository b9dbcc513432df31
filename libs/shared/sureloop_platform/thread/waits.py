"""Everything that a thread is waiting for. It is a view of the state, and is not stored.

Due times, resending, expiry and the on-call commands all follow from this one list.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from sureloop_platform.thread import state as s
from sureloop_platform.thread.team_state import Delegated

RESEND_SECONDS = 3
# How long a stopped turn waits for runners to say what became of their calls.
CANCEL_SECONDS = 5
DISCARD_SECONDS = 60


@dataclass(frozen=True)
class _Wait:
    # For people, as in `tool shop.refund`.
    label: str
    expires_at: float
    # How often its message is sent again. None if nothing is sent.
    resend_seconds: ClassVar[float | None] = None
    # Whether the run ends meanwhile, since it is a later request that brings the answer.
    ends_run: ClassVar[bool] = False
    # If not, it is on a service, whose answer may only be unread after an outage.
    on_client: ClassVar[bool] = False


@dataclass(frozen=True)
class OnRunner(_Wait):
    call: s.OpenCall
    sent: s.Sent
    # The runner is now owed a cancel, and not the call.
    cancelled: bool
    resend_seconds = RESEND_SECONDS


@dataclass(frozen=True)
class OnUser(_Wait):
    call: s.OpenCall
    ends_run = on_client = True


@dataclass(frozen=True)
class OnFrontend(_Wait):
    call: s.OpenCall
    ends_run = on_client = True


@dataclass(frozen=True)
class OnApprover(_Wait):
    """Its call is pending, so no turn is held up."""

    call: s.OpenCall
    on_client = True


@dataclass(frozen=True)
class OnCallback(_Wait):
    call: s.OpenCall


@dataclass(frozen=True)
class OnChild(_Wait):
    """It has no deadline of its own, since every wait of the child's has one.

    Giving up would leave the child running. The child reads from its parent's state what it is to do.
    """

    call_id: str
    # What of that state concerns it, so that it is told at once of a change.
    concerns: tuple[object, ...] = ()
    resend_seconds = RESEND_SECONDS


@dataclass(frozen=True)
class OnPendingChild(OnChild):
    """It may take days. The child tells of its news, so this only makes up for a word that was lost."""

    resend_seconds = 30


@dataclass(frozen=True)
class OnStaff(_Wait):
    on_client = True


@dataclass(frozen=True)
class OnSpeech(_Wait):
    clip: s.Clip
    resend_seconds = RESEND_SECONDS


@dataclass(frozen=True)
class OnSummary(_Wait):
    """The worker that claimed it is calling a model. No turn is held up."""

    summary_id: str


@dataclass(frozen=True)
class OnErasure(_Wait):
    """It is tried until it succeeds, and holds up no turn."""

    epoch: int
    # If not, it is this epoch's files that are to be erased.
    of_log: bool
    resend_seconds = 5


@dataclass(frozen=True)
class OnDiscard(_Wait):
    """A throwaway thread is kept just long enough for its stream to be read."""


Wait = (
    OnRunner
    | OnUser
    | OnFrontend
    | OnApprover
    | OnCallback
    | OnChild
    | OnStaff
    | OnSpeech
    | OnSummary
    | OnErasure
    | OnDiscard
)


def waits(state: s.State) -> list[Wait]:
    found = list(waits_of_turn(state.turn)) if state.turn else []
    found += waits_of_pending(state)
    if state.staff:
        found.append(OnStaff("staff", state.staff.expires_at))
    if begun := state.summarising:
        found.append(OnSummary("summary", begun.expires_at, begun.id))
    if state.deleting and state.is_idle:
        found.append(OnErasure("erasure", math.inf, state.epoch, of_log=True))
    elif state.unerased:
        found.append(OnErasure("erasure", math.inf, state.unerased[0], of_log=False))
    elif state.over_at and not state.deleting:
        found.append(OnDiscard("discarding", state.over_at + DISCARD_SECONDS))
    return found


def waits_of_turn(turn: s.Turn) -> Iterator[Wait]:
    if deadline := turn.speech.deadline:
        yield from (OnSpeech("transcript", deadline, clip) for clip in turn.speech.clips)
    for call in (*turn.calls, *turn.hooks):
        match phase := call.phase:
            case s.Sent():
                deadline = min(phase.deadline, turn.stop_at + CANCEL_SECONDS) if turn.stop else phase.deadline
                yield OnRunner(f"tool {phase.toolset}.{call.name}", deadline, call, phase, bool(turn.stop))
            case s.Asked():
                what = "answer for" if phase.question.inquiry else "approval of"
                yield OnUser(f"{what} {call.name}", phase.expires_at, call)
            case s.WithFrontend():
                yield OnFrontend(f"frontend tool {call.name}", phase.expires_at, call)
            case Delegated(status="asking") if not turn.stop:
                for it in phase.questions:
                    what = "answer for" if it.question.inquiry else "approval of"
                    yield OnUser(f"{what} {it.path[-1].name}'s {it.tool}", it.expires_at, call)
            case Delegated():
                concerns = turn.stop, turn.client_left, phase.answers
                yield OnChild(f"agent {call.name}", math.inf, call.id, concerns)
            case s.Written() | s.Queued() | s.AwaitsCallback():
                pass


def waits_of_pending(state: s.State) -> Iterator[Wait]:
    for call in (pending.call for pending in state.pending):
        if isinstance(phase := call.phase, s.Sent):
            yield OnRunner(f"tool {phase.toolset}.{call.name}", phase.deadline, call, phase, state.is_closing)
        elif isinstance(phase, s.Asked):
            yield OnApprover(f"approval of {call.name} by {phase.question.approver}", phase.expires_at, call)
        elif isinstance(phase, s.AwaitsCallback):
            yield OnCallback(f"callback of {call.name}", phase.expires_at, call)
        elif isinstance(phase, Delegated):
            yield OnPendingChild(f"agent {call.name}", math.inf, call.id)
    for it in state.dismissing:
        yield OnChild(f"stop of agent {it.child.name}", math.inf, it.child.id)


def holds_run(turn: s.Turn) -> bool:
    """Whether the run must stay open for an answer."""
    return any(not wait.ends_run for wait in waits_of_turn(turn))


def due_at(state: s.State, now: float, lease_until: float) -> float | None:
    """When a sweeper should look at the thread, unless something happens to it first."""
    turn = state.turn
    if turn and turn.attempt:
        return lease_until
    is_running = turn is not None and not turn.waiting
    # A question cannot expire until its run has ended.
    times = [_next_look(wait, now) for wait in waits(state) if not (wait.ends_run and is_running)]
    if turn and is_running and not (holds_run(turn) or state.dismissing):
        times.append(max(now, turn.retry.not_before))
    if turn and is_running and not turn.stop:
        times.append(now + max(0, turn.seconds_left_at(now)))
    return min(times, default=None)


def _next_look(wait: Wait, now: float) -> float:
    # A deadline is not enforced just after an outage. It is looked at again soon, but not in a tight loop.
    if wait.expires_at <= now and not wait.on_client:
        return now + 1
    return min(now + (wait.resend_seconds or math.inf), wait.expires_at)
