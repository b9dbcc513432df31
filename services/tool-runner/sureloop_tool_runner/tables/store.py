"""Users' tables as data in SQL. Every statement is confined to one user.

A whole table is one record, so a reader never sees half of a save.
"""

import json
from collections.abc import Collection
from dataclasses import asdict

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from sureloop import ToolContext, ToolError

from . import names
from .cells import Column
from .drafts import Heading, Table

MOST_TABLES = 50

metadata = sa.MetaData()
owners = sa.Table("tables_owners", metadata, sa.Column("user_id", sa.Text, primary_key=True))
saved = sa.Table(
    "tables_saved",
    metadata,
    sa.Column("user_id", sa.Text, primary_key=True),
    sa.Column("name_key", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("columns_json", sa.Text, nullable=False),
    sa.Column("row_count", sa.Integer, nullable=False),
    sa.Column("rows_json", sa.Text, nullable=False),
    # Null in a table that was last saved before locales were kept.
    sa.Column("locale", sa.Text),
)
_HEADING = (saved.c.name, saved.c.columns_json, saved.c.row_count)


async def lock(ctx: ToolContext) -> None:
    """Hold off this user's other writes until the transaction ends. A new table has no record to lock."""
    insert = sqlite.insert(owners) if ctx.db.dialect.name == "sqlite" else postgresql.insert(owners)
    owner = {"user_id": ctx.user_id}
    await ctx.db.execute(insert.values(owner).on_conflict_do_update(index_elements=["user_id"], set_=owner))


async def headings(ctx: ToolContext) -> list[Heading]:
    found = await ctx.db.execute(sa.select(*_HEADING).where(saved.c.user_id == ctx.user_id))
    listed = [Heading(name, _columns(columns), count) for name, columns, count in found]
    return sorted(listed, key=lambda heading: names.key(heading.name))


async def load(ctx: ToolContext, wanted: Collection[str]) -> list[Table]:
    query = sa.select(*_HEADING, saved.c.rows_json, saved.c.locale).where(_named(ctx, *wanted))
    return [
        Table(name, _columns(columns), count, rows, locale or ctx.locale)
        for name, columns, count, rows, locale in await ctx.db.execute(query)
    ]


async def add(ctx: ToolContext, table: Table) -> None:
    held = await ctx.db.execute(sa.select(sa.func.count()).where(saved.c.user_id == ctx.user_id))
    if held.scalar_one() >= MOST_TABLES:
        raise ToolError(f"The user already has {MOST_TABLES} tables, the most allowed. Ask which to drop.")
    identity = {"user_id": ctx.user_id, "name_key": names.key(table.name), "name": table.name}
    await ctx.db.execute(saved.insert().values(**identity, **_contents(table)))


async def save(ctx: ToolContext, table: Table) -> None:
    await ctx.db.execute(saved.update().where(_named(ctx, table.name)).values(_contents(table)))


async def remove(ctx: ToolContext, name: str) -> Heading:
    removed = (await ctx.db.execute(saved.delete().where(_named(ctx, name)).returning(*_HEADING))).first()
    if not removed:
        raise ToolError(
            f"There is no table {name!r}. Call list_tables, and give the name without SQL's quotes."
        )
    return Heading(removed.name, _columns(removed.columns_json), removed.row_count)


async def everything(ctx: ToolContext) -> list[dict[str, object]]:
    found = await ctx.db.execute(saved.select().where(saved.c.user_id == ctx.user_id).order_by(saved.c.name))
    return [
        {"name": it.name, "columns": json.loads(it.columns_json), "rows": json.loads(it.rows_json)}
        for it in found
    ]


async def erase(ctx: ToolContext) -> None:
    for table in (saved, owners):
        await ctx.db.execute(table.delete().where(table.c.user_id == ctx.user_id))


def _named(ctx: ToolContext, *wanted: str) -> sa.ColumnElement[bool]:
    return (saved.c.user_id == ctx.user_id) & saved.c.name_key.in_([names.key(name) for name in wanted])


def _contents(table: Table) -> dict[str, object]:
    columns = json.dumps([asdict(column) for column in table.columns])
    return {
        "columns_json": columns,
        "row_count": table.row_count,
        "rows_json": table.rows_json,
        "locale": table.locale,
    }


def _columns(columns_json: str) -> list[Column]:
    return [Column(fields["name"], fields["type"], fields["unit"]) for fields in json.loads(columns_json)]
