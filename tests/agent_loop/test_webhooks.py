"""Delivering the outbox to a real receiver, on SQLite and on PostgreSQL."""

import threading
import time
from collections import Counter
from email.utils import formatdate

import pytest
from sqlalchemy import select

from sureloop.database.engine import Database
from sureloop.runtime.errors import SetupError
from sureloop_agent_loop import webhooks
from sureloop_agent_loop.webhooks import Deliveries, pause_after
from sureloop_platform import metrics
from sureloop_platform.db import tables
from sureloop_platform.db.migrate import upgrade_platform
from sureloop_platform.outbox import Outgoing
from sureloop_platform.settings import Settings
from tests.harness.ports import until
from tests.harness.webhooks import OUTGOING_SECRET, SECRET, Receiver

DAY = 86_400


class Loops:
    def __init__(self, database, receiver):
        self.database, self.receiver, self.started = database, receiver, []

    def start(self, **changes):
        given = {"webhook_url": self.receiver.url, "webhook_secret": f"{SECRET} {OUTGOING_SECRET}"} | changes
        self.started.append(deliveries := Deliveries(self.database, Settings(**given)))
        deliveries.start()
        return deliveries

    async def add(self, *users, kind="run.ended", age=0):
        rows = [Outgoing.of(kind, user, time.time() - age, user)._asdict() for user in users]
        async with self.database.write() as connection:
            await connection.execute(tables.webhooks.insert(), rows)

    async def left(self):
        async with self.database.connect() as connection:
            return {row.user_id: row for row in await connection.execute(select(tables.webhooks))}

    async def until_left(self, *users):
        async def is_so():
            return (await self.left()).keys() == set(users)

        await until(is_so)

    @property
    def tries(self):
        return Counter(it["data"]["sub"] for it in list(self.receiver.tries))


@pytest.fixture
async def loops(empty_url, monkeypatch):
    monkeypatch.setattr(webhooks, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(webhooks, "_LONGEST_PAUSE_SECONDS", 0.02)
    with Receiver() as receiver:
        async with Database(empty_url) as database:
            await upgrade_platform(database)
            yield (loops := Loops(database, receiver))
            for deliveries in loops.started:
                await deliveries.stop()


def given_up():
    return metrics.WEBHOOKS.labels("given_up")._value.get()


async def test_two_replicas_deliver_each_once(loops):
    users = [str(number) for number in range(100)]
    await loops.add(*users)
    loops.start(), loops.start()
    await loops.until_left()
    assert loops.tries == dict.fromkeys(users, 1)


async def test_each_answer_has_its_consequence(loops, caplog):
    answers = {
        "flaky": [(500, {}), (302, {"Location": "/elsewhere"}), (200, {"Content-Length": str(10**12)})],
        "busy": [(429, {"Retry-After": "5000"})],
        "gone": [(410, {})],
    }
    loops.receiver.answer = lambda event: answers[event["data"]["sub"]].pop(0)
    before = given_up()
    await loops.add(*answers)
    loops.start()
    await loops.until_left("busy")
    assert loops.tries == {"flaky": 3, "busy": 1, "gone": 1}
    assert len({it["id"] for it in loops.receiver.tries}) == 3
    assert (await loops.left())["busy"].due_at > time.time() + 4000
    assert (given_up() - before, "answered 410" in caplog.text) == (1, True)


async def test_a_receiver_that_hangs_holds_few_requests_and_only_for_a_time(loops, monkeypatch):
    monkeypatch.setattr(webhooks, "_AT_ONCE", 3)
    monkeypatch.setattr(webhooks, "_TIMEOUT_SECONDS", 0.3)
    is_back, held = threading.Event(), []
    loops.receiver.answer = lambda event: (is_back.wait(60) and 204, {})
    await loops.add(*"abcde")
    deliveries = loops.start()
    await until(lambda: held.append(len(deliveries._sending)) or len(loops.tries) == 5)
    is_back.set()
    await loops.until_left()
    assert max(held) == 3


async def test_a_dead_replicas_claim_lapses(loops):
    await loops.add("ann")
    assert await loops.start(webhook_url=None)._outbox.claim(1, 0.1)
    loops.start()
    await loops.until_left()
    assert loops.tries == {"ann": 1}


async def test_an_erasure_is_told_after_its_users_earlier_events(loops):
    loops.receiver.answer = lambda event: (
        503 if event["type"] == "run.ended" and loops.tries["ann"] < 3 else 204,
        {},
    )
    await loops.add("ann", age=1)
    await loops.add("ann", kind="user.erased")
    loops.start()
    await loops.until_left()
    assert [it["type"] for it in loops.receiver.tries] == ["run.ended"] * 3 + ["user.erased"]


async def test_old_ones_are_given_up_even_with_no_address(loops, caplog):
    await loops.add("old", age=3.1 * DAY)
    await loops.add("recent", age=2.9 * DAY)
    await loops.add("erased", kind="user.erased", age=3.1 * DAY)
    await loops.add("erased long ago", kind="user.erased", age=4.1 * DAY)
    before = given_up()
    await loops.start(webhook_url=None).give_up_old()
    assert (await loops.left()).keys() == {"recent", "erased"}
    assert (given_up() - before, "Gave up 2 webhooks" in caplog.text) == (2, True)


def test_only_the_loop_needs_the_secret():
    settings = Settings(webhook_url="http://127.0.0.1")
    assert settings.unsafe() == []
    with pytest.raises(SetupError, match="SURELOOP_WEBHOOK_SECRET is not set"):
        Deliveries(None, settings)


def test_pauses_grow_from_a_second_to_an_hour_and_differ():
    def pauses(tries):
        return [
            pause_after(Outgoing.of("run.ended", str(n), 0, "ann")._replace(tries=tries)) for n in range(50)
        ]

    for tries, usual in ((1, 1), (4, 8), (5000, 3600)):
        assert (
            0.75 * usual
            <= min(pauses(tries))
            < 0.9 * usual
            < 1.1 * usual
            < max(pauses(tries))
            <= 1.25 * usual
        )


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("120", 120), (None, 9000), ("9" * 400, DAY), ("0", 1), ("-5", 1), ("soon", 1), ("nan", 1), ("²", 1)],
)
def test_retry_after_can_only_lengthen_a_pause_and_only_so_far(header, seconds):
    failed = Outgoing.of("run.ended", "", 0, "ann")._replace(tries=1)
    header = header or formatdate(time.time() + seconds, usegmt=True)
    assert pause_after(failed, header) == pytest.approx(seconds, rel=0.25)
