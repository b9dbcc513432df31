"""One view for every card, since a terminal has no renderer for each type."""

import json
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table

from sureloop.client.turns import Json
from sureloop_cli.chat.screen import plain

_MAX_ROWS = 50
_MAX_COLUMNS = 8
_MAX_DEPTH = 3


def card_panel(card: Json) -> Panel:
    actions = [
        plain(f"{action.get('label')}: {action.get('target') or action.get('text')}", "cyan")
        for action in card.get("actions") or ()
        if isinstance(action, dict)
    ]
    title = plain(card.get("type", "card"), "bold")
    return Panel.fit(Group(_view(card.get("data"), 0), *actions), title=title, title_align="left")


def _view(value: Any, depth: int) -> RenderableType:
    if value and depth < _MAX_DEPTH:
        if isinstance(value, dict):
            return _fields(value, depth)
        if _is_rows(value):
            return _rows(value, depth)
    return plain(_in_words(value))


def _fields(data: Json, depth: int) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    lists: list[RenderableType] = []
    for name, value in data.items():
        if _is_rows(value):
            # Below the rest, where it has the whole width.
            lists += [plain(name, "dim"), _view(value, depth + 1)]
        elif value is not None:
            grid.add_row(plain(name, "dim"), _view(value, depth + 1))
    return Group(grid, *lists)


def _rows(rows: list[Json], depth: int) -> RenderableType:
    shown = rows[:_MAX_ROWS]
    names = list(dict.fromkeys(name for row in shown for name, value in row.items() if value is not None))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in names[:_MAX_COLUMNS]:
        table.add_column(plain(name), overflow="fold")
    for row in shown:
        table.add_row(*(_view(row.get(name), depth + 1) for name in names[:_MAX_COLUMNS]))
    left_out = [f"{len(rows) - len(shown)} more rows"] if len(rows) > len(shown) else []
    left_out += names[_MAX_COLUMNS:]
    return Group(table, plain(f"Not shown: {', '.join(left_out)}", "dim")) if left_out else table


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _in_words(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case str():
            return value
        case list() if not any(isinstance(item, list | dict) for item in value):
            return ", ".join(map(_in_words, value)) or "none"
        case _:
            return json.dumps(value, ensure_ascii=False)
