"""The terminal. All that a model or a tool wrote passes through `harmless` on its way there."""

import re
import sys
from contextlib import suppress

from rich.console import Console, RenderableType
from rich.control import Control
from rich.text import Text

# Control characters steer a terminal, and direction overrides can make an approval read as another.
_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    return _STEERING.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r", ""))


def plain(text: object, style: str = "") -> Text:
    """Rich reads no markup in a `Text`."""
    return Text(harmless(str(text)), style, overflow="fold")


class Screen:
    def __init__(self) -> None:
        self.interactive = sys.stdin.isatty()
        self._console = Console(markup=False, emoji=False, highlight=False)
        self._mid_line = False
        # The lines of status that nothing has been written after, by key.
        self._statuses: dict[str, str] = {}
        if self.interactive:
            # Importing it gives `input` line editing and history.
            with suppress(ImportError):
                import readline  # noqa: F401

    def stream(self, text: str, style: str = "") -> None:
        if text := harmless(text):
            self._statuses = {}
            self._console.out(text, style=style, end="")
            self._mid_line = not text.endswith("\n")

    def end_line(self) -> None:
        if self._mid_line:
            self.stream("\n")

    def line(self, text: str, style: str = "") -> None:
        """Not wrapped, so that a command in it can be copied."""
        self.end_line()
        self.stream(f"{text}\n", style)

    def status(self, key: str, text: str) -> None:
        """On a terminal it replaces the line with this key, if only other statuses have followed that."""
        statuses, lines = self._statuses | {key: text}, [text]
        if key in self._statuses and self._console.is_terminal and len(statuses) < self._console.height:
            self._console.control(Control.move(y=-len(statuses)))
            lines = list(statuses.values())
        elif key in self._statuses:
            statuses = {key: text}
        self.end_line()
        for line in lines:
            # Padded over the old line, and never wrapped, so that each takes one row.
            row = plain(line.replace("\n", " "), "dim")
            row.truncate(self._console.width - 1, overflow="ellipsis", pad=self._console.is_terminal)
            self._console.print(row)
        self._statuses = statuses

    def show(self, renderable: RenderableType) -> None:
        self._statuses = {}
        self.end_line()
        self._console.print(renderable)

    def ask(self, prompt: str, draft: str = "") -> str:
        """Raises `EOFError` at the end of input."""
        self.end_line()
        self._statuses = {}
        readline = sys.modules.get("readline") if self.interactive and draft else None
        if readline:
            readline.set_startup_hook(lambda: readline.insert_text(harmless(draft)))
        try:
            answer = input(prompt)
        except (EOFError, KeyboardInterrupt):
            self.stream("\n")
            raise
        finally:
            if readline:
                readline.set_startup_hook(None)
        if not self.interactive:
            self.line(answer)
        return answer.removeprefix("\ufeff").strip()

    def forget_typing(self) -> None:
        """Keys that were pressed before a question was shown are no answer to it."""
        if self.interactive and sys.platform != "win32":
            import termios

            termios.tcflush(sys.stdin, termios.TCIFLUSH)
