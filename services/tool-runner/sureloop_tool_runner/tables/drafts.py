"""What a model read, checked and joined to what is saved.

No message here repeats what is saved: that came from outside, and `save_table` does not taint a thread.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from sureloop import ToolError

from . import cells, names
from .cells import Cell, Column, Reading

MOST_COLUMNS = 50
MOST_ROWS = 5000
MOST_BYTES = 1024 * 1024
LONGEST_NAME = 100
LONGEST_CELL = 1000


@dataclass(frozen=True)
class Heading:
    name: str
    columns: list[Column]
    row_count: int


@dataclass(frozen=True)
class Table(Heading):
    rows_json: str  # Parsed only off the event loop.
    locale: str


@dataclass(frozen=True)
class Draft:
    name: str
    headers: list[str]
    rows: list[list[str]]


def read(name: str, columns: list[str], rows: Sequence[Sequence[Cell]]) -> Draft:
    name = names.tidy(name)
    if not name:
        raise ToolError("The table's name is empty. Give it one.")
    if names.key(name).startswith("sqlite_"):
        raise ToolError("A table's name cannot begin with sqlite_, which SQL reserves. Choose another.")
    headers = _headers(columns)
    texts = [[cells.written(cell) for cell in row] for row in rows]
    return Draft(name, headers, [_row(at, row, headers) for at, row in enumerate(texts, 1) if any(row)])


def joined(old: Table | None, draft: Draft, locale: str) -> Table:
    name, headers, rows = draft.name, draft.headers, draft.rows
    saved: list[list[str]] = []
    if old:
        name, headers, locale = old.name, [column.name for column in old.columns], old.locale
        places = {names.key(header): at for at, header in enumerate(draft.headers)}
        wanted = [names.key(header) for header in headers]
        if set(wanted) != places.keys():
            raise ToolError(
                f"The table {names.quote(draft.name)} exists with other columns. "
                "Call list_tables to see them, or save under another name."
            )
        saved = json.loads(old.rows_json)
        rows = saved + [[row[places[key]] for key in wanted] for row in rows]
    rows_json = json.dumps(rows, ensure_ascii=False, separators=(",", ":"))
    if len(rows) > MOST_ROWS or len(rows_json.encode()) > MOST_BYTES:
        raise ToolError(
            f"A table holds at most {MOST_ROWS} rows and {MOST_BYTES // 1024} KiB, and "
            f"{names.quote(draft.name)} would pass that. Nothing was saved. Put these rows in new tables."
        )
    readings = cells.read(headers, rows, locale)
    if any(map(_changes, cells.read(headers, saved, locale), readings)):
        raise ToolError(
            f"These rows write numbers or dates in another way than {names.quote(draft.name)} does, so its "
            "cells would change their meaning. Nothing was saved. Put these rows in a new table."
        )
    return Table(name, [reading.column for reading in readings], len(rows), rows_json, locale)


def _changes(before: Reading, after: Reading) -> bool:
    return any(after.values.get(cell, value) != value for cell, value in before.values.items())


def _headers(columns: list[str]) -> list[str]:
    headers = [names.tidy(column) for column in columns]
    seen: dict[str, int] = {}
    for at, header in enumerate(headers, 1):
        if not header:
            raise ToolError(f"Column {at} has no name. Name it after what it holds.")
        if (first := seen.setdefault(names.key(header), at)) != at:
            raise ToolError(
                f"Columns {first} and {at} are both named {names.quote(header)}, ignoring case. Rename one."
            )
    return headers


def _row(at: int, row: list[str], headers: list[str]) -> list[str]:
    # Padding would put cells under the wrong header whenever the missing one is not the last.
    if len(row) != len(headers):
        raise ToolError(
            f"Row {at} has {len(row)} cells for {len(headers)} columns. Nothing was saved. "
            "Give each row one cell for each column, with null for an empty one."
        )
    for header, cell in zip(headers, row, strict=True):
        if len(cell) > LONGEST_CELL:
            raise ToolError(
                f"Row {at} has over {LONGEST_CELL} characters under {names.quote(header)}. Shorten that cell."
            )
        if "\0" in cell:
            raise ToolError(f"Row {at} has a NUL character under {names.quote(header)}. Leave it out.")
    return row
