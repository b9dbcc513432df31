"""The approvals that one user may decide: their own interrupts, and others' calls whose scope they hold."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, func, select, tuple_

from sureloop.database.engine import Database
from sureloop.protocol.values import holds
from sureloop_gateway.auth import User
from sureloop_gateway.pages import Place
from sureloop_platform.db.tables import approvals
from sureloop_platform.live.port import ApprovalChanged
from sureloop_platform.users.ids import tenant_of

Approval = Row[Any]

_PLACE = approvals.c.changed_at, approvals.c.id
_MOST_CHANGES = 200


class Inbox:
    def __init__(self, database: Database, user: User) -> None:
        self._database = database
        self._user = user
        self._tenant = tenant_of(user.id)

    def may_decide(self, requester: str, approver: str) -> bool:
        if not approver:
            return requester == self._user.id
        is_peer = requester != self._user.id and tenant_of(requester) == self._tenant
        return is_peer and holds(self._user.scopes, approver)

    async def find(self, approval_id: str) -> Approval | None:
        """One that the user may decide, or has asked for."""
        for row in await self._rows(select(approvals).filter_by(id=approval_id)):
            if row.user_id == self._user.id or self.may_decide(row.user_id, row.approver):
                return row
        return None

    async def places(self, *, waiting: bool, before: Place | None, limit: int) -> list[Approval]:
        """The newest first, each with only its place and its `size`."""
        size = (func.length(approvals.c.arguments) + func.length(approvals.c.question)).label("size")
        query = select(*_PLACE, size).where(approvals.c.waiting == waiting)
        query = query.where(tuple_(*_PLACE) < before) if before else query
        return await self._newest(query, await self._queues(), limit)

    async def whole(self, ids: Sequence[str]) -> Sequence[Approval]:
        query = select(approvals).where(approvals.c.id.in_(ids))
        return await self._rows(query.order_by(*(column.desc() for column in _PLACE)))

    async def changes(self, since: float) -> list[ApprovalChanged]:
        """The oldest first."""
        columns = [approvals.c[name] for name in ApprovalChanged.model_fields if name != "kind"]
        query = select(*columns).where(approvals.c.changed_at > since)
        # The indexes are in order of time only within each value of `waiting`.
        queues = [
            it & (approvals.c.waiting == value) for it in await self._queues() for value in (True, False)
        ]
        rows = await self._newest(query, queues, _MOST_CHANGES)
        return [ApprovalChanged(**row._mapping) for row in reversed(rows)]

    async def _newest(
        self, query: Select[Any], queues: Sequence[ColumnElement[bool]], limit: int
    ) -> list[Approval]:
        """Each queue is read by itself, in its index's order, so a page costs the same however long it is."""
        query = query.order_by(*(column.desc() for column in _PLACE)).limit(limit)
        rows = [row for queue in queues for row in await self._rows(query.where(queue))]
        return sorted(rows, key=lambda row: (row.changed_at, row.id), reverse=True)[:limit]

    async def _queues(self) -> list[ColumnElement[bool]]:
        is_own = approvals.c.user_id == self._user.id
        scopes = await self._scopes_in_use() if self._user.scopes else []
        return [
            is_own & (approvals.c.approver == ""),
            *(
                (approvals.c.tenant == self._tenant) & (approvals.c.approver == scope) & ~is_own
                for scope in scopes
                if holds(self._user.scopes, scope)
            ),
        ]

    async def _scopes_in_use(self) -> list[str]:
        """It skips from each to the next. `DISTINCT` would read every row."""

        def after(scope: Any) -> Any:
            later = approvals.c.tenant == self._tenant, approvals.c.approver > scope
            return select(func.min(approvals.c.approver)).where(*later).scalar_subquery().label("scope")

        found = select(after("")).cte("found", recursive=True)
        found = found.union_all(select(after(found.c.scope)).where(found.c.scope.is_not(None)))
        return [row.scope for row in await self._rows(select(found)) if row.scope]

    async def _rows(self, query: Select[Any]) -> Sequence[Approval]:
        async with self._database.connect() as connection:
            return (await connection.execute(query)).all()
