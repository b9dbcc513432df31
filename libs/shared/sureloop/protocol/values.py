"""The values that both events and log entries are made of."""

import hashlib
import json
from collections.abc import Container, Iterable
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field

from sureloop.protocol.failures import CallCode
from sureloop.protocol.record import Record
from sureloop.protocol.text import clean_text, dump_json

Effect = Literal["read", "idempotent", "write"]
Policy = Literal["always", "never", "if_untrusted"]
Why = Literal["policy", "untrusted", "outcome_unknown", "repeat", "address", "client_left"]
OnDisconnect = Literal["ask", "continue", "cancel"]
CleanText = Annotated[str, AfterValidator(clean_text)]

TOOL_NAME = r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$"
TOOLSET_NAME = r"^[a-z][a-z0-9_-]{0,39}$"
FILE_ID = r"^file_[0-9a-f]{24}$"
MAX_SHARED_STATE_BYTES = 32 * 1024
MAX_INQUIRY_STATE = 32_000
MAX_DEFERRED_SECONDS = 366 * 86400
EVERY_SCOPE = "*"
EVERY_TOOL = "*"
# Scopes and user ids that begin with this are the platform's. `EVERY_SCOPE` includes none of them.
RESERVED = "sureloop:"
# A toolset's hooks are called as tools are, by names that no tool can have.
ON_ERASE, ON_EXPORT = f"{RESERVED}on_erase", f"{RESERVED}on_export"
HOOK_SECONDS = {ON_ERASE: 300, ON_EXPORT: 30}


def is_among(names: Container[str], toolset: str, tool: str) -> bool:
    """Whether `names`, such as `shop.refund` and `shop.*`, cover this tool."""
    return f"{toolset}.{tool}" in names or f"{toolset}.{EVERY_TOOL}" in names


@lru_cache(maxsize=4096)
def _thread_key(user_id: str, thread_id: str) -> str:
    return hashlib.sha256(json.dumps([user_id, thread_id]).encode()).hexdigest()[:32]


class Thread(Record):
    """A thread's name. The id is the client's choice, so it means nothing without its user."""

    user_id: str
    id: str

    @property
    def key(self) -> str:
        return _thread_key(self.user_id, self.id)

    @classmethod
    def for_direct_call(cls, user_id: str, call_id: str) -> Self:
        """No client's id has a slash."""
        return cls(user_id=user_id, id=f"direct/{call_id}")

    @property
    def is_direct_call(self) -> bool:
        return self.id.startswith("direct/")

    @classmethod
    def for_erasure(cls, user_id: str) -> Self:
        return cls(user_id=user_id, id="erasure/")

    @property
    def is_erasure(self) -> bool:
        return self.id == "erasure/"

    def throwaway(self, run_id: str) -> "Thread":
        """The hidden thread of a throwaway run. It may hold this one's words, and is erased with it."""
        return Thread(user_id=self.user_id, id=f"throwaway/{self.key}/{run_id}")

    @property
    def is_throwaway(self) -> bool:
        return self.id.startswith("throwaway/")

    def child(self, epoch: int, call_id: str) -> "Thread":
        """The hidden thread of the sub-agent that this call gave a task. It is erased with its root."""
        return Thread(user_id=self.user_id, id=f"child/{self.folder(epoch)}/{call_id}")

    @property
    def is_child(self) -> bool:
        return self.id.startswith("child/")

    @property
    def is_hidden(self) -> bool:
        return self.is_throwaway or self.is_child

    @property
    def history_key(self) -> str:
        return f"history:{self.key}"

    def folder(self, epoch: int) -> str:
        """Where storage keeps its files. A deleted thread's id may be used again, in a new epoch."""
        # A child's files are its root's, so that it can hand them up.
        return self.id.split("/")[1] if self.is_child else f"{self.key}-{epoch}"


def holds(scopes: Container[str], scope: str) -> bool:
    return scope in scopes or (EVERY_SCOPE in scopes and not scope.startswith(RESERVED))


class Caller(Record):
    """Whose authority a run has."""

    scopes: tuple[str, ...] = ()
    name: str | None = None
    timezone: str = "UTC"
    locale: str = "en"
    # The JSON object that the turn was started with, which fits its agent's `input` schema.
    input: str | None = None
    # Only for tools to read. It is the user's id that keeps tenants apart.
    tenant: str | None = None
    claims: dict[str, Any] = {}
    # An administrator has given them a quota. Without any, the loop does not look up what they have spent.
    has_own_quota: bool = False

    def lacks(self, scopes: Iterable[str]) -> list[str]:
        return [scope for scope in scopes if not holds(self.scopes, scope)]


class Document(Record):
    """What storage found as it read a file's text. Pages are counted from 1."""

    pages: int
    # Of all its text, in UTF-8.
    text_bytes: int
    # The pages whose content is a picture, so that their text says little or nothing of it.
    scans: tuple[int, ...] = ()


class FileRef(Record):
    """A stored file. Events and the log carry this, never the bytes."""

    id: str = Field(pattern=FILE_ID)
    name: CleanText | None = None
    mime_type: CleanText
    size: int
    sha256: str
    bucket: CleanText
    path: CleanText
    # Set only for an image, which storage has decoded: the size of all that a model is shown of it.
    width: int | None = None
    height: int | None = None
    document: Document | None = None

    @property
    def is_image(self) -> bool:
        return self.width is not None

    @property
    def has_pictures(self) -> bool:
        """Only a model that sees can read all of it."""
        return self.is_image or bool(self.document and self.document.scans)


class Audio(Record):
    """A voice message."""

    file: FileRef
    # A BCP 47 tag, or None to have it detected.
    language: str | None = None


class FrontendTool(Record):
    name: str
    description: str = ""
    parameters: dict[str, Any]


class ToolSpec(Record):
    """All that the platform knows of a tool."""

    name: str = Field(pattern=TOOL_NAME)
    description: str = ""
    parameters: dict[str, Any]
    effect: Effect = "write"
    approval: Policy = "if_untrusted"
    # The scope of those who decide its questions, in place of the user who asks for the call.
    approver: str | None = None
    # The tool has an approval function, which only its runner can evaluate.
    runner_asks: bool = False
    # Its runner understands `RunCall.check_only`. One that does not would run the call.
    runner_checks: bool = False
    # Its author says that doing the same twice does no harm.
    repeatable: bool = False
    scopes: tuple[str, ...] = ()
    timeout: float = Field(default=30, gt=0, allow_inf_nan=False)
    # Every result is outside content, even a number.
    untrusted: bool = False
    direct: bool = False


class Attachment(Record):
    """A file that a tool returned, as its ledger keeps it until storage has it. It is never sent."""

    name: CleanText | None = None
    mime_type: CleanText | None = None
    base64: str


class Undelivered(Record):
    """A file that a tool returned, and why nobody gets it."""

    name: CleanText | None = None
    code: CleanText
    message: CleanText


class Deferral(Record):
    """The tool has begun work whose result will come to its callback."""

    message: CleanText = Field(max_length=4000)
    seconds: float = Field(gt=0, le=MAX_DEFERRED_SECONDS)


class Outcome(Record):
    """How a call ended. `content` is what the client gets."""

    kind: Literal["outcome"] = "outcome"
    content: CleanText
    for_model: CleanText | None = None
    card_type: CleanText | None = None
    error: CallCode | None = None
    # The tool broke or hung, as opposed to refusing. Only faults open its circuit.
    fault: bool = False
    # The model reads no free text in it, or the tool's author vouches for that text.
    trusted: bool = False
    # Where the whole text is, if `content` or `for_model` is only its start.
    stored: FileRef | None = None
    stored_for_model: FileRef | None = None
    # The end of the text that is for the model, if that text is stored.
    end: CleanText = ""
    files: tuple[FileRef, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    undelivered: tuple[Undelivered, ...] = ()
    # A JSON merge patch on the thread's shared state.
    state_patch: dict[str, Any] | None = None
    deferred: Deferral | None = None

    @property
    def rest(self) -> FileRef | None:
        """The stored result, unless `content` holds all of it anyway."""
        return self.stored if self.stored and self.stored.size != len(self.content.encode()) else None

    @property
    def rest_for_model(self) -> FileRef | None:
        return self.rest if self.for_model is None else self.stored_for_model

    @property
    def settles(self) -> bool:
        """Whether this is the tool's own word, and so can replace an `outcome_unknown`."""
        return self.error in (None, "tool_failed")

    @classmethod
    def failure(cls, code: CallCode, message: str, *, fault: bool = False) -> Self:
        content = dump_json({"error": {"code": code, "message": message}})
        return cls(content=content, error=code, fault=fault, trusted=True)


class Inquiry(Record):
    """Makes a question one that takes an answer in words, and not a decision."""

    choices: tuple[CleanText, ...] = Field(default=(), max_length=50)
    # Its runner's own, which gets it back with the answer.
    state: CleanText = Field(default="", max_length=MAX_INQUIRY_STATE)
    # The call may have had an effect already, so only its tool can say that it failed.
    begun: bool = False


class UserAnswer(Record):
    state: str = ""
    # None if the user declined.
    text: str | None = None
    # As its inquiry said.
    begun: bool = False


class Question(Record):
    """What a person is shown before a call may run, or go on."""

    kind: Literal["question"] = "question"
    message: CleanText | None = None
    card: dict[str, Any] | None = None
    why: Why = "policy"
    # Someone else, who holds this scope, must decide.
    approver: CleanText | None = Field(default=None, min_length=1, max_length=200)
    inquiry: Inquiry | None = None
    # How often the call had been approved or answered when this was asked. An echo has a lower number.
    approvals: int = 0
    # Why the tool refuses the person's edit.
    refusal: CleanText | None = None
    # All that a person reads: the tool's `message` or else the call, and why they are asked.
    text: str | None = None

    @property
    def identity(self) -> str:
        """Of what the person saw. Who had to decide is checked apart."""
        said = dump_json([self.message, self.card], sort_keys=True)
        return hashlib.sha256(said.encode()).hexdigest()[:32]


class Cleared(Record):
    """The reply to a call that was only to be checked, where its tool has no objection and no question."""

    kind: Literal["cleared"] = "cleared"


Reply = Annotated[Outcome | Question, Field(discriminator="kind")]
Answer = Annotated[Outcome | Question | Cleared, Field(discriminator="kind")]
