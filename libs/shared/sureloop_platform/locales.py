"""Time zones and locales, checked before they reach a prompt or a tool."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _timezone(name: str) -> str:
    if name.lower() not in _zones():
        raise ValueError("expected an IANA time zone, such as Asia/Shanghai")
    return _zones()[name.lower()]


def _locale(tag: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8}){0,4}", tag):
        raise ValueError("expected a language tag, such as en or zh-CN")
    language, *rest = re.split("[-_]", tag)
    return "-".join([language.lower(), *rest])


Timezone = Annotated[str, AfterValidator(_timezone)]
Locale = Annotated[str, AfterValidator(_locale)]


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
