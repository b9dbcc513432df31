"""When a schedule fires."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

# A little in the past is "now", as with a slow request or a client's clock.
_PAST_SECONDS = 60
_AHEAD_SECONDS = 10 * 366 * 86400
_FIRINGS_COMPARED = 100
_FORM = "YYYY-MM-DDTHH:MM"
_EXAMPLE = "Every Friday at nine is: 0 9 * * 5"


class BadSchedule(ValueError):
    def __init__(self, field: str, detail: str) -> None:
        super().__init__(detail)
        self.field = field


def first_firing(at: str | None, cron: str | None, timezone: str, now: float, shortest: float) -> float:
    if at and not cron:
        return _moment(at, timezone, now)
    if at and cron:
        raise BadSchedule("at", "Give only one: `at` if it happens once, or `cron` if it repeats.")
    if not cron:
        raise BadSchedule("at", f"Give `at`, as {_FORM}, or else `cron`. {_today(timezone, now)}")
    # The library would take the first of six fields for seconds, where AWS's sixth is the year.
    if len(cron.split()) != 5:
        raise BadSchedule("cron", f"Give five fields: minute, hour, day, month and weekday. {_EXAMPLE}")
    try:
        times = list(islice(_firings(cron, timezone, now), _FIRINGS_COMPARED))
    except (CronSimError, ValueError) as error:
        raise BadSchedule("cron", f"{error}. {_EXAMPLE}") from None
    if not times:
        raise BadSchedule("cron", "That time never comes.")
    if any(later - earlier < shortest for earlier, later in pairwise(times)):
        raise BadSchedule("cron", f"Firings must be {shortest:g} seconds apart at least.")
    return times[0]


def next_firing(cron: str, timezone: str, after: float) -> float | None:
    return next(_firings(cron, timezone, after), None)


def _firings(cron: str, timezone: str, after: float) -> Iterator[float]:
    """A fixed time that the clocks skip comes just after the change, and one that they repeat comes once."""
    times = (it.timestamp() for it in CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(timezone))))
    # From within a repeated hour, the library gives that hour's first pass.
    return (time for time in times if time > after)


def _moment(at: str, timezone: str, now: float) -> float:
    try:
        given = datetime.fromisoformat(at.strip())
        seconds = given.replace(tzinfo=given.tzinfo or ZoneInfo(timezone)).timestamp()
    except (ValueError, OverflowError):
        raise BadSchedule("at", f"Write it as {_FORM}. {_today(timezone, now)}") from None
    if ":" not in at:
        raise BadSchedule("at", f"Give the time of day too, as {_FORM}.")
    if seconds < now - _PAST_SECONDS:
        raise BadSchedule("at", f"That time has passed. {_today(timezone, now)}")
    if seconds > now + _AHEAD_SECONDS:
        raise BadSchedule("at", "That is more than ten years away.")
    return max(seconds, now)


def _today(timezone: str, now: float) -> str:
    """Models are poor at counting days, so they are given the week to pick from."""
    local = datetime.fromtimestamp(now, ZoneInfo(timezone))
    tomorrow, *later = (f"{local + timedelta(days):%A %Y-%m-%d}" for days in range(1, 8))
    week = f"Tomorrow is {tomorrow}, and then come {', '.join(later)}."
    return f"It is now {local:%A %Y-%m-%dT%H:%M} in {timezone}. {week}"
