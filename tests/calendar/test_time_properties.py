from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sureloop_tool_runner.calendar.when import (
    Span,
    UnclearTime,
    resolve_end,
    resolve_move,
    resolve_new,
    resolve_period,
)
from sureloop_tool_runner.calendar.wording import CHINESE, ENGLISH
from tests.calendar.test_booking_times import NOW

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
zones = st.sampled_from(["UTC", "America/New_York", "Asia/Shanghai", "Australia/Lord_Howe"]).map(ZoneInfo)
instants = st.integers(0, 10 * 365 * 24 * 60).map(
    lambda n: datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=n)
)
WORDS = (
    "today,tomorrow,tonight,next,last,this,week,weekend,month,year,Friday,Feb,3rd,31st,0,3,12,24,99,2027,9999,"
    "3:30,00:00,pm,am,noon,midnight,morning,at,in,for,to,-,from,now,ago,later,earlier,a,half,quarter,past,"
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
