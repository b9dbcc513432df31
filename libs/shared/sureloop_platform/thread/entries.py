"""Everything that can happen in a thread. Entries are stored for ever, so they only gain fields.

A *run* is one request from a client. A *turn* is a user's message and all that answers it, which
takes several runs if it pauses for approval. An *attempt* is one call to a model.
"""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from sureloop.protocol.failures import ModelFault, RefusalCode, SpeechCode
from sureloop.protocol.values import (
    Audio,
    Caller,
    Effect,
    FileRef,
    FrontendTool,
    OnDisconnect,
    Outcome,
    Question,
)
from sureloop_platform.thread.logged import Logged
from sureloop_platform.thread.logged import result_id as result_id
from sureloop_platform.thread.team_entries import TeamEntry
from sureloop_platform.thread.values import (
    Citation,
    Decider,
    Edit,
    Effected,
    Ending,
    Guard,
    Held,
    Origin,
    Parent,
    Retry,
    Sequel,
    Showing,
    Stop,
    ToolCall,
    Usage,
    Window,
)


class RunAccepted(Logged):
    kind: Literal["run_accepted"] = "run_accepted"
    purpose: Literal["ask", "again", "resume"]
    agent: str
    agent_version: str
    caller: Caller
    tools: tuple[FrontendTool, ...] = ()
    context: str | None = None
    # Whether `context` is outside content.
    taints: bool = False
    traceparent: str | None = None
    on_disconnect: OnDisconnect = "continue"
    throwaway: bool = False
    edit: Edit | None = None
    # For `again`: only the words after the last result are written anew.
    keeps_calls: bool = False
    # Of what an edit, a new answer or a fork has left behind. None is repeated unasked.
    earlier_effects: tuple[Effected, ...] = ()
    origin: Origin = "user"
    # The platform opened it because of something that the model began.
    chained: bool = False
    sequel: Sequel | None = None
    parent: Parent | None = None


class RunJoined(Logged):
    """The request brought nothing new, so its client is shown what `turn` did or is doing."""

    kind: Literal["run_joined"] = "run_joined"


class RunRefused(Logged):
    kind: Literal["run_refused"] = "run_refused"
    code: RefusalCode
    message: str


class UserSaid(Logged):
    kind: Literal["user_said"] = "user_said"
    message_id: str
    text: str
    files: tuple[FileRef, ...] = ()
    audio: Audio | None = None
    # No model is given it until it has passed its agent's checks.
    held: bool = False
    # Unless it is `user`, a schedule, a trigger or another agent said it in their place.
    origin: Origin = "user"
    # A trigger's. It is outside content, and no client is shown it.
    payload: str | None = None
    # It joins a turn that is running.
    steers: bool = False


class SpeechSent(Logged):
    """The turn's voice messages are with the asr service. Its time limit is paused meanwhile."""

    kind: Literal["speech_sent"] = "speech_sent"
    deadline: float


class SpeechHeard(Logged):
    kind: Literal["speech_heard"] = "speech_heard"
    # The entry of the voice message.
    said_seq: int
    text: str = ""
    error: SpeechCode | None = None


class TurnBegan(Logged):
    kind: Literal["turn_began"] = "turn_began"
    seconds: float
    # It checks the messages that earlier turns left unchecked, before its own.
    checks_earlier: bool = False
    # Set if the thread has been handed off, from the agent that its request named to this one.
    agent: str | None = None
    agent_version: str | None = None


class StageBegan(Logged):
    kind: Literal["stage_began"] = "stage_began"
    stage: int


class AttemptStarted(Logged):
    """Claims a model call. The attempt's id is also that of the message which it may become."""

    kind: Literal["attempt_started"] = "attempt_started"
    attempt_id: str
    model: str
    stage_name: str | None = None
    showing: Showing = "shown"
    vision_model: bool = False
    images: bool = False


class AttemptFailed(Logged):
    kind: Literal["attempt_failed"] = "attempt_failed"
    attempt_id: str
    # None if the turn was stopped before the model said anything.
    fault: ModelFault | None
    # For the timeline, which users may read.
    cause: str | None = None
    retry: Retry | None = None
    usage: Usage | None = None
    tokens: int = 0


class ModelReplied(Logged):
    kind: Literal["model_replied"] = "model_replied"
    message_id: str
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    shown: bool = True
    cut_short: bool = False
    provider_fields: dict[str, Any] = {}
    usage: Usage
    # What counts against the budget: the provider's figures, or else our estimate.
    tokens: int = 0
    window: Window | None = None
    # It is not `shown` as it stands, but may be once it has passed its agent's checks.
    held: Held | None = None
    citations: tuple[Citation, ...] = ()


class AnswerWithheld(Logged):
    kind: Literal["answer_withheld"] = "answer_withheld"
    # What the model is told.
    missing: str
    guard: Literal["finish", "output"] = "finish"


class CallQueued(Logged):
    """The call has effects, and waits for those that the model wrote before it."""

    kind: Literal["call_queued"] = "call_queued"
    call_id: str
    tainted: bool
    # Its runner has checked it, and has no question.
    checked: bool = False


class CallSent(Logged):
    kind: Literal["call_sent"] = "call_sent"
    call_id: str
    toolset: str
    effect: Effect
    untrusted: bool = False
    # Whether the thread was tainted then. Every copy of the call says the same.
    tainted: bool = False
    check_only: bool = False
    deadline: float
    # Added to the turn's time, so that what a person approved is not cut off as soon as it starts.
    extra_seconds: float = 0
    # The secret in the call's callback address. No client is ever shown it.
    secret: str | None = None


class ApprovalAsked(Logged):
    kind: Literal["approval_asked"] = "approval_asked"
    call_id: str
    question: Question
    expires_at: float
    # After a refused edit: the arguments from before it.
    restored: str | None = None


class CallApproved(Logged):
    kind: Literal["call_approved"] = "call_approved"
    call_id: str
    edited_arguments: str | None = None
    review: bool = False
    # None if it was the thread's own user.
    by: Decider | None = None


class InquiryAnswered(Logged):
    kind: Literal["inquiry_answered"] = "inquiry_answered"
    call_id: str
    # None if the user declined.
    text: str | None


class CallbackAwaited(Logged):
    kind: Literal["callback_awaited"] = "callback_awaited"
    call_id: str
    message: str
    expires_at: float


class CalledBackEarly(Logged):
    """Its tool has not returned yet."""

    kind: Literal["called_back_early"] = "called_back_early"
    call_id: str
    outcome: Outcome


class FrontendAsked(Logged):
    kind: Literal["frontend_asked"] = "frontend_asked"
    call_id: str
    expires_at: float


class CallDeferred(Logged):
    """The call outlives its turn, and its one result says so. Its later entries belong to that turn too."""

    kind: Literal["call_deferred"] = "call_deferred"
    call_id: str
    toolset: str
    effect: Effect
    key: str


class CallSettled(Logged):
    """How a pending call ended."""

    kind: Literal["call_settled"] = "call_settled"
    call_id: str
    tool: str
    outcome: Outcome
    # Who denied or withdrew it.
    by: Decider | None = None
    # These are as for `CallFinished`.
    taints: bool = False
    effect_key: str | None = None
    holds: tuple[str, ...] | None = None
    shared_state: dict[str, Any] | None = None

    @property
    def message_id(self) -> str:
        return late_id(self.call_id)


class OutcomeTold(Logged):
    """Stands in the place of a user's message, in the turn that the platform opens for a settled call."""

    kind: Literal["outcome_told"] = "outcome_told"
    call_id: str
    tool: str
    outcome: Outcome
    # The arguments that ran, if the approver changed them.
    edited_arguments: str | None = None
    effect_key: str | None = None


class CallFinished(Logged):
    kind: Literal["call_finished"] = "call_finished"
    call_id: str
    tool: str
    outcome: Outcome
    # The guard that stopped the call, if one did.
    guard: Guard | None = None
    taints: bool = False
    # For a tool with effects: the same for two calls that would do the same.
    effect_key: str | None = None
    # For a tool that a `finish` rule names: the `where` conditions that the whole result met.
    holds: tuple[str, ...] | None = None
    # A frontend's own id for its result, so that its copy and ours are one message.
    client_message_id: str | None = None
    # For `search_tools`: the tools that prompts list from now on.
    found_tools: tuple[str, ...] = ()
    # The whole of it, if this call changed it.
    shared_state: dict[str, Any] | None = None
    # If its result says `pending`: the call that is, which is this one or an identical one.
    pending: str | None = None

    @property
    def message_id(self) -> str:
        return result_id(self.call_id)


class ResultCameLate(Logged):
    """The truth about a call that ended as `outcome_unknown`."""

    kind: Literal["result_came_late"] = "result_came_late"
    call_id: str
    tool: str
    outcome: Outcome
    taints: bool = False
    shared_state: dict[str, Any] | None = None

    @property
    def message_id(self) -> str:
        return late_id(self.call_id)


class HookSent(Logged):
    """A read that the agent's file asks for, and not the model: one of its `context` tools or `checks`."""

    kind: Literal["hook_sent"] = "hook_sent"
    call_id: str
    purpose: Literal["context", "check"]
    toolset: str
    tool: str
    untrusted: bool = False
    deadline: float


class ContextRead(Logged):
    kind: Literal["context_read"] = "context_read"
    call_id: str
    tool: str
    outcome: Outcome
    taints: bool = False

    @property
    def message_id(self) -> str:
        return result_id(self.call_id)


class TextChecked(Logged):
    """One check's verdict. It belongs to the turn of the message that it is `about`."""

    kind: Literal["text_checked"] = "text_checked"
    call_id: str
    about: str
    about_seq: int
    held: Held
    verdict: Literal["passed", "replaced", "refused", "broke"]
    # As it stands now, unless it was stopped.
    text: str = ""
    # It has passed every check.
    released: bool = False


class SummaryStarted(Logged):
    """Claims a model call that no turn waits for. It belongs to the last turn that it is to cover."""

    kind: Literal["summary_started"] = "summary_started"
    summary_id: str
    first_turn: int
    agent: str
    agent_version: str
    expires_at: float


class SummaryWritten(Logged):
    """Prompts hold it in the place of every turn up to its own."""

    kind: Literal["summary_written"] = "summary_written"
    summary_id: str
    text: str
    # The turn of the summary that it carries on, or 0.
    follows: int
    # Loaded in those turns, the newest last.
    skills: tuple[str, ...] = ()
    # Named in those turns, the newest last.
    documents: tuple[FileRef, ...] = ()
    usage: Usage | None = None
    tokens: int = 0


class SummaryFailed(Logged):
    kind: Literal["summary_failed"] = "summary_failed"
    summary_id: str
    fault: ModelFault
    usage: Usage | None = None
    tokens: int = 0


class StopDecided(Logged):
    """The turn ends as soon as its runners have said what became of their calls."""

    kind: Literal["stop_decided"] = "stop_decided"
    stop: Stop


class NoticeGiven(Logged):
    """An assistant message in the platform's words."""

    kind: Literal["notice_given"] = "notice_given"
    message_id: str
    text: str
    # It says that the model cannot see, and the turn goes on.
    about_images: bool = False


class RunEnded(Logged):
    kind: Literal["run_ended"] = "run_ended"
    status: Ending | Literal["waiting"]
    stop: Stop | None = None
    # The answer as JSON, if its agent has an `output` schema.
    result: str | None = None


class TurnEnded(Logged):
    kind: Literal["turn_ended"] = "turn_ended"
    status: Ending
    refused: bool = False


class PresenceChanged(Logged):
    """The run's client has left, or one has attached again."""

    kind: Literal["presence_changed"] = "presence_changed"
    left: bool


class ThreadChanged(Logged):
    """None leaves a field as it was."""

    kind: Literal["thread_changed"] = "thread_changed"
    title: str | None = None
    archived: bool | None = None


class FeedbackGiven(Logged):
    """It belongs to the turn of the message that it is `about`. No `rating` takes it back."""

    kind: Literal["feedback_given"] = "feedback_given"
    about: str
    rating: Literal["up", "down"] | None
    comment: str | None = None


class Forked(Logged):
    """The entries before this one are copies from another thread, and keep their numbers."""

    kind: Literal["forked"] = "forked"
    title: str
    renamed: bool = False
    # Of that thread's later turns, and whether it held outside content by then.
    effects: tuple[Effected, ...] = ()
    taints: bool = False


class DeletionAsked(Logged):
    kind: Literal["deletion_asked"] = "deletion_asked"


class ThreadDeleted(Logged):
    """The tombstone. Of the entries before it, only run ids remain."""

    kind: Literal["thread_deleted"] = "thread_deleted"


class FilesErased(Logged):
    kind: Literal["files_erased"] = "files_erased"
    epoch: int


Entry = Annotated[
    RunAccepted
    | RunJoined
    | RunRefused
    | UserSaid
    | SpeechSent
    | SpeechHeard
    | TurnBegan
    | StageBegan
    | AttemptStarted
    | AttemptFailed
    | ModelReplied
    | AnswerWithheld
    | CallQueued
    | CallSent
    | ApprovalAsked
    | CallApproved
    | InquiryAnswered
    | CallbackAwaited
    | CalledBackEarly
    | FrontendAsked
    | CallDeferred
    | CallSettled
    | OutcomeTold
    | CallFinished
    | ResultCameLate
    | HookSent
    | ContextRead
    | TextChecked
    | SummaryStarted
    | SummaryWritten
    | SummaryFailed
    | StopDecided
    | NoticeGiven
    | RunEnded
    | TurnEnded
    | PresenceChanged
    | ThreadChanged
    | FeedbackGiven
    | Forked
    | DeletionAsked
    | ThreadDeleted
    | FilesErased
    | TeamEntry,
    Field(discriminator="kind"),
]
ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)
DELETED = "This thread was deleted."
# The end of a model call, which may have cost tokens.
Spending = ModelReplied | AttemptFailed | SummaryWritten | SummaryFailed
RunOpening = RunAccepted | RunJoined | RunRefused
# What a runner or a person said of a call, after the call had had its one result.
Afterword = ResultCameLate | CallSettled
# What the platform tells the model of such a call.
Note = ResultCameLate | OutcomeTold


def late_id(call_id: str) -> str:
    return f"{call_id}-late"


def edits_in(entries: Iterable[Entry]) -> dict[str, str]:
    """By call: the arguments that a person gave it, and that its tool did not refuse."""
    edits: dict[str, str] = {}
    for entry in entries:
        if isinstance(entry, CallApproved) and entry.edited_arguments:
            edits[entry.call_id] = entry.edited_arguments
        elif isinstance(entry, ApprovalAsked) and entry.restored:
            edits[entry.call_id] = entry.restored
    return edits


def transcripts_in(entries: Iterable[Entry]) -> dict[int, str]:
    """By the entry of each voice message that has words."""
    return {entry.said_seq: entry.text for entry in entries if isinstance(entry, SpeechHeard) and entry.text}


def released_in(entries: Iterable[Entry]) -> dict[int, str]:
    """By the entry of each held text that has passed its checks: what they left of it."""
    return {it.about_seq: it.text for it in entries if isinstance(it, TextChecked) and it.released}
