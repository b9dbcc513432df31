"""Evidence, grades and the report, against the stand-in."""

import asyncio
import csv
import io
from contextlib import suppress

import pytest

from sureloop import ToolError
from tests.harness.ports import until
from tests.video_discovery.desk import with_budgets
from tests.video_discovery.stand_in import (
    ACCOUNT,
    CONTENT,
    DETAIL,
    DETAILS,
    SEARCH,
    TOPIC,
    Data,
    Fault,
    aweme,
    portrait,
    vid,
    vids,
)
from video_discovery.report import COLUMNS, as_csv
from video_discovery.state import FLAGS

PLEASE_RETRY = Fault(400, "Request failed. Please retry.")


async def many(desk, tikhub, count):
    numbers = range(100, 100 + count)
    tikhub.videos |= {vid(n): aweme(n, shares=n * 100) for n in numbers}
    tikhub.listings["many"] = [vids(*numbers)]
    await desk.search("many")
    return vids(*numbers)


async def test_portraits_are_normalised_as_they_come_and_paid_for_once(desk, tikhub):
    await desk.search()
    await desk.search(cursor="7")
    await desk.grade("rejected", 5, relevance=0.1)
    found = (await desk("batch_fetch_portraits", aweme_ids=vids(1, 2, 3, 4, 5, 6, 7)))["candidates"]
    assert [(entry.get("coverage"), entry.get("audience_fit"), "ruled_out" in entry) for entry in found] == [
        ("account_only", 0.457, False),
        ("both", 0.965, False),
        ("account_only", 0.075, True),
        (None, None, True),
        (None, None, True),
        ("none", 0, True),
        ("account_only", 0.457, False),
    ]
    assert (len(tikhub.asked(CONTENT)), len(tikhub.asked(ACCOUNT))) == (5, 4)

    paid = len(tikhub.requests)
    assert (await desk("normalize_age_portraits", aweme_ids=vids(1)))["candidates"] == found[:1]
    assert (await desk("get_account_fans_portrait", sec_uid="MS4w-older"))["strength"] == "strong"
    assert (await desk("get_content_fans_portrait", aweme_id=vid(1)))["has_portrait"] is False
    tried = await desk("normalize_age_portraits", account=[{"label": "50-", "share": 0.1963, "tgi": 84.84}])
    assert {"aweme_id": vid(1), **tried} == found[0]
    assert len(tikhub.requests) == paid


@pytest.mark.parametrize(
    ("reply", "attempted"),
    [
        (Fault(503), False),
        (Fault(403), False),
        (Fault(404), True),
        (Fault(410), True),
        (PLEASE_RETRY, True),
        (Data({"ages": [1, 2]}), True),
        (Data({"code": 0, "data": {"portrait": {"portrait_data": [{"name": "男", "value": 0.5}]}}}), True),
        (Data(portrait(19.63, 84.84)), True),
    ],
)
async def test_one_side_fails_alone_and_only_a_providers_last_word_is_an_attempt(
    desk, tikhub, reply, attempted
):
    await desk.search()
    tikhub.always[CONTENT] = reply
    await desk("batch_fetch_portraits", aweme_ids=vids(1))
    stored = await desk.candidate(1)
    assert [stored[flag] for flag in FLAGS[:3]] == [attempted, True, attempted]
    assert bool((await desk.state())["warnings"]) == attempted
    with pytest.raises(ToolError, match="TikHub"):
        await desk("get_content_fans_portrait", aweme_id=vid(1))

    del tikhub.always[CONTENT]
    await desk("get_content_fans_portrait", aweme_id=vid(1))
    assert (await desk.candidate(1))["age_portraits_normalized"]
    assert (await desk.state())["warnings"] == []


async def test_twenty_details_take_one_round_of_requests_and_the_most_shared_get_the_budget(desk, tikhub):
    ids = await many(desk, tikhub, 22)
    tikhub.closed.add(DETAILS)
    fetching = asyncio.create_task(desk("douyin_detail", aweme_ids=ids))
    await until(lambda: tikhub.waiting == 2)
    tikhub.closed.clear()
    found = (await fetching)["candidates"]
    assert [entry["detail_verified"] for entry in found] == [False] * 2 + [True] * 20
    assert found[-1]["play_url"] == "https://video.invalid/121.mp4"
    assert "budget" in (await desk("douyin_detail", aweme_ids=ids))["candidates"][0]["skipped"]
    assert [name for name, _ in tikhub.requests] == [SEARCH, DETAILS, DETAILS]


async def test_a_batch_that_is_slow_is_not_waited_for_twice(closed_desk, tikhub, monkeypatch):
    monkeypatch.setenv("VIDEO_DISCOVERY_REQUEST_SECONDS", "1.5")
    desk = await closed_desk.open()
    ids = await many(desk, tikhub, 2)
    tikhub.closed.add(DETAILS)
    assert all(
        entry["detail_verified"] for entry in (await desk("douyin_detail", aweme_ids=ids))["candidates"]
    )
    assert len(tikhub.asked(DETAILS)) == 1


@pytest.mark.parametrize("reply", [Data({"some_other_key": []}), Fault(500)])
async def test_without_the_batch_endpoint_details_go_four_at_a_time(desk, tikhub, reply):
    ids = await many(desk, tikhub, 20)
    tikhub.always[DETAILS] = reply
    tikhub.closed.add(DETAIL)
    fetching = asyncio.create_task(desk("douyin_detail", aweme_ids=ids))
    await until(lambda: tikhub.waiting >= 4)
    tikhub.closed.clear()
    assert all(entry["detail_verified"] for entry in (await fetching)["candidates"])
    assert tikhub.most_waiting == 4


async def test_details_that_met_an_outage_can_be_fetched_later_from_the_same_budget(closed_desk, tikhub):
    desk = await with_budgets(closed_desk, details=2)
    ids = await many(desk, tikhub, 2)
    tikhub.always = {DETAILS: Fault(503), DETAIL: Fault(503)}
    with pytest.raises(ToolError, match="unavailable"):
        await desk("douyin_detail", aweme_ids=ids)
    await desk.grade("rejected", 100, 101)
    assert "evidence" in await desk.gaps()
    tikhub.always.clear()
    assert all(
        entry["detail_verified"] for entry in (await desk("douyin_detail", aweme_ids=ids))["candidates"]
    )


async def test_an_error_that_persists_is_one_videos_own_only_if_the_endpoint_works_for_others(desk, tikhub):
    async def ask(*numbers):
        for number in numbers:
            with suppress(ToolError):
                await desk(tool, aweme_ids=vids(number))
        return await desk.candidate(numbers[-1])

    await desk.search()
    for tool, endpoint, failing in [("batch_fetch_portraits", ACCOUNT, 6), ("douyin_detail", DETAIL, 2)]:
        tikhub.once[endpoint] = [*[PLEASE_RETRY] * 4, None, *[PLEASE_RETRY] * 4]
        assert (await ask(failing))["grade"] == "pending_evaluation", tool
        assert (await ask(1, failing))["grade"] == "rejected", tool
    assert "HTTP 400" in (await desk.candidate(2))["reason"]
    assert "account portrait failed: 1" in (await desk.state())["warnings"][0]


async def test_details_are_prefiltered_and_correct_a_listing(desk, tikhub):
    await desk.search()
    await desk.search(cursor="7")
    await desk.grade("rejected", 5, relevance=0.1)
    await desk("batch_fetch_portraits", aweme_ids=vids(1, 6, 7))
    tikhub.videos |= {vid(1): aweme(1, shares=900), vid(7): aweme(7, author="young")}
    await desk("douyin_detail", aweme_ids=vids(1, 4, 5, 6, 7, 8))

    assert tikhub.asked(DETAILS) == [vids(1, 7, 8)]
    assert [(await desk.candidate(n))["reason"] for n in (1, 8)] == [
        "It has 900 shares, fewer than 1,000.",
        "The video is private.",
    ]
    assert "account_portrait_attempted" in (await desk.grade("primary", 7))["refused"][0]["why"]


async def test_a_rejection_by_figures_is_undone_when_they_change(desk, tikhub):
    await desk.search()
    assert (await desk.candidate(4))["grade"] == "rejected"
    tikhub.videos[vid(4)] = aweme(4, shares=1000)
    await desk.search(sort="likes")
    assert (await desk.candidate(4))["grade"] == "pending_evaluation"


async def test_primary_must_be_earned_and_both_audits_agree(desk, tikhub):
    tikhub.listings = {TOPIC: [vids(1, 4)]}
    await desk.search()
    assert (await desk.grade("primary", 1, 4))["saved"] == 0
    state = await desk.state()
    supplied = {"searches": state["searches"], "candidates": state["rejected"] + state["pending_evaluation"]}
    assert await desk.call("audit_video_discovery_process", **supplied) == await desk(
        "audit_video_discovery_run"
    )
    assert await desk.gaps() == ["tag_expansion", "keywords", "evidence", "pending"]

    await desk.search("退休", origin="tag")
    await desk("batch_fetch_portraits", aweme_ids=vids(1))
    await desk("douyin_detail", aweme_ids=vids(1))
    await desk.grade("rejected", 1)
    assert await desk.gaps() == ["wrongful_rejection"]
    await desk.grade("primary", 1)
    assert not (await desk.state())["final"]
    assert await desk.gaps() == []
    assert (await desk.state())["final"]
    await desk.search("再搜一次")
    assert not (await desk.state())["final"]


async def test_pages_that_the_model_supplies_satisfy_no_condition(desk):
    async def supply(query, **page):
        await desk("record_video_search_page", provider="tikhub", query=query, candidates=[], **page)

    await supply("养老金")
    await supply("退休金")
    assert await desk.gaps() == ["keywords"]
    await desk.search()
    await desk.grade("rejected", 1, 2, 3, 5, 6, relevance=0.1)
    await supply(TOPIC, cursor="7")
    await supply("退休", origin="tag")
    assert await desk.gaps() == ["pagination", "tag_expansion", "keywords"]


async def test_the_model_cannot_supply_a_figure_or_an_author_that_the_provider_left_out(desk, tikhub):
    tikhub.videos |= {vid(1): aweme(1, shares=None), vid(7): aweme(7) | {"author": None}}
    await desk.search()
    await desk("batch_fetch_portraits", aweme_ids=vids(1))
    await desk("douyin_detail", aweme_ids=vids(1))
    claimed = [{"aweme_id": vid(n), "share_count": 10**6, "sec_uid": "MS4w-hot"} for n in (1, 7)]
    await desk("record_video_search_page", provider="internal", query="别处", candidates=claimed)
    await desk("batch_fetch_portraits", aweme_ids=vids(7))
    await desk("douyin_detail", aweme_ids=vids(7))
    assert [refusal["why"] for refusal in (await desk.grade("primary", 1, 7))["refused"]] == [
        "Its details give no share count.",
        "No age portrait could be had, for the video or for its author.",
    ]


async def test_portraits_cannot_spend_the_calls_that_details_need(closed_desk, tikhub):
    desk = await with_budgets(closed_desk, billed_calls=10, concurrent_requests=1)
    ids = await many(desk, tikhub, 12)
    await desk("batch_fetch_portraits", aweme_ids=ids)
    with pytest.raises(ToolError, match="kept for douyin_detail"):
        await desk.search()
    await desk.grade("rejected", *range(100, 112))
    # The seven most shared have their portraits, so only their details are still owed.
    missing = (await desk("audit_video_discovery_run"))["missing"]
    assert {aweme_id for gap in missing for aweme_id in gap["aweme_ids"]} == set(ids[5:])

    await desk("douyin_detail", aweme_ids=ids)
    assert (await desk.grade("primary", *range(105, 112)))["saved"] == 7
    assert (await desk.gaps(), len(tikhub.requests)) == ([], 10)


async def test_a_run_that_spends_its_budget_finishes_and_says_so(closed_desk, tikhub):
    desk = await with_budgets(closed_desk, billed_calls=4)
    await desk.search()
    assert "budget of 4" in (await desk("batch_fetch_portraits", aweme_ids=vids(1, 2, 3, 5, 6)))["errors"][0]
    with pytest.raises(ToolError, match="no failure"):
        await desk.search(cursor="7")
    assert len(tikhub.requests) == 4
    await desk.grade("rejected", 1, 2, 3, 5, 6)
    assert await desk.gaps() == []
    state = await desk.state()
    assert (state["final"], state["primary"]) == (True, [])
    assert "A budget ran out" in state["warnings"][0]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " \u200b=1", "＝1", '=a,"b"\r\nc'])
def test_no_text_becomes_a_formula(text):
    row = dict.fromkeys(COLUMNS, text) | {"share_count": 7, "reason": "好;=1", "tags": [], "relevance": None}
    [read] = csv.DictReader(io.StringIO(as_csv([row]).decode("utf-8-sig"), newline=""))
    assert (read["caption"], read["author"]) == (f"'{text}", f"'{text}")
    assert (read["share_count"], read["reason"], read["relevance"]) == ("7", "好;=1", "")


def test_no_text_becomes_a_number_or_a_date():
    convertible = ["7412345678901234567", "007", "1e5", "3/4", "12:30", "TRUE", "Mar-5", "2026年1月5日"]
    plain = ["5个技巧", "Top 10", "May", ""]
    table = as_csv([dict.fromkeys(COLUMNS, text) for text in convertible + plain]).decode("utf-8-sig")
    read = [row["aweme_id"] for row in csv.DictReader(io.StringIO(table, newline=""))]
    assert read == [f"'{text}" for text in convertible] + plain
