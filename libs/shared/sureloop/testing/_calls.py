"""What a test sees of a tool call that it made itself."""

from dataclasses import dataclass, field
from typing import Any

from sureloop.client.turns import ToolCall
from sureloop.tools.values import File


@dataclass(kw_only=True)
class BenchCall(ToolCall):
    for_model: str | None = None
    # The `state` of its `Result`.
    state: dict[str, Any] | None = None
    files: list[File] = field(default_factory=list)
    # As a frontend gets them: notes that come in quick succession are thinned out.
    progress: list[tuple[str, float | None]] = field(default_factory=list)
