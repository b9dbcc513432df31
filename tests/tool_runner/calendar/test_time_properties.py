import itertools
import random
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sureloop_tool_runner.calendar.when import (
    Period,
    Span,
    UnclearTime,
    resolve_end,
    resolve_move,
    resolve_new,
    resolve_period,
)
from sureloop_tool_runner.calendar.wording import CHINESE, ENGLISH
from tests.tool_runner.calendar.support import NOW, ZONE

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
zones = st.sampled_from(["UTC", "America/New_York", "Asia/Shanghai", "Australia/Lord_Howe"]).map(ZoneInfo)
instants = st.integers(0, 10 * 365 * 24 * 60).map(
    lambda n: datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=n)
)
WORDS = (
    "today,tomorrow,tonight,next,last,this,week,weekend,month,year,Friday,Feb,3rd,31st,0,3,12,24,99,2027,9999,"
    "3:30,00:00,pm,am,noon,midnight,morning,at,in,for,to,-,from,since,on,until,"
    "now,ago,later,earlier,a,half,quarter,past,"
    "2 hours,9999 days,1.5 months,9999 years,UTC,+14:00,all,2199-12-31,1900-01-01T00:00Z,13/13,"
    "明天,下,周,三,十,零,两,点,半,一刻,差,月,号,年,个,小时,后,前,到,晚上,凌晨,推迟,未来"
)
jumbles = st.builds(
    str.join, st.sampled_from([" ", ""]), st.lists(st.sampled_from(WORDS.split(",")), min_size=1, max_size=6)
)


@seeded
@given(instants, zones)
def test_iso_8601_with_an_offset_is_exact(instant, zone):
    assert resolve_new(instant.astimezone(zone).isoformat(), NOW, zone) == Span(instant)


@pytest.mark.parametrize("words", [ENGLISH, CHINESE], ids=["en", "zh"])
@seeded
@given(start=instants, minutes=st.integers(1, 3000), zone=zones)
def test_a_time_that_we_printed_can_be_handed_back(words, start, minutes, zone):
    end = start + timedelta(minutes=minutes)
    assert resolve_new(words.span(start, end, zone), NOW, zone) == Span(start, end)


@settings(seeded, max_examples=1000)
@given(jumbles | st.text(max_size=20), instants, zones)
def test_any_text_gives_an_ordered_time_or_advice(text, now, zone):
    with suppress(UnclearTime):
        span = resolve_new(text, now, zone)
        assert span.end is None or span.start < span.end
    with suppress(UnclearTime):
        resolve_move(text, now, zone, NOW)
    with suppress(UnclearTime):
        assert resolve_end(text, now, zone, NOW) > NOW
    with suppress(UnclearTime):
        period = resolve_period(text, now, zone)
        assert not (period.start and period.end) or period.start <= period.end


DATES = [
    *("{0:%Y-%m-%d}", "{0.year}/{0.month}/{0.day}", "{0:%d-%b-%Y}", "{0:%d%b%Y}", "{0:%Y-%b-%d}"),
    *("{0:%A}, {0:%B} {0.day}, {0.year}", "{0.day} {0:%b} {0.year}", "{0.year}年{0.month}月{0.day}号"),
]
CLOCKS = ["{0:%H:%M}", "{0:%Hh%M}", "at {0:%I:%M %p}", "{1}:{0:%M}{2}", "{1}{0:%M}{2}m", "{1}.{0:%M}{2}m"]
dates = st.dates(date(2000, 1, 1), date(2040, 1, 1))


def whole_days(first, last):
    return Period(*(datetime.combine(day, time(), ZONE) for day in (first, last + timedelta(days=1))))


@seeded
@given(dates, st.times(min_value=time(3)), st.sampled_from(DATES), st.sampled_from(CLOCKS))
def test_a_day_and_a_time_mean_the_same_in_every_spelling(day, clock, day_form, clock_form):
    text = f"{day_form.format(day)} {clock_form.format(clock, clock.hour % 12 or 12, 'ap'[clock.hour // 12])}"
    expected = datetime.combine(day, clock.replace(second=0, microsecond=0, fold=0), ZONE)
    assert resolve_new(text, NOW, ZONE) == Span(expected.astimezone(UTC))


@settings(seeded, max_examples=100)
@given(dates, st.integers(1, 27) | st.integers(1, 330))
def test_what_a_range_says_once_holds_for_both_ends(first, days):
    last = first + timedelta(days=days)
    forms = [
        "from {0:%B} {0.day} to {1:%B} {1.day}, {1.year}",
        "{0.day} {0:%b} - {1.day} {1:%b} {1.year}",
        "{0.year}年{0.month}月{0.day}日到{1.month}月{1.day}日",
    ]
    if (first.year, first.month) == (last.year, last.month):
        forms += ["{0.day}-{1.day} {1:%B} {1.year}", "{0:%b} {0.day}-{1.day}, {1.year}"]
    for form in forms:
        assert resolve_period(form.format(first, last), NOW, ZONE) == whole_days(first, last), form


@seeded
@given(instants, st.integers(0, 364))
def test_since_reaches_back_to_the_last_such_day(now, days):
    day = now.astimezone(ZONE).date() - timedelta(days=days)
    now += timedelta(seconds=1)
    for text in [
        f"since {day:%B} {day.day}",
        f"{day.month}月{day.day}号以来",
        *[f"since {day:%A}"] * (days < 7),
    ]:
        assert resolve_period(text, now, ZONE) == Period(whole_days(day, day).start, now)


# Words that cannot stand in for each other.
RIVALS = [
    *(("today", "yesterday"), ("Friday", "Sunday"), ("last Monday", "last Tuesday"), ("2028", "2030")),
    *(("next week", "last week"), ("March", "June"), ("5th", "19th"), ("next year", "last year")),
    *(("3pm", "5pm"), ("9:15", "9:45"), ("7", "8"), ("morning", "evening"), ("a week", "3 weeks")),
    *(("2 hours", "3 hours"), ("in 2 days", "in 3 days"), ("next month", "last month")),
    *(("明天", "后天"), ("周五", "周日"), ("下周", "上周"), ("3月", "6月"), ("5号", "19号"), ("3点", "4点")),
    *(("两天", "三天"), ("2028年", "2030年")),
]
LINKS = [
    "to",
    "to",
    "-",
    "from",
    "since",
    "until",
    "on",
    "at",
    "for",
    "in",
    "later",
    "ago",
    "到",
    "从",
    "起",
    "后",
]


def test_no_word_is_ignored():
    """If a text is understood, then changing one of its words changes the answer or has it refused."""

    def answer(resolve, words):
        with suppress(UnclearTime):
            return resolve(" ".join(words), NOW, ZONE)

    chance, understood = random.Random(0), 0
    for _ in range(1200):
        slots = chance.choices([*RIVALS, *((link,) for link in LINKS)], k=chance.randint(2, 4))
        words = [slot[0] for slot in slots]
        for resolve, at in itertools.product((resolve_new, resolve_period), range(len(slots))):
            if len(slots[at]) == 2 and (found := answer(resolve, words)):
                understood += 1
                changed = [*words[:at], slots[at][1], *words[at + 1 :]]
                assert answer(resolve, changed) != found, (words, changed)
    assert understood > 200
