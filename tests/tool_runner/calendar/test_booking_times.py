from datetime import UTC, datetime, timedelta

import pytest

from sureloop_tool_runner.calendar.when import Span, UnclearTime, resolve_end, resolve_move, resolve_new
from tests.tool_runner.calendar.support import NOW, ZONE, rows


def shown(*instants):
    return " ".join(f"{instant.astimezone(ZONE):%m-%d %H:%M}" for instant in instants if instant)


def booked(text, now=NOW):
    span = resolve_new(text, now, ZONE)
    return shown(span.start, span.end)


ISO = """
2027-01-05T03:00 | 01-05 03:00
2027-01-05T10:30:00 | 01-05 10:30
2027-01-05 14:00 | 01-05 14:00
2027-01-05T14:00:00Z | 01-05 09:00
2027-01-05T14:00:00.000+08:00 | 01-05 01:00
2027-01-05 14:00:00-08:00 | 01-05 17:00
2027-01-05 14:00 +0800 | 01-05 01:00
2027-01-05T09:00-10:00 | 01-05 14:00
2027-01-05 09:00-10:00 | 01-05 09:00 01-05 10:00
20270105T140000Z | 01-05 09:00
2027-01-05T24:00 | 01-06 00:00
2027-01-05T14:00/2027-01-06T11:00 | 01-05 14:00 01-06 11:00
2027/1/5 2pm | 01-05 14:00
25/12/2026 9am | 12-25 09:00
12/25/2026 9am | 12-25 09:00
"""
ENGLISH = """
tomorrow at 3pm | 12-24 15:00
Tomorrow at three | 12-24 15:00
tomorrow 3 | 12-24 15:00
tomorrow at three thirty | 12-24 15:30
tomorrow morning at six forty-five | 12-24 06:45
tomorrow 3.30pm | 12-24 15:30
tomorrow 930am | 12-24 09:30
tomorrow 03:00 PM | 12-24 15:00
tomorrow at 12am | 12-24 00:00
tomorrow at 12pm | 12-24 12:00
3:30 p.m. next Tuesday | 12-29 15:30
Friday noon | 12-25 12:00
Friday at 12 noon | 12-25 12:00
Friday at midnight | 12-26 00:00
tonight at 8 | 12-23 20:00
tonight at 1 | 12-24 01:00
tonight at midnight | 12-24 00:00
this evening at 7 o'clock | 12-23 19:00
5 in the morning on Sat. | 12-26 05:00
now | 12-23 10:20
in 2 hours | 12-23 12:20
in half an hour | 12-23 10:50
in an hour and a half | 12-23 11:50
in two and a half hours | 12-23 12:50
in 1 hour 15 minutes | 12-23 11:35
in a couple of hours | 12-23 12:20
forty-five minutes from now | 12-23 11:05
2 hours later | 12-23 12:20
in 3 days at 9am | 12-26 09:00
a week from Friday at 2 | 01-01 14:00
Friday in two weeks at 2 | 01-08 14:00
half past four | 12-23 16:30
quarter to five | 12-23 16:45
a quarter to 1pm | 12-23 12:45
ten past two | 12-23 14:10
at ten to five | 12-23 16:50
the day after tomorrow at 11 | 12-25 11:00
Jan 5th at 9 | 01-05 09:00
Tuesday, January 5, 2027 at 9:15 AM | 01-05 09:15
5 January 2027 14:00 | 01-05 14:00
the twenty-first of March at 4 | 03-21 16:00
on the 3rd at 2pm | 01-03 14:00
the 3rd of next month at 2pm | 01-03 14:00
tomorrow 3pm UTC | 12-24 10:00
3pm UTC | 12-24 10:00
tomorrow 3pm GMT+8 | 12-24 02:00
tomorrow 3pm PST | 12-24 18:00
tomorrow 3pm Europe/Berlin | 12-24 09:00
3-4pm | 12-23 15:00 12-23 16:00
8-9pm | 12-23 20:00 12-23 21:00
tomorrow 11-1pm | 12-24 11:00 12-24 13:00
tomorrow 10:30-11:30pm | 12-24 22:30 12-24 23:30
tomorrow 9pm to 10:30 | 12-24 21:00 12-24 22:30
tomorrow 22:00-10:30 | 12-24 22:00 12-25 10:30
tomorrow 9 to 5 | 12-24 09:00 12-24 17:00
Jan 5, 2-4 | 01-05 14:00 01-05 16:00
from 2 to 3:30 tomorrow | 12-24 14:00 12-24 15:30
from ten to eleven tomorrow | 12-24 10:00 12-24 11:00
between 2 and 3 on Friday | 12-25 14:00 12-25 15:00
Friday 10pm to 2am | 12-25 22:00 12-26 02:00
11pm to 1 tonight | 12-23 23:00 12-24 01:00
8-9 tonight | 12-23 20:00 12-23 21:00
Friday 5pm to Monday 9am | 12-25 17:00 12-28 09:00
tomorrow 3-4pm UTC | 12-24 10:00 12-24 11:00
tomorrow 3pm for 45 minutes | 12-24 15:00 12-24 15:45
tomorrow at 3 for an hour and a half | 12-24 15:00 12-24 16:30
a week on Friday at 3pm | 01-01 15:00
3pm two weeks on Monday | 01-11 15:00
a week tomorrow at 3 | 12-31 15:00
Friday 3pm for a week | 12-25 15:00 01-01 15:00
2 hours on Friday at 3pm | 12-25 15:00 12-25 17:00
tomorrow 3pm UTC-05:00 | 12-24 15:00
tomorrow 9am-11:00 | 12-24 09:00 12-24 11:00
tomorrow 22:00 to 02:00 | 12-24 22:00 12-25 02:00
tomorrow 9a | 12-24 09:00
tomorrow 9a-5:30p | 12-24 09:00 12-24 17:30
tomorrow 15h30 | 12-24 15:30
tomorrow at 15h for 1h30 | 12-24 15:00 12-24 16:30
3ish | 12-23 15:00
tomorrow noonish | 12-24 12:00
05-aug-2027 3pm | 08-05 15:00
tomorrow for 3pm | 12-24 15:00
tomorrow from 3 to 4 | 12-24 15:00 12-24 16:00
5th 9am to 7 March 5pm | 03-05 09:00 03-07 17:00
next Friday Dec 25 3pm | 12-25 15:00
"""
CHINESE = """
明天下午3点 | 12-24 15:00
明天下午３：３０ | 12-24 15:30
明天 下午 3 点 | 12-24 15:00
后天上午十点半 | 12-25 10:30
後天上午十點半 | 12-25 10:30
下周三晚上8点一刻 | 12-30 20:15
下禮拜三兩點 | 12-30 14:00
这周五三点 | 12-25 15:00
周五3点 | 12-25 15:00
周一十点 | 12-28 10:00
这周一十点 | 12-21 10:00
下下周日中午 | 01-10 12:00
星期天中午1点 | 12-27 13:00
大后天9点05分 | 12-26 09:05
1月5号十四点二十五 | 01-05 14:25
二〇二七年一月十五日上午九点零五分 | 01-15 09:05
下个月5号10点 | 01-05 10:00
两小时后 | 12-23 12:20
半小时后 | 12-23 10:50
一个半小时以后 | 12-23 11:50
过十分钟 | 12-23 10:30
三天后下午两点 | 12-26 14:00
一个月后的上午9点 | 01-23 09:00
明早九点 | 12-24 09:00
今晚8点 | 12-23 20:00
今晚12点 | 12-24 00:00
明天凌晨2点 | 12-24 02:00
差一刻三点 | 12-23 14:45
北京时间明天晚上9点 | 12-24 08:00
下午3点到4点 | 12-23 15:00 12-23 16:00
明天下午三到五点 | 12-24 15:00 12-24 17:00
明天上午11点到1点 | 12-24 11:00 12-24 13:00
今晚11点到凌晨1点 | 12-23 23:00 12-24 01:00
晚上10点到明天早上6点 | 12-23 22:00 12-24 06:00
明天3点半小时 | 12-24 15:00 12-24 15:30
明天3点，持续45分钟 | 12-24 15:00 12-24 15:45
明天从3点开始到4点结束 | 12-24 15:00 12-24 16:00
明天3点一个小时 | 12-24 15:00 12-24 16:00
"""


@pytest.mark.parametrize(("text", "expected"), rows(ISO) + rows(ENGLISH) + rows(CHINESE))
def test_words_name_the_time_that_a_person_means(text, expected):
    assert booked(text) == expected


@pytest.mark.parametrize(
    ("hour", "expected"),
    rows("1 | 13:00\n6 | 18:00\n7 | 07:00\n11 | 11:00\n12 | 12:00\n3:30 | 15:30\n03:30 | 03:30\n19 | 19:00"),
)
def test_a_bare_hour_falls_between_seven_and_seven(hour, expected):
    assert booked(f"tomorrow at {hour}") == f"12-24 {expected}"


@pytest.mark.parametrize(
    ("text", "expected"),
    rows("""
        9am | 12-24 09:00
        at 8 | 12-23 20:00
        today at 8 | 12-23 20:00
        10:00 | 12-24 10:00
        10:20 | 12-23 10:20
        today at 9am | 12-23 09:00
        Wednesday 9am | 12-30 09:00
        Wednesday 3pm | 12-23 15:00
        this Wednesday 9am | 12-23 09:00
    """),
)
def test_a_time_that_has_passed_is_the_next_one_unless_the_day_is_fixed(text, expected):
    assert booked(text) == expected


@pytest.mark.parametrize(
    ("day", "expected"),
    rows("""
        Friday | 12-25
        this Friday | 12-25
        next Friday | 01-01
        Friday next week | 01-01
        last Friday | 12-18
        Monday | 12-28
        this Monday | 12-28
        next Monday | 12-28
        last Monday | 12-21
    """),
)
def test_next_friday_is_the_friday_of_next_week(day, expected):
    assert booked(f"{day} 3pm") == f"{expected} 15:00"


def test_a_date_without_a_year_is_the_next_one_that_exists():
    assert resolve_new("Dec 22 3pm", NOW, ZONE).start.year == 2027
    assert resolve_new("Dec 23 3pm", NOW, ZONE).start.year == 2026
    assert resolve_new("Feb 29 3pm", NOW, ZONE).start.year == 2028
    assert booked("the 31st at 3pm", datetime(2027, 2, 1, tzinfo=ZONE)) == "03-31 15:00"


def test_today_is_the_users_day_and_not_utcs():
    assert booked("tomorrow 3pm", datetime(2026, 12, 24, 2, tzinfo=UTC)) == "12-24 15:00"


@pytest.mark.parametrize(
    ("text", "advice"),
    rows("""
        tomorrow | no time of day
        2027-01-05 | no time of day
        this evening | no time of day
        the day after tomorrow | no time of day
        on the 3rd | no time of day
        in 3 days | no time of day
        今晚 | no time of day
        这周五 | no time of day
        大后天 | no time of day
        1月5号 | no time of day
        next week at 3pm | which day
        下周三点 | which day
        January at 3pm | which day
        tomorrow 3pm with Sam | "with sam" was not understood
        tomorrow before 3pm | not understood
        not tomorrow 3pm | not understood
        tomorrow 3pm CST | not understood
        half four | not understood
        明天下午3点开会 | not understood
        明天晚一点 | by how much
        01/02/2027 3pm | day or the month first
        1/2 3pm | day or the month first
        2027-01-05 22:00-02:00 | end or a UTC offset
        2027-01-05T15:00-16:00 | No place has
        February 30 at 3pm | no such date
        2027-02-29T10:00 | no such date
        2027-13-01 10:00 | no such date
        2月30号3点 | no such date
        9999-12-31T23:59 | calendar runs
        in 9999 years at 3pm | calendar runs
        in 9999.5 weeks | calendar runs
        tomorrow 25:00 | No clock
        tomorrow 24:30 | No clock
        tomorrow 3:75pm | No clock
        tomorrow 15am | does not fit
        tomorrow morning at 3pm | does not fit
        明天上午12点 | does not fit
        Friday January 5 at 3pm | is a Tuesday
        tomorrow Friday 3pm | is a Thursday
        tomorrow Jan 5 3pm | different days
        3pm 4pm | more than one
        Monday and Friday 3pm | one time
        tomorrow in 2 hours | just one
        5 Jan 14 | hour or a day
        second Saturday of January at 9 | Give the date
        20 to 5 | one time or a range
        ten to five | one time or a range
        tomorrow 3pm to 2pm | not after the start
        10pm to 2am tomorrow | both days
        tomorrow 3pm for 0 minutes | not after the start
        every Monday at 9 | cannot repeat
        每周一9点 | cannot repeat
        tomorrow 3pm Asia/Nowhere | No time zone
        at | not one time
        tomorrow 3pm -05:00 | end or a UTC offset
        tomorrow 3pm-05:00 | end or a UTC offset
        tomorrow at 15:00-05:00 | end or a UTC offset
        tomorrow 15:00:00-0500 | end or a UTC offset
        tomorrow 3pm -5 | end or a UTC offset
        明天下午3点-05:00 | end or a UTC offset
        Friday a week at 3pm | when it is or how long
        for a week on Friday at 3pm | when it is or how long
        Friday a week from today at 3pm | counts from another
        Friday a week later at 3pm | what it counts from
        today 9 to 5 | Add am or pm
        in 2:30 | not one time
        tomorrow for 2 | not one time
        3pm starting Friday | no clear meaning
        3pm to from 4pm | no clear meaning
        since 3pm | began in the past
        明天3点结束 | no start
        2nd Friday of July 2027 at 3 | Give the date
        last Friday Jan 1 3pm | different days
        Friday next week Jan 8 3pm | different days
        05-aug-16 3pm | could be the year
        in a week in a week at 3pm | more than one
    """),
)
def test_nothing_is_guessed_and_the_error_says_what_to_do(text, advice):
    with pytest.raises(UnclearTime, match=advice) as raised:
        resolve_new(text, NOW, ZONE)
    assert text in str(raised.value)


def test_a_time_that_the_clocks_skip_is_refused():
    with pytest.raises(UnclearTime, match="does not exist in America/New_York"):
        booked("2027-03-14 02:30")


def test_a_time_that_the_clocks_repeat_needs_one_of_the_offsets_offered():
    offered = ["2027-11-07T01:30:00-04:00", "2027-11-07T01:30:00-05:00"]
    with pytest.raises(UnclearTime, match=".*".join(offered)):
        booked("7 November 2027 1:30am")
    first, second = (resolve_new(text, NOW, ZONE).start for text in offered)
    assert second - first == timedelta(hours=1)


def test_hours_elapse_but_days_keep_the_clock_time_when_the_clocks_change():
    eve = datetime(2027, 3, 13, 12, tzinfo=ZONE)
    assert booked("in 24 hours", eve) == "03-14 13:00"
    assert booked("tomorrow 1am for 2 hours", eve) == "03-14 01:00 03-14 04:00"
    assert booked("today at noon for 2 days", eve) == "03-13 12:00 03-15 12:00"
    assert shown(resolve_move("a day later", NOW, ZONE, eve).start) == "03-14 12:00"
    assert shown(resolve_move("2027-03-15", NOW, ZONE, eve).start) == "03-15 12:00"


@pytest.mark.parametrize(
    ("text", "expected"),
    rows("""
        4pm | 01-05 16:00
        at 8 | 01-05 20:00
        8am | 01-05 08:00
        10:30 | 01-05 10:30
        to 4pm | 01-05 16:00
        上午九点 | 01-05 09:00
        Friday | 12-25 19:00
        2027-02-01 | 02-01 19:00
        same time tomorrow | 12-24 19:00
        后天 | 12-25 19:00
        tomorrow 9am | 12-24 09:00
        tomorrow at 9 | 12-24 09:00
        in 2 hours | 12-23 12:20
        30 minutes later | 01-05 19:30
        an hour earlier | 01-05 18:00
        推迟一周 | 01-12 19:00
        提前半小时 | 01-05 18:30
        2-4pm | 01-05 14:00 01-05 16:00
    """),
)
def test_a_move_keeps_the_day_or_time_that_it_leaves_out(text, expected):
    span = resolve_move(text, NOW, ZONE, datetime(2027, 1, 5, 19, tzinfo=ZONE))
    assert shown(span.start, span.end) == expected


@pytest.mark.parametrize(
    "text",
    ["tomorrow morning", "next week", "later", "晚一点", "UTC", "until 5pm", "5点结束", "from 10:20 to 4pm"],
)
def test_a_vague_move_is_refused(text):
    with pytest.raises(UnclearTime):
        resolve_move(text, NOW, ZONE, NOW.replace(second=0))


@pytest.mark.parametrize(
    ("text", "expected"),
    rows("""
        4pm | 01-05 16:00
        8 | 01-05 20:00
        until 5 | 01-05 17:00
        midnight | 01-06 00:00
        2am | 01-06 02:00
        Thursday 11am | 01-07 11:00
        2027-01-05T21:00:00Z | 01-05 16:00
        90 minutes | 01-05 16:30
        两小时 | 01-05 17:00
    """),
)
def test_an_end_is_the_first_such_time_after_the_start(text, expected):
    assert shown(resolve_end(text, NOW, ZONE, datetime(2027, 1, 5, 15, tzinfo=ZONE))) == expected


@pytest.mark.parametrize(
    "text", ["2pm", "3pm", "tomorrow 4pm", "2027-01-05T11:00", "4-5pm", "Thursday", "from 5pm"]
)
def test_an_end_must_be_one_time_after_the_start(text):
    with pytest.raises(UnclearTime):
        resolve_end(text, NOW, ZONE, datetime(2027, 1, 5, 15, tzinfo=ZONE))


@pytest.mark.parametrize(("start", "end"), [(15, 19), (16, 19), (9, 10)], ids=["kept", "moved alike", "new"])
def test_an_end_an_hour_later_counts_from_the_old_end_unless_the_start_is_new(start, end):
    def at(hour):
        return datetime(2027, 1, 5, hour, tzinfo=ZONE)

    assert resolve_end("an hour later", NOW, ZONE, at(start), Span(at(15), at(18))) == at(end)
