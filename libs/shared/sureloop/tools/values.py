"""What tools and approval functions return and raise."""

import re
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, computed_field, field_validator

_LINK_SCHEMES = ("", "http", "https", "mailto", "tel")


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


class Card(_Value):
    """A result for the frontend to render. `type` names its renderer, as in `refund_card.v1`."""

    type: str
    data: Any
    actions: list[Link | Message] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def version(self) -> str:
        match = re.search(r"\.(v\d+)$", self.type)
        return match[1] if match else "v1"


@dataclass(frozen=True)
class Result:
    """Gives the client `value`, and the model `for_model`."""

    value: Any
    for_model: Any = None


@dataclass(frozen=True)
class Ask:
    """From an approval function: show this to a person, and run the call only if they approve."""

    message: str
    card: Card | None = None


class ToolError(Exception):
    """A failure that the model should read. Other exceptions' messages never leave the runner."""
