"""The five tools. Their docstrings are short because small models read them on every request."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from sureloop import File, Result, ToolContext, Toolset

from . import drafts, importing, queries, store, views
from .cells import Cell

# A header such as 2024 may well arrive as a number.
Name = Annotated[str, Field(max_length=drafts.LONGEST_NAME, coerce_numbers_to_str=True)]
Headers = Annotated[list[Name], Field(min_length=1, max_length=drafts.MOST_COLUMNS)]
Sql = Annotated[str, Field(max_length=10_000)]

tables = Toolset("tables", migrations=Path(__file__).parent / "migrations")
tables.on_export(store.everything)
tables.on_erase(store.erase)


# Like `drop_table`, it says back only the names that the call gave.
@tables.tool(effect="write", transactional=True, untrusted=False)
async def save_table(ctx: ToolContext, name: Name, columns: Headers, rows: list[list[Cell]]) -> Result:
    """Save rows as a new table, or add them to the user's table that has this name and these columns.

    Args:
        columns: The headers, each one different.
        rows: One cell for each column, as text exactly as written, or null if empty.
    """
    return await _save(ctx, name, columns, rows)


# It says back the file's headers. Each call may be a process that keeps a core busy.
@tables.tool(effect="write", transactional=True, untrusted=True, concurrency=2)
async def import_table(
    ctx: ToolContext,
    name: Name,
    file: File,
    sheet: Name | None = None,
    header_row: int | None = None,
    skip_rows: list[int] | None = None,
) -> Result:
    """Save a CSV file or a sheet of an XLSX file as a table, or add it to one, without copying its rows.

    Args:
        sheet: Its name, if the file has several.
        header_row: Leave out at first. Rows count from 1.
        skip_rows: Leave out at first.
    """
    found = await asyncio.to_thread(importing.read, file, sheet, header_row, skip_rows)
    return await _save(ctx, name, found.headers, found.rows, found.notes)


# Headers came from outside just as cells did, perhaps in another thread.
@tables.tool(effect="read", untrusted=True)
async def list_tables(ctx: ToolContext) -> Result:
    """List the user's tables and their columns, quoted as SQL needs them."""
    return views.listed(await store.headings(ctx))


# Each call is a process that may keep a core busy.
@tables.tool(effect="read", untrusted=True, concurrency=4)
async def query_db(ctx: ToolContext, sql: Sql) -> Result:
    """Answer a question from the user's tables.

    Args:
        sql: One SQLite SELECT. Put names in "double quotes" and text in 'single quotes'.
    """
    return views.answered(await queries.run(ctx, sql))


@tables.tool(effect="write", transactional=True, scopes=["tables:drop"], untrusted=False)
async def drop_table(ctx: ToolContext, name: Name) -> Result:
    """Delete one of the user's tables for good.

    Args:
        name: The plain name, without SQL's quotes.
    """
    await store.lock(ctx)
    return views.dropped(await store.remove(ctx, name))


async def _save(
    ctx: ToolContext, name: str, columns: list[str], rows: Sequence[Sequence[Cell]], notes: Sequence[str] = ()
) -> Result:
    draft = await asyncio.to_thread(drafts.read, name, columns, rows)
    await store.lock(ctx)
    old = next(iter(await store.load(ctx, [draft.name])), None)
    table = await asyncio.to_thread(drafts.joined, old, draft, ctx.locale)
    await (store.save if old else store.add)(ctx, table)
    return views.saved(draft, table, "appended" if old else "created", notes)
