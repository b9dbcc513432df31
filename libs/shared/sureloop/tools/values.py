"""What tools and approval functions return and raise."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, computed_field, field_validator
from pydantic_core import core_schema
from typing_extensions import TypeVar

from sureloop.protocol.values import FILE_ID, Question

_LINK_SCHEMES = ("", "http", "https", "mailto", "tel")

Data = TypeVar("Data", default=Any)


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Link(_Value):
    """A card's action that opens a page."""

    type: Literal["link"] = "link"
    label: str
    target: str

    @field_validator("target")
    @classmethod
    def _runs_no_script(cls, target: str) -> str:
        # Browsers skip spaces and control characters when they read a scheme.
        if urlsplit(re.sub(r"[\x00-\x20]", "", target)).scheme not in _LINK_SCHEMES:
            raise ValueError("a link is a path, or an http, https, mailto or tel address")
        return target


class Message(_Value):
    """A card's action that sends `text` as the user's next message."""

    type: Literal["message"] = "message"
    label: str
    text: str


class Card(_Value, Generic[Data]):
    """A result for the frontend to render. `type` names its renderer, as in `refund_card.v1`.

    `Card[Refund]` validates its data, and a subclass of that can give `type` a default.
    """

    type: str
    data: Data
    actions: list[Link | Message] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def version(self) -> str:
        match = re.search(r"\.(v\d+)$", self.type)
        return match[1] if match else "v1"


@dataclass(frozen=True)
class Result:
    """Gives the client `value`, and the model `for_model`.

    `state` changes the thread's shared state: its keys are merged in, and one that is None is removed.
    """

    value: Any
    for_model: Any = None
    state: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Deferred:
    """Return this once the work is begun. Its result is what comes to `ctx.callback_url` within `seconds`."""

    message: str
    seconds: float = 3600


@dataclass
class File:
    """Return one, anywhere in a result, to give the user a file. The model is shown it if it is an image.

    As a parameter's type, it takes the id of one of the caller's own files, and arrives with its bytes.
    """

    data: bytes = field(repr=False)
    mime_type: str | None = None
    name: str | None = None
    id: str | None = None

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        def named(file_id: str, info: core_schema.ValidationInfo) -> File:
            file = cls(b"", id=file_id)
            if isinstance(info.context, list):
                info.context.append(file)  # For the runner to fill in, however deep in the arguments.
            return file

        by_id = core_schema.with_info_after_validator_function(named, core_schema.str_schema(pattern=FILE_ID))
        keep = core_schema.plain_serializer_function_ser_schema(_Kept)
        return core_schema.json_or_python_schema(
            by_id, core_schema.is_instance_schema(cls), serialization=keep
        )


class _Kept:
    """Carries a file through a Pydantic model's dump, which would take a dataclass apart."""

    def __init__(self, file: File) -> None:
        self.to_dict = lambda: file


@dataclass(frozen=True)
class Ask:
    """From an approval function: show this to a person, and run the call only if they approve.

    With `approver`, that person is not the user, but someone else in their tenant who holds this scope.
    """

    message: str
    card: Card | None = None
    approver: str | None = None


class ToolError(Exception):
    """A failure that the model should read. Other exceptions' messages never leave the runner."""


class NotRun(ToolError):
    """The service behind a tool was never given the call."""

    def __init__(self) -> None:
        super().__init__("The service behind the tool is down, so the call was not run.")


class CutOff(ToolError):
    """The service behind a tool may have been given the call, and did not say how it ended."""

    def __init__(self) -> None:
        super().__init__("The service behind the tool failed during the call.")


class NoLongerWaiting(ToolError):
    """The service behind a tool asked a question inside a call, and that call is gone."""

    def __init__(self) -> None:
        super().__init__("The tool was no longer waiting when the user's answer came, and did not get it.")


class AsksUser(Exception):
    """The service behind a tool has a question. The call comes again, with the answer in its context."""

    def __init__(self, question: Question) -> None:
        super().__init__()
        self.question = question
