"""A program that answers one query over a copy of some tables: JSON in, JSON out.

It is a process because SQLite's memory limit is for a whole process, and a progress handler cannot stop
one slow function call. It imports only the standard library, so that it starts quickly.
"""

import importlib.util
import json
import math
import resource
import signal
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

HEAP_BYTES = 64 * 1024 * 1024
MOST_ROWS = 200
MOST_BYTES = 12_000
LONGEST_VALUE = 1000

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE, sqlite3.SQLITE_FUNCTION}
_NATIVE_CODE = {"load_extension", "fts3_tokenizer"}


def main() -> None:
    # SQLite can be built without the accounting that its own limit needs. macOS refuses this one.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (8 * HEAP_BYTES, 8 * HEAP_BYTES))
    request = json.load(sys.stdin)
    # The process ends itself, so that the limit holds even if the runner has died.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, request["seconds"])
    functions = _functions(request)
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            functions.install(database)
            _fill(database, request["tables"])
            reply = _answer(database, request["sql"], request["strict_sql"])
    except MemoryError:
        reply = {"error": "out of memory"}
    except (sqlite3.Error, UnicodeError) as error:
        reply = {"refusal": functions.refusal} if functions.refusal else {"error": str(error)[:300]}
    json.dump(reply, sys.stdout)


def _functions(request: dict[str, Any]) -> Any:
    """Loaded by its path, since importing it would import the whole SDK."""
    spec = importlib.util.spec_from_file_location("functions", Path(__file__).with_name("functions.py"))
    assert spec
    assert spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.Functions(request["words"], request["doubts"], request["amounts"])


def _fill(database: sqlite3.Connection, tables: list[dict[str, Any]]) -> None:
    database.execute(f"PRAGMA hard_heap_limit = {HEAP_BYTES}")
    database.execute("PRAGMA temp_store = MEMORY")  # Otherwise a large sort spills into files.
    for table in tables:
        database.execute(table["create"])
        database.executemany(table["insert"], table["rows"])
    database.commit()
    database.execute("PRAGMA query_only = ON")
    database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 1_000_000)
    database.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, 100)
    database.text_factory = lambda data: data.decode(errors="replace")


def _answer(database: sqlite3.Connection, sql: str, strict_sql: str) -> dict[str, Any]:
    used: set[tuple[str | None, str | None]] = set()

    def authorize(action: int, table: str | None, name: str | None, *_: str | None) -> int:
        if action not in _READING or (action == sqlite3.SQLITE_FUNCTION and name in _NATIVE_CODE):
            return sqlite3.SQLITE_DENY
        if action == sqlite3.SQLITE_READ:
            used.add((table, name))
        return sqlite3.SQLITE_OK

    database.set_authorizer(authorize)
    # The strict form finds misspelt names, and errors of syntax in the model's own words.
    database.execute(f"EXPLAIN {strict_sql}").close()
    cursor = database.execute(sql)
    columns = [column[0][:100] for column in cursor.description]
    rows: list[list[object]] = []
    size, more, shortened = 0, False, False
    for found in cursor:
        row = [_plain(value) for value in found]
        long = [at for at, value in enumerate(row) if isinstance(value, str) and len(value) > LONGEST_VALUE]
        for at in long:
            row[at] = f"{str(row[at])[:LONGEST_VALUE]}…"
        size += len(json.dumps(row, ensure_ascii=False).encode())
        if more := len(rows) == MOST_ROWS or size > MOST_BYTES:
            break
        shortened |= bool(long)
        rows.append(row)
    return {"columns": columns, "rows": rows, "more": more, "shortened": shortened, "used": list(used)}


def _plain(value: object) -> object:
    match value:
        case bytes():
            return value.hex()
        case float():
            # As SQLite itself prints it, so that 0.1 + 0.2 is 0.3.
            return float(f"{value:.15g}") if math.isfinite(value) else str(value)
        case int() if abs(value) > 2**53:
            return str(value)  # A browser would round it.
        case _:
            return value


if __name__ == "__main__":
    main()
