"""English time words."""

import re
from collections.abc import Iterable
from zoneinfo import ZoneInfo

from . import phrase as p
from .numeric import clock, day_first
from .phrase import Amount, Before, Clock, Phrase, Rule, UnclearTime

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)


def _any(words: Iterable[str]) -> str:
    return "(?:" + "|".join(sorted(words, key=len, reverse=True)) + ")"


def _numbered(words: str, start: int = 1, step: int = 1) -> dict[str, int]:
    return {word: start + step * index for index, word in enumerate(words.split())}


_ONES = _numbered("one two three four five six seven eight nine")
_HOURS = _ONES | _numbered("ten eleven twelve", 10)
_TEENS = _numbered("ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 10)
_TENS = _numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
_ORDINALS = _numbered(
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
) | {"thirtieth": 30}
_VALUES = (
    _ONES | _TEENS | _TENS | _ORDINALS | {"oh": 0, "quarter": 15, "half": 30, "noon": 12, "midnight": 24}
)

_WEEKDAYS = {name[:size]: index for index, name in enumerate(WEEKDAYS) for size in (3, 9)}
_WEEKDAYS |= {"tues": 1, "weds": 2, "thur": 3, "thurs": 3}
_MONTHS = {name[:size]: index for index, name in enumerate(MONTHS, 1) for size in (3, 9)} | {"sept": 9}
_STEPS = {"this": 0, "current": 0, "next": 1, "last": -1, "previous": -1}
_UNITS = {
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), p.MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), p.HOUR),
    **dict.fromkeys(("day", "days"), p.DAY),
    **dict.fromkeys(("week", "weeks"), p.WEEK),
    **dict.fromkeys(("month", "months"), p.MONTH),
    **dict.fromkeys(("year", "years"), p.YEAR),
    "fortnight": p.WEEK * 2,
}
_FRACTIONS = {
    "a": 1,
    "an": 1,
    "a couple": 2,
    "a couple of": 2,
    "half": 0.5,
    "half a": 0.5,
    "half an": 0.5,
    "a half": 0.5,
    "a quarter of an": 0.25,
    "quarter of an": 0.25,
    "three quarters of an": 0.75,
}
# People write "EST" all year round, so these name the region and not a fixed offset.
_ZONES = {
    **dict.fromkeys(("et", "est", "edt", "eastern"), "America/New_York"),
    **dict.fromkeys(("pt", "pst", "pdt", "pacific"), "America/Los_Angeles"),
    **dict.fromkeys(("cet", "cest"), "Europe/Paris"),
    "london": "Europe/London",
    "beijing": "Asia/Shanghai",
    "tokyo": "Asia/Tokyo",
    "jst": "Asia/Tokyo",
}

_AT = "(?:at |@ ?)"
_ABOVE_NINE = rf"(?:{_any(_TENS)}(?:[ -]{_any(_ONES)})?|{_any(_TEENS)})"
_NUMBER = rf"(?:\d\d?|{_ABOVE_NINE}|{_any(_ONES)})"
_HOUR = rf"(\d\d?|{_any(_HOURS)})"
_HOUR_OR_NOON = rf"(\d\d?|{_any(_HOURS)}|noon|midnight)"
_ORDINAL = rf"(?:\d\d?(?:st|nd|rd|th)|(?:twenty[ -]|thirty[ -])?{_any(_ORDINALS)})"
_WEEKDAY = f"({_any(_WEEKDAYS)})"
_MONTH = f"({_any(_MONTHS)})"
_STEP = f"({_any(_STEPS)})"
_NOT_AN_HOUR = r"(?!:| ?[ap]\.?m\b|[ap]\b| ?o'?clock)"
_HALF = "( and a half)?"
_TERM = rf"(\d{{1,4}}(?:\.\d\d?)?|{_NUMBER}|{_any(_FRACTIONS)}){_HALF}[ -]?({_any(_UNITS)})(?![a-z]){_HALF}"
_AMOUNT = rf"(?P<amount>{_TERM}(?:(?: and | )?{_TERM})?)"


def _number(text: str) -> int:
    if digits := re.match(r"\d+", text):
        return int(digits[0])
    return sum(_VALUES[word] for word in re.split("[ -]", text))


def _amount(match: re.Match[str]) -> Amount:
    total = Amount()
    for count, half_before, unit, half_after in re.findall(_TERM, match["amount"]):
        times = float(count) if count[0].isdigit() else _FRACTIONS.get(count) or _number(count)
        total += _UNITS[unit] * (times + (0.5 if half_before or half_after else 0))
    return total


def _clock(hour: str, minute: int = 0) -> Phrase:
    return Phrase(clock=Clock(_number(hour), minute), parts=(p.NOON,) if hour == "noon" else ())


def _ten_to_five(match: re.Match[str]) -> Phrase:
    raise UnclearTime(
        f'"{match[0]}" could be one time or a range. Write it in digits, like 4:50 or 10:00-17:00.'
    )


def _counted_from(match: re.Match[str]) -> Phrase:
    return Phrase(from_day=_amount(match))


def _hours_and_minutes(match: re.Match[str]) -> Amount:
    return p.HOUR * int(match[1]) + p.MINUTE * int(match[2])


RULES: list[Rule] = [
    # Days
    ("today", Phrase(days_ahead=0)),
    ("tomorrow|tmrw?", Phrase(days_ahead=1)),
    ("day after tomorrow", Phrase(days_ahead=2)),
    ("yesterday", Phrase(days_ahead=-1)),
    ("day before yesterday", Phrase(days_ahead=-2)),
    (rf"(?:(?:this )?(?:up)?coming )?{_WEEKDAY}", lambda m: Phrase(weekday=_WEEKDAYS[m[1]])),
    (rf"this {_WEEKDAY}", lambda m: Phrase(weekday=_WEEKDAYS[m[1]], which="this")),
    (rf"last {_WEEKDAY}", lambda m: Phrase(weekday=_WEEKDAYS[m[1]], which="last")),
    (rf"next {_WEEKDAY}", lambda m: Phrase(weekday=_WEEKDAYS[m[1]], weeks_ahead=1)),
    (
        rf"{_MONTH}\.? ?(?:the )?({_ORDINAL}|\d\d?{_NOT_AN_HOUR})",
        lambda m: Phrase(month=_MONTHS[m[1]], day=_number(m[2])),
    ),
    (rf"({_ORDINAL}|\d\d?) ?(?:of )?{_MONTH}", lambda m: day_first(_number(m[1]), _MONTHS[m[2]])),
    (
        rf"(\d\d?)([-/.]?){_MONTH}\2(\d{{4}})",
        lambda m: day_first(int(m[1]), _MONTHS[m[3]], int(m[4])),
    ),
    (
        rf"{_MONTH}([-/.])(\d\d?)\2(\d{{4}})",
        lambda m: Phrase(month=_MONTHS[m[1]], day=int(m[3])).joined(Phrase(year=int(m[4]))),
    ),
    (
        rf"(\d{{4}})([-/.]){_MONTH}(?:\2(\d\d?))?",
        lambda m: Phrase(year=int(m[1]), month=_MONTHS[m[3]], day=int(m[4]) if m[4] else None),
    ),
    (rf"{_MONTH}[-/](\d{{4}})", lambda m: Phrase(month=_MONTHS[m[1]]).joined(Phrase(year=int(m[2])))),
    (rf"(\d\d?)[-/]{_MONTH}(?! \d\d?\b(?!:))", lambda m: day_first(int(m[1]), _MONTHS[m[2]])),
    (rf"\d\d?([-/.]){_MONTH}\1\d\d", p.refuse("Either number could be the year. Write YYYY-MM-DD.")),
    (
        rf"(?:{_any(_ORDINALS)}|[1-5](?:st|nd|rd|th)) (?:{_WEEKDAY}|weekend)",
        p.refuse("Weekdays are not counted. Give the date."),
    ),
    (_ORDINAL, lambda m: Phrase(day=_number(m[0]))),
    (_MONTH, lambda m: Phrase(month=_MONTHS[m[1]])),
    # Longer periods
    (rf"{_STEP} week", lambda m: Phrase(weeks_ahead=_STEPS[m[1]])),
    ("rest of (?:the|this) week", Phrase(weeks_ahead=0, endless="upcoming")),
    ("rest of (?:the|this) month", Phrase(months_ahead=0, endless="upcoming")),
    ("rest of (?:the day|today)", Phrase(days_ahead=0, endless="upcoming")),
    ("week after next", Phrase(weeks_ahead=2)),
    (rf"(?:{_STEP} )?weekend", lambda m: Phrase(weeks_ahead=_STEPS[m[1] or "this"], weekend=True)),
    (rf"{_STEP} month", lambda m: Phrase(months_ahead=_STEPS[m[1]])),
    (rf"{_STEP} year", lambda m: Phrase(years_ahead=_STEPS[m[1]])),
    (rf"(?:next|coming|within) {_AMOUNT}", lambda m: Phrase(reach=_amount(m))),
    (rf"(?:last|past) {_AMOUNT}", lambda m: Phrase(reach=_amount(m) * -1)),
    ("coming (week|month|year)", lambda m: Phrase(reach=_UNITS[m[1]])),
    ("past (week|month|year)", lambda m: Phrase(reach=_UNITS[m[1]] * -1)),
    ("upcoming|future|soon", Phrase(endless="upcoming")),
    ("all|everything|any ?time", Phrase(endless="all")),
    # Times of day
    (rf"{_AT}(\d\d?)[:.](\d\d)(?::(\d\d))?(?!-\d\d:)", lambda m: clock(m[1], m[2], m[3])),
    (rf"{_AT}?(\d\d?)\.?(\d\d)(?= ?[ap]\.?m|[ap]\b)", lambda m: clock(m[1], m[2])),
    (rf"{_AT}?{_HOUR_OR_NOON}[ -]?ish", lambda m: _clock(m[1])),
    # Up to "6h30" it is a length, unless it has "at" or a leading zero.
    (rf"(?:{_AT}|(?![0-6]h))(\d\d?)h(\d\d)", lambda m: clock(m[1].zfill(2), m[2])),
    (rf"{_AT}(\d\d?)h", lambda m: clock(m[1].zfill(2), "0")),
    (rf"{_AT}{_HOUR}(?!:)(?: ?o'?clock)?", lambda m: _clock(m[1])),
    (rf"{_HOUR} ?o'?clock", lambda m: _clock(m[1])),
    (_HOUR, lambda m: Phrase(number=_number(m[1]))),
    (rf"{_AT}?({_any(_HOURS)})[ -]({_ABOVE_NINE}|oh {_any(_ONES)})", lambda m: _clock(m[1], _number(m[2]))),
    (
        rf"{_AT}?(?:a )?(half|quarter|{_NUMBER})(?: minutes)? (?:past|after) {_HOUR_OR_NOON}",
        lambda m: _clock(m[2], _number(m[1])),
    ),
    (
        rf"{_AT}?(?:a )?(quarter|twenty(?:[ -]five)?|{_NUMBER}(?= minutes))(?: minutes)? to {_HOUR_OR_NOON}",
        lambda m: _clock(m[2], -_number(m[1])),
    ),
    (rf"{_AT}(five|ten) to {_HOUR_OR_NOON}", lambda m: _clock(m[2], -_number(m[1]))),
    (rf"(?<!from )(?:(?:five|ten) to {_any(_HOURS)}|20 to (?:1[0-2]|\d))", _ten_to_five),
    (r"a\.?m|(?<=\d)a", Phrase(parts=(p.AM,))),
    (r"p\.?m|(?<=\d)p", Phrase(parts=(p.PM,))),
    ("morning", Phrase(parts=(p.MORNING,))),
    ("noon|midday", Phrase(parts=(p.NOON,))),
    ("afternoon", Phrase(parts=(p.AFTERNOON,))),
    ("evening", Phrase(parts=(p.EVENING,))),
    ("night", Phrase(parts=(p.NIGHT,))),
    ("midnight", Phrase(parts=(p.MIDNIGHT,))),
    ("this(?= morning| afternoon| evening)", Phrase(days_ahead=0)),
    ("tonight", Phrase(days_ahead=0, parts=(p.NIGHT,))),
    ("last night", Phrase(days_ahead=-1, parts=(p.NIGHT,))),
    (rf"({_any(_ZONES)})(?: time)?", lambda m: Phrase(zone=ZoneInfo(_ZONES[m[1]]))),
    # Amounts
    ("(?:right )?now", Phrase(from_now=Amount())),
    (rf"(?:in|after) {_AMOUNT}(?:'? time| from now)?", lambda m: Phrase(from_now=_amount(m))),
    (rf"{_AMOUNT} from now", lambda m: Phrase(from_now=_amount(m))),
    (rf"{_AMOUNT} ago", lambda m: Phrase(from_now=_amount(m) * -1)),
    (rf"(?:in )?{_AMOUNT} from(?! now)", _counted_from),
    (rf"{_AMOUNT}(?:(?<=week)|(?<=weeks)|(?<=fortnight))(?: on| (?=today|tomorrow))", _counted_from),
    (r"in (\d\d?)h(\d\d)", lambda m: Phrase(from_now=_hours_and_minutes(m))),
    (r"(?:for |(?=[0-6]h))(\d\d?)h(\d\d)", lambda m: Phrase(length=_hours_and_minutes(m))),
    (rf"{_AMOUNT} later", lambda m: Phrase(moved_by=_amount(m))),
    (rf"{_AMOUNT} (?:earlier|sooner)", lambda m: Phrase(moved_by=_amount(m) * -1)),
    (rf"(?:for|lasting) {_AMOUNT}(?: long)?", lambda m: Phrase(length=_amount(m))),
    (rf"{_AMOUNT} long", lambda m: Phrase(length=_amount(m))),
    (_AMOUNT, lambda m: p.bare_length(m, _amount(m))),
    # The rest
    ("to", "to"),
    ("until|till?|through|thru", "until"),
    ("between(?=.* and )", p.FILLER),
    ("and", lambda m: "to" if "between " in m.string[: m.start()] else p.refuse("Give one time only.")(m)),
    ("from|starting(?: from)?", "from"),
    ("since", "since"),
    ("onwards?|on$", "onward"),
    ("at|@", Before({"clock", "number", "parts", "weekend"})),
    ("on|of", Before(p.DAY_FIELDS | {"parts", "number"})),
    ("in", Before(p.DAY_FIELDS | {"parts", "reach", "endless", "zone"})),
    ("for", Before(p.DAY_FIELDS | {"parts", "reach", "endless"})),
    ("the|around|about|sharp|-?ish|(?:at )?(?:the )?same time|'s", p.FILLER),
    ("every|each|daily|weekly|monthly|yearly", p.REPEATS),
    ("all[ -]day", p.refuse('Give the hours, such as "tomorrow 9:00 to 17:00"; to list, give only the day.')),
]
