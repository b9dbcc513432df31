"""The steps of a case. Each is known by its first key."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from sureloop.protocol.failures import CallCode, ModelFault, SpeechCode, StopCode
from sureloop.protocol.values import Why
from sureloop_platform.agents.spec import Count, Names, Section
from sureloop_platform.cases.arguments import usable_patterns
from sureloop_platform.locales import Locale, Timezone
from sureloop_platform.thread.values import Effected

Json = dict[str, Any]
Arguments = Annotated[Json, AfterValidator(usable_patterns)]
Ending = Literal["completed", "waiting", "cancelled", StopCode]


class Person(Section):
    name: str | None = None
    timezone: Timezone = "UTC"
    locale: Locale = "en"
    scopes: Names = ("*",)
    claims: Json = {}
    input: Json | None = None


class AppTool(Section):
    name: str
    description: str = ""
    parameters: Json = {"type": "object", "properties": {}}


class Step(Section):
    # Seconds after the case's `time`.
    at: float = Field(default=0, ge=0, le=1e10)


class _OfCall(Step):
    # Where several calls fit: which of them is meant.
    nth: Count = 1


class _Result(_OfCall):
    result: Any = None
    # With this, `result` is the message.
    error: CallCode | None = None
    for_model: str | None = None
    card: str | None = None
    # By default, a result with free text in it is outside content.
    trusted: bool | None = None
    files: Names = ()
    state: Json | None = None


class Request(Step):
    """What a client sends. The first four keys hold until a later step changes them."""

    agent: str | None = None
    caller: Person | None = None
    app_tools: tuple[AppTool, ...] | None = None
    app_data: Json | None = None
    # It is sent in one request with the step before.
    together: bool = False


class Says(Request):
    user: str
    files: Names = ()
    voice: bool = False
    # Which of the case's messages it replaces.
    edits: Count | None = None
    # It was sent before the user had seen the open question, or while the model was writing.
    crosses: Literal["question", "reply"] | None = None


class AsksAgain(Request):
    again: Literal["turn", "answer"]


class Approves(Request, _OfCall):
    approve: str
    by: Literal["user", "approver"] = "user"
    edited: Json | None = None
    review: bool = False


class Denies(Request, _OfCall):
    deny: str
    by: Literal["user", "approver", "requester"] = "user"
    reason: str | None = None


class Answers(Request, _OfCall):
    answer: str
    # None declines.
    text: str | None = None


class AppAnswers(Request, _OfCall):
    app: str
    result: Any = None
    error: str | None = None


class Opens(Request):
    """A schedule's firing or, with a payload, a trigger's event."""

    opens: str
    payload: str | None = None
    chained: bool = False


class Cancels(Step):
    # A turn's number. True is the current one.
    cancel: Count | Literal[True]


class ClientMoves(Step):
    client: Literal["left", "attached"]
    turn: Count | None = None


class Waits(Step):
    """Until `at`, so that what is overdue by then expires."""

    wait: Literal[True]


class Hears(Step):
    heard: str
    error: SpeechCode | None = None
    nth: Count = 1


class Summarises(Step):
    # None if it failed.
    summary: str | None
    through_turn: int = 0


class StaffWrites(Step):
    # None hands the thread back.
    staff: str | None


class Forks(Step):
    """The thread is a copy of the turns up to this one."""

    forks: Count
    # Of the turns that it left behind.
    effects: tuple[Effected, ...] = ()
    tainted: bool = False


class CallsBack(_Result):
    callback: str
    arguments: Arguments = {}


class ModelCall(Section):
    tool: str
    # Text is what could not be read as JSON.
    arguments: Json | str = {}


class Replies(Step):
    model: str
    calls: tuple[ModelCall, ...] = ()
    tokens: int = Field(default=0, ge=0)
    cut_short: bool = False


class ModelFails(Step):
    model_fails: Literal[ModelFault, "quota_exceeded"]
    # The provider asked for a longer pause than the turn had.
    final: bool = False
    tokens: int = Field(default=0, ge=0)


class ToolQuestion(Section):
    message: str | None = None
    card: Json | None = None
    why: Why = "policy"
    approver: str | None = None
    refusal: str | None = None
    # Set if it takes an answer in words.
    choices: Names | None = None
    begun: bool = False


class Deferred(Section):
    message: str = Field(max_length=4000)
    seconds: float = Field(gt=0, le=366 * 86400)


class ToolAnswers(_Result):
    """A result, or in its place one of the last three keys."""

    tool: str
    arguments: Arguments = {}
    question: ToolQuestion | None = None
    # Its runner was only asked whether it has an objection, and had none.
    cleared: bool = False
    deferred: Deferred | None = None


class Delegates(Step):
    """What a sub-agent did until its parent next heard from it."""

    subagent: str
    # Which of the sub-agents that this thread has started.
    number: Count = 1
    steps: tuple[Any, ...] = ()


class Resumes(Step):
    """Among a sub-agent's steps: the user's answers reach it."""

    resumes: Literal[True]


class Asks(Step):
    asks: str
    why: Why | None = None
    arguments: Json | None = None


class Refuses(Step):
    refuses: str
    error: CallCode | None = None


class Withholds(Step):
    withholds: Literal["finish", "output"]


class Ends(Step):
    ends: Ending


# What the platform did. These are checked, and all other steps are played.
Observation = Asks | Refuses | Withholds | Ends

STEPS: dict[str, type[Step]] = {
    "user": Says,
    "again": AsksAgain,
    "approve": Approves,
    "deny": Denies,
    "answer": Answers,
    "app": AppAnswers,
    "opens": Opens,
    "cancel": Cancels,
    "client": ClientMoves,
    "wait": Waits,
    "heard": Hears,
    "summary": Summarises,
    "staff": StaffWrites,
    "forks": Forks,
    "callback": CallsBack,
    "model": Replies,
    "model_fails": ModelFails,
    "tool": ToolAnswers,
    "subagent": Delegates,
    "resumes": Resumes,
    "asks": Asks,
    "refuses": Refuses,
    "withholds": Withholds,
    "ends": Ends,
}
