"""Printing. Ids, names and content come from users and models, and must not steer the terminal."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

Row = dict[str, Any]


def visible(value: object) -> str:
    """On one line, so that no text can pass for a row of its own."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def say(line: str = "") -> None:
    print(visible(line))


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(rows: Sequence[Row], columns: Sequence[str]) -> None:
    lines = [
        [name.upper() for name in columns],
        *([_cell(row.get(name)) for name in columns] for row in rows),
    ]
    # One long id does not push every other row off the screen.
    widths = [min(max(map(len, column)), 40) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def print_fields(fields: Mapping[str, Any]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        print(f"{name:{width}}  {_cell(value)}")


def _cell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(visible, value)) or "-"
    return "-" if value is None or value == "" else visible(value)
