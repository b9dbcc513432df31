"""Adding up tokens and cost."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from sqlalchemy import ColumnElement, Row, Select, func, select

from sureloop.database.engine import Database
from sureloop_gateway.body import Wire
from sureloop_platform.db.tables import usage
from sureloop_platform.users.ids import tenant_of
from sureloop_platform.users.quotas import day_of

By = Literal["user", "agent", "model", "day"]

_SUMS = [
    func.coalesce(func.sum(usage.c[name]), 0).label(name)
    for name in ("input_tokens", "output_tokens", "cost", "unpriced_tokens")
]


class Spent(Wire):
    input_tokens: int
    output_tokens: int
    # In US dollars. Null if any of the tokens had no price.
    cost: float | None
    # Of those that had one.
    known_cost: float

    @classmethod
    def of(cls, row: Row[Any], **more: Any) -> Self:
        known = round(row.cost, 9)
        return cls(
            input_tokens=int(row.input_tokens),
            output_tokens=int(row.output_tokens),
            cost=None if row.unpriced_tokens else known,
            known_cost=known,
            **more,
        )


class Usage:
    """From the day of `since` through the day of `until`."""

    def __init__(self, database: Database, since: float | None = None, until: float | None = None) -> None:
        self._database = database
        self._sums = select(*_SUMS).where(
            *([] if since is None else [usage.c.day >= day_of(since)]),
            *([] if until is None else [usage.c.day <= day_of(until)]),
        )

    async def of_user(self, user_id: str) -> Row[Any]:
        [row] = await self._rows(self._sums.where(_own(user_id)))
        return row

    async def days_of_user(self, user_id: str, limit: int) -> Sequence[Row[Any]]:
        return await self._groups(_own(user_id), "day", None, limit)

    async def of_tenant(self, tenant: str, by: By, after: str | None, limit: int) -> Sequence[Row[Any]]:
        # The tenant's own totals have no user, and outlast a user's erasure.
        whose = usage.c.user_id > "" if by == "user" else usage.c.user_id == ""
        return await self._groups((usage.c.tenant == tenant) & whose, by, after, limit)

    async def _groups(
        self, whose: ColumnElement[bool], by: By, after: str | None, limit: int
    ) -> Sequence[Row[Any]]:
        """Each has a `name`. The latest day comes first, and the rest are in the order of their names."""
        name = usage.c.user_id if by == "user" else usage.c[by]
        query = self._sums.add_columns(name.label("name")).where(whose).group_by(name)
        if after is not None:
            query = query.where(name < after if by == "day" else name > after)
        return await self._rows(query.order_by(name.desc() if by == "day" else name).limit(limit))

    async def _rows(self, query: Select[Any]) -> Sequence[Row[Any]]:
        async with self._database.connect() as connection:
            return (await connection.execute(query)).all()


def _own(user_id: str) -> ColumnElement[bool]:
    return (usage.c.tenant == tenant_of(user_id)) & (usage.c.user_id == user_id)
