"""Cells are kept as they were written. What they mean is judged from their column, table and locale."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, TypeVar

from . import amounts, dates, locales
from .amounts import Amount
from .locales import Mark

Cell = str | int | float | bool | None
Value = str | int | float | None
T = TypeVar("T")

_NO_VALUE = {"-", "--", "\N{EN DASH}", "—", "——", "/", "n/a", "null"}
_CODE = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")
# Not a word to leave out of a sum, even if we cannot read it.
_HAS_SIZE = re.compile(
    r"[\d¼-¾⅐-⅞]|^[零〇一二两三四五六七八九十百千万亿]+[个件元斤人天次]?$"
    r"|^(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|twenty|hundred|a dozen|half)$",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"(\W{0,3})(\d[\d.,' ]*+)([^\d\s]{0,10})")
_MOMENT = re.compile(
    rf"\d\d?([-/.])\d\d?\1(?:\d\d){{1,2}}\b|\d\d?/\d{{1,4}}$|.*\d ?[ap]\.?m\.?$|q[1-4]\W*\d"
    rf"|(?:\d\d?[- ])?(?:{'|'.join(dates.MONTHS)})\b[-,. ]*\d|\d\d?[- ](?:{'|'.join(dates.MONTHS)})$",
    re.IGNORECASE,
)
_MARK_OF_CURRENCY = {"€": ",", "R$": ",", "$": ".", "£": ".", "¥": ".", "₹": "."}

_TWO_NUMBERS = (
    "is in a column whose decimal mark could be the point or the comma. "
    "Ask the user, then use number(column, '.') or number(column, ',')."
)
_TWO_UNITS = "is in a column with several units. Use number(column), and convert or group by unit(column)."
_TWO_DATES = "is in a column that could have the day or the month first. Ask the user, then use substr."
_UNREAD = "cannot be read as one number or date. Leave it out with WHERE, or convert it with CASE or replace."


@dataclass(frozen=True)
class Column:
    name: str
    type: Literal["number", "mixed", "date", "text"]
    unit: str = ""  # The sign or the unit that its numbers were written with.


@dataclass(frozen=True)
class Reading:
    """What a query sees of a column."""

    column: Column
    values: dict[str, Value] = field(default_factory=dict)  # A cell that is not here is seen as written.
    words: frozenset[str] = frozenset()  # They stand where a number or a date is missing.
    doubts: dict[str, str] = field(default_factory=dict)  # Cells of unknown size, each with the cause.

    def value(self, cell: str) -> Value:
        return self.values.get(cell, cell or None)


def written(cell: Cell) -> str:
    match cell:
        case None:
            return ""
        case bool():
            return str(cell).lower()
        case float():
            text = format(Decimal(repr(cell)), "f")
            # JSON's 1.234 is never a thousand, and with a fourth decimal no locale can take it for one.
            return f"{text}0" if (amount := amounts.read(text)) and amount.is_ambiguous else text
        case _:
            return str(cell).strip()


def read(headers: Sequence[str], rows: Sequence[Sequence[str]], locale: str) -> list[Reading]:
    columns = [{row[at] for row in rows} - {""} for at in range(len(headers))]
    usual = locales.decimal_mark(locale)
    numbers = [{cell: found for cell in column if (found := _amount(cell, usual))} for column in columns]
    # A table from abroad shows its mark in other columns. Where they contradict the locale, neither decides.
    shown = {mark for column in numbers for mark in _marks(column.values())}
    mark = _only(shown | {usual} if usual else shown)
    return [
        _column(header, column, its_numbers, mark, locale)
        for header, column, its_numbers in zip(headers, columns, numbers, strict=True)
    ]


def _amount(cell: str, usual: Mark | None) -> Amount | None:
    # Where the point is the decimal mark, 555.123.456 is a code.
    return None if usual == "." and re.fullmatch(r"\d+(\.\d+){2,}", cell) else amounts.read(cell)


def _column(
    name: str, cells: set[str], numbers: dict[str, Amount], mark: Mark | None, locale: str
) -> Reading:
    blanks: dict[str, Value] = {cell: None for cell in cells if cell.lower() in _NO_VALUE}
    words = frozenset(cell for cell in cells - blanks.keys() if not _HAS_SIZE.search(cell))
    rest = cells - blanks.keys() - words - numbers.keys()
    text = Column(name, "text")
    if days := {cell: found for cell in rest if (found := dates.read(cell))}:
        values = _days(days, locale)
        if None in values.values():
            return Reading(text, doubts=dict.fromkeys(days, _TWO_DATES))
        doubts = dict.fromkeys((rest | numbers.keys()) - days.keys(), _UNREAD)
        if len(doubts) > len(days):
            return Reading(text, doubts=doubts | dict.fromkeys(days, _UNREAD))
        return Reading(Column(name, "date"), values | blanks, words, doubts)

    mark = _mark(numbers.values(), mark)
    values = {cell: number.value(mark) for cell, number in numbers.items()}
    # Beside 02134, 10001 is a code too.
    if not numbers or len(rest) > len(numbers) or any(map(_CODE.fullmatch, rest)):
        misleading = {cell for cell, value in values.items() if not is_written_plainly(cell, value)}
        return Reading(text, doubts=dict.fromkeys(misleading | _misordered(cells - blanks.keys()), _UNREAD))
    if None in values.values():
        return Reading(text, doubts=dict.fromkeys(numbers, _TWO_NUMBERS))
    # A sheet often has its currency on the first row alone. Beside 50% or 2 h, a bare 30 is anyone's guess.
    units = {number.unit for cell, number in numbers.items() if number.unit or values[cell]}
    units -= {""} if units & amounts.CURRENCIES else set()
    if len(units) > 1:
        return Reading(text, doubts=dict.fromkeys(numbers, _TWO_UNITS))
    column = Column(name, "mixed" if words or rest else "number", "".join(units))
    return Reading(column, values | blanks, words, dict.fromkeys(rest, _UNREAD))


def is_written_plainly(cell: str, value: Value) -> bool:
    """Whether SQL by itself would read the cell as this value."""
    return value == (float(cell) if re.fullmatch(r"[-+]?[0-9]*\.?[0-9]+", cell) else cell)


def _mark(numbers: Collection[Amount], otherwise: Mark | None) -> Mark | None:
    if shown := _marks(numbers):
        return _only(shown)
    for number in numbers:
        # To an English reader 1.250 € is 1.25, but those who write prices so mean 1250.
        is_foreign = _MARK_OF_CURRENCY.get(number.unit, otherwise) != otherwise
        if is_foreign and number.is_ambiguous and isinstance(number.value(otherwise), float):
            return None
    return otherwise


def _marks(numbers: Iterable[Amount]) -> set[Mark]:
    return {mark for number in numbers if len(number.values) == 1 for mark in number.values}


def _days(days: dict[str, dict[bool | None, str]], locale: str) -> dict[str, Value]:
    shown = {order for found in days.values() if len(found) == 1 for order in found} - {None}
    order = _only(shown) if shown else locales.day_comes_first(locale)
    return {cell: _only(set(found.values())) or found.get(order) for cell, found in days.items()}


def _misordered(cells: set[str]) -> set[str]:
    """Text that has a size, but would not be sorted by it: 900K and 1.2M, or 9am and 1pm."""
    if len(cells) > 1 and all(cell.lower() in dates.MONTHS for cell in cells):
        return cells
    moments = {cell for cell in cells if _MOMENT.match(cell)}
    clocks = {cell for cell in cells if re.fullmatch(r"\d+(:\d\d)+", cell)}
    if len({cell.count(":") for cell in clocks}) > 1:
        moments |= clocks  # 1:30 may be more or less than 1:05:00
    sized = [cell for cell in cells if re.search(r"\d", cell) and not _CODE.fullmatch(cell)]
    found = [match for cell in sized if (match := _QUANTITY.fullmatch(amounts.plain(cell)))]
    affixes = {(match[1], match[3]) for match in found}
    if len(found) < len(sized) or affixes <= {("", "")}:
        return moments
    # Whole numbers with the same words around them sort well as they are.
    is_alike = len(affixes) == 1 and not any(map(_CODE.fullmatch, cells))
    is_whole = all(match[2].strip().isdecimal() and "-" not in match[1] for match in found)
    return moments if is_alike and is_whole else moments | set(sized)


def _only(choices: set[T]) -> T | None:
    return next(iter(choices)) if len(choices) == 1 else None
