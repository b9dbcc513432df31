"""Events in SQL. Every statement is confined to one user."""

import secrets
from dataclasses import asdict, dataclass, fields, replace
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from sureloop import ToolContext, ToolError

from .when import Period

# Nothing that looks like something else, and no vowels, so an id never spells a word or reads as a number.
_ID_LETTERS = "bcdfghjkmnpqrstvwxz"
_ID_DIGITS = "23456789"


class _Instant(sa.TypeDecorator[datetime]):
    """SQLite forgets offsets, so only UTC goes in."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC)


metadata = sa.MetaData()
events = sa.Table(
    "calendar_events",
    metadata,
    sa.Column("user_id", sa.Text, primary_key=True),
    sa.Column("id", sa.String(16), primary_key=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("start_at", _Instant, nullable=False),
    sa.Column("end_at", _Instant, nullable=False),
    sa.Column("location", sa.Text, nullable=False),
    sa.Column("notes", sa.Text, nullable=False),
    sa.Index("calendar_events_by_start", "user_id", "start_at"),
)


@dataclass(frozen=True)
class Event:
    id: str | None  # None until it is stored
    title: str
    start_at: datetime
    end_at: datetime
    location: str
    notes: str


async def add(ctx: ToolContext, event: Event) -> Event:
    # Ids need only differ within one user's calendar, so they can be short enough for a model to copy.
    new_id = secrets.choice(_ID_LETTERS) + "".join(secrets.choice(_ID_LETTERS + _ID_DIGITS) for _ in range(7))
    stored = replace(event, id=new_id)
    await ctx.db.execute(events.insert().values(user_id=ctx.user_id, **asdict(stored)))
    return stored


async def get(ctx: ToolContext, event_id: str, *, lock: bool = False) -> Event:
    """`lock` holds off other writers until the transaction ends."""
    wanted = event_id.strip().lower()
    if wanted.isascii() and wanted.isalnum():
        query = _select(ctx).where(events.c.id == wanted)
        if row := (await ctx.db.execute(query.with_for_update() if lock else query)).first():
            return Event(*row)
    raise ToolError(f"There is no such event: {event_id!r}. Call list_calendar_events to find its id.")


async def overlapping(ctx: ToolContext, period: Period, limit: int) -> list[Event]:
    query = _select(ctx).order_by(events.c.start_at, events.c.id).limit(limit)
    if period.start:
        query = query.where(events.c.end_at > period.start)
    if period.end:
        query = query.where(events.c.start_at < period.end)
    return [Event(*row) for row in await ctx.db.execute(query)]


async def save(ctx: ToolContext, event: Event) -> None:
    await ctx.db.execute(events.update().where(_is(ctx, event)).values(asdict(event)))


async def remove(ctx: ToolContext, event: Event) -> None:
    await ctx.db.execute(events.delete().where(_is(ctx, event)))


async def everything(ctx: ToolContext) -> list[Event]:
    return [Event(*row) for row in await ctx.db.execute(_select(ctx).order_by(events.c.start_at))]


async def erase(ctx: ToolContext) -> None:
    await ctx.db.execute(events.delete().where(events.c.user_id == ctx.user_id))


def _select(ctx: ToolContext) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(*(events.c[field.name] for field in fields(Event))).where(
        events.c.user_id == ctx.user_id
    )


def _is(ctx: ToolContext, event: Event) -> sa.ColumnElement[bool]:
    return (events.c.user_id == ctx.user_id) & (events.c.id == event.id)
