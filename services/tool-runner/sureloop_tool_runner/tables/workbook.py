"""Reads one sheet of an XLSX file, in a process of its own, since a small file may unpack to any size.

The file comes on standard input, and the answer is JSON: `rows` by their numbers, or `refusal`.
"""

import io
import json
import re
import resource
import sys
import warnings
from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import Any

from openpyxl import load_workbook

_MEMORY_BYTES = 2**30


def _read(data: bytes, wanted: str, most_cells: int) -> dict[str, Any]:
    books = [load_workbook(io.BytesIO(data), read_only=True, data_only=only) for only in (True, False)]
    shown = [sheet.title for sheet in books[0].worksheets if sheet.sheet_state == "visible"]
    names = [sheet.title for sheet in books[0].worksheets if sheet.title.lower() == wanted.lower()]
    if len(choices := names if wanted else shown) != 1:
        return {"refusal": f"Give `sheet` as one of {json.dumps(shown[:50], ensure_ascii=False)}."}
    sheets: list[Any] = [book[choices[0]] for book in books]
    for sheet in sheets:
        sheet.reset_dimensions()  # The size that it declares may be wrong.
    rows = {}
    for number, (cells, formulas) in enumerate(zip(*(sheet.iter_rows() for sheet in sheets), strict=True), 1):
        for cell, formula in zip(cells, formulas, strict=True):
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n":
                advice = "The user must open the file in a spreadsheet program, and save it again."
                return {"refusal": f"The formula in {formula.coordinate} was never calculated. {advice}"}
        if filled := [at for at, cell in enumerate(cells) if cell.value is not None]:
            rows[number] = [_value(cell) for cell in cells[: filled[-1] + 1]]
            if (most_cells := most_cells - len(rows[number])) < 0:
                return {"refusal": "The sheet has too many cells for a table."}
    return {"rows": rows}


def _value(cell: Any) -> list[object]:
    """With what follows it. A number stays one, so that no locale can read it in another way."""
    format = cell.number_format or ""
    match value := cell.value:
        case int() | float() if not isinstance(value, bool) and "%" in re.sub(r'"[^"]*"|\\.', "", format):
            return [json.loads(f"{value * 100:.15g}"), "%"]
        case int() if not isinstance(value, bool) and set(format) == {"0"}:
            value = f"{value:0{len(format)}}"
        case float():
            value = json.loads(f"{value:.15g}")
        case datetime():
            value = value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
        case time():
            value = value.isoformat("seconds")
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            value = f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case _:
            pass
    return [value, ""]


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    warnings.simplefilter("ignore")
    print(json.dumps(_read(sys.stdin.buffer.read(), json.loads(sys.argv[1]), int(sys.argv[2])), default=str))
