"""Which stretch of time to list."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo

from .booking import span
from .clocks import DAY, wall
from .days import named_days, shifted
from .phrase import Amount, Clock, Phrase, UnclearTime
from .scan import quoting, scan

_AROUND_A_TIME = timedelta(hours=1)
_RECENT = timedelta(days=31)


@dataclass(frozen=True)
class Period:
    """In UTC, from `start` up to but not including `end`. `None` is no limit."""

    start: datetime | None
    end: datetime | None


def resolve_period(text: str, now: datetime, zone: tzinfo) -> Period:
    with quoting(text):
        first, second = scan(text)
        if second is None:
            period = _period(first, now, zone)
            return Period(period.start, None) if first.onward and not first.length else period
        if first.has_time and second.has_time:
            times = span(first, second, now, zone)
            return Period(times.start, times.end)
        if first.day and first.said <= {"day", "month", "weekday"} and second.day:
            first = _completed(first, second, now.astimezone(zone).date())
        if first.said == {"weekday"} and first.weekday in range(second.weekday or 0):
            first = replace(first, weeks_ahead=second.weeks_ahead)  # "Monday to Friday next week"
        start = _period(first, now, zone).start if first.said else now.astimezone(UTC)
        closing = _period(second, now, zone, earliest=start.astimezone(zone).date() if start else None)
        end = closing.start if _is_instant(second) else closing.end
        if start and end and end <= start:
            raise UnclearTime("It ends before it starts. Give both dates as YYYY-MM-DD.")
        return Period(start, end)


def _completed(first: Phrase, second: Phrase, today: date) -> Phrase:
    """In "5-7 March" and "20 Dec to 31 Dec", the start is the last such day before the end."""
    if second.month is None:
        return first
    end, _ = named_days(second, today, today - _RECENT)
    year, month = end.year, first.month or end.month
    if (month, first.day or 0) > (end.month, end.day):
        year, month = (year - 1, first.month or 12) if first.month or month == 1 else (year, month - 1)
    return Phrase(year=year, month=month, day=first.day, weekday=first.weekday)


def _is_instant(phrase: Phrase) -> bool:
    return phrase.has_time or (phrase.from_now is not None and not phrase.from_now.is_whole_days)


def _period(phrase: Phrase, now: datetime, zone: tzinfo, earliest: date | None = None) -> Period:
    now = now.astimezone(UTC)
    today = now.astimezone(zone).date()
    if phrase.said == {"endless"}:
        return Period(now if phrase.endless == "upcoming" else None, None)
    if phrase.reach is not None and phrase.said == {"reach"}:
        return _reach(phrase.reach, now, zone)
    if phrase.said & {"endless", "reach", "moved_by"} or (phrase.length and not _is_instant(phrase)):
        raise UnclearTime('Give one period, like "today", "next week" or "the next 3 days".')
    if phrase.day and phrase.clock == Clock(0, padded=True) and not phrase.length:
        phrase = replace(phrase, clock=None)  # models write a day as "2027-01-05T00:00:00"
    if _is_instant(phrase):
        times = span(phrase, None, now, zone)
        return Period(times.start, times.end or times.start + _AROUND_A_TIME)

    local = phrase.zone or zone
    if phrase.month and earliest is None:
        earliest = today - _RECENT  # whoever asks about last week's date does not mean next year's
    first, last = (
        named_days(phrase, today, earliest) if phrase.has_day or not phrase.parts else (today, today)
    )
    if not phrase.parts:
        return Period(_edge(first, 0, local), _edge(last + DAY, 0, local))
    if first != last or len(set(phrase.parts)) > 1:
        raise UnclearTime("Only one part of one day can be listed. List the whole period instead.")
    opens, closes = phrase.parts[0].covers
    return Period(_edge(first, opens, local), _edge(first, closes, local))


def _reach(amount: Amount, now: datetime, zone: tzinfo) -> Period:
    """The next three days run from now to the end of the third day after today."""
    if not amount.is_whole_days:
        other = now + amount.elapsed()
    else:
        today = now.astimezone(zone).date()
        day = shifted(today, amount)
        other = _edge(day, 24 if day > today else 0, zone)
    return Period(min(now, other), max(now, other))


def _edge(day: date, hour: int, zone: tzinfo) -> datetime:
    # Where clocks skip or repeat midnight, this is the day's first instant, so days neither gap nor overlap.
    return wall(day, timedelta(hours=hour)).replace(tzinfo=zone).astimezone(UTC)
