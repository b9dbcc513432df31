"""A model's SQL never reaches the real database. It runs in the sandbox, on a copy of the tables it names."""

import asyncio
import json
import os
import signal
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sureloop import ToolContext, ToolError

from . import amounts, cells, names, store
from .cells import Column, Reading, Value
from .drafts import Heading, Table
from .rewriting import rewritten

SECONDS: float = 5
MOST_TABLES = 10

_SANDBOX = Path(__file__).with_name("sandbox.py")
_ONLY_READS = "query_db only reads: send one SELECT. To change tables, use save_table or drop_table."


@dataclass(frozen=True)
class Answer:
    columns: list[str]
    rows: list[list[Value]]
    more: bool
    shortened: bool
    used: list[Column]


async def run(ctx: ToolContext, sql: str) -> Answer:
    if "\0" in sql:
        raise ToolError("The query holds a NUL character. Leave it out.")
    words = names.words(sql)
    # For a clear message. The sandbox does the enforcing.
    if not words or words[0] not in ("select", "with", "values"):
        raise ToolError(_ONLY_READS)
    owned = await store.headings(ctx)
    wanted = [heading.name for heading in owned if names.key(heading.name) in words]
    if len(wanted) > MOST_TABLES:
        raise ToolError(f"The query names {len(wanted)} tables, and the limit is {MOST_TABLES}. Split it.")
    tables = await store.load(ctx, wanted)
    request, columns = await asyncio.to_thread(_request, sql, tables)
    reply = await _ask_sandbox(request)
    if "refusal" in reply:
        raise ToolError(f"The query was not answered, since {reply['refusal']}")
    if "error" in reply:
        raise ToolError(_explain(reply["error"], owned, tables))
    used = [column for place, column in columns.items() if list(place) in reply["used"]]
    return Answer(reply["columns"], reply["rows"], reply["more"], reply["shortened"], used)


def _request(sql: str, tables: list[Table]) -> tuple[bytes, dict[tuple[str, str], Column]]:
    """What the sandbox needs, and the columns by their table and name."""
    words, has_star = set(names.words(sql)), "*" in sql.replace("(*)", "")
    copies, columns, named, texts = [], {}, [], set()
    for table in tables:
        rows = json.loads(table.rows_json)
        readings = cells.read([column.name for column in table.columns], rows, table.locale)
        copies.append(_copy(table.name, readings, rows))
        for at, reading in enumerate(readings):
            columns[table.name, reading.column.name] = reading.column
            if has_star or names.key(reading.column.name) in words:
                named.append(reading)
                texts |= {row[at] for row in rows} - reading.values.keys()
    _check_literals(sql, named, texts)
    unsized = {names.key(each.column.name) for each in named if each.words or each.doubts}
    plain_text = {names.key(each.column.name) for each in named if each.column.type == "text"} - unsized
    try:
        guarded = rewritten(sql, plain_text, has_unsized=bool(unsized))
    except RecursionError:
        raise ToolError("The query's brackets are nested too deeply. Simplify it.") from None
    request = {
        "sql": guarded,
        "strict_sql": names.with_backticks(sql),
        "tables": copies,
        "seconds": SECONDS,
        "words": [word for reading in named for word in reading.words],
        "doubts": {cell: cause for reading in named for cell, cause in reading.doubts.items()},
        "amounts": {
            cell: asdict(amount)
            for cell in texts
            if {"number", "unit"} & words and (amount := amounts.read(cell))
        },
    }
    return json.dumps(request).encode(), columns


def _check_literals(sql: str, readings: list[Reading], texts: set[str]) -> None:
    """A model has seen the cells as written, and `weight = '12 kg'` would quietly match nothing."""
    literals = {names.unquote(token) for token in names.tokens(sql) if token[0][0] == "'"} - texts
    for reading in readings:
        for cell in literals & reading.values.keys():
            value = reading.values[cell]
            if any(map(str.isalnum, cell)) and not cells.is_written_plainly(cell, value):
                seen = "NULL" if value is None else repr(value)
                raise ToolError(f"A query sees {cell!r} as {seen}. Write that instead.")


def _copy(table: str, readings: list[Reading], written: list[list[str]]) -> dict[str, Any]:
    name = names.quote(table)
    declared = (f"{names.quote(reading.column.name)} {_declared(reading)}" for reading in readings)
    return {
        "create": f"CREATE TABLE {name} ({', '.join(declared)})",
        "insert": f"INSERT INTO {name} VALUES ({', '.join('?' * len(readings))})",
        "rows": [list(map(Reading.value, readings, row)) for row in written],
    }


def _declared(reading: Reading) -> str:
    if reading.column.type in ("text", "date"):
        return "TEXT COLLATE by_size"
    return "REAL" if any(isinstance(value, float) for value in reading.values.values()) else "INTEGER"


async def _ask_sandbox(request: bytes) -> dict[str, Any]:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-S", _SANDBOX),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        # None of the runner's secrets. Some builds of Python need this one variable to start.
        env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
        # Ctrl-C is for the runner, which lets running calls finish.
        start_new_session=True,
    )
    try:
        output, _ = await process.communicate(request)
    except BaseException:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise
    if process.returncode == -signal.SIGALRM:
        raise ToolError(
            f"The query was stopped after {SECONDS:g} seconds. "
            "Give each join a condition and each recursion an end."
        )
    if process.returncode:
        raise RuntimeError(f"The query's process ended with status {process.returncode}.")
    reply: dict[str, Any] = json.loads(output)
    return reply


def _explain(error: str, owned: list[Heading], tables: list[Table]) -> str:
    if error.startswith("no such table"):
        known = ", ".join(names.quote(heading.name) for heading in owned) or "none yet"
        return f"SQL error: {error}. Put names in double quotes. The user's tables: {known}."
    if "ORDER BY" in error and error.startswith(("no such column", "1st", "2nd", "3rd")):
        return f"SQL error: {error}. Sort by a column's name, and put a UNION in brackets: SELECT * FROM (…)."
    if error.startswith("no such column"):
        known = "; ".join(
            f"{names.quote(table.name)} has {', '.join(names.quote(c.name) for c in table.columns)}"
            for table in tables
        )
        return f"SQL error: {error}. Put names in double quotes, and text in 'single quotes'. {known}".strip()
    if error.startswith(("not authorized", "You can only execute one", "vtable constructor failed")):
        return _ONLY_READS
    if error in ("out of memory", "string or blob too big"):
        return "The query needs too much memory. Join, sort or concatenate fewer rows."
    return f"SQL error: {error.rstrip('.')}. Use SQLite's dialect, and put names in double quotes."
