"""The thread log, on SQLite and on PostgreSQL."""

import asyncio

import pytest
from sqlalchemy.exc import IntegrityError

from sureloop.database.engine import Database
from sureloop.protocol.values import Thread
from sureloop_platform.db.migrate import upgrade_platform
from sureloop_platform.thread.entries import RunAccepted, RunJoined, UserSaid
from sureloop_platform.thread.state import Attempt, State, Turn
from sureloop_platform.thread.store import Known, ThreadLog
from tests.harness.ports import unique

ANN, BOB = Thread(user_id="ann", id="t"), Thread(user_id="bob", id="t")


@pytest.fixture
async def logs(empty_url):
    """Two replicas' views of one log."""
    databases = [Database(empty_url), Database(empty_url)]
    await upgrade_platform(databases[0])
    yield [ThreadLog(database) for database in databases]
    for database in databases:
        await database.close()


@pytest.fixture
def log(logs):
    return logs[0]


def said(seq, message_id=None, **fields):
    return UserSaid(seq=seq, message_id=message_id or unique(), text="你好", **fields)


async def append(log, thread, *entries, due_at=None, attempt=None, **options):
    turn = attempt and Turn(
        number=1,
        run_ids=("r",),
        agent="a",
        agent_version="1",
        caller={},
        requested_at=0,
        attempt=Attempt(id=attempt, model="m", showing="shown"),
    )
    state = State(head=entries[-1].seq, turns=1, turn=turn)
    return await log.append(thread, entries, state, due_at, **options)


async def test_entries_are_read_back_only_by_their_own_user(log):
    entries = [said(1), said(2), said(3)]
    assert await append(log, ANN, *entries, due_at=5.5)
    head = await log.head(ANN)
    assert (head.exists, head.state.head, head.due_at) == (True, 3, 5.5)
    assert await log.after(ANN, 0) == entries
    assert await log.after(ANN, 1, limit=1) == [entries[1]]
    assert not (await log.head(BOB)).exists
    assert await log.after(BOB, 0) == []


async def test_of_racing_appends_one_wins_whole_also_for_a_new_thread(logs):
    for first in (1, 3, 5):
        rivals = [[said(first), said(first + 1)] for _ in range(8)]
        won = await asyncio.gather(*(append(logs[n % 2], ANN, *rival) for n, rival in enumerate(rivals)))
        assert won.count(True) == 1
        assert await logs[0].after(ANN, first - 1) == rivals[won.index(True)]


async def test_an_append_after_its_time_stores_nothing(log):
    now = (await log.head(ANN)).database_time
    for seq in (1, 2):
        for too_late in (now - 1, 0):
            assert not await append(log, ANN, said(seq), not_after=too_late)
        assert len(await log.after(ANN, 0)) == (await log.head(ANN)).state.head == seq - 1
        assert await append(log, ANN, said(seq), not_after=now + 3600)


async def test_run_ids_are_unique_within_a_thread(log):
    opening = [RunJoined(seq=1, run_id="r"), said(2, "m")]
    assert await append(log, ANN, *opening)
    assert await append(log, BOB, *opening)
    with pytest.raises(IntegrityError):
        await append(log, ANN, said(3), RunJoined(seq=4, run_id="r"))
    assert (await log.head(ANN)).state.head == 2
    assert await log.after(ANN, 0) == opening


async def test_the_log_says_which_ids_it_holds(log):
    opening = RunJoined(seq=1, run_id="r")
    await append(log, ANN, opening, said(2, "m1", turn=1, run_id="other"), said(3, "m2", turn=2))
    assert await log.known(ANN, "r", ["m1", "m2", "new"]) == Known(True, {"m1": 1, "m2": 2})
    assert await log.known(ANN, "other", []) == await log.known(BOB, "r", ["m1"]) == Known(False, {})
    assert await log.opening(ANN, "r") == opening
    assert await log.opening(ANN, "other") is None


async def test_only_a_current_attempt_renews_its_lease(log):
    await append(log, ANN, said(1), due_at=10, attempt="a1")
    await append(log, BOB, said(1), due_at=10, attempt="b1")
    await append(log, BOB, said(2), due_at=20, attempt="b2")
    assert await log.renew([(ANN, "a1"), (BOB, "b1")], 99) == {"a1"}
    assert [(await log.head(thread)).due_at for thread in (ANN, BOB)] == [99, 20]


async def test_one_sweeper_reschedules_a_thread_and_only_if_it_is_unchanged(logs):
    await append(logs[0], ANN, said(1), due_at=1766651752.123456)
    seen = await logs[0].head(ANN)
    won = await asyncio.gather(*(logs[n % 2].reschedule(ANN, seen, 20) for n in range(6)))
    assert won.count(True) == 1

    seen = await logs[0].head(ANN)
    await append(logs[0], ANN, said(2), due_at=20)
    assert not await logs[0].reschedule(ANN, seen, None)


async def test_overdue_threads_come_longest_waiting_first(log):
    for name, due_at in {"later": 31, "second": 30, "first": 10, "idle": None}.items():
        await append(log, Thread(user_id="ann", id=name), said(1), due_at=due_at)
    assert [thread.id for thread in await log.overdue(30, 10)] == ["first", "second"]
    assert await log.overdue(30, 1) == [Thread(user_id="ann", id="first")]


async def test_a_listing_pages_through_ties_newest_first(log):
    await append(log, BOB, said(1, at=9))
    for name, at in {"a": 1, "b": 2.5, "c": 2.5, "d": 2.5, "e": 3}.items():
        await append(log, Thread(user_id="ann", id=name), said(1, at=at))
    pages, before = [], None
    while page := await log.listing("ann", before, 2):
        pages.append("".join(listed.thread_id for listed in page))
        before = (page[-1].updated_at, page[-1].thread_id)
    assert pages == ["ed", "cb", "a"]


async def test_a_queued_message_follows_the_answer_that_it_waited_for(log):
    await append(log, ANN, *(said(seq, turn=turn) for seq, turn in enumerate([1, 2, 1, 3, 2], 1)))
    assert [entry.seq for entry in await log.turns(ANN, 1, 2)] == [1, 3, 2, 5]


def accepted(seq):
    return RunAccepted(
        seq=seq,
        turn=seq,
        run_id=f"r{seq}",
        context=f'"state {seq}"',
        purpose="ask",
        agent="a",
        agent_version="1",
        caller={},
        tools=[{"name": "pick", "description": "", "parameters": {}}],
    )


async def test_only_the_run_that_is_asked_for_is_read_with_its_tools_and_context(log):
    runs = [accepted(seq) for seq in (1, 2, 3)]
    bare = [run.model_copy(update={"tools": (), "context": None}) for run in runs]
    assert await append(log, ANN, *runs)
    assert await log.turns(ANN, 1, 3, "r2") == [bare[0], runs[1], bare[2]]
    assert (await log.following(ANN, 0), await log.opening(ANN, "r1")) == ((bare, False), bare[0])
    assert await log.after(ANN, 0) == runs
    assert await append(log, ANN, UserSaid(seq=4, turn=3, message_id="m", text="Hello."))
    await log.erase(ANN, 4)
    assert [entry.kind for entry in await log.after(ANN, 0)] == ["run_refused"] * 3


async def test_reads_for_clients_are_bounded_in_bytes_and_always_give_something(log):
    entries = [UserSaid(seq=n, turn=n, message_id=unique(), text="会" * 33_000) for n in range(1, 6)]
    assert await append(log, ANN, *entries)
    assert await append(log, BOB, said(1), said(2))
    assert await log.following(ANN, 0) == (entries[:3], True)
    assert await log.following(ANN, 3) == (entries[3:], False)
    assert await log.newest_turns(ANN, 4, 25, 250_000) == (3, entries[2:4])
    assert await log.newest_turns(ANN, 4, 25, 1) == (4, entries[3:4])
    assert await log.newest_turns(ANN, 5, 3, 10**9) == (3, entries[2:])
