import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sureloop.protocol.text import clean_text, shorten
from sureloop.protocol.values import UserAnswer
from sureloop.tools.values import ToolError

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection

_IDLE_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """Who is calling, and for what. It comes from the platform; the model cannot touch it."""

    user_id: str
    scopes: frozenset[str] = frozenset()
    # None where the platform has no tenants. `user_id` differs between tenants too.
    tenant: str | None = None
    # Those of the user's verified claims that the platform is set to pass on, by their dotted paths.
    claims: dict[str, Any] = field(default_factory=dict, repr=False)
    # The user id of whoever approved this call, who may be the user.
    approved_by: str | None = None
    timezone: str = "UTC"
    locale: str = "en"
    thread_id: str = ""
    # The same on every try of one call, so it serves as an idempotency key.
    call_id: str = ""
    # When the user asked. An approval may come a day later, and "tomorrow" must not move.
    requested_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    # A short-lived JWT for this user, toolset and call. None where the platform runs without storage.
    token: str | None = field(default=None, repr=False)
    # The run's `forwardedProps.input`, if its agent has an `input` schema and the client sent one.
    input: dict[str, Any] | None = field(default=None, repr=False)
    # What tools have set with `Result(state=…)`, as it was when this call was sent. It is a copy.
    shared_state: dict[str, Any] = field(default_factory=dict, repr=False)
    callback: str | None = field(default=None, repr=False)
    # For `McpToolset`: what the user has answered in this call. None where nobody can be asked.
    answers: tuple[UserAnswer, ...] | None = field(default=None, repr=False)
    connection: "AsyncConnection | None" = field(default=None, repr=False)
    # What the toolset's lifespan yielded.
    state: Any = field(default=None, repr=False)
    on_progress: Callable[[str, float | None], object] | None = field(default=None, repr=False, compare=False)

    def progress(self, message: str = "", fraction: float | None = None) -> None:
        """Tell whoever is watching how far the call is, from 0 to 1. It never waits, in any thread."""
        if self.on_progress:
            self.on_progress(*_tidy(message, fraction))

    @property
    def callback_url(self) -> str:
        """Where the result of a `Deferred` is to be posted. It is the only credential, so keep it secret."""
        if self.callback is None:
            raise ToolError(
                "This call can take no callback. One in a run needs SURELOOP_PUBLIC_URL on the loop."
            )
        return self.callback

    @property
    def db(self) -> "AsyncConnection":
        """The toolset's database. In a transactional tool, it commits together with the result."""
        if self.connection is None:
            raise RuntimeError(
                "ctx.db is for `async def` tools that are transactional, or whose Toolset has migrations"
            )
        return self.connection

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["AsyncConnection"]:
        """`ctx.db`'s statements in this block commit together, or not at all if it raises."""
        # SQLAlchemy is slow to import, and `import sureloop` should not be.
        from sureloop.database.engine import atomically

        async with atomically(self.db, _IDLE_SECONDS):
            yield self.db


def _tidy(message: Any, fraction: Any) -> tuple[str, float | None]:
    """Whatever a tool passed, as an event can carry it. A slip in a progress note must not fail a call."""
    text, share = "", None
    with suppress(Exception):
        text = "" if message is None else shorten(clean_text(str(message)), 500)
    with suppress(Exception):
        share = None if math.isnan(fraction) else min(max(float(fraction), 0.0), 1.0)
    return text, share
