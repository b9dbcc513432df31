"""What the supervisor and its child process tell each other, as lines of JSON."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Stage = Literal["preparing", "downloading", "ready", "failed"]


@dataclass(frozen=True, slots=True)
class Job:
    """Sent over stdin, because any user of the machine can read a process's arguments."""

    gguf: str
    # Where to get the file if it is missing. None for a user's own file.
    repository: str | None
    api_key: str
    threads: int
    warm_up: dict[str, Any] | None


@dataclass(frozen=True, slots=True)
class Status:
    """Where the child has got to. `message` is a line for the user, or empty if there is no news."""

    stage: Stage
    message: str = ""
    percent: int = 0
    base_url: str = ""
    # It failed for want of the `local` extra.
    not_installed: bool = False


Tell = Callable[[Status], None]


class SetupError(Exception):
    """A failure whose message is written for the user."""
