"""Webhooks that have yet to be delivered. Each row is written together with what it tells of."""

import hashlib
from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

from sqlalchemy import case, delete, exists, func, select, update

from sureloop.database.engine import Database
from sureloop.database.statements import Statement
from sureloop.protocol.text import dump_json
from sureloop.runtime import clock
from sureloop_platform.db.tables import webhooks
from sureloop_platform.settings import WebhookKind

KEPT_SECONDS = 3 * 86_400
# It waits for its user's earlier ones, which may take all their time.
_ERASURE_KEPT_SECONDS = KEPT_SECONDS + 86_400
_EXPIRED_AT_ONCE = 1000

_FIRST_DUE = Statement(lambda _: select(func.min(webhooks.c.due_at)))
_OLDEST = Statement(lambda _: select(func.min(webhooks.c.at)))


class Outgoing(NamedTuple):
    id: str
    kind: WebhookKind
    user_id: str
    details: str
    at: float
    tries: int
    due_at: float

    @classmethod
    def of(cls, kind: WebhookKind, cause: str, at: float, user_id: str, **details: str | None) -> Self:
        """With the time, since a restored database would give other events the same causes."""
        id_ = f"evt_{hashlib.sha256(f'{kind} {cause} {at}'.encode()).hexdigest()[:32]}"
        return cls(id_, kind, user_id, dump_json(details), at, 0, at)


_COLUMNS = [webhooks.c[name] for name in Outgoing._fields]


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def claim(self, limit: int, seconds: float) -> list[Outgoing]:
        """Those that are due. Another replica takes them over if they are not `settle`d in that time."""
        now = clock.now()
        [(first,)] = await self._database.fetch(_FIRST_DUE)
        if first is None or first > now:
            return []
        due = select(webhooks.c.id).where(webhooks.c.due_at <= now).order_by(webhooks.c.due_at).limit(limit)
        # As a subquery, PostgreSQL might run it more than once, and so claim more than `limit`.
        chosen = due.with_for_update(skip_locked=True).cte().prefix_with("MATERIALIZED")
        claim = update(webhooks).where(webhooks.c.id.in_(select(chosen)))
        claim = claim.values(due_at=now + seconds, tries=webhooks.c.tries + 1)
        async with self._database.write() as connection:
            return [Outgoing(*row) for row in await connection.execute(claim.returning(*_COLUMNS))]

    async def settle(self, over: Collection[str], again_at: Mapping[str, float]) -> None:
        async with self._database.write() as connection:
            if over:
                await connection.execute(delete(webhooks).where(webhooks.c.id.in_(over)))
            if again_at:
                due_at = case(again_at, value=webhooks.c.id)
                await connection.execute(
                    update(webhooks).where(webhooks.c.id.in_(again_at)).values(due_at=due_at)
                )

    async def has_earlier(self, than: Outgoing) -> bool:
        """About the same user."""
        earlier = exists().where(webhooks.c.user_id == than.user_id, webhooks.c.at < than.at)
        async with self._database.connect() as connection:
            return bool(await connection.scalar(select(earlier)))

    async def age(self) -> float:
        """Of the oldest."""
        [(oldest,)] = await self._database.fetch(_OLDEST)
        return 0 if oldest is None else max(0, clock.now() - float(oldest))

    async def expire(self) -> list[str]:
        """Removes some of those that are too old, and gives their kinds."""
        if await self.age() < KEPT_SECONDS:
            return []
        now, at = clock.now(), webhooks.c.at
        is_over = (webhooks.c.kind != "user.erased") | (at < now - _ERASURE_KEPT_SECONDS)
        old = select(webhooks.c.id).where(at < now - KEPT_SECONDS, is_over).limit(_EXPIRED_AT_ONCE)
        async with self._database.write() as connection:
            gone = delete(webhooks).where(webhooks.c.id.in_(old)).returning(webhooks.c.kind)
            return list((await connection.execute(gone)).scalars())
