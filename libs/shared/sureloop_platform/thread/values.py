"""The values that a thread's entries and its state share. They are stored too, so they only gain fields."""

from typing import Any, Literal

from sureloop.protocol.events import Decision
from sureloop.protocol.failures import StopCode
from sureloop.protocol.record import Record
from sureloop.protocol.values import Question

Ending = Literal["completed", "failed", "cancelled"]
# Whether an attempt's text reaches the user. `unless_brief`: unless it is a note for the next stage.
Showing = Literal["shown", "hidden", "unless_brief"]
# What opened a run.
Origin = Literal["user", "approval", "callback", "schedule", "trigger", "parent", "staff"]
# What a text is that waits for its agent's checks. A `remark` is the words beside a reply's calls.
Held = Literal["input", "remark", "answer", "giving_up"]
# How a sub-agent stands. `pending`: its turn has ended, but not all of its calls.
ChildStatus = Literal["running", "asking", "pending", "over"]
Guard = Literal["known_tool", "stage", "scopes", "arguments", "repeat", "budget", "circuit", "approval"]


class Usage(Record):
    model: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None


class Window(Record):
    """The part of the thread that prompts hold. It moves seldom, which keeps providers' caches warm."""

    first_turn: int = 1
    # The turns from this one up to `first_turn` left for want of room, so they may come back.
    dropped_from: int | None = None
    # Long texts up to this entry are sent shortened, and calls before `drop_before` not at all.
    shorten_through: int = 0
    drop_before: int = 0
    # Token limits that models' context-length errors have taught us.
    caps: dict[str, int] = {}

    @property
    def oldest_turn(self) -> int:
        """That a prompt may yet hold."""
        return self.dropped_from or self.first_turn

    @property
    def is_trimmed(self) -> bool:
        return self.first_turn > 1 or bool(self.shorten_through or self.drop_before or self.caps)


class ToolCall(Record):
    id: str
    name: str
    # What the model calls a frontend's tool whose own name providers refuse.
    alias: str | None = None
    # Always a JSON object, whatever the model wrote.
    arguments: str
    repair: str | None = None
    # A URL in the arguments that the model composed after it had read outside content.
    address: str | None = None
    provider_fields: dict[str, Any] = {}


class Citation(Record):
    """Words that a reply quotes, and where we found them."""

    file_id: str
    page: int
    quote: str


class Stop(Record):
    """Why a turn ends early. No `code` means that it was cancelled."""

    code: StopCode | None = None
    message: str = ""
    # The provider refused something in this turn, so later prompts leave the turn out.
    refused: bool = False
    # The provider rejected the request. If it rejects the next turn too, that is tried without history.
    objected: bool = False


class Effected(Record):
    """A call that took effect, or may have."""

    call_id: str
    tool: str
    # Its arguments, without their free text.
    gist: str
    certain: bool
    # Its `effect_key`, if that is known.
    key: str | None = None


class Edit(Record):
    """Where the user's message that was edited stands. It leaves the conversation, with all after it."""

    turn: int
    seq: int
    # How many of the user's messages leave.
    messages: int
    # If summaries tell of what leaves: the turn of the last one that does not, or 0.
    summarised: int | None = None


class Decider(Record):
    """Who decided a pending call."""

    user_id: str
    scopes: tuple[str, ...] = ()
    decision_id: str


class Sequel(Record):
    """Where a run that the platform opens takes up the work of an earlier turn."""

    stage: int
    # The entry after which calls count for `finish` rules.
    since: int


class Retry(Record):
    """How the tries at one step stand."""

    not_before: float = 0
    # Which of the stage's models is next: 0 is its own, then come the fallbacks.
    model_index: int = 0
    failures: int = 0
    shrinks: int = 0
    losses: int = 0
    token_cap: int | None = None
    wrote_call_as_text: bool = False
    without_history: bool = False
    without_images: bool = False


class Subagent(Record):
    # Of the call that gave it its task.
    id: str
    name: str


class OpenQuestion(Record):
    """What a turn waits for its user to decide or answer."""

    call_id: str
    tool: str
    arguments: str
    question: Question
    number: int
    expires_at: float
    # The user has decided this call before, and something has changed since.
    changed: bool
    # The sub-agents down to the one whose call it is. Empty for the turn's own.
    path: tuple[Subagent, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.call_id}.{self.number}" if self.number else self.call_id


class Budget(Record):
    tokens: int
    tool_calls: int


class Parent(Record):
    """Whose task a child thread has. Its root is the user's own thread."""

    thread_id: str
    call_id: str
    root_id: str
    root_call_id: str
    depth: int
    # The same for all that descend from one reply of the root's, and so may run side by side.
    family: str
    budget: Budget
    # Of the parent's turn. What that must not repeat unasked, the child must not either.
    effect_keys: tuple[str, ...] = ()
    doubted_tools: tuple[str, ...] = ()


class AnswersForChild(Record):
    # Which of its pauses they end.
    paused_seq: int
    decisions: tuple[Decision, ...]
    # The user has written too, which closes the questions that these leave open.
    closes_all: bool
