"""The entries about work that is handed to a sub-agent, to another agent, or to staff."""

from typing import Any, Literal

from sureloop.protocol.values import Outcome
from sureloop_platform.thread.logged import Logged, result_id
from sureloop_platform.thread.values import (
    AnswersForChild,
    Budget,
    ChildStatus,
    Effected,
    OpenQuestion,
    Subagent,
    ToolCall,
    Usage,
)


class ChildStarted(Logged):
    kind: Literal["child_started"] = "child_started"
    child: Subagent
    agent_version: str
    budget: Budget
    # Whether the thread was tainted when the model wrote the task.
    tainted: bool


class ChildReported(Logged):
    """How the child's log stands at its entry `through`. What it spent and did is since the last of these."""

    kind: Literal["child_reported"] = "child_reported"
    call_id: str
    through: int
    status: ChildStatus
    taints: bool = False
    spent: Budget
    usage: tuple[Usage, ...] = ()
    effects: tuple[Effected, ...] = ()
    # The tools with effects that failed, and that it did not try again.
    failed: tuple[str, ...] = ()
    # These two are for `asking`.
    questions: tuple[OpenQuestion, ...] = ()
    paused_seq: int = 0
    # The first of its pending calls, as clients are shown it, and the effect keys of them all.
    pending: dict[str, Any] | None = None
    pending_keys: tuple[str, ...] = ()


class ChildAnswered(Logged):
    kind: Literal["child_answered"] = "child_answered"
    child: Subagent
    answers: AnswersForChild
    # As for `CallSent`.
    extra_seconds: float = 0


class Dismissed(Logged):
    """In a child's log: its parent no longer waits for it, so it begins nothing more."""

    kind: Literal["dismissed"] = "dismissed"


class _OfSubagent(Logged):
    """What a client is shown of a sub-agent. It is in the root's log, so a stream follows only that."""

    # From this thread's own child down to the one that is meant.
    path: tuple[Subagent, ...]


class SubagentBegan(_OfSubagent):
    kind: Literal["subagent_began"] = "subagent_began"


class SubagentEnded(_OfSubagent):
    kind: Literal["subagent_ended"] = "subagent_ended"
    error: str | None = None


class SubagentCalled(_OfSubagent):
    """Only the calls that the user is asked about are shown."""

    kind: Literal["subagent_called"] = "subagent_called"
    call: ToolCall


class SubagentGotResult(_OfSubagent):
    kind: Literal["subagent_got_result"] = "subagent_got_result"
    call_id: str
    outcome: Outcome
    edited_arguments: str | None = None

    @property
    def message_id(self) -> str:
        return result_id(self.call_id)


class HandedOff(Logged):
    kind: Literal["handed_off"] = "handed_off"
    agent: str
    agent_version: str


class HandedToStaff(Logged):
    kind: Literal["handed_to_staff"] = "handed_to_staff"
    handover_id: str
    reason: str
    seconds: float


class StaffSaid(Logged):
    """It has a turn of its own. Which member of staff it was is only in the audit."""

    kind: Literal["staff_said"] = "staff_said"
    message_id: str
    # Unless it is a reply, these are the platform's words, and the thread is its agent's again.
    text: str
    what: Literal["reply", "release", "expiry"]
    # The model is to take up what the platform brought meanwhile, such as a reminder.
    resumes: bool = False


OfSubagent = SubagentBegan | SubagentEnded | SubagentCalled | SubagentGotResult
TeamEntry = (
    ChildStarted
    | ChildReported
    | ChildAnswered
    | Dismissed
    | OfSubagent
    | HandedOff
    | HandedToStaff
    | StaffSaid
)
