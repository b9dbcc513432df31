"""Which stretch of time to list."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo

from .booking import span
from .clocks import DAY, wall
from .days import latest, named_day, named_days, shifted
from .phrase import Amount, Clock, Phrase, UnclearTime
from .ranges import completed
from .scan import quoting, scan

_AROUND_A_TIME = timedelta(hours=1)
_MIDNIGHT = Clock(0, padded=True)
_RECENT = timedelta(days=31)


@dataclass(frozen=True)
class Period:
    """In UTC, from `start` up to but not including `end`. `None` is no limit."""

    start: datetime | None
    end: datetime | None


def resolve_period(text: str, now: datetime, zone: tzinfo) -> Period:
    with quoting(text):
        if re.fullmatch(r"\d\d? ?- ?\d\d?", text.strip()):
            raise UnclearTime("It could be hours or a date. Add am or pm, or write YYYY-MM-DD.")
        first, second = scan(text)
        if first.days_ahead == 0 and first.said == {"days_ahead", "clock"} and first.clock != _MIDNIGHT:
            first = first.on(now.astimezone(zone).date())  # a list has no reason to prefer what is to come
        if first.opening == "since":
            first = _last_time(first, now, zone)
        if second is not None:
            return _range(first, second, now, zone)
        period = _period(first, now, zone)
        if first.opening is None or first.said & {"length", "reach", "endless"}:
            return period
        if first.opening == "since":
            return _ordered(period.start, now.astimezone(UTC))
        if first.within is None:
            return Period(period.start, None)
        # "Tomorrow from 3pm" ends with tomorrow.
        began = (period.start or now).astimezone(first.zone or zone).date()
        return _ordered(period.start, _period(replace(first.within, zone=first.zone), now, zone, began).end)


def _last_time(phrase: Phrase, now: datetime, zone: tzinfo) -> Phrase:
    """After "since", a day or a time that recurs is the last one, not the next."""
    today = now.astimezone(zone).date()
    if phrase.recurs or (phrase.which == "this" and phrase.weeks_ahead is None):
        return latest(phrase, today)
    if phrase.has_day or Phrase.TIME not in phrase.levels:
        return phrase
    is_to_come = (_period(phrase.on(today), now, zone).start or now) > now
    return phrase.on(today - DAY if is_to_come else today)


def _range(first: Phrase, second: Phrase, now: datetime, zone: tzinfo) -> Period:
    today = now.astimezone(zone).date()
    if first.has_time and second.has_time:
        if first.month or second.month:
            first, second = completed(first, second, today, look_back_to=today - _RECENT)
            first = first.on(named_day(first, today, today - _RECENT)) if first.month else first
        times = span(first, second, now, zone)
        return Period(times.start, times.end)
    first, second = completed(first, second, today, look_back_to=today - _RECENT)
    if first.recurs and _is_over_or_here(second, today):
        first = latest(first, today if second.is_counted else named_days(second, today)[1])  # "Monday to now"
    start = (_period(first, now, zone).start if first.said else None) or now.astimezone(UTC)
    began = start.astimezone(first.zone or zone).date()
    if not second.has_day and first.has_day:
        if not first.is_counted:
            named_day(first, today, began)  # "next week until 3pm" names no day to end on
        second = second.on(began)
    elif second.recurs and second.has_time:
        second = second.on(named_day(second, today, began))
    closing = _period(second, now, zone, began)
    return _ordered(start, closing.start if _is_instant(second) else closing.end)


def _is_over_or_here(phrase: Phrase, today: date) -> bool:
    if phrase.from_now is not None and phrase.is_counted:
        return phrase.from_now.elapsed() <= timedelta()
    return phrase.has_day and not phrase.recurs and named_days(phrase, today)[1] <= today


def _ordered(start: datetime | None, end: datetime | None) -> Period:
    if start and end and end <= start:
        raise UnclearTime("It ends before it starts. Give both dates as YYYY-MM-DD.")
    return Period(start, end)


def _is_instant(phrase: Phrase) -> bool:
    return phrase.has_time or phrase.is_counted


def _period(phrase: Phrase, now: datetime, zone: tzinfo, earliest: date | None = None) -> Period:
    now = now.astimezone(UTC)
    today = now.astimezone(zone).date()
    if phrase.said == {"endless"}:
        return Period(now if phrase.endless == "upcoming" else None, None)
    if phrase.endless == "upcoming" and phrase.has_day:  # "the rest of the week"
        whole = _period(replace(phrase, endless=None), now, zone)
        return _ordered(max(now, whole.start or now), whole.end)
    if phrase.reach is not None and phrase.said == {"reach"}:
        return _reach(phrase.reach, now, zone)
    if phrase.said & {"endless", "reach", "moved_by"} or (phrase.length and not _is_instant(phrase)):
        raise UnclearTime('Give one period, like "today", "next week" or "the next 3 days".')
    if phrase.month and earliest is None:
        earliest = today - _RECENT  # whoever asks about last week's date does not mean next year's
    if phrase.month and phrase.recurs and phrase.has_time:
        phrase = phrase.on(named_day(phrase, today, earliest))
    if phrase.day and phrase.clock == _MIDNIGHT and not phrase.length:
        phrase = replace(phrase, clock=None)  # models write a day as "2027-01-05T00:00:00"
    if _is_instant(phrase):
        times = span(phrase, None, now, zone)
        return Period(times.start, times.end or times.start + _AROUND_A_TIME)

    local = phrase.zone or zone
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
