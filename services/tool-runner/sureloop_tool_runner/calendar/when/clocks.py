"""Which time of day a phrase names, and which instant that is on a given day."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo

from .phrase import Clock, Phrase, UnclearTime

NOON = timedelta(hours=12)
DAY = timedelta(days=1)


def readings(phrase: Phrase) -> list[timedelta]:
    """The times after midnight that the phrase may mean, likeliest first. Only a bare hour has two."""
    if not phrase.has_time:
        raise UnclearTime("It has no time of day. Ask the user what time, then give the day and the time.")
    clock = phrase.clock or Clock(next(part.alone for part in phrase.parts if part.alone))
    if phrase.parts:
        step = 12 if 1 <= clock.hour <= 12 else 24
        fitting = [
            hour
            for hour in range(36)
            if (hour - clock.hour) % step == 0 and all(hour in part.admits for part in phrase.parts)
        ]
        if not fitting:
            raise UnclearTime("The hour does not fit that part of the day. Ask the user for the time.")
        chosen = [24 if clock.hour == 24 else fitting[0]]
    elif not 1 <= clock.hour <= 12 or (clock.padded and clock.hour < 10):
        chosen = [clock.hour]
    elif clock.hour <= 6:
        chosen = [clock.hour + 12, clock.hour]
    else:
        chosen = [clock.hour, clock.hour + 12]
    return [timedelta(hours=hour, minutes=clock.minute, seconds=clock.second) for hour in chosen]


def is_24_hour(phrase: Phrase) -> bool:
    """Whether the time is written as on a 24-hour clock."""
    return phrase.clock is not None and not phrase.parts and (phrase.clock.padded or phrase.clock.hour > 12)


def wall(day: date, after_midnight: timedelta) -> datetime:
    """What the clocks show, in no zone yet."""
    return datetime.combine(day, time()) + after_midnight


def wall_of(moment: datetime, zone: tzinfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None, fold=0)


def since_midnight(shown: datetime) -> timedelta:
    return shown - wall(shown.date(), timedelta())


def instant(shown: datetime, zone: tzinfo) -> datetime:
    """The one instant at which the zone's clocks show this, in UTC, where arithmetic is safe."""
    early, late = shown.replace(tzinfo=zone, fold=0), shown.replace(tzinfo=zone, fold=1)
    if early.utcoffset() == late.utcoffset():
        return early.astimezone(UTC)
    if wall_of(early.astimezone(UTC), zone) != shown:
        raise UnclearTime(
            f"{shown:%Y-%m-%d %H:%M} does not exist in {zone}, because the clocks go forward. "
            "Ask the user for another time."
        )
    raise UnclearTime(
        f"{shown:%Y-%m-%d %H:%M} happens twice in {zone}, because the clocks go back. Ask the user which, "
        f"then write {early.isoformat()} for the first or {late.isoformat()} for the second."
    )
