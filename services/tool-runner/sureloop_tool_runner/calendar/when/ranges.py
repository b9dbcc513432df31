"""What the two sides of a range say about each other. Bookings and lists read ranges alike."""

from dataclasses import replace
from datetime import date

from .days import latest, named_days
from .phrase import DAY_FIELDS, Phrase, UnclearTime

_MONTH = {"month", "months_ahead"}
_YEAR = {"year", "years_ahead"}
_UNCLEAR = "It does not say which day or month it starts in. Give both dates in full, as YYYY-MM-DD."


def shares_day(first: Phrase, second: Phrase) -> bool:
    """As in "2 to 3 tomorrow", where the day comes last and belongs to both times."""
    days = second.said & DAY_FIELDS
    return bool(days and first.said) and days <= second.trailing and not first.has_day


def completed(
    first: Phrase, second: Phrase, today: date, *, look_back_to: date | None = None
) -> tuple[Phrase, Phrase]:
    """Both sides, with what was said once for both. A date with no year is from `look_back_to` on."""
    if (first.said | second.said) & {"reach", "endless"}:
        raise UnclearTime("A range runs from one day or time to another. Give two dates, or one period.")
    if first.length or second.length:
        raise UnclearTime("Give an end or a length, not both.")
    first = replace(first, zone=first.zone or second.zone) if first.said else first
    second = replace(second, zone=second.zone or first.zone)
    if shares_day(first, second):
        return first.on_day_of(second), second.without_day()
    if first.month and first.day and second.day and second.said & _YEAR and not second.said & _MONTH:
        if second.day < first.day:
            raise UnclearTime(_UNCLEAR)
        second = replace(second, month=first.month)  # "March 5-7, 2029"
    if first.recurs and second.has_day and not second.is_counted:
        first = _start_near_end(first, second, today, look_back_to or today)
    return first, second


def _start_near_end(first: Phrase, second: Phrase, today: date, earliest: date) -> Phrase:
    """In "March to May 2029" and "5-7 March", the start is the last such day before the end."""
    if not (first.day or first.levels & {Phrase.TIME}) and first.on_day_of(second) == first:
        raise UnclearTime(_UNCLEAR)  # "Monday to Monday"
    if first.month and second.said & _MONTH:
        context = second.said & _YEAR
    elif first.day and second.day and not first.month:
        context = second.said & (_MONTH | _YEAR)
    elif first.said & DAY_FIELDS == {"weekday"} and second.weekday is not None:
        context = second.said & {"weeks_ahead", "from_now", "day"}
    else:
        return first
    if not context and not (first.month and earliest < today):
        return first
    near_end = latest(first, named_days(second, today, earliest)[1])
    if context <= second.trailing - {"day"}:
        return near_end
    if "day" not in context and not (first.day or first.month):
        return first  # "Thursday to next Friday"
    # In "the 5th to March 7", only the end is said to be in March.
    if named_days(near_end, today) != named_days(first, today, earliest if first.month else today):
        raise UnclearTime(_UNCLEAR)
    return near_end
