"""What a rewritten query calls in the sandbox, where SQLite's own rules would give a wrong figure.

SQLite takes 'sold out' for 0 and '12 kg' for 12, and finds any text greater than any number.
Like the sandbox, this imports only the standard library.
"""

import re
import sqlite3
from decimal import Decimal
from functools import lru_cache
from operator import add, mod, mul, sub, truediv
from typing import Any, NoReturn

Value = str | int | float | bytes | None

_PLAIN = re.compile(r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?\s*", re.ASCII)
_OPERATORS = {"+": add, "-": sub, "*": mul, "/": truediv, "%": mod}
_NOT_A_NUMBER = "is text. Take out its number with replace or substr, or use julianday for dates."
_AS_TEXT = "To sort or compare it as text, put COLLATE NOCASE after the column."


class Functions:
    def __init__(self, words: list[str], doubts: dict[str, str], amounts: dict[str, dict[str, Any]]) -> None:
        self._words = frozenset(words)
        self._doubts = doubts
        self._amounts = amounts
        self.refusal: str | None = None  # `sqlite3` drops the message of an error in a function.

    def install(self, database: sqlite3.Connection) -> None:
        for function in (self.figure, self.calculate, self.compare, self.sized, self.number, self.unit):
            database.create_function(function.__name__, -1, function, deterministic=True)
        database.create_aggregate("exact_sum", 1, _Sum)  # type: ignore[arg-type]
        database.create_aggregate("exact_avg", 1, _Average)  # type: ignore[arg-type]
        database.create_collation("by_size", lambda a, b: _order(_key(a), _key(b)))

    def figure(self, value: Value) -> int | float | None:
        """A value to calculate with."""
        if value is None or isinstance(value, int | float):
            return value
        if self.sized(value) is None:
            return None
        if not (isinstance(value, str) and _PLAIN.fullmatch(value)):
            self._refuse(value, _NOT_A_NUMBER)
        return _stored(Decimal(value))

    def sized(self, value: Value) -> Value:
        """A value to sort by."""
        if isinstance(value, str) and value in self._doubts:
            self._refuse(value, f"{self._doubts[value]} {_AS_TEXT}")
        return None if value in self._words else value

    def calculate(self, first: Value, *rest: Any) -> int | float | None:
        """Takes operators and operands by turns, and works from left to right in decimals."""
        figures = [self.figure(value) for value in (first, *rest[1::2])]
        if None in figures:
            return None
        result, *operands = (Decimal(repr(figure)) for figure in figures)
        for operator, operand in zip(rest[::2], operands, strict=True):
            if operator in "/%" and not operand:
                return None
            result = _OPERATORS[operator](result, operand)
        return _stored(result)

    def compare(self, a: Value, b: Value) -> int | None:
        if a is None or b is None:
            return None
        if isinstance(a, str) and isinstance(b, str) and not (_PLAIN.fullmatch(a) and _PLAIN.fullmatch(b)):
            has_word = None in (self.sized(a), self.sized(b))
            return None if has_word and re.search(r"\d", a + b) else _order(_key(a), _key(b))
        left, right = self.figure(a), self.figure(b)
        return None if left is None or right is None else _order(left, right)

    def number(self, value: Value, mark: str | None = None) -> int | float | None:
        """For the model: a cell's number without its unit, given the decimal mark if that is in doubt."""
        if not isinstance(value, str) or value not in self._amounts:
            return self.figure(value)
        found: dict[str, int | float] = self._amounts[value]["values"]
        if mark not in found and len(set(found.values())) > 1:
            self._refuse(value, "could be two numbers. Give the decimal mark, as in number(column, ',').")
        return found[mark] if mark in found else next(iter(found.values()))

    def unit(self, value: Value) -> str | None:
        return self._amounts.get(str(value), {}).get("unit") or None

    def _refuse(self, value: Value, cause: str) -> NoReturn:
        self.refusal = f"{str(value)[:60]!r} {cause}"
        raise ValueError(self.refusal)


class _Sum:
    """In doubles, 5,000 times 0.1 is 500.000000000045."""

    def __init__(self) -> None:
        self.total, self.count = Decimal(), 0

    def step(self, figure: float | None) -> None:
        if figure is not None:
            self.total, self.count = self.total + Decimal(repr(figure)), self.count + 1

    def finalize(self) -> int | float | None:
        return _stored(self.total) if self.count else None


class _Average(_Sum):
    def finalize(self) -> float | None:
        return float(self.total / self.count) if self.count else None


def _stored(number: Decimal) -> int | float:
    is_whole = number.is_finite() and abs(number) < 2**63 and number == number.to_integral_value()
    return int(number) if is_whole else float(number)


@lru_cache(maxsize=20_000)
def _key(text: str) -> tuple[list[Any], str]:
    """Puts "Room 9" before "Room 10". Only the same text is equal."""
    if _PLAIN.fullmatch(text):
        return ["", Decimal(text), ""], text
    parts = re.split(r"([0-9]+)", text)
    return [Decimal(part) if at % 2 else part for at, part in enumerate(parts)], text


def _order(a: Any, b: Any) -> int:
    return int(a > b) - int(a < b)
