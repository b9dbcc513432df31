"""Models that run on this machine: downloaded once, converted and kept.

Only the services import this package, and its modules need the `local` or the `speech` extra.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Step:
    """How far a model has got. `message` is a line for the user, or empty if there is no news."""

    stage: Literal["preparing", "downloading"]
    message: str = ""
    percent: int = 0


Tell = Callable[[Step], None]


class ModelUnavailable(Exception):
    """The model cannot be had. The message is written for the user."""
