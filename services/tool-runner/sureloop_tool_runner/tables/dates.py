"""The date in one cell. `01/02/2026` is two dates, until something says whether the day comes first."""

import re
from contextlib import suppress
from datetime import date

from .amounts import plain

_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:size]: at for at, name in enumerate(_NAMES.split(), 1) for size in (3, 9)} | {"sept": 9}

_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:1[5-9]|2[01])\d\d)"
_FIXED = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{_YEAR}([-/.])(?P<month>\d\d?)\2{_DAY}",
        rf"{_YEAR}年(?P<month>\d\d?)月{_DAY}[日号]",
        rf"{_DAY}\.(?P<month>\d\d?)\.{_YEAR}",  # nobody puts the month first with points
        rf"{_DAY}[- ](?P<month>[a-z]+)[-,.]? ?{_YEAR}",
        rf"(?P<month>[a-z]+)\.? {_DAY},? {_YEAR}",
    )
]
_EITHER = re.compile(rf"(\d\d?)([-/])(\d\d?)\2{_YEAR}", re.ASCII)


def read(cell: str) -> dict[bool | None, str]:
    """In ISO 8601, by whether the day comes first. The key is `None` if the form says which is which."""
    text = plain(cell).lower()
    choices: dict[bool | None, tuple[str, str, str]] = {}
    if found := _EITHER.fullmatch(text):
        choices = {True: (found["year"], found[3], found[1]), False: (found["year"], found[1], found[3])}
    elif found := next(filter(None, (pattern.fullmatch(text) for pattern in _FIXED)), None):
        choices = {None: (found["year"], found["month"], found["day"])}
    readings = {}
    for day_first, (year, month, day) in choices.items():
        with suppress(ValueError):
            readings[day_first] = date(int(year), MONTHS.get(month) or int(month), int(day)).isoformat()
    return readings
