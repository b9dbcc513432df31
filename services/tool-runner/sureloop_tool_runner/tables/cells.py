"""Cells are kept as they were written. What they mean is judged from their whole column."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

Cell = str | int | float | bool | None
Value = str | int | float | None

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN = str.maketrans({"\N{MINUS SIGN}": "-", "\N{FULLWIDTH YEN SIGN}": "¥"}) | _FULL_WIDTH
_NO_VALUE = {"-", "--", "\N{EN DASH}", "—", "——", "/", "n/a", "null"}
# A double holds 15 digits exactly. A longer run is an id, as is one with a leading zero.
_NUMBER = re.compile(
    r"""
    (?P<sign>[-+]?) (?P<before>[$€£¥₹₩]?) \s? (?P<late_sign>-?)
    (?P<digits> (?: 0 | [1-9]\d{0,14} | [1-9]\d{0,2}(?:,\d{3}){1,4} ) (?:\.\d+)? | \.\d+ )
    \s? (?P<after>[%€元]?)
    """,
    re.VERBOSE | re.ASCII,
)
_PHONE = re.compile(r"\+\d{7,}")
_ACCOUNTING = re.compile(r"\((.*\d[.,]\d.*)\)")
_FIGURES = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")
_AMOUNT = re.compile(r"\W{0,3}\d[\d.,' ]*\D{0,6}")


@dataclass(frozen=True)
class Column:
    name: str
    type: Literal["number", "text", "mixed"]
    unit: str = ""  # The sign that its numbers were written with.
    looks_numeric: bool = False  # Text that somebody might try to sum, such as `12 kg`.


def written(cell: Cell) -> str:
    match cell:
        case None:
            return ""
        case bool():
            return str(cell).lower()
        case float():
            return format(Decimal(repr(cell)), "f")
        case _:
            return str(cell).strip()


def judge(name: str, cells: Iterable[str]) -> Column:
    filled = {cell for cell in cells if cell and cell.lower() not in _NO_VALUE}
    numbers = {cell: number for cell in filled if (number := _number(cell))}
    others = filled - numbers.keys()
    units = {unit for _, unit in numbers.values() if unit}
    # Beside 02134, 10001 is a code too. Beside 12,5, 1,234 may not be a thousand.
    has_codes = any(_FIGURES.fullmatch(cell) for cell in others)
    if not numbers or has_codes or len(units) > 1:
        return Column(name, "text", looks_numeric=any(_AMOUNT.fullmatch(cell) for cell in filled))
    return Column(name, "mixed" if others else "number", unit="".join(units))


def value(column: Column, cell: str) -> Value:
    if column.type == "text":
        return cell or None
    if number := _number(cell):
        return number[0]
    return cell if cell and cell.lower() not in _NO_VALUE else None


def _number(cell: str) -> tuple[int | float, str] | None:
    """The number that a cell shows, and its unit."""
    plain = cell.translate(_PLAIN)
    if loss := _ACCOUNTING.fullmatch(plain):
        plain = f"-{loss[1]}"
    found = _NUMBER.fullmatch(plain)
    if not found or _PHONE.fullmatch(plain) or (found["sign"] and found["late_sign"]):
        return None
    digits = found["sign"] + found["late_sign"] + found["digits"].replace(",", "")
    unit = (found["before"] + found["after"]).replace("元", "¥")
    return float(digits) if "." in digits else int(digits), unit
