"""Everything that travels on the bus. Commands are imperative; events are in the past tense.

A field may be added, with a default. Any other change needs a new `kind` or a new `v`.
"""

from typing import Annotated, Any, Literal

from pydantic import Field

from sureloop.protocol.failures import SpeechCode
from sureloop.protocol.record import Record
from sureloop.protocol.values import (
    Answer,
    Audio,
    Caller,
    CleanText,
    Effect,
    FileRef,
    FrontendTool,
    OnDisconnect,
    Outcome,
    Thread,
    ToolSpec,
    UserAnswer,
)

MAX_EVENT_BYTES = 512 * 1024


class Event(Record):
    v: Literal[1] = 1
    traceparent: str | None = None


class UserMessage(Record):
    id: str
    text: str
    files: tuple[FileRef, ...] = ()
    audio: Audio | None = None


class Decision(Record):
    call_id: str
    approved: bool
    # Which of the call's questions it answers, as `Asked.number` counts them.
    question: int = 0
    edited_arguments: dict[str, Any] | None = None
    reason: str | None = None
    # The person wants to see what their edit would do before it runs.
    review: bool = False
    # For a question that is an `Inquiry`.
    answer: str | None = None


class FrontendResult(Record):
    call_id: str
    message_id: str
    content: str
    error: str | None = None
    stored: FileRef | None = None
    end: str = ""


class StartRun(Event):
    kind: Literal["start_run"] = "start_run"
    thread: Thread
    run_id: str
    agent: str
    caller: Caller
    # By the database's clock. After this the request is dropped, so a 503 is final.
    accept_by: float
    # How often the user had been erased when this was admitted. After another time it is dropped.
    erasures: int | None = None
    # The log's head when the request was made. A message cannot deny what was asked after it was sent.
    seen_head: int = 0
    messages: tuple[UserMessage, ...] = ()
    # The stored message that the request ended with, if it brought no new one.
    repeats: str | None = None
    # The stored message that the new one is an edit of.
    replaces: str | None = None
    decisions: tuple[Decision, ...] = ()
    results: tuple[FrontendResult, ...] = ()
    tools: tuple[FrontendTool, ...] = ()
    context: str | None = None
    on_disconnect: OnDisconnect = "continue"

    @property
    def answers(self) -> tuple[Decision | FrontendResult, ...]:
        return (*self.decisions, *self.results)


class OpenRun(Event):
    """A run that no client has asked for. Its id follows from its cause, so a repeat starts nothing."""

    kind: Literal["open_run"] = "open_run"
    thread: Thread
    run_id: str
    origin: Literal["schedule", "trigger"]
    agent: str
    caller: Caller
    text: str
    # Outside content, which follows the text.
    payload: str | None = None
    # These two are as for `StartRun`.
    accept_by: float
    erasures: int | None = None
    # Which of the conversations that have had this id is meant. None means whichever it is now.
    epoch: int | None = None
    # What the ids of its like begin with, if it comes again and again, and so may be skipped.
    series: str | None = None
    # It is the model that began it.
    chained: bool = False


class TakeRecord(Event):
    """A record of a trigger's topic. It travels only when its dead letter is replayed."""

    kind: Literal["take_record"] = "take_record"
    trigger: str
    # Its topic, partition, offset and time.
    record_id: str
    value_base64: str


class CallBack(Event):
    """The result of a deferred call, as it came to the call's own address."""

    kind: Literal["call_back"] = "call_back"
    thread: Thread
    call_id: str
    outcome: Outcome


class DecideApproval(Event):
    """An approver's decision on a pending call, or its requester's withdrawal."""

    kind: Literal["decide_approval"] = "decide_approval"
    thread: Thread
    # It tells the gateway whose decision was the first.
    id: str
    decision: Decision
    # How often the call had been approved. A repeat must not decide a question that has been opened again.
    approvals: int
    by: str
    scopes: tuple[str, ...]
    # As for `StartRun`.
    accept_by: float
    erasures: int | None = None


class WriteAsStaff(Event):
    """A reply in a thread that was handed to staff. With no text, the thread is handed back."""

    kind: Literal["write_as_staff"] = "write_as_staff"
    thread: Thread
    handover_id: str
    run_id: str
    text: str | None
    # As for `StartRun`.
    accept_by: float


class CancelRun(Event):
    kind: Literal["cancel_run"] = "cancel_run"
    thread: Thread
    run_id: str
    # The user only spoke over the answer, which must drop no approval and cut off no effect.
    gently: bool = False


class ClientMoved(Event):
    """A client closed a run's stream before its end, or attached to it."""

    kind: Literal["client_moved"] = "client_moved"
    thread: Thread
    run_id: str
    left: bool
    # It did not begin the run.
    only_watches: bool = False


class DeleteThread(Event):
    kind: Literal["delete_thread"] = "delete_thread"
    thread: Thread
    # Which of the conversations that have had this id is meant.
    epoch: int
    # If set, a thread whose log has grown past this is kept.
    head: int | None = None


class CallDirectly(Event):
    """A read without a model or a log. It is sent again until it is answered, through the live stream."""

    kind: Literal["call_directly"] = "call_directly"
    thread: Thread
    call_id: str
    toolset: str
    tool: str
    arguments: str
    caller: Caller
    requested_at: float
    deadline: float


class StorageAccess(Record):
    url: str
    token: str = Field(repr=False)
    inline_bytes: int


class Approval(Record):
    """What a person agreed to."""

    # A call is approved again after a refused edit, or after its question has changed.
    number: int = 1
    # The `identity` of the question that they were shown.
    question: str
    edited: bool = False
    # The arguments that they were shown, if they edited them and both fit in an event.
    unedited_arguments: str | None = None
    # The approver's user id and scopes. None if it was the thread's own user who approved.
    by: str | None = None
    scopes: tuple[str, ...] = ()


class RunCall(Event):
    kind: Literal["run_call"] = "run_call"
    thread: Thread
    call_id: str
    tool: str
    effect: Effect
    arguments: str
    caller: Caller
    requested_at: float
    deadline: float
    # By the clock that set the deadline, and then by its host's.
    sent_at: tuple[float, ...] = ()
    approved: bool = False
    approval: Approval | None = None
    tainted: bool = False
    # Judge the arguments and evaluate the approval function, but do not run the call.
    check_only: bool = False
    # For logs.
    run_id: str | None = None
    storage: StorageAccess | None = None
    shared_state: dict[str, Any] = {}
    # Calls that were given up on. While any of them is still running, this one is ignored.
    after: tuple[str, ...] = ()
    callback_url: str | None = Field(default=None, repr=False)
    # Its user can be asked: it is no direct call, hook or pending call.
    can_ask: bool = False
    # To the inquiries that its runner has made, in their order.
    answers: tuple[UserAnswer, ...] = ()

    @property
    def approvals(self) -> int:
        """With its answers, since each too makes it a new copy of the call."""
        return (self.approval.number if self.approval else int(self.approved)) + len(self.answers)

    @property
    def approved_by(self) -> str | None:
        return ((self.approval and self.approval.by) or self.thread.user_id) if self.approved else None


class CancelCall(Event):
    kind: Literal["cancel_call"] = "cancel_call"
    thread: Thread
    call_id: str
    tool: str
    effect: Effect
    # The call may have finished already, with a result to store.
    storage: StorageAccess | None = None
    # Its thread is being deleted. The runner erases what the call said, and sends no answer.
    forget: bool = False


class CallAnswered(Event):
    kind: Literal["call_answered"] = "call_answered"
    thread: Thread
    call_id: str
    reply: Answer
    at: float


class CallProgressed(Event):
    """Shown to whoever is watching, and never stored."""

    kind: Literal["call_progressed"] = "call_progressed"
    thread: Thread
    call_id: str
    message: CleanText = Field(default="", max_length=500)
    fraction: float | None = Field(default=None, ge=0, le=1)
    at: float


class Transcribe(Event):
    """Sent again every few seconds until it is answered or its deadline passes."""

    kind: Literal["transcribe"] = "transcribe"
    thread: Thread
    clip_id: str
    file: FileRef
    # A BCP 47 tag, such as zh-CN.
    language: str | None = None
    deadline: float
    # By the clock that set the deadline, and then by its host's.
    sent_at: tuple[float, ...] = ()
    run_id: str | None = None


class Transcribed(Event):
    kind: Literal["transcribed"] = "transcribed"
    thread: Thread
    clip_id: str
    text: CleanText = ""
    error: SpeechCode | None = None
    at: float


class ToolsAnnounced(Event):
    """A toolset's manifest, repeated as a sign of life. Its topic says whose it is."""

    kind: Literal["tools_announced"] = "tools_announced"
    tools: tuple[ToolSpec, ...]
    # Instead of `tools`, if they are too large for an event: their JSON, through zlib and then base64.
    packed_tools: str = ""
    # The hooks that may be called as well, such as `sureloop:on_erase`.
    hooks: tuple[str, ...] = ()
    # False while the runner cannot reach the server behind its tools. That is no sign of life.
    available: bool = True
    # Whole sentences, which any user may read.
    problems: tuple[CleanText, ...] = ()
    started_at: float
    at: float


class RunOver(Event):
    """For anyone who listens. Sent at most once; the log is the record."""

    kind: Literal["run_over"] = "run_over"
    thread: Thread
    run_id: str
    status: str
    code: str | None = None
    at: float


class ThreadGone(Event):
    """For a team that keeps data by thread. Sent at most once."""

    kind: Literal["thread_gone"] = "thread_gone"
    thread: Thread
    at: float


class EventAbandoned(Event):
    kind: Literal["event_abandoned"] = "event_abandoned"
    id: str
    topic: str
    key: str
    reason: str
    body_base64: str
    truncated: bool = False
    at: float


Request = Annotated[
    StartRun
    | OpenRun
    | TakeRecord
    | CallBack
    | DecideApproval
    | WriteAsStaff
    | CancelRun
    | ClientMoved
    | DeleteThread
    | CallDirectly,
    Field(discriminator="kind"),
]
Lifecycle = Annotated[RunOver | ThreadGone, Field(discriminator="kind")]
CallReport = Annotated[CallAnswered | CallProgressed, Field(discriminator="kind")]
CallCommand = Annotated[RunCall | CancelCall, Field(discriminator="kind")]
