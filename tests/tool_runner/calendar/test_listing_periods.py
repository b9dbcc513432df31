from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from sureloop_tool_runner.calendar.when import UnclearTime, resolve_period
from tests.tool_runner.calendar.support import NOW, ZONE, rows

PERIODS = """
today | 2026-12-23 | 2026-12-24
tomorrow | 2026-12-24 | 2026-12-25
the day after tomorrow | 2026-12-25 | 2026-12-26
Friday | 2026-12-25 | 2026-12-26
on the 3rd | 2027-01-03 | 2027-01-04
2027-01-05 | 2027-01-05 | 2027-01-06
this week | 2026-12-21 | 2026-12-28
last week | 2026-12-14 | 2026-12-21
the weekend | 2026-12-26 | 2026-12-28
next month | 2027-01-01 | 2027-02-01
December | 2026-12-01 | 2027-01-01
February 2028 | 2028-02-01 | 2028-03-01
2027-03 | 2027-03-01 | 2027-04-01
next year | 2027-01-01 | 2028-01-01
this evening | 2026-12-23 17:00 | 2026-12-24
tomorrow afternoon | 2026-12-24 12:00 | 2026-12-24 18:00
tomorrow at 3pm | 2026-12-24 15:00 | 2026-12-24 16:00
tomorrow 2-5pm | 2026-12-24 14:00 | 2026-12-24 17:00
in the next 3 days | 2026-12-23 10:20:30 | 2026-12-27
the past week | 2026-12-16 | 2026-12-23 10:20:30
Friday to Monday | 2026-12-25 | 2026-12-29
Monday to Friday | 2026-12-28 | 2027-01-02
Monday to Friday next week | 2026-12-28 | 2027-01-02
Monday to Friday this week | 2026-12-21 | 2026-12-26
Dec 20 | 2026-12-20 | 2026-12-21
Oct 20 | 2027-10-20 | 2027-10-21
2027-01-05T00:00:00 | 2027-01-05 | 2027-01-06
2027-01-05T00:00:00 to 2027-01-06T00:00:00 | 2027-01-05 | 2027-01-06
from Friday to Sunday | 2026-12-25 | 2026-12-28
from tomorrow on | 2026-12-24 |
从明天起 | 2026-12-24 |
until Friday | 2026-12-23 10:20:30 | 2026-12-26
Jan 5-7 | 2027-01-05 | 2027-01-08
5-7 March | 2027-03-05 | 2027-03-08
Dec 20 to Dec 31 | 2026-12-20 | 2027-01-01
Dec 28 to Jan 3 | 2026-12-28 | 2027-01-04
2027-01-05/2027-01-07 | 2027-01-05 | 2027-01-08
本周 | 2026-12-21 | 2026-12-28
下個月 | 2027-01-01 | 2027-02-01
下周末 | 2027-01-02 | 2027-01-04
这周五 | 2026-12-25 | 2026-12-26
大后天 | 2026-12-26 | 2026-12-27
１月５号 | 2027-01-05 | 2027-01-06
1月5号到7号 | 2027-01-05 | 2027-01-08
下周一到周五 | 2026-12-28 | 2027-01-02
今晚 | 2026-12-23 17:00 | 2026-12-24 05:00
未来三天 | 2026-12-23 10:20:30 | 2026-12-27
upcoming | 2026-12-23 10:20:30 |
all | |
today 9 to 5 | 2026-12-23 09:00 | 2026-12-23 17:00
since Monday | 2026-12-21 | 2026-12-23 10:20:30
since 3pm | 2026-12-22 15:00 | 2026-12-23 10:20:30
since March | 2026-03-01 | 2026-12-23 10:20:30
since the 28th | 2026-11-28 | 2026-12-23 10:20:30
周一以来 | 2026-12-21 | 2026-12-23 10:20:30
Monday to today | 2026-12-21 | 2026-12-24
from March to May 2029 | 2029-03-01 | 2029-06-01
Nov to Feb 2029 | 2028-11-01 | 2029-03-01
March 5-7, 2029 | 2029-03-05 | 2029-03-08
2029年3月到5月 | 2029-03-01 | 2029-06-01
3/2029 | 2029-03-01 | 2029-04-01
2015-3 | 2015-03-01 | 2015-04-01
2015/2016 | 2015-01-01 | 2017-01-01
05-aug-2016 | 2016-08-05 | 2016-08-06
3年前 | 2023-12-23 | 2023-12-24
next week from Wednesday | 2026-12-30 | 2027-01-04
tomorrow from 3pm | 2026-12-24 15:00 | 2026-12-25
tomorrow until 3pm | 2026-12-24 | 2026-12-24 15:00
yesterday morning to evening | 2026-12-22 | 2026-12-23
Thursday to next Friday | 2026-12-24 | 2027-01-02
周四到下周五 | 2026-12-24 | 2027-01-02
Monday to Friday in two weeks | 2027-01-04 | 2027-01-09
the rest of the week | 2026-12-23 10:20:30 | 2026-12-28
Dec 20 2-4pm | 2026-12-20 14:00 | 2026-12-20 16:00
"""


def local(text):
    return datetime.fromisoformat(text).replace(tzinfo=ZONE) if text else None


@pytest.mark.parametrize(("text", "start", "end"), rows(PERIODS))
def test_a_period_covers_whole_days_in_the_users_zone(text, start, end):
    period = resolve_period(text, NOW, ZONE)
    assert (period.start, period.end) == (local(start), local(end))


@pytest.mark.parametrize(
    "text",
    [
        *("whenever", "1/2", "Feb 30", "2027-01-07 to 2027-01-05", "Friday in March", "3 days", "UTC"),
        *("07年以后", "98年以前", "Sunday from next week", "since tomorrow", "Monday to Monday", "3-5"),
        *("the 5th to March 7", "3月到2029年5月", "weekend of May 2027", "March 3pm", "next week until 3pm"),
        *("a week from next month", "the next 3 days to Friday", "2015 to 3"),
    ],
)
def test_an_unclear_period_is_refused(text):
    with pytest.raises(UnclearTime):
        resolve_period(text, NOW, ZONE)


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("America/New_York", "2027-03-14", 23),
        ("America/New_York", "2027-11-07", 25),
        ("America/Havana", "2024-03-10", 23),  # no midnight
        ("America/Havana", "2024-11-03", 25),  # two midnights
    ],
)
def test_a_day_on_which_the_clocks_change_keeps_its_real_length(zone, day, hours):
    period = resolve_period(day, NOW, ZoneInfo(zone))
    assert period.end - period.start == timedelta(hours=hours)
