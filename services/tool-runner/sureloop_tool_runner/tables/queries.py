"""A model's SQL never reaches the real database. It runs in the sandbox, on a copy of the tables it names."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sureloop import ToolContext, ToolError

from . import cells, names, store
from .cells import Column, Value
from .drafts import Heading, Table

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
    reply = await _ask_sandbox(await asyncio.to_thread(_request, sql, tables))
    if "error" in reply:
        raise ToolError(_explain(reply["error"], owned, tables))
    used = [column for t in tables for column in t.columns if [t.name, column.name] in reply["used"]]
    return Answer(reply["columns"], reply["rows"], reply["more"], reply["shortened"], used)


def _request(sql: str, tables: list[Table]) -> bytes:
    copies = [_copy(table) for table in tables]
    request = {"sql": sql, "strict_sql": names.with_backticks(sql), "tables": copies, "seconds": SECONDS}
    return json.dumps(request).encode()


def _copy(table: Table) -> dict[str, Any]:
    name, columns = names.quote(table.name), table.columns
    rows = [list(map(cells.value, columns, row)) for row in json.loads(table.rows_json)]
    declared = (
        f"{names.quote(c.name)} {_affinity(c, (row[at] for row in rows))}" for at, c in enumerate(columns)
    )
    return {
        "create": f"CREATE TABLE {name} ({', '.join(declared)})",
        "insert": f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})",
        "rows": rows,
    }


def _affinity(column: Column, values: Iterable[Value]) -> str:
    if column.type == "text":
        return "TEXT"
    # NUMERIC would make a price of 5.00 an integer, and half of it 2.
    return "REAL" if any(isinstance(value, float) for value in values) else "INTEGER"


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
