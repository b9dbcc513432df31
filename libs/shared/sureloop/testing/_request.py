"""A request as the scripted model received it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


def text_of(message: Json) -> str:
    """A message's text, whether its content is a string or a list of parts."""
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


@dataclass(eq=False)
class Request:
    """`body` is as it was sent. The properties show it as chat completions, whatever its wire format."""

    body: Json
    headers: Mapping[str, str] = field(repr=False)
    abandoned: bool = False
    """True once the client has hung up before the reply ended."""
    _chat: Json = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self._chat = self._chat or self.body

    @property
    def model(self) -> str:
        return str(self._chat["model"])

    @property
    def messages(self) -> list[Json]:
        messages: list[Json] = self._chat["messages"]
        return messages

    @property
    def tool_names(self) -> list[str]:
        return [tool["function"]["name"] for tool in self._chat.get("tools") or ()]

    @property
    def system(self) -> str:
        """The system message's text, or "" without one."""
        first = self.messages[0]
        return text_of(first) if first["role"] == "system" else ""

    @property
    def last(self) -> Json:
        return self.messages[-1]

    @property
    def last_user_text(self) -> str:
        return next((text_of(m) for m in reversed(self.messages) if m["role"] == "user"), "")
