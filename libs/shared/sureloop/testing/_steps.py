"""What a script is made of."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any, TypeAlias

from sureloop.testing._request import Request


@dataclass(frozen=True)
class Call:
    """A tool call. String `arguments` are sent as they are, valid or not. An `id` of None is generated."""

    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    id: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Thought:
    """Reasoning, sent and signed in the provider's way."""

    text: str


class Hold:
    """Pauses every stream that reaches it, until `release()`."""

    def __init__(self) -> None:
        self.reached = threading.Event()
        self._released: Future[None] = Future()
        # A running future cannot be cancelled, so one client's hanging up leaves the others held.
        self._released.set_running_or_notify_cancel()
        self._lock = threading.Lock()

    def release(self) -> None:
        """Let streams go on, now and later. Safe to repeat, and to call from any thread."""
        with self._lock:
            if not self._released.done():
                self._released.set_result(None)

    async def _wait(self) -> None:
        self.reached.set()
        await asyncio.wrap_future(self._released)

    def __repr__(self) -> str:
        return "Hold()"


Part: TypeAlias = str | Call | Thought | Hold


class Reply:
    """A reply whose parts stream in order.

    Left out, `finish` is "tool_calls" or "stop" and `usage` is estimated from lengths. None sends neither.
    """

    def __init__(
        self,
        *parts: Part,
        finish: str | EllipsisType | None = ...,
        native_finish: str | None = None,
        fields: Mapping[str, Any] | None = None,
        usage: tuple[int, int] | EllipsisType | None = ...,
        cut: bool = False,
        delay: float = 0.0,
    ) -> None:
        for part in parts:
            if not isinstance(part, Part):
                raise TypeError(f"A Reply's parts are str, Call, Thought or Hold, not {part!r}.")
        if isinstance(finish, EllipsisType):
            finish = "tool_calls" if any(isinstance(part, Call) for part in parts) else "stop"
        self.parts = parts
        self.finish = finish
        self.native_finish = native_finish
        self.fields = dict(fields or {})
        self.usage = usage
        self.cut = cut
        self.delay = delay

    @property
    def holds(self) -> list[Hold]:
        return [part for part in self.parts if isinstance(part, Hold)]

    def __repr__(self) -> str:
        return f"Reply({', '.join(map(repr, self.parts))})"


@dataclass(frozen=True)
class HttpError:
    """An error status, with a body in the provider's shape."""

    status: int
    message: str = ""
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


Step: TypeAlias = str | Call | Reply | HttpError | Callable[[Request], "Step"]
