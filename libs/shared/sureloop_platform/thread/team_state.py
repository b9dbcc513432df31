"""The parts of a state that follow work which was handed to a sub-agent, to another agent, or to staff."""

from typing import Any, Literal

from sureloop.protocol.record import Record
from sureloop.protocol.values import Caller
from sureloop_platform.thread.values import (
    AnswersForChild,
    Budget,
    ChildStatus,
    Effected,
    OpenQuestion,
    Subagent,
)


class Delegated(Record):
    """The phase of a call that a child thread is working on."""

    kind: Literal["delegated"] = "delegated"
    child: Subagent
    agent_version: str
    # What it has yet to spend.
    budget: Budget
    tainted: bool
    # The entry of its log as of which the rest is known.
    seen: int = 0
    status: ChildStatus = "running"
    questions: tuple[OpenQuestion, ...] = ()
    paused_seq: int = 0
    answers: AnswersForChild | None = None
    # By id, whose each call is that clients have been shown without its result.
    shown: dict[str, tuple[Subagent, ...]] = {}
    effects: tuple[Effected, ...] = ()
    pending: dict[str, Any] | None = None
    # Of every call of its that has been pending, since `effects` has them only once it rests.
    pending_keys: tuple[str, ...] = ()


class Handoff(Record):
    turn: int
    source: str
    target: str


class WithStaff(Record):
    id: str
    reason: str
    handed_at: float
    # How long staff may be silent.
    seconds: float
    expires_at: float
    # The user has had the last word.
    awaits_reply: bool = True
    # The platform has opened a turn meanwhile, which no model has answered.
    missed: bool = False
    # Of the latest such turn, or else of the one that handed the thread over.
    agent: str
    agent_version: str
    caller: Caller
