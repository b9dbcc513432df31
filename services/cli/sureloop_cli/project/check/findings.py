import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from sureloop.runtime.errors import SetupError

Severity = Literal["error", "warning", "note"]


class Findings:
    def __init__(self) -> None:
        # By text, since several files may fail on one helper.
        self.all: dict[str, Severity] = {}

    def add(self, severity: Severity, text: str) -> None:
        here = Path.cwd()
        self.all.setdefault(text if here == here.parent else text.removeprefix(f"{here}{os.sep}"), severity)

    def count(self, severity: Severity) -> int:
        return list(self.all.values()).count(severity)

    @contextmanager
    def catching(self, *, by_line: bool = True) -> Iterator[None]:
        """What would stop a server is noted, and the check goes on."""
        try:
            yield
        except SetupError as error:
            for text in str(error).splitlines() if by_line else [str(error)]:
                self.add("error", text)
