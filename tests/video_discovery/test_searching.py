"""Listings and the search tree, against the stand-in."""

import json

import pytest

from sureloop import ToolError
from tests.video_discovery.desk import with_budgets
from tests.video_discovery.stand_in import POSTS, SEARCH, TOPIC, Data, aweme, vids


async def test_every_listing_has_one_shape_and_its_place_in_the_tree(desk, tikhub):
    listings = [
        await desk.search(),
        await desk("douyin_search", keyword="养老金退税"),
        await desk("douyin_user_videos", sec_uid="MS4w-older"),
        await desk.search("#个人养老金", origin="tag"),
        await desk("douyin_user_videos", sec_uid="MS4w-older", cursor="7"),
    ]
    shape = ("aweme_id", "caption", "author", "sec_uid", "tags", "share_count", "like_count")
    assert {tuple(video) for listing in listings for video in listing["candidates"]} == {shape}
    assert listings[0]["candidates"][0]["tags"] == ["个人养老金", "退休"]
    state = await desk.state()
    assert [(page["page_id"], page["depth"], page["origin"]) for page in state["searches"]] == [
        (1, 0, "demand"),
        (3, 1, "author"),
        (5, 2, "pagination"),
        (4, 1, "tag"),
        (2, 0, "demand"),
    ]
    assert state["run"]["billed_calls"] == 4
    assert tikhub.asked("internal") == [{"keyword": "养老金退税", "cursor": "", "authorization": None}]


async def test_a_made_up_cursor_tag_or_parent_costs_nothing(desk, tikhub):
    await desk.search()
    for wrong, advice in [
        ({"cursor": 10}, "Copy next_cursor"),
        ({"keyword": "钓鱼", "origin": "tag"}, "has that tag"),
        ({"keyword": "钓鱼", "parent_search_id": 9}, "no page 9"),
        ({"keyword": " # "}, "empty"),
    ]:
        with pytest.raises(ToolError, match=advice):
            await desk.search(**wrong)
    assert len(tikhub.requests) == 1


async def test_paging_stops_at_its_budget(closed_desk):
    desk = await with_budgets(closed_desk, pages_per_query=2)
    await desk.search()
    assert (await desk.search(cursor="7"))["stop_reason"] == "page_budget"
    with pytest.raises(ToolError, match="budget of pages"):
        await desk.search(cursor="19")
    assert "pagination" not in await desk.gaps()


async def test_paging_state_at_the_top_is_read_and_a_repeated_cursor_stops(desk, tikhub):
    cards = [{"type": 1, "data": {"aweme_info": aweme(1)}}, {"type": 1, "data": None}]
    tikhub.always[SEARCH] = Data({"business_data": cards, "cursor": 12, "has_more": 1})
    assert (await desk.search())["next_cursor"] == "12"
    assert (await desk.search(cursor="12"))["stop_reason"] == "cursor_repeated"


async def test_a_page_of_only_other_cards_must_be_followed(desk, tikhub):
    paging = {"has_more": 1, "backtrace": "trace7", "next_page": {"cursor": 7, "search_id": "sid"}}
    tikhub.once[SEARCH] = [Data({"business_data": [{"type": 6}, None], "business_config": paging})]
    first = await desk.search()
    assert (first["candidates"], first["has_more"]) == ([], True)
    assert "Call again" in first["next"]
    assert "pagination" in await desk.gaps()
    assert (await desk.search(cursor=first["next_cursor"]))["new_candidates"] == 4


async def test_a_page_without_any_card_ends_its_query_whatever_it_promises(desk, tikhub):
    tikhub.once[SEARCH] = [Data({"status_code": 0, "business_data": [], "has_more": 1, "cursor": 7})]
    assert (await desk.search())["stop_reason"] == "empty_page"
    assert "pagination" not in await desk.gaps()


@pytest.mark.parametrize(
    "data",
    [
        None,
        {},
        {"status_code": 2483, "has_more": 0},
        {"status_code": 0, "has_more": 0, "search_nil_info": {"search_nil_type": "verify_check"}},
    ],
)
async def test_a_success_without_a_list_is_a_failed_search_that_can_be_repeated(desk, tikhub, data):
    tikhub.once |= {SEARCH: [Data(data)], POSTS: [Data(data)]}
    with pytest.raises(ToolError, match="this search failed"):
        await desk.search()
    with pytest.raises(ToolError, match="this search failed"):
        await desk("douyin_user_videos", sec_uid="MS4w-older")
    assert (await desk.state())["searches"] == []
    assert (await desk.search())["new_candidates"] == 6


async def test_a_page_that_the_model_supplied_does_not_shadow_the_real_one(desk):
    invented = [{"aweme_id": "99"}]
    supplied = await desk("record_video_search_page", provider="tikhub", query=TOPIC, candidates=invented)
    real = await desk.search()
    assert (real["page_id"], real["new_candidates"]) == (supplied["page_id"], 6)
    assert (await desk.state())["warnings"] == ["Only the model says that these videos exist: 99."]


async def test_the_model_is_shown_only_what_it_must_still_grade(desk):
    await desk.search()
    shown = json.loads(desk.outcome.for_model)
    assert [video["aweme_id"] for video in shown["candidates"]] == vids(1, 2, 3, 5, 6)
    assert (shown["already_graded"], shown["tags"][0]) == (1, "个人养老金")
