"""Nothing here is trusted to arrive, and nothing here raises: readers heal every gap from the log."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from pydantic import Field

from sureloop.protocol.record import Record
from sureloop.protocol.values import Outcome, Thread
from sureloop_platform.thread.entries import Entry, RunAccepted, RunEnded
from sureloop_platform.thread.state import State

# An attempt's deltas are needed only while it runs.
DELTA_SECONDS = 900
CACHE_SECONDS = 600
_BACKLOG = 256
_RENEWAL_CHARACTERS = 500


class Delta(Record):
    """A piece of what a model is writing. `offset` counts the characters of its part that came before."""

    kind: Literal["delta"] = "delta"
    attempt_id: str
    part: Literal["reasoning", "text"]
    offset: int
    text: str

    @property
    def renews_expiry(self) -> bool:
        """Of its attempt's stored deltas. The first does, and then only a few, since it is costly."""
        return -self.offset % _RENEWAL_CHARACTERS < max(1, len(self.text))


class Appended(Record):
    kind: Literal["appended"] = "appended"
    entries: tuple[Entry, ...]


class Progress(Record):
    kind: Literal["progress"] = "progress"
    call_id: str
    message: str
    fraction: float | None
    # Set for a callback's, which those who follow the user's `list_key` hear of too.
    thread_id: str | None = None


class Answered(Record):
    """The end of a direct call, which has no log."""

    kind: Literal["answered"] = "answered"
    outcome: Outcome


class Changed(Record):
    """For those who follow a user's `list_key`."""

    kind: Literal["changed"] = "changed"
    thread_id: str
    status: str
    at: float


class ApprovalChanged(Record):
    kind: Literal["approval_changed"] = "approval_changed"
    id: str
    user_id: str
    approver: str
    status: str
    changed_at: float


def inbox_key(tenant: str) -> str:
    """Where a tenant's approvers hear of changes. A user's own interrupts go to their `list_key`."""
    return Thread(user_id="", id=f"inbox/{tenant}").key


def list_key(user_id: str) -> str:
    return Thread(user_id=user_id, id="/").key


Item = Annotated[
    Delta | Appended | Progress | Answered | Changed | ApprovalChanged, Field(discriminator="kind")
]


class Live(ABC):
    def __init__(self) -> None:
        self._followers: dict[str, list[asyncio.Queue[Item]]] = {}

    @contextmanager
    def follow(
        self, thread_key: str, into: asyncio.Queue[Item] | None = None
    ) -> Iterator[asyncio.Queue[Item]]:
        """A bounded queue of a thread's items. A slow reader loses the oldest, and delays nobody."""
        queue = into or asyncio.Queue[Item](_BACKLOG)
        followers = self._followers.setdefault(thread_key, [])
        followers.append(queue)
        self._followers_changed(thread_key)
        try:
            yield queue
        finally:
            followers.remove(queue)
            if not followers:
                del self._followers[thread_key]
                self._followers_changed(thread_key)

    def tell_of(self, thread: Thread, before: State, entries: Sequence[Entry], after: State) -> None:
        """After an append: the thread's followers get the entries, and its user's lists any change."""
        self.publish(thread.key, Appended(entries=tuple(entries)))
        listed = [
            (s.exists, s.status, s.title, s.archived, [it.call.phase for it in s.pending])
            for s in (before, after)
        ]
        has_news = listed[0] != listed[1] or any(isinstance(it, RunAccepted | RunEnded) for it in entries)
        has_news |= before.pending != after.pending
        if has_news and not thread.is_hidden:
            status = after.status if after.exists else "deleted"
            self.publish(
                list_key(thread.user_id), Changed(thread_id=thread.id, status=status, at=entries[-1].at)
            )

    def tell_of_approvals(self, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            key = inbox_key(row["tenant"]) if row["approver"] else list_key(row["user_id"])
            self.publish(key, ApprovalChanged.model_validate(row))

    def _hand_out(self, thread_key: str, item: Item) -> None:
        for queue in self._followers.get(thread_key, ()):
            if queue.full():
                queue.get_nowait()
            queue.put_nowait(item)

    def _followers_changed(self, thread_key: str) -> None:  # noqa: B027
        """For an adapter that must subscribe to a thread, and end that."""

    async def listening(self, thread_key: str) -> None:  # noqa: B027
        """Wait, briefly, until what is published from now on reaches this thread's followers."""

    @abstractmethod
    def publish(self, thread_key: str, item: Item) -> None: ...

    @abstractmethod
    async def deltas(self, thread_key: str, attempt_id: str) -> Sequence[Delta]:
        """What an attempt has written so far."""

    @abstractmethod
    async def cached(self, key: str) -> bytes | None: ...

    @abstractmethod
    async def cache(self, key: str, value: bytes) -> None: ...

    @abstractmethod
    async def forget(self, key: str) -> None: ...

    @abstractmethod
    async def throttle(self, key: str, per_minute: int) -> float:
        """Count one use and return 0, or return the seconds to wait if the minute's uses are spent."""

    async def check(self) -> None:  # noqa: B027
        """The one method that raises `Outage`."""

    async def close(self) -> None: ...  # noqa: B027


def finished_attempts(item: Appended) -> list[str]:
    """The attempts whose deltas these entries make needless."""
    return [
        entry.attempt_id if entry.kind == "attempt_failed" else entry.message_id
        for entry in item.entries
        if entry.kind == "attempt_failed" or entry.kind == "model_replied"
    ]
