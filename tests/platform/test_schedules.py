"""When schedules fire, and that each firing is claimed once."""

import asyncio
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from sureloop.database.engine import Database
from sureloop.protocol.values import Caller, Thread
from sureloop.runtime import clock
from sureloop_platform.db import tables
from sureloop_platform.db.migrate import upgrade_platform
from sureloop_platform.schedules.store import Schedules, TooMany
from sureloop_platform.schedules.timing import BadSchedule, first_firing, next_firing
from sureloop_platform.settings import Settings

BERLIN = "Europe/Berlin"


def firings(cron, after, count):
    at, found = datetime.fromisoformat(after).timestamp(), []
    for _ in range(count):
        found.append(
            datetime.fromtimestamp(at := next_firing(cron, BERLIN, at), ZoneInfo(BERLIN)).isoformat()
        )
    return [time[5:16] + time[-6:-3] for time in found]


def test_a_fixed_time_fires_once_a_day_across_changes_of_the_clocks():
    assert firings("30 2 * * *", "2027-03-27T12:00+01:00", 2) == ["03-28T03:00+02", "03-29T02:30+02"]
    assert firings("30 2 * * *", "2027-10-30T12:00+02:00", 2) == ["10-31T02:30+02", "11-01T02:30+01"]
    assert firings("30 2 * * *", "2027-10-31T02:10+01:00", 1) == ["11-01T02:30+01"]


def test_an_interval_keeps_its_length_across_them():
    assert firings("0 * * * *", "2027-10-31T01:30+02:00", 3) == [
        "10-31T02:00+02",
        "10-31T02:00+01",
        "10-31T03:00+01",
    ]


@pytest.mark.parametrize(
    "at", ["2027-07-01T09:00", "2027-07-01 09:00:00", "2027-07-01T07:00Z", " 2027-07-01T15:00+08:00"]
)
def test_a_time_is_in_the_users_zone_unless_it_names_another(at):
    assert (
        first_firing(at, None, BERLIN, 1.8e9, 60) == datetime.fromisoformat("2027-07-01T07:00Z").timestamp()
    )


@pytest.mark.parametrize(
    ("at", "cron", "cause"),
    [
        ("2027-07-01", None, "time of day"),
        ("9999-12-31T23:59", None, "ten years"),
        ("2027-07-01T09:00", "* * * * *", "only one"),
        (None, "0 9 31 2 *", "day-of-month"),
        (None, "0 9 * *", "five fields"),
        (None, "0 9 * * 5 *", "five fields"),
        (None, "*/0 * * * *", "minute"),
        (None, "0,1 9 * * *", "300 seconds"),
    ],
)
def test_a_bad_time_is_refused_with_its_cause(at, cron, cause):
    with pytest.raises(BadSchedule, match=cause):
        first_firing(at, cron, BERLIN, 1.8e9, 300)


@pytest.fixture
async def schedules(empty_url):
    async with Database(empty_url) as database:
        await upgrade_platform(database)
        yield Schedules(database, Settings.model_construct(schedules_per_user=5))


def create(schedules, id_, scopes=()):
    fields = {"agent": "a", "message": "m", "at": None, "cron": "* * * * *", "thread": None}
    return schedules.create(id_, "ada", Caller(scopes=scopes), **fields)


async def test_after_downtime_one_replica_fires_it_once(schedules, monkeypatch):
    made = await create(schedules, "s", ("mine", "sureloop:admin"))
    assert Caller.model_validate_json(made.caller).scopes == ("mine",)
    monkeypatch.setattr(clock, "now", lambda: made.next_at - 1)
    assert await schedules.claim(10, 8) == []
    monkeypatch.setattr(clock, "now", lambda: made.next_at + 86_410)
    [claimed] = sum(await asyncio.gather(*(schedules.claim(10, 8) for _ in range(4))), [])  # noqa: RUF017

    monkeypatch.setattr(clock, "now", lambda: made.next_at + 86_420)
    assert [it.next_at for it in await schedules.claim(10, 8)] == [made.next_at], "its claim has lapsed"
    monkeypatch.setattr(clock, "now", lambda: made.next_at + 90_000)
    for _ in range(2):
        await schedules.advance(claimed, at=made.next_at + 86_420)
    assert (await schedules.get("ada", "s")).next_at == made.next_at + 86_460, "a firing is owed since then"


async def test_requests_at_once_do_not_get_past_the_limit(schedules):
    made = await asyncio.gather(*(create(schedules, f"s{n}") for n in range(12)), return_exceptions=True)
    assert (
        sum(not isinstance(it, TooMany) for it in made) == len(await schedules.listing("ada", None, 99)) == 5
    )


async def test_the_model_sets_none_in_a_thread_that_has_been_deleted(schedules, empty_url):
    fields = {"agent": "a", "message": "m", "at": None, "cron": "* * * * *", "by_model": True}
    row = {"user_id": "ada", "head": 1, "state": "", "updated_at": 0}
    async with Database(empty_url) as database, database.write() as connection:
        for id_ in ("kept", "deleted"):
            own = {"key": Thread(user_id="ada", id=id_).key, "thread_id": id_, "deleted": id_ == "deleted"}
            await connection.execute(tables.threads.insert().values(row | own))
    await schedules.create("s1", "ada", Caller(), thread=("kept", 0), **fields)
    with pytest.raises(TooMany):
        await schedules.create("s2", "ada", Caller(), thread=("deleted", 0), **fields)
    assert [it.id for it in await schedules.listing("ada", None, 9)] == ["s1"]
