"""What a piece of text says about time, before it is held against a calendar."""

import re
from collections.abc import Callable, Collection, Set
from dataclasses import dataclass, fields, replace
from datetime import date, timedelta, tzinfo
from functools import cached_property
from typing import ClassVar, Literal

EXAMPLES = 'Write only the time, like "tomorrow 3pm", "明天下午3点" or "YYYY-MM-DD HH:MM".'


class UnclearTime(ValueError):
    """The words do not name one time. The message tells a model what to ask or how to write it."""


@dataclass(frozen=True)
class Clock:
    hour: int
    minute: int = 0  # negative in "quarter to five"
    second: int = 0
    padded: bool = False  # written as HH:MM, which is how 24-hour clocks look

    def __post_init__(self) -> None:
        if (self.hour, self.minute, self.second) > (24, 0, 0) or abs(self.minute) > 59 or self.second > 59:
            raise UnclearTime(f"No clock shows {self.hour}:{abs(self.minute):02}. Ask the user for the time.")


@dataclass(frozen=True)
class DayPart:
    """Hours count from the day's midnight, so 25 is 01:00 in the night that follows."""

    admits: Collection[int]  # the hours that people put with it
    covers: tuple[int, int]  # the hours that it lists
    alone: int | None = None  # the hour that it means without a clock


AM = DayPart((*range(12), *range(24, 36)), (0, 12))
PM = DayPart(range(12, 24), (12, 24))
SMALL_HOURS = DayPart((*range(7), *range(24, 31)), (0, 6))
MORNING = DayPart(range(1, 12), (0, 12))  # without 12: people mean either noon or midnight by it
NOON = DayPart(range(11, 15), (11, 14), alone=12)
AFTERNOON = DayPart(range(12, 20), (12, 18))
EVENING = DayPart(range(16, 25), (17, 24))
NIGHT = DayPart(range(17, 29), (17, 29))
MIDNIGHT = DayPart(range(23, 29), (23, 25), alone=24)


@dataclass(frozen=True)
class Amount:
    """Months and days are counted on the calendar, and seconds on a stopwatch."""

    months: float = 0
    days: float = 0
    seconds: float = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.months + other.months, self.days + other.days, self.seconds + other.seconds)

    def __mul__(self, times: float) -> "Amount":
        return Amount(self.months * times, self.days * times, self.seconds * times)

    @property
    def is_whole_days(self) -> bool:
        return bool(self.months or self.days) and not (self.seconds or self.days % 1 or self.months % 1)

    def elapsed(self) -> timedelta:
        if self.months:
            raise UnclearTime("Months differ in length. Give a date, or a number of days.")
        return timedelta(days=self.days, seconds=round(self.seconds))


MINUTE = Amount(seconds=60)
HOUR = Amount(seconds=3600)
DAY = Amount(days=1)
WEEK = Amount(days=7)
MONTH = Amount(months=1)
YEAR = Amount(months=12)


# Words that open or close a period. "to" and "until" also separate the two sides of a range.
Link = Literal["to", "until", "from", "since", "onward", "so far", "ending"]


@dataclass(frozen=True)
class Phrase:
    """One side of a range, or all of a text that has none. What was not said is `None`."""

    TIME: ClassVar = 4  # the finest of the `levels`

    year: int | None = None
    month: int | None = None
    day: int | None = None
    weekday: int | None = None  # Monday is 0
    which: Literal["this", "last"] | None = None  # of that weekday
    weekend: bool | None = None
    days_ahead: int | None = None  # "tomorrow" is 1
    weeks_ahead: int | None = None
    months_ahead: int | None = None
    years_ahead: int | None = None
    clock: Clock | None = None
    number: int | None = None  # stood alone; `scan` turns it into an hour or a day
    parts: tuple[DayPart, ...] = ()
    zone: tzinfo | None = None
    from_now: Amount | None = None  # "in two hours"
    from_day: Amount | None = None  # "a week from" Friday
    moved_by: Amount | None = None  # "an hour later"
    length: Amount | None = None  # "for an hour"
    reach: Amount | None = None  # "the next three days"
    endless: Literal["upcoming", "all"] | None = None

    # How it was put.
    opening: Link | None = None  # "from Friday"
    within: "Phrase | None" = None  # the day of "tomorrow from 3pm"
    trailing: frozenset[str] = frozenset()  # fields that came after a finer one, as the month of "7 March"

    @cached_property
    def said(self) -> frozenset[str]:
        names = (field.name for field in fields(self) if field.name not in ("opening", "within", "trailing"))
        return frozenset(name for name in names if getattr(self, name) not in (None, ()))

    @property
    def levels(self) -> set[int]:
        """How fine its parts are, from 0 for a year to `TIME`."""
        return {_LEVELS[name] for name in self.said if name in _LEVELS}

    @property
    def recurs(self) -> bool:
        """Whether its day comes round again, as "Friday" and "5 March" do."""
        days = self.said & DAY_FIELDS
        return bool(days) and days <= {"month", "day", "weekday"}

    @property
    def is_counted(self) -> bool:
        """Whether it is an instant that a stopwatch finds, as "in two hours" is."""
        return self.from_now is not None and not self.from_now.is_whole_days

    @property
    def has_day(self) -> bool:
        return bool(self.said & DAY_FIELDS)

    @property
    def has_time(self) -> bool:
        return self.clock is not None or any(part.alone for part in self.parts)

    def joined(self, other: "Phrase") -> "Phrase":
        """This phrase followed by another."""
        added = {name: getattr(other, name) for name in other.said - {"parts"}}
        # Only a day can be said twice, as in "today, tonight at 8".
        for name in self.said & added.keys():
            if getattr(self, name) != added[name] or name not in DAY_FIELDS - {"from_now", "from_day"}:
                raise UnclearTime("It names more than one day or time. Give just one.")
        finest = max(self.levels, default=0)
        trailing = {name for name in added if _LEVELS.get(name, self.TIME) < finest}
        return replace(
            self, parts=self.parts + other.parts, trailing=self.trailing | other.trailing | trailing, **added
        )

    def on(self, day: date) -> "Phrase":
        return self.on_day_of(Phrase(year=day.year, month=day.month, day=day.day))

    def on_day_of(self, other: "Phrase") -> "Phrase":
        return replace(self, **{name: getattr(other, name) for name in DAY_FIELDS})

    def without_day(self) -> "Phrase":
        return self.on_day_of(Phrase())


_LEVELS = {
    **dict.fromkeys(("year", "years_ahead"), 0),
    **dict.fromkeys(("month", "months_ahead"), 1),
    **dict.fromkeys(("weeks_ahead", "from_now"), 2),
    **dict.fromkeys(("day", "weekday", "which", "weekend", "days_ahead", "from_day"), 3),
    **dict.fromkeys(("parts", "clock", "number"), Phrase.TIME),
}
DAY_FIELDS = frozenset(name for name, level in _LEVELS.items() if level < Phrase.TIME)


@dataclass(frozen=True)
class Before:
    """A preposition. The next word must say one of these fields."""

    fields: Set[str]


# A pattern, and what it means.
Meaning = Phrase | Link | Before
Rule = tuple[str, Meaning | Callable[[re.Match[str]], Meaning]]

FILLER = Phrase()


def refuse(reason: str) -> Callable[[re.Match[str]], Meaning]:
    """The meaning of words that we know, and know that we cannot use."""

    def raise_reason(_: re.Match[str]) -> Meaning:
        raise UnclearTime(reason)

    return raise_reason


def bare_length(match: re.Match[str], amount: Amount) -> Phrase:
    """Beside a day, "a week" with no "for" may as well count from it, as in "Friday a week"."""
    if (amount.days or amount.months) and match[0] != match.string:
        raise UnclearTime(
            f'"{match[0]}" could say when it is or how long it lasts. '
            'Write it like "a week from Friday", or put "for a week" last.'
        )
    return Phrase(length=amount)


REPEATS = refuse("Events cannot repeat. Tell the user, and give one date for each event.")
