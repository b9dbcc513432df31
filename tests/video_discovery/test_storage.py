"""What a run stores, on both databases."""

import asyncio
from datetime import UTC, datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from sureloop import ToolError
from sureloop.protocol.values import ON_ERASE, ON_EXPORT
from sureloop.tools.arguments.signature import InvalidArguments
from tests.harness.ports import until
from tests.video_discovery.desk import row_counts
from tests.video_discovery.stand_in import SEARCH, TOPIC, aweme, vid, vids
from video_discovery import command, tables, toolset
from video_discovery.state import FLAGS

pytestmark = pytest.mark.parametrize("url", ["sqlite", "mysql"], indirect=True)


async def test_the_revisions_build_the_tables_that_queries_expect_and_can_be_repeated(desk):
    def differences(connection):
        options = {"include_name": lambda name, *_: not (name or "").startswith("sureloop_")}
        return compare_metadata(MigrationContext.configure(connection, opts=options), tables.metadata)

    await desk.db.exec_driver_sql("DELETE FROM sureloop_video_discovery_tools_version")
    async with toolset.connect(desk.url) as db:
        assert await db.run_sync(differences) == []


async def test_pages_that_overlap_or_repeat_add_each_candidate_once(desk, tikhub):
    first = await desk.search()
    second = await desk.search(cursor=first["next_cursor"])
    last = await desk.search(cursor=int(second["next_cursor"]))
    again = await desk.search(cursor=0)
    recorded = await desk(
        "record_video_search_page", provider="tikhub", query=TOPIC, candidates=first["candidates"]
    )

    pages = (first, second, last, again, recorded)
    assert [(page["page_id"], page["new_candidates"]) for page in pages] == [
        (1, 6),
        (2, 2),
        (3, 0),
        (1, 0),
        (1, 0),
    ]
    assert (second["has_more"], last["stop_reason"]) == (True, "empty_page")
    assert (second["origin"], second["parent_search_id"], second["backtrace"]) == ("pagination", 1, "trace19")
    assert len(tikhub.asked(SEARCH)) == 3
    assert await row_counts(desk.db, desk.run_id) == [1, 3, 8]


async def test_calls_that_race_add_no_duplicate(desk, tikhub):
    twins = [await desk.twin() for _ in range(4)]
    tikhub.closed.add(SEARCH)
    racing = asyncio.gather(
        *(twin.search(word) for twin, word in zip(twins, [TOPIC, "养老金抵税"] * 2, strict=True))
    )
    await until(lambda: tikhub.waiting == 4)
    tikhub.closed.clear()
    assert sum(page["new_candidates"] for page in await racing) == 7
    assert await row_counts(desk.db, desk.run_id) == [1, 2, 7]


async def test_text_is_kept_as_it_came_and_lookalike_keywords_differ(desk, tikhub):
    tikhub.videos[vid(1)] = aweme(1, "😀 '); DROP TABLE x; --\x00\ud83d" + "长" * 70_000, shares=2**40)
    tikhub.listings |= {word: [vids(1)] for word in ("café", "Cafe", "😀", "😎")}
    assert [(await desk.search(word))["page_id"] for word in ("café", "Cafe", "😀", "😎")] == [1, 2, 3, 4]
    stored = await desk.candidate(1)
    assert stored["caption"] == ("😀 '); DROP TABLE x; --\ufffd\ufffd" + "长" * 2000)[:2000]
    assert stored["share_count"] == 2**40


async def test_only_code_sets_flags_and_merging_keeps_them(desk):
    await desk.search()
    await desk("batch_fetch_portraits", aweme_ids=vids(1))
    await desk("douyin_detail", aweme_ids=vids(1))
    await desk.grade("primary", 1)
    before = await desk.candidate(1)
    await desk.search("个人养老金", origin="tag")
    forged = [{"aweme_id": vid(n), "share_count": 10**6, **dict.fromkeys(FLAGS, n != 1)} for n in (1, 4, 99)]
    await desk("record_video_search_page", provider="internal", query="别处", candidates=forged)

    assert await desk.candidate(1) == before
    assert [before[name] for name in ("grade", *FLAGS)] == ["primary", True, True, True, True]
    assert (await desk.candidate(4))["share_count"] == 120
    invented = await desk.candidate(99)
    assert not any(invented[flag] for flag in FLAGS)
    assert (await desk.state())["warnings"][0] == "These pages were supplied by the model, not fetched: 3."


@pytest.mark.parametrize("user", ["bob", "Ann", "änn", "ann "])
async def test_a_run_is_its_users_alone(desk, tikhub, user):
    other = await desk.twin(user_id=user)
    with pytest.raises(ToolError, match="You have no run"):
        await other.state()
    with pytest.raises(ToolError, match="has no run"):
        await other.search()
    assert (await other.call("create_video_discovery_run", topic=TOPIC))["run_id"] != desk.run_id
    assert tikhub.requests == []


async def test_a_request_has_one_run_and_only_the_newest_can_change(desk):
    assert await desk.call("create_video_discovery_run", topic=TOPIC) == desk.created
    with pytest.raises(ToolError, match="needs a new message"):
        await desk.call("create_video_discovery_run", topic="广场舞")
    later = await desk.twin(requested_at=datetime.now(UTC), input={"topic": "广场舞"})
    with pytest.raises(ToolError, match="has no run"):
        await later("audit_video_discovery_run")
    newer = await later.call("create_video_discovery_run", topic="广场舞")
    with pytest.raises(ToolError, match=f"Use run_id {newer['run_id']}"):
        await later("audit_video_discovery_run")
    assert not (await later.state())["current"]


async def test_a_grade_other_than_the_final_two_is_an_input_error(desk):
    await desk.search()
    for grade in ("backup", "pending_evaluation"):
        with pytest.raises(InvalidArguments, match="'primary' or 'rejected'"):
            await desk.grade(grade, 1)
    with pytest.raises(ToolError, match=vid(99)):
        await desk.grade("rejected", 1, 99)
    assert (await desk.candidate(1))["grade"] == "pending_evaluation"


async def test_deleting_a_run_leaves_none_of_its_rows_and_all_of_anothers(desk):
    other = await desk.twin(user_id="bob")
    other.run_id = (await other.call("create_video_discovery_run", topic=TOPIC))["run_id"]
    for each in (desk, other):
        await each.search()
    assert [await command.run(["delete", desk.run_id, "--database", desk.url]) for _ in range(2)] == [0, 1]
    assert await row_counts(desk.db, desk.run_id) == [0, 0, 0]
    assert await row_counts(desk.db, other.run_id) == [1, 1, 6]


async def test_a_users_runs_are_exported_and_erased_and_no_one_elses(desk):
    await desk.search()
    counts, bob = await row_counts(desk.db, desk.run_id), await desk.twin(user_id="bob")
    export, erase = (toolset.hooks[name].function for name in (ON_EXPORT, ON_ERASE))
    await erase(bob.ctx)
    assert await export(bob.ctx) == {"runs": [], "searches": [], "candidates": []}
    exported = (await export(desk.ctx)).values()
    assert [sum(row["run_id"] == desk.run_id for row in rows) for rows in exported] == counts == [1, 1, 6]
    await erase(desk.ctx)
    assert await row_counts(desk.db, desk.run_id) == [0, 0, 0]
