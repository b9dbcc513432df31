"""Forms that belong to no language: ISO 8601, dates and clocks in digits, and time zones."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache
from typing import NoReturn
from zoneinfo import ZoneInfo, available_timezones

from .phrase import FILLER, Clock, Phrase, Rule, UnclearTime

_OFFSET = r"[+-]\d\d?(?::?\d\d)?"
_NO_AM_OR_PM = r"(?![:\d]| ?[ap](?:\.?m)?\b)"
_WEST = r"(?:(?:0\d|1[0-2]):?00|0[239]:?30)"  # the offsets in use west of Greenwich
# A range is written alike on both sides of its dash, which "3pm-05:00" and "3pm -5" are not.
_UNLIKE_A_RANGE = (
    rf"(?:(?<=[a-z.点半分])(?!(?<=am)-1)|(?<=:\d\d:\d\d))-{_WEST}|(?<= )-(?:{_WEST}|1[0-2]|0?\d)"
)
_AREAS = "africa|america|antarctica|asia|atlantic|australia|europe|indian|pacific|etc|us"


def clock(hour: str, minute: str, second: str | None = None) -> Phrase:
    return Phrase(clock=Clock(int(hour), int(minute), int(second or 0), padded=len(hour) == 2))


def _offset(text: str) -> tzinfo:
    if text == "z":
        return UTC
    digits = text[1:].replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    if hours > 14 or minutes > 59:
        raise UnclearTime(f'No place has the UTC offset {text}. For a range, write "15:00 to 16:00".')
    return timezone(timedelta(hours=hours, minutes=minutes) * (-1 if text[0] == "-" else 1))


def _iso(match: re.Match[str]) -> Phrase:
    year, month, day, hour, minute, second, offset = match.groups()
    return Phrase(
        year=int(year),
        month=int(month),
        day=int(day),
        clock=Clock(int(hour), int(minute or 0), int(second or 0), padded=True),
        zone=_offset(offset) if offset else None,
    )


def _clock_before_dash(match: re.Match[str]) -> Phrase:
    """West of Greenwich an offset looks like an end, so only an end later on that day is taken for one."""
    start, end = f"{match[1]:0>2}:{match[2]}", match[3]
    if end < start and end <= "12:00":
        _end_or_offset(f"-{end}")
    return clock(match[1], match[2])


def _end_or_offset(text: str) -> NoReturn:
    raise UnclearTime(
        f'"{text}" could be an end or a UTC offset. Write "to {text[1:]}" or "UTC{text}" after the start.'
    )


def day_first(day: int, month: int, year: int | None = None) -> Phrase:
    return Phrase(day=day).joined(Phrase(month=month, year=year))


def _year_first(year: str, month: str, day: str) -> Phrase:
    return Phrase(year=int(year), month=int(month), day=int(day))


def _year_last(match: re.Match[str]) -> Phrase:
    first, second = int(match["first"]), int(match["second"])
    if first != second and max(first, second) <= 12:
        raise UnclearTime(
            f'"{match[0]}" could have the day or the month first. Ask the user, then write YYYY-MM-DD.'
        )
    year = int(match["year"]) if match["year"] else None
    return Phrase(month=min(first, second), day=max(first, second)).joined(Phrase(year=year))


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _named_zone(match: re.Match[str]) -> Phrase:
    if match[0] not in _zone_names():
        raise UnclearTime(f'No time zone is called "{match[0]}". Write an offset, such as "UTC+8".')
    return Phrase(zone=ZoneInfo(_zone_names()[match[0]]))


RULES: list[Rule] = [
    (rf"(\d{{4}})-?(\d\d)-?(\d\d)t(\d\d)(?::?(\d\d)(?::?(\d\d)(?:[.,]\d+)?)?)?(z|{_OFFSET})?", _iso),
    (rf"(\d{{4}})-(\d\d)-(\d\d) (\d\d):(\d\d):(\d\d)(?:\.\d+)?(z|{_OFFSET})?", _iso),
    (r"(\d{4})([-/.])(\d\d?)\2(\d\d?)", lambda m: _year_first(m[1], m[3], m[4])),
    (r"(20\d\d)(\d\d)(\d\d)", lambda m: _year_first(m[1], m[2], m[3])),
    (r"(\d{4})[-/.](\d\d?)(?![-:.]\d)", lambda m: Phrase(year=int(m[1]), month=int(m[2]))),
    (r"(\d\d?)[-/.](\d{4})(?![-/.]\d)", lambda m: Phrase(month=int(m[1])).joined(Phrase(year=int(m[2])))),
    (r"(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2(?P<year>\d{4})", _year_last),
    (r"(?P<first>\d\d?)/(?P<second>\d\d?)(?P<year>)(?!/)", _year_last),
    (r"(?:19|20)\d\d", lambda m: Phrase(year=int(m[0]))),
    (rf"(\d\d?):(\d\d)(?=-({_WEST}){_NO_AM_OR_PM})", _clock_before_dash),
    (r"(\d\d?):(\d\d)(?::(\d\d))?", lambda m: clock(m[1], m[2], m[3])),
    (r"utc|gmt|z", Phrase(zone=UTC)),
    (rf"(?:utc|gmt) ?({_OFFSET})(?!:| ?[ap]\.?m)", lambda m: Phrase(zone=_offset(m[1]))),
    (r"\+\d\d:?\d\d", lambda m: Phrase(zone=_offset(m[0]))),
    (rf"(?:{_AREAS})(?:/[a-z_]+(?:-[a-z]+)*)+", _named_zone),
    (f"(?:{_UNLIKE_A_RANGE}){_NO_AM_OR_PM}", lambda m: _end_or_offset(m[0])),
    (r"[-~]|/(?=\d{4}-\d\d|\d{8})|(?<=\d{4})/(?=\d{4})", "to"),
    (r"[ ,()!?。、]|\.(?!\d)", FILLER),
]
