"""Tables as cards for a frontend and short facts for a model."""

from collections.abc import Sequence
from typing import Any

from sureloop import Card, Result

from . import names
from .cells import Column
from .drafts import Draft, Heading, Table
from .queries import Answer

PREVIEW_ROWS = 20
PREVIEW_CHARACTERS = 20_000
LISTED_CHARACTERS = 8000


def saved(draft: Draft, table: Table, status: str, notes: Sequence[str]) -> Result:
    """The card shows the new rows as they were written, so that the user can check them against the photo."""
    preview = draft.rows[:PREVIEW_ROWS]
    while sum(len(cell) for row in preview for cell in row) > PREVIEW_CHARACTERS:
        preview.pop()
    rows = [[cell or None for cell in row] for row in preview]
    card = _card(status, draft.headers, rows, table, more=len(rows) < len(draft.rows), added=len(draft.rows))
    facts = {"status": status, "added": len(draft.rows), "rows": table.row_count, "sql": _outline(table)}
    return Result(card, for_model=facts | _notes([*notes, *_warnings(table.columns)]))


def listed(headings: list[Heading]) -> Result:
    rows: list[list[Any]] = []
    facts, notes, room = [], [], LISTED_CHARACTERS
    for heading in headings:
        outline = _outline(heading)
        room -= len(outline)
        if room < 0:
            outline = names.quote(heading.name)
            notes = ["Some columns are left out. To see a table's, query SELECT * FROM it with LIMIT 1."]
        rows.append([heading.name, len(heading.columns), heading.row_count])
        facts.append({"name": heading.name, "rows": heading.row_count, "sql": outline})
    card = _card("listed", ["name", "columns", "rows"], rows)
    return Result(card, for_model={"tables": facts} | _notes(notes))


def answered(answer: Answer) -> Result:
    notes = _warnings(answer.used)
    if answer.more:
        notes.append(
            f"The result was cut after {len(answer.rows)} rows. "
            "Aggregate, filter, select fewer columns, or page with LIMIT and OFFSET."
        )
    if answer.shortened:
        notes.append("Long values were cut, and end in …. Use substr for the rest.")
    card = _card("queried", answer.columns, answer.rows, more=answer.more)
    return Result(card, for_model={"columns": answer.columns, "rows": answer.rows} | _notes(notes))


def dropped(heading: Heading) -> Result:
    card = _card("dropped", [column.name for column in heading.columns], [], heading)
    return Result(card, for_model={"status": "dropped", "name": heading.name, "rows": heading.row_count})


def _card(
    status: str,
    columns: list[str],
    rows: list[list[Any]],
    table: Heading | None = None,
    *,
    more: bool = False,
    **counts: int,
) -> Card:
    data = {
        "status": status,
        "name": table and table.name,
        "rowCount": table and table.row_count,
        "columns": columns,
        "rows": rows,
        "hasMore": more,
        **counts,
    }
    return Card(type="table_card.v1", data=data)


def _outline(heading: Heading) -> str:
    """Names as a query must write them."""
    units = ("YYYY-MM-DD" if column.type == "date" else column.unit for column in heading.columns)
    columns = (
        f"{names.quote(column.name)} {column.type}{unit and f' in {unit}'}"
        for column, unit in zip(heading.columns, units, strict=True)
    )
    return f"{names.quote(heading.name)} ({', '.join(columns)})"


def _warnings(columns: list[Column]) -> list[str]:
    mixed = ", ".join(names.quote(column.name) for column in columns if column.type == "mixed")
    return [f"Words are among the numbers in {mixed}. Calculations leave those rows out."] if mixed else []


def _notes(notes: list[str]) -> dict[str, Any]:
    return {"notes": notes} if notes else {}
