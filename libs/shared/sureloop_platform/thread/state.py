"""What a thread's entries add up to. It stays small however long the thread grows."""

from typing import Annotated, Any, Final, Literal

from pydantic import Field

from sureloop.protocol.record import Record
from sureloop.protocol.values import Audio, Caller, Effect, OnDisconnect, Outcome, Question, UserAnswer
from sureloop_platform.thread.team_state import Delegated, Handoff, WithStaff
from sureloop_platform.thread.values import (
    Decider,
    Edit,
    Effected,
    Ending,
    Held,
    OpenQuestion,
    Origin,
    Parent,
    Retry,
    Sequel,
    Showing,
    Stop,
    Window,
)

# A release that stores anything new raises this, and `State.v` with it.
FORMAT: Final = 2
# A thread with so many turns in its queue takes no more from triggers.
MAX_TRIGGERED = 100

Status = Ending | Literal["running", "waiting", "with_staff"]


class Written(Record):
    """Proposed by the model, or just approved, and not yet sent anywhere."""

    kind: Literal["written"] = "written"


class Queued(Record):
    kind: Literal["queued"] = "queued"
    tainted: bool
    checked: bool


class Sent(Record):
    kind: Literal["sent"] = "sent"
    toolset: str
    effect: Effect
    untrusted: bool
    tainted: bool
    check_only: bool = False
    sent_at: float
    deadline: float
    # The end of its callback's address: its entry's number, and the secret there.
    callback: str | None = None


class AwaitsCallback(Record):
    kind: Literal["awaits_callback"] = "awaits_callback"
    message: str
    expires_at: float


class Asked(Record):
    kind: Literal["asked"] = "asked"
    question: Question
    expires_at: float
    # How many other questions the call has had. An answer to one of those must not approve this one.
    number: int = 0


class Shown(Record):
    """What a person saw as they approved a call."""

    question: Question
    number: int
    # Set if they edited the call.
    unedited_arguments: str | None = None
    review: bool = False
    by: Decider | None = None


class WithFrontend(Record):
    kind: Literal["with_frontend"] = "with_frontend"
    expires_at: float


class OpenCall(Record):
    """A call that has no result yet."""

    id: str
    name: str
    arguments: str
    # The reply that made it, and its place there.
    reply_seq: int
    position: int
    address: str | None = None
    approved: bool = False
    approvals: int = 0
    shown: Shown | None = None
    answers: tuple[UserAnswer, ...] = ()
    # What came to its callback before its tool had returned.
    early: Outcome | None = None
    phase: Annotated[
        Written | Queued | Sent | Asked | AwaitsCallback | WithFrontend | Delegated,
        Field(discriminator="kind"),
    ] = Written()

    @property
    def is_half_done(self) -> bool:
        """It has stopped to ask its user, and may have had an effect before."""
        inquiry = self.phase.question.inquiry if isinstance(self.phase, Asked) else None
        return bool(inquiry and inquiry.begun) or any(answer.begun for answer in self.answers)

    @property
    def question_id(self) -> str:
        """Of its latest question. It is an interrupt's id, and an approval's."""
        number = self.phase.number if isinstance(self.phase, Asked) else self.shown and self.shown.number
        return f"{self.id}.{number}" if number else self.id

    @property
    def questions(self) -> tuple[OpenQuestion, ...]:
        """Its own, or its sub-agent's."""
        if not isinstance(asked := self.phase, Asked):
            return asked.questions if isinstance(asked, Delegated) else ()
        own = OpenQuestion(
            call_id=self.id,
            tool=self.name,
            arguments=self.arguments,
            question=asked.question,
            number=asked.number,
            expires_at=asked.expires_at,
            changed=asked.number > 0 and not (self.shown and self.shown.review),
        )
        return (own,)


class Pending(Record):
    """A call that has outlived its turn, with what it needs of that turn."""

    call: OpenCall
    toolset: str
    effect: Effect
    # Its `effect_key` as it was asked for.
    key: str
    turn: int
    run_id: str
    agent: str
    agent_version: str
    caller: Caller
    requested_at: float
    traceparent: str | None = None
    sequel: Sequel
    # Its message has been edited away. It may still run if it was approved by then, but never waits again.
    edited_away: bool = False

    def follows(self, edit: Edit) -> bool:
        return (self.turn, self.call.reply_seq) > (edit.turn, edit.seq)


class Unchecked(Record):
    """A text that has yet to pass its agent's checks."""

    held: Held
    message_id: str
    turn: int
    seq: int
    text: str
    passed: int = 0
    # Its turn was refused, so it is checked again only if that turn is asked for again.
    set_aside: bool = False


class Attempt(Record):
    id: str
    model: str
    showing: Showing
    vision_model: bool = False
    images: bool = False


class PastCall(Record):
    """Enough of a finished call to notice a repeat."""

    call: str
    result: str
    verdict: Literal["succeeded", "failed", "blocked"]
    # The tool's name, if it is a read.
    read: str | None = None
    empty: bool = False


class Evidence(Record):
    """A finished call to a tool that a `finish` rule names."""

    tool: str
    reply_seq: int
    position: int
    succeeded: bool
    holds: tuple[str, ...]


class UnknownOutcome(Record):
    """A call that ended as `outcome_unknown`."""

    call_id: str
    tool: str
    untrusted: bool


class Tail(Record):
    """The newest answer or result. A client that lacks it, or a part of it, has fallen behind."""

    # A message's id, or for a result its call's.
    id: str
    characters: int = 0
    calls: int = 0


class Unmet(Record):
    """A call with effects that failed, and that the model has not tried again."""

    tool: str
    reply_seq: int


class Clip(Record):
    seq: int
    audio: Audio


class Speech(Record):
    """A turn's voice messages that have no transcript yet."""

    clips: tuple[Clip, ...] = ()
    # Whether there is anything to answer if they turn out to be silent.
    has_words: bool = False
    # Set while the asr service has them.
    sent_at: float | None = None
    deadline: float | None = None


class Turn(Record):
    number: int
    run_ids: tuple[str, ...]
    agent: str
    agent_version: str
    caller: Caller
    requested_at: float
    origin: Origin = "user"
    # Its place in `State.unattended`, or 0.
    unattended: int = 0
    traceparent: str | None = None
    # The previous run's traceparent.
    earlier_traceparent: str | None = None
    on_disconnect: OnDisconnect = "continue"
    # Whether the latest run has no client now, and whether the one that began it has left at all.
    client_left: bool = False
    has_been_left: bool = False
    began_seq: int = 0
    # Set if calls from before it began count for its `finish` rules.
    since: int | None = None
    paused_seq: int = 0
    # The clock runs from `running_since`, and stands still (None) while a person is awaited.
    running_since: float | None = None
    seconds_left: float = 0
    stage: int = 0
    steps: int = 0
    tool_calls: int = 0
    tokens: int = 0
    # How many answers a `finish` rule has withheld.
    refusals: int = 0
    attempt: Attempt | None = None
    retry: Retry = Retry()
    calls: tuple[OpenCall, ...] = ()
    past_calls: tuple[PastCall, ...] = ()
    doubted_tools: tuple[str, ...] = ()
    # Those of them that a sub-agent called. `State.doubts` lacks these.
    doubted_below: tuple[str, ...] = ()
    had_effects: bool = False
    # The tools with effects that succeeded, and how often.
    done: dict[str, int] = {}
    effect_keys: tuple[str, ...] = ()
    unmet: tuple[Unmet, ...] = ()
    # False if it only shows what staff said.
    needs_answer: bool = True
    # Whether its latest run has shown the user any words.
    has_spoken: bool = False
    # A message has joined it that no model call has had yet.
    steered: bool = False
    # `unseen` once the user has been told that the model cannot see them.
    images: Literal["none", "new", "unseen"] = "none"
    speech: Speech = Speech()
    # None until they are sent. Then, those that have not answered.
    context_calls: tuple[OpenCall, ...] | None = None
    unchecked: tuple[Unchecked, ...] = ()
    # The call that has the first of those.
    check: OpenCall | None = None
    stop: Stop | None = None
    stop_at: float = 0

    @property
    def run_id(self) -> str:
        return self.run_ids[-1]

    @property
    def waiting(self) -> bool:
        return self.running_since is None

    @property
    def hooks(self) -> tuple[OpenCall, ...]:
        return (*(self.context_calls or ()), *filter(None, [self.check]))

    @property
    def questions(self) -> list[OpenQuestion]:
        return [question for call in self.calls for question in call.questions]

    def seconds_left_at(self, now: float) -> float:
        until = self.speech.sent_at or now
        return self.seconds_left - (0 if self.running_since is None else until - self.running_since)

    def is_out_of_time(self, now: float) -> bool:
        return not self.waiting and self.seconds_left_at(now) <= 0

    def call(self, call_id: str) -> OpenCall | None:
        return next((call for call in self.calls if call.id == call_id), None)


class Summarising(Record):
    id: str
    first_turn: int
    last_turn: int
    run_id: str
    agent: str
    agent_version: str
    expires_at: float


class EndedTurn(Record):
    number: int
    run_id: str
    status: Ending
    had_effects: bool
    objected: bool
    had_images: bool = False
    # For a new answer that keeps its calls.
    done: dict[str, int] = {}
    unmet: tuple[Unmet, ...] = ()


class State(Record):
    v: Literal[2] = FORMAT
    head: int = 0
    agent: str = ""
    title: str = ""
    # The user chose the title.
    renamed: bool = False
    archived: bool = False
    turns: int = 0
    # How many of the user's messages the conversation holds.
    said: int = 0
    tail: Tail | None = None
    shared: dict[str, Any] = {}
    # All that it has had, since a client may send an old copy back.
    shared_keys: tuple[str, ...] = ()
    turn: Turn | None = None
    queue: tuple[Turn, ...] = ()
    last: EndedTurn | None = None
    # What the newest turn left untranscribed, for when it is asked again.
    unheard: Speech | None = None
    # Messages whose turns ended before they had been checked. The user's next turn takes them over.
    unchecked: tuple[Unchecked, ...] = ()
    pending: tuple[Pending, ...] = ()
    # How many runs in a row the platform has opened because of what the model began.
    unattended: int = 0
    tainted: bool = False
    window: Window = Window()
    # The turn that holds the latest summary, or 0.
    summarised: int = 0
    summarising: Summarising | None = None
    # A summary that failed is not tried again until a later turn than this.
    summary_failed_in: int = 0
    evidence: tuple[Evidence, ...] = ()
    doubts: tuple[UnknownOutcome, ...] = ()
    effects: tuple[Effected, ...] = ()
    # What a fork left behind, until its first turn takes that over.
    effects_before_fork: tuple[Effected, ...] = ()
    # The latest turn that ended with images in it.
    image_turn: int = 0
    has_documents: bool = False
    # What `search_tools` has found, the oldest first.
    found_tools: tuple[str, ...] = ()
    # The children that nothing waits for any more, until they have stopped.
    dismissing: tuple[Delegated, ...] = ()
    # These three are a child's. `news` is its latest entry that its parent should hear of.
    parent: Parent | None = None
    news: int = 0
    dismissed: bool = False
    # The last one's target has the thread.
    handoffs: tuple[Handoff, ...] = ()
    staff: WithStaff | None = None
    throwaway: bool = False
    # When a throwaway thread's run ended.
    over_at: float | None = None
    deleting: bool = False
    # The `seq` of the latest `ThreadDeleted`, or 0. It names the folder of the thread's files.
    epoch: int = 0
    # The epochs whose files are yet to be erased.
    unerased: tuple[int, ...] = ()

    @property
    def current(self) -> Turn:
        """`turn`, for code that runs only while there is one."""
        assert self.turn is not None
        return self.turn

    @property
    def unfinished(self) -> tuple[Turn, ...]:
        return (self.turn, *self.queue) if self.turn else self.queue

    @property
    def exists(self) -> bool:
        return self.turns > 0 and not self.deleting

    @property
    def status(self) -> Status:
        if self.turn:
            return "waiting" if self.turn.waiting else "running"
        if self.staff:
            return "with_staff"
        return self.last.status if self.last else "completed"

    def open_call(self, call_id: str) -> OpenCall | None:
        return self.turn.call(call_id) if self.turn else None

    def pending_call(self, call_id: str) -> Pending | None:
        return next((pending for pending in self.pending if pending.call.id == call_id), None)

    def any_call(self, call_id: str) -> OpenCall | None:
        """Open in the current turn, or pending."""
        return pending.call if (pending := self.pending_call(call_id)) else self.open_call(call_id)

    @property
    def pending_keys(self) -> tuple[str, ...]:
        """The effect keys of its pending calls, and of those in the children that it waits for."""
        children = [it.call.phase for it in self.pending if isinstance(it.call.phase, Delegated)]
        return (*(it.key for it in self.pending), *(key for it in children for key in it.pending_keys))

    @property
    def agent_versions(self) -> set[str]:
        """Those that a decision may need."""
        versions = {it.agent_version for it in self.unfinished} | {it.agent_version for it in self.pending}
        return versions | {self.staff.agent_version} if self.staff else versions

    def child(self, call_id: str) -> Delegated | None:
        if (call := self.any_call(call_id)) and isinstance(call.phase, Delegated):
            return call.phase
        return next((it for it in self.dismissing if it.child.id == call_id), None)

    @property
    def is_closing(self) -> bool:
        """What it has under way is being stopped, and nothing is to follow."""
        return self.deleting or self.dismissed

    @property
    def needs_model(self) -> bool:
        return self.current.needs_answer and self.staff is None

    @property
    def is_idle(self) -> bool:
        return self.turn is None and not (self.pending or self.dismissing)

    @property
    def latest_run_id(self) -> str | None:
        latest = self.turn or self.last
        return latest.run_id if latest else None


# Of a thread that has no log.
EMPTY = State()
