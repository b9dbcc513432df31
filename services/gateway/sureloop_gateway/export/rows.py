"""A user's rows in the platform's tables, as their export lists them. None names another person."""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any, NamedTuple

from pydantic.alias_generators import to_camel
from sqlalchemy import ColumnElement, Row, Select, func, select, tuple_

from sureloop.database.engine import Database
from sureloop_platform.db.tables import (
    approvals,
    audit,
    feedback,
    files,
    memories,
    objects,
    schedules,
    threads,
    usage,
)
from sureloop_platform.locales import iso_time
from sureloop_platform.users.ids import tenant_of

# A row may hold a call's arguments, and its question.
_LARGE_ROWS, _SMALL_ROWS = 20, 500


class Listing(NamedTuple):
    query: Select[*tuple[Any, ...]]
    # Columns of the query that together tell its rows apart.
    order: tuple[ColumnElement[Any], ...]
    page_size: int

    async def pages(self, database: Database) -> AsyncIterator[list[Row[Any]]]:
        """Each page is a statement of its own, so a slow client holds no connection."""
        page = first = self.query.order_by(*self.order).limit(self.page_size)
        while True:
            async with database.connect() as connection:
                rows = list(await connection.execute(page))
            yield rows
            if len(rows) < self.page_size:
                return
            page = first.where(tuple_(*self.order) > tuple(rows[-1]._mapping[it] for it in self.order))


def listings(user_id: str) -> Iterator[tuple[str, Listing]]:
    ours = {"tenant": tenant_of(user_id), "user_id": user_id}
    keys = usage.c["day", "agent", "model"]
    sums = [func.sum(it).label(it.name) for it in usage.c["input_tokens", "output_tokens", "unpriced_tokens"]]
    spent = (
        select(*keys, *sums, func.sum(usage.c.cost).label("known_cost")).select_from(usage).filter_by(**ours)
    )
    yield "usage", Listing(spent.group_by(*keys), tuple(keys), _SMALL_ROWS)
    rated = select(*feedback.c["thread_id", "message_id", "rating", "comment", "at"]).filter_by(
        user_id=user_id
    )
    rated = rated.where(feedback.c.rating.is_not(None))
    yield "feedback", Listing(rated, tuple(feedback.c["thread_id", "message_id"]), _SMALL_ROWS)
    planned = select(
        *schedules.c["id", "thread_id", "agent", "message", "cron", "timezone", "next_at", "created_at"]
    )
    yield (
        "schedules",
        Listing(planned.filter_by(user_id=user_id), tuple(schedules.c["created_at", "id"]), _LARGE_ROWS),
    )
    noted = select(*memories.c["id", "thread_id", "text", "created_at"]).filter_by(user_id=user_id)
    yield "memories", Listing(noted, tuple(memories.c["created_at", "id"]), _SMALL_ROWS)
    about = approvals.c["id", "tool", "status", "changed_at"]
    asked = select(*about, *approvals.c["thread_id", "arguments", "question", "requested_at"])
    yield (
        "approvals",
        Listing(asked.filter_by(user_id=user_id), tuple(approvals.c["thread_id", "id"]), _LARGE_ROWS),
    )
    decided = select(*about).filter_by(decided_by=user_id).where(approvals.c.user_id != user_id)
    yield "decisions", Listing(decided, (approvals.c.id,), _SMALL_ROWS)
    calls, order = (
        select(*audit.c["id", "tool", "agent", "thread_id", "arguments", "outcome", "at"]),
        tuple(audit.c["at", "id"]),
    )
    yield "audit", Listing(calls.filter_by(**ours), order, _LARGE_ROWS)
    yield (
        "commands",
        Listing(calls.filter_by(about=user_id).where(audit.c.user_id != user_id), order, _LARGE_ROWS),
    )


def threads_of(user_id: str) -> Listing:
    """With their sub-agents'. One that changes meanwhile comes again, so none is missed."""
    order = tuple(threads.c["updated_at", "thread_id"])
    shown = ~threads.c.deleted | threads.c.thread_id.startswith("child/")
    return Listing(select(*order).filter_by(user_id=user_id).where(shown), order, _SMALL_ROWS)


def uploads_of(user_id: str) -> Listing:
    """Those that no message uses. A file with no name is a stored result, perhaps for a model alone."""
    loose = select(files.c.id).join(objects, objects.c.path == files.c.path).where(objects.c.folder.is_(None))
    return Listing(
        loose.where(files.c.user_id == user_id, files.c.name.is_not(None)), (files.c.id,), _SMALL_ROWS
    )


def as_json(row: Row[Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in row._asdict().items():
        if name == "question":
            question = json.loads(value)
            found |= {"message": question.get("message"), "card": question.get("card")}
        elif name == "arguments":
            found[name] = value and json.loads(value)
        elif name.endswith("_tokens"):
            found[to_camel(name)] = int(value)
        else:
            found[to_camel(name)] = iso_time(value) if name == "at" or name.endswith("_at") else value
    return found
