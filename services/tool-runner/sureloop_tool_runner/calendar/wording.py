"""What people read, in English or Chinese. Other locales get English."""

import re
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from .when import chinese, english


@dataclass(frozen=True)
class Wording:
    weekdays: tuple[str, ...]
    date: str
    before_time: str
    zoned: str
    create: str
    update: str
    delete: str
    in_the_past: str
    labels: dict[str, str]
    detail: str
    nothing: str
    open: str

    def moment(self, instant: datetime, zone: ZoneInfo) -> str:
        local = instant.astimezone(zone)
        # Not strftime, whose names follow the process's locale.
        day = self.date.format(
            on=local, weekday=self.weekdays[local.weekday()], month=english.MONTHS[local.month - 1].title()
        )
        return f"{day}{self.before_time}{_clock(local)}"

    def span(self, start: datetime, end: datetime, zone: ZoneInfo) -> str:
        local_end = end.astimezone(zone)
        if local_end.date() == start.astimezone(zone).date():
            return f"{self.moment(start, zone)}–{_clock(local_end)}"
        return f"{self.moment(start, zone)} – {self.moment(end, zone)}"

    def zoned_span(self, start: datetime, end: datetime, zone: ZoneInfo) -> str:
        return self.zoned.format(span=self.span(start, end, zone), zone=zone.key)


ENGLISH = Wording(
    weekdays=tuple(name.title() for name in english.WEEKDAYS),
    date="{weekday} {on.day} {month} {on.year}",
    before_time=", ",
    zoned="{span} ({zone})",
    create='Add "{title}" on {when}?',
    update='Change "{title}" on {when}?',
    delete='Delete "{title}" on {when}?',
    in_the_past="This time is in the past.",
    labels={"title": "Title", "time": "New time", "location": "Location", "notes": "Notes"},
    detail="{label}: {value}",
    nothing="(removed)",
    open="View details",
)
CHINESE = Wording(
    weekdays=tuple(f"星期{name}" for name in chinese.WEEKDAYS),
    date="{on.year}年{on.month}月{on.day}日 {weekday}",
    before_time=" ",
    zoned="{span}（{zone}）",
    create="要添加日程“{title}”吗？时间：{when}",
    update="要修改日程“{title}”吗？原定时间：{when}",
    delete="要删除日程“{title}”吗？时间：{when}",
    in_the_past="注意：这个时间已经过去。",
    labels={"title": "标题", "time": "新时间", "location": "地点", "notes": "备注"},
    detail="{label}：{value}",
    nothing="（清除）",
    open="查看详情",
)


def for_locale(locale: str) -> Wording:
    return CHINESE if re.split("[-_]", locale.lower())[0] == "zh" else ENGLISH


def _clock(local: datetime) -> str:
    shown = f"{local:%H:%M:%S}".removesuffix(":00")
    if local.replace(fold=0).utcoffset() == local.replace(fold=1).utcoffset():
        return shown
    return f"{shown} UTC{local:%z}"  # the clocks show this time twice tonight
