"""A CSV file or a workbook as pages of comma-separated rows, each under its sheet's name and header."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta
from itertools import chain, islice
from typing import Any

from sureloop_storage.documents.paging import MAX_TEXT_BYTES, PAGE_CHARACTERS, paged, too_large
from sureloop_storage.refusals import Refused

MAX_CELLS = 500_000

Row = list[str]
# Where two fit equally well, the comma is more likely to be a decimal mark.
_SEPARATORS = "\t;,|"
_SAMPLE_ROWS = 50
_LAST_ROW = 2**20
_CELL_WITH_VALUE = re.compile(rb"</(?:\w+:)?c>")
_NEVER_CALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


def of_csv(text: str) -> Iterator[str]:
    csv.field_size_limit(MAX_TEXT_BYTES)
    if named := re.match(r"sep=(.)\n", text):
        text = text[named.end() :]
    separator = named[1] if named else max(_SEPARATORS, key=lambda each: _regular_rows(text, each))
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from _pages("", rows)
    except csv.Error:
        cause = f"The quotation marks of a cell do not match, at or before line {rows.line_num}."
        raise Refused("corrupt_document", f"{cause} Save the file again as CSV.") from None


def _regular_rows(text: str, separator: str) -> int:
    rows = csv.reader(io.StringIO(text[:100_000]), delimiter=separator, skipinitialspace=True)
    return max(Counter(len(row) for row in islice(rows, _SAMPLE_ROWS) if len(row) > 1).values(), default=0)


def of_workbook(file: io.BytesIO) -> Iterator[str]:
    from openpyxl import load_workbook

    archive = zipfile.ZipFile(file)
    parts = [archive.read(name) for name in archive.namelist() if "worksheets/" in name]
    if sum(_CELL_WITH_VALUE.subn(b"", part)[1] for part in parts) > MAX_CELLS:
        raise too_large(f"has more than {MAX_CELLS:,} cells")
    book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
    # A program that writes a formula often stores no result, and the cell would pass as empty.
    lacks_results = any(map(_NEVER_CALCULATED.search, parts))
    formulas = load_workbook(file, read_only=True, keep_links=False) if lacks_results else None
    has_cells = False
    for sheet in book.worksheets:
        title = f"Sheet: {sheet.title}{'' if sheet.sheet_state == 'visible' else ' (hidden)'}\n"
        for page in _pages(title, _rows(sheet, formulas and formulas[sheet.title])):
            has_cells = True
            yield page
    if not has_cells and any("/media/" in name for name in archive.namelist()):
        yield "[This workbook holds only pictures, which were not read. Send them as images.]"


def _rows(sheet: Any, formulas: Any) -> Iterator[Row]:
    twins = _cells(formulas) if formulas else None
    for cells in _cells(sheet):
        row = ["" if cell.value is None else _shown(cell.value, cell.number_format or "") for cell in cells]
        for at, twin in enumerate(next(twins) if twins else ()):
            if twin.data_type == "f" and cells[at].value is None and cells[at].data_type == "n":
                row[at] = str(getattr(twin.value, "text", twin.value))
        yield row


def _cells(sheet: Any) -> Iterator[Any]:
    # The size that a sheet declares may be wrong, and every row would be padded or cut to it.
    sheet.reset_dimensions()
    spanned = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if (spanned := spanned + len(cells)) > MAX_TEXT_BYTES or number > _LAST_ROW:
            raise too_large("has a sheet whose cells lie too far apart")
        if cells:
            yield cells


def _shown(value: object, format: str) -> str:
    match value:
        case bool():
            return str(value).upper()
        case int() | float() if "%" in re.sub(r'"[^"]*"|\\.', "", format):
            return f"{value * 100:.15g}%"
        case int():
            return f"{value:0{len(format)}}" if set(format) == {"0"} else str(value)
        case float():
            return f"{value:.15g}"  # A spreadsheet shows no more digits than these.
        case datetime():
            return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
        case time():
            return value.isoformat("seconds")
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case _:
            return str(value)


def _pages(title: str, rows: Iterable[Row]) -> Iterator[str]:
    filled = filter(None, map(_trimmed, rows))
    if not (first := list(islice(filled, _SAMPLE_ROWS))):
        return
    # A title or a note may stand above the header, which fills most of the table's width.
    widths = [sum(map(bool, row)) for row in first]
    body = 1 + next(at for at, width in enumerate(widths) if 2 * width > max(widths))
    heading = title + "".join(f"{_line(row)}\n" for row in first[:body])
    if len(heading) > PAGE_CHARACTERS // 2 or body == len(first) < _SAMPLE_ROWS:
        heading, body = title, 0
    yield from paged(map(_line, chain(first[body:], filled)), "\n", heading)


def _trimmed(row: Row) -> Row:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _line(row: Row) -> str:
    csv.writer(line := io.StringIO()).writerow(row)
    return line.getvalue().removesuffix("\r\n")
