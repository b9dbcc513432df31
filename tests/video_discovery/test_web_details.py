"""Videos of which the app's endpoint gives no details."""

import pytest

from sureloop import ToolError
from tests.video_discovery.stand_in import DETAIL, WEB_DETAIL, Data, Fault, vid, vids

EMPTY = Data({"status_code": 0, "aweme_detail": None})


def filtered(reason):
    return Data({"aweme_detail": None, "filter_list": [{"reason": reason}]})


@pytest.fixture
async def verify(desk):
    await desk.search()

    async def verify(number=1):
        [entry] = (await desk("douyin_detail", aweme_ids=vids(number)))["candidates"]
        return entry

    return verify


@pytest.mark.parametrize("reply", [Data(None), Data({"status_code": 0}), EMPTY, filtered(8), filtered(99)])
async def test_the_web_endpoint_is_asked_next_and_is_billed(desk, tikhub, verify, reply):
    tikhub.always[DETAIL] = reply
    assert (await verify())["play_url"] == "https://video.invalid/1.mp4"
    assert tikhub.asked(WEB_DETAIL) == [{"aweme_id": vid(1)}]
    assert (await desk.state())["run"]["billed_calls"] == 3


@pytest.mark.parametrize(("reason", "words"), [(5, "private"), (10, "partly visible")])
async def test_a_video_that_its_author_hid_costs_no_second_call(tikhub, verify, reason, words):
    tikhub.always[DETAIL] = filtered(reason)
    assert words in (await verify())["ruled_out"]
    assert tikhub.asked(WEB_DETAIL) == []


@pytest.mark.parametrize("web", [EMPTY, Fault(400), Fault(400, "Please retry."), Fault(403), Fault(404)])
async def test_the_apps_reason_stands_if_the_web_will_never_tell(tikhub, verify, web):
    tikhub.always = {DETAIL: filtered(8), WEB_DETAIL: web}
    assert (await verify())["ruled_out"] == "The video is deleted or restricted."


async def test_an_outage_of_the_web_endpoint_rejects_nothing(tikhub, verify):
    tikhub.always = {DETAIL: filtered(8), WEB_DETAIL: Fault(503)}
    with pytest.raises(ToolError, match="HTTP 503"):
        await verify()
    del tikhub.always[WEB_DETAIL]
    assert (await verify())["detail_verified"]


async def test_empty_replies_reject_a_video_only_once_another_has_its_details(tikhub, verify):
    tikhub.always[WEB_DETAIL] = Data(None)
    tikhub.once[DETAIL] = [Data(None), None, Data(None)]
    with pytest.raises(ToolError, match="no details"):
        await verify(1)
    assert (await verify(2))["detail_verified"]
    assert "no details" in (await verify(1))["ruled_out"]
