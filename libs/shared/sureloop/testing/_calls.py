"""What a test sees of a tool call, whether it made the call itself or a scripted model did."""

import json
from dataclasses import dataclass, field
from typing import Any

from sureloop.tools.values import Ask, Card, File


@dataclass(kw_only=True)
class ToolCall:
    name: str
    arguments: Any
    # What the frontend gets. None until the call has ended.
    content: str | None = None
    card: Card | None = None
    # A code such as `invalid_arguments` or `tool_failed`.
    error: str | None = None
    # What a person is shown, while the call waits for their approval.
    question: Ask | None = None
    # While it waits for the user's answer in words: the question, and any choices.
    asks: str | None = None
    choices: list[str] = field(default_factory=list)
    # Whether it has outlived its turn, and waits for an approver or a callback.
    pending: bool = False
    id: str = field(repr=False)

    @property
    def value(self) -> Any:
        """The content, parsed if it is JSON."""
        return None if self.content is None else parsed(self.content)


@dataclass(kw_only=True)
class BenchCall(ToolCall):
    for_model: str | None = None
    # The `state` of its `Result`.
    state: dict[str, Any] | None = None
    files: list[File] = field(default_factory=list)
    # As a frontend gets them: notes that come in quick succession are thinned out.
    progress: list[tuple[str, float | None]] = field(default_factory=list)


def parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def card_from(value: Any) -> Card | None:
    return Card.model_validate(value) if isinstance(value, dict) and "type" in value else None
