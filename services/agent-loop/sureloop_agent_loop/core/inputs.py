"""What `decide` is told: one input, and the world in which it arrived."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sureloop.protocol.events import (
    CallAnswered,
    CallBack,
    CancelRun,
    ClientMoved,
    DecideApproval,
    DeleteThread,
    OpenRun,
    StartRun,
    Transcribed,
    WriteAsStaff,
)
from sureloop.protocol.failures import ModelFault
from sureloop.protocol.values import FileRef, FrontendTool, Thread, ToolSpec
from sureloop_agent_loop.core.guards.addresses import Sources
from sureloop_agent_loop.core.guards.breaker import ToolBreakers
from sureloop_platform.agents.spec import Agent
from sureloop_platform.thread.entries import Entry
from sureloop_platform.thread.state import State
from sureloop_platform.thread.values import Citation, Usage, Window

MAX_CALLS_PER_REPLY = 128


@dataclass(frozen=True)
class PartialReply:
    """How far the running attempt has come. Tokens are estimates: providers count them only at the end."""

    # What the user has seen of it.
    shown: str = ""
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def usage_of(self, model: str) -> Usage:
        return Usage(model=model, input_tokens=self.input_tokens, output_tokens=self.output_tokens)


@dataclass(frozen=True)
class World:
    now: float
    # Random, and new for each decision. Ids are made from it.
    seed: str
    user_id: str
    # By version. Those of this thread's turns are among them, and all that are `deployed`.
    agents: Mapping[str, Agent]
    toolsets: Mapping[str, tuple[ToolSpec, ...]] = field(default_factory=dict)
    offline: frozenset[str] = frozenset()
    breakers: ToolBreakers = field(default_factory=ToolBreakers)
    default_model: str = ""
    call_allowance: float = 30
    # False while this worker shuts down.
    takes_attempts: bool = True
    # Just after an outage a result may be waiting unread, so silence proves nothing.
    in_outage_grace: bool = False
    # Likewise for storage, where a runner may be waiting to put its result.
    storage_in_outage_grace: bool = False
    # By model name, where it is known: whether the model sees images.
    vision: Mapping[str, bool] = field(default_factory=dict)
    # The result that arrived, if its event holds only a preview and a `finish` rule or a check needs it all.
    whole_result: str | None = None
    progress: PartialReply = PartialReply()
    # By an operator: `shop.refund`, or `shop.*`.
    switched_off: frozenset[str] = frozenset()
    public_url: str | None = None
    # The agents as their files are now, by name.
    deployed: Mapping[str, Agent] = field(default_factory=dict)
    # For a child: whether all its ancestors still wait for it.
    is_wanted: bool = True
    # And the claims on writes that its family has made, and the effect keys of those that were not its own.
    family_effects: frozenset[str] = frozenset()
    others_effects: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Requested:
    request: StartRun
    agent: Agent | None
    run_is_known: bool = False
    # Of the message ids that the request mentions, those that are stored, each with its turn.
    known_messages: Mapping[str, int] = field(default_factory=dict)
    # For an edit or a repeat: the turns from that of its message to the latest.
    later_turns: Sequence[Entry] = ()


@dataclass(frozen=True)
class Opened:
    request: OpenRun
    agent: Agent | None
    run_is_known: bool = False


@dataclass(frozen=True)
class StaffWrote:
    request: WriteAsStaff
    run_is_known: bool = False


@dataclass(frozen=True)
class ParentMoved:
    """It says only where to look, so one that is lost, late or repeated misleads nobody."""

    thread: Thread
    call_id: str


@dataclass(frozen=True)
class ParentSeen:
    thread: Thread
    call_id: str
    state: State
    # Of the parent's run.
    traceparent: str | None = None


@dataclass(frozen=True)
class ChildMoved:
    call_id: str


@dataclass(frozen=True)
class ChildSeen:
    call_id: str
    state: State
    # Its whole log, if it has news.
    entries: Sequence[Entry] = ()


@dataclass(frozen=True)
class Proposal:
    """A call just as the model wrote it."""

    name: str
    arguments: str
    provider_fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelAnswered:
    attempt_id: str
    usage: Usage
    text: str = ""
    reasoning: str = ""
    calls: tuple[Proposal, ...] = ()
    out_of_tokens: bool = False
    provider_fields: dict[str, Any] = field(default_factory=dict)
    prompt_tokens: int = 0
    prompt_budget: int = 0
    window: Window | None = None
    frontend_tools: tuple[FrontendTool, ...] = ()
    # Set if the prompt held outside content.
    sources: Sources | None = None
    # The last of the turns that have left the prompt or soon will, or 0.
    leaving_turn: int = 0
    citations: tuple[Citation, ...] = ()


@dataclass(frozen=True)
class ModelFailed:
    attempt_id: str
    fault: ModelFault
    # It goes to the timeline. Only that of `not_ready` is said in the chat.
    detail: str = ""
    retry_after: float | None = None
    prompt_tokens: int = 0
    can_shrink: bool = False
    had_images: bool = False


@dataclass(frozen=True)
class Barred:
    """No model was called, since a quota is used up, or else the user is suspended or being erased."""

    attempt_id: str
    over_quota: bool


@dataclass(frozen=True)
class Summarised:
    """With a `fault`, only its usage counts."""

    summary_id: str
    fault: ModelFault | None = None
    text: str = ""
    # It may cover fewer turns than were asked for.
    last_turn: int = 0
    skills: tuple[str, ...] = ()
    documents: tuple[FileRef, ...] = ()
    usage: Usage | None = None
    tokens: int = 0


@dataclass(frozen=True)
class Tick:
    """Time has passed."""

    lease_lapsed: bool = False


@dataclass(frozen=True)
class LogErased:
    epoch: int


@dataclass(frozen=True)
class FolderErased:
    epoch: int


_Other = (
    DecideApproval
    | CallBack
    | CancelRun
    | ClientMoved
    | DeleteThread
    | CallAnswered
    | Transcribed
    | ModelAnswered
    | ModelFailed
    | Barred
    | Summarised
    | Tick
    | LogErased
    | FolderErased
)
Input = Requested | Opened | StaffWrote | ParentSeen | ChildSeen | _Other
# As it reaches the worker, which looks up in the log what a request refers to.
Arrival = StartRun | OpenRun | WriteAsStaff | ParentMoved | ChildMoved | _Other
