"""The headers and rows of a CSV file or a sheet. Rows are numbered as a spreadsheet program shows them."""

import csv
import io
import json
import os
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import webencodings

from sureloop import File, ToolError

from . import amounts, cells, dates, names
from .drafts import LONGEST_NAME, MOST_BYTES, MOST_COLUMNS, MOST_ROWS

SECONDS = 25

Rows = dict[int, list[str]]
_WORKBOOK = Path(__file__).with_name("workbook.py")
# Where two fit equally well, the comma is more likely to be a decimal mark.
_SEPARATORS = "\t;,|"
_SAMPLE_ROWS = 50
_MOST_CELLS = (MOST_ROWS + _SAMPLE_ROWS) * MOST_COLUMNS
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|合计|总计|小计)[:：]?", re.IGNORECASE)


@dataclass(frozen=True)
class Found:
    headers: list[str]
    rows: list[list[str]]
    notes: list[str]


def read(file: File, sheet: str | None, header_row: int | None, skip_rows: list[int] | None) -> Found:
    is_workbook = file.data.startswith(b"PK\x03\x04")
    rows = _of_workbook(file.data, sheet) if is_workbook else _of_csv(file.data)
    skipped = set(skip_rows or ())
    rows = {number: row for number, row in rows.items() if any(row) and number not in skipped}
    if not rows:
        raise ToolError("The file has no cells.")
    top = header_row or _header_row(rows)
    if top not in rows:
        raise ToolError(f"Row {top} is empty or skipped, so it cannot be the header.")
    body = {number: row for number, row in rows.items() if number > top}
    _check_rows(rows[top], body, is_workbook)
    if skip_rows is None and (totals := [at for at, row in body.items() if _is_total(row)]):
        raise ToolError(
            f"Rows {totals[:100]} seem to be totals, which a sum would count twice. Nothing was saved. "
            "Give them as skip_rows, or give [] to keep them."
        )
    places = sorted({at for row in (rows[top], *body.values()) for at, cell in enumerate(row) if cell})
    if len(places) > MOST_COLUMNS:
        raise ToolError(f"The file has {len(places)} columns, and a table holds at most {MOST_COLUMNS}.")
    headers, *kept = (
        [row[at] if at < len(row) else "" for at in places] for row in (rows[top], *body.values())
    )
    notes = [f"Row {top} was taken as the header, and the rows above it were left out."]
    return Found(_distinct(headers), kept, notes if top > min(rows) else [])


def _of_csv(data: bytes) -> Rows:
    advice = "Only XLSX and CSV files can be imported. The user must save it as XLSX or as “CSV UTF-8”."
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError:
        raise ToolError(f"The file is not UTF-8 text. {advice}") from None
    if "\0" in text or text.startswith("%PDF-"):
        raise ToolError(f"The file is not UTF-8 text. {advice}")
    if len(text) > 2 * MOST_BYTES:
        raise ToolError(f"The file is too large: a table holds at most {MOST_BYTES // 1024} KiB.")
    text = re.sub("\r\n?", "\n", text)
    if named := re.match(r"sep=(.)\n", text):
        text = text[named.end() :]
    separator = named[1] if named else max(_SEPARATORS, key=lambda each: _regular_rows(text, each))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return {at: row for at, found in enumerate(reader, 1) if any(row := [cell.strip() for cell in found])}
    except csv.Error:
        cause = f"The quotation marks of a cell do not match, at or before line {reader.line_num}."
        raise ToolError(f"{cause} The user must save the file again.") from None


def _regular_rows(text: str, separator: str) -> int:
    rows = csv.reader(io.StringIO(text[:100_000]), delimiter=separator, skipinitialspace=True)
    return max(Counter(len(row) for row in islice(rows, _SAMPLE_ROWS) if len(row) > 1).values(), default=0)


def _of_workbook(data: bytes, sheet: str | None) -> Rows:
    command = [sys.executable, "-I", str(_WORKBOOK), json.dumps(sheet or ""), str(_MOST_CELLS)]
    # None of the runner's secrets, and one thread, whose memory is little.
    env = {name: os.environ[name] for name in {"LD_LIBRARY_PATH"} & os.environ.keys()}
    env["OPENBLAS_NUM_THREADS"] = "1"
    try:
        done = subprocess.run(
            command,
            input=data,
            capture_output=True,
            env=env,
            timeout=SECONDS,
            check=True,
            start_new_session=True,
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired):
        raise ToolError("The file is corrupt, is too large to read, or is not an XLSX workbook.") from None
    if "refusal" in (answer := json.loads(done.stdout)):
        raise ToolError(answer["refusal"])
    return {int(at): [cells.written(cell) + unit for cell, unit in row] for at, row in answer["rows"].items()}


def _header_row(rows: Rows) -> int:
    """A title or a note may stand above the header, which fills most of the table's width."""
    widths = {number: sum(map(bool, row)) for number, row in islice(rows.items(), _SAMPLE_ROWS)}
    widest = max(widths.values())
    # The corner above a column of labels is often empty.
    top = next(at for at, width in widths.items() if 2 * (width + (not rows[at][0])) > widest)
    if any(_is_data(cell) for cell in rows[top]):
        raise ToolError(
            f"Row {top} has a number or a date, so it may not be the header: {_start_of(rows[top])}. "
            "Nothing was saved. Give the header's row as header_row, even if it is this one."
        )
    return top


def _is_data(cell: str) -> bool:
    return bool(dates.read(cell) or amounts.read(cell)) and not re.fullmatch(r"(19|20)\d\d", cell)


def _check_rows(header: list[str], body: Rows, is_workbook: bool) -> None:
    if len(body) > MOST_ROWS:
        raise ToolError(f"The file has {len(body)} rows, and a table holds at most {MOST_ROWS}.")
    for number, row in body.items():
        # A separator that is not quoted puts each later cell under the wrong header.
        if not is_workbook and any(row[len(header) :]):
            raise ToolError(
                f"Row {number} has more cells than the header: {_start_of(row)}. Nothing was saved. "
                "The user must mend it, or you can give it in skip_rows."
            )


def _is_total(row: list[str]) -> bool:
    return bool(_TOTAL.fullmatch(next(filter(None, row))))


def _start_of(row: list[str]) -> str:
    return json.dumps(row, ensure_ascii=False)[:200]


def _distinct(headers: list[str]) -> list[str]:
    """The model cannot rename a file's columns, as it can its own."""
    taken: dict[str, str] = {}
    for at, header in enumerate(headers, 1):
        name = names.tidy(header.replace("\0", ""))[: LONGEST_NAME - 10] or f"column {at}"
        while names.key(name) in taken:
            name = f"{name} {at}"
        taken[names.key(name)] = name
    return list(taken.values())
