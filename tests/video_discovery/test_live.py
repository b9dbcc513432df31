"""The real TikHub and a real model, which both cost money. `make test-live` runs those whose keys are set."""

import json
import os
import shutil
import warnings
from datetime import UTC, datetime

import pytest
import yaml

from sureloop_cli.serve.models import PROVIDER_MODELS
from tests.harness.client import Chat
from tests.harness.needs import set_aside
from tests.harness.sites import Dev
from tests.harness.waiting import until
from tests.video_discovery.desk import PROJECT, Desk
from tests.video_discovery.stand_in import TOPIC

pytestmark = pytest.mark.live

# Keys and the model's settings, but none of the developer's own servers.
LIVE = {
    name: value
    for name, value in set_aside().items()
    if name.startswith("SURELOOP_MODEL") or not name.startswith("SURELOOP_")
} | {name: value for name, value in os.environ.items() if name.startswith("VIDEO_DISCOVERY_SEARCH_")}

# The product's own budgets enforce these, retries included.
TOOLS_CALLS, AGENT_CALLS, AGENT_TOKENS = 15, 20, 600_000
BEGAN = datetime.now(UTC)


def needs(*names):
    return pytest.mark.skipif(not any(map(LIVE.get, names)), reason=f"a live test: set {' or '.join(names)}")


@pytest.fixture(scope="module", autouse=True)
def cost_is_stated():
    if LIVE.get("TIKHUB_API_KEY"):
        warnings.warn(
            f"TIKHUB_API_KEY is set, so the live tests ran: at most {TOOLS_CALLS + AGENT_CALLS} billed calls "
            f"and, with a model's key, about {AGENT_TOKENS:,} tokens at most.",
            stacklevel=1,
        )


@pytest.fixture
async def live(sqlite_url, monkeypatch):
    """Every test opens the same run, so they share one budget and pay once for each page."""
    for name, value in LIVE.items():
        monkeypatch.setenv(name, value)
    async with Desk(sqlite_url) as desk:
        demand = {"topic": TOPIC, "budgets": {"billed_calls": TOOLS_CALLS}}
        yield await desk.open(thread_id="live", requested_at=BEGAN, input=demand)


@pytest.fixture
async def most_shared(live):
    found = (await live.search(sort="likes"))["candidates"]
    assert len(found) >= 3
    return sorted(found, key=lambda video: -video["share_count"])[:3]


async def billed(live):
    return (await live.state())["run"]["billed_calls"]


@needs("VIDEO_DISCOVERY_SEARCH_URL")
async def test_douyin_search(live):
    assert (await live("douyin_search", keyword=TOPIC))["candidates"]


@needs("TIKHUB_API_KEY")
async def test_douyin_search_tikhub(live):
    first = await live.search(sort="likes")
    assert first["has_more"]
    assert all(video["sec_uid"] and video["share_count"] is not None for video in first["candidates"])
    assert (await live.search(sort="likes", cursor=first["next_cursor"]))["new_candidates"]


@needs("TIKHUB_API_KEY")
async def test_douyin_user_videos(live, most_shared):
    author = most_shared[0]["sec_uid"]
    assert author in {
        video["sec_uid"] for video in (await live("douyin_user_videos", sec_uid=author))["candidates"]
    }


@needs("TIKHUB_API_KEY")
@pytest.mark.parametrize("which", [slice(1), slice(1, 3)], ids=["single", "batch"])
async def test_douyin_detail(live, most_shared, which):
    before = await billed(live)
    found = await live("douyin_detail", aweme_ids=[video["aweme_id"] for video in most_shared[which]])
    assert all(entry["detail_verified"] and entry["play_url"] for entry in found["candidates"])
    # More would mean that the batch's reply was not understood, and each was fetched singly.
    assert await billed(live) == before + 1


@needs("TIKHUB_API_KEY")
async def test_get_account_fans_portrait(live, most_shared):
    found = [await live("get_account_fans_portrait", sec_uid=video["sec_uid"]) for video in most_shared]
    assert any(portrait["has_portrait"] and portrait["older_tgi"] for portrait in found)


@needs("TIKHUB_API_KEY")
async def test_get_content_fans_portrait(live, most_shared):
    """Few videos have one. An endpoint that is gone, or a shape that is new, raises."""
    aweme_id = most_shared[0]["aweme_id"]
    await live("get_content_fans_portrait", aweme_id=aweme_id)
    state = await live.state()
    [stored] = [c for c in state["pending_evaluation"] + state["rejected"] if c["aweme_id"] == aweme_id]
    assert (stored["content_portrait_attempted"], stored["portrait_errors"]) == (True, {})


@needs("TIKHUB_API_KEY")
async def test_batch_fetch_portraits(live, most_shared):
    found = await live("batch_fetch_portraits", aweme_ids=[video["aweme_id"] for video in most_shared])
    assert found["errors"] == []
    assert any(entry.get("coverage", "none") != "none" for entry in found["candidates"])


@needs("TIKHUB_API_KEY")
@needs("SURELOOP_MODEL", *PROVIDER_MODELS)
@pytest.mark.timeout(2000)
def test_the_whole_agent(tmp_path):
    demand = {"topic": TOPIC, "budgets": {"billed_calls": AGENT_CALLS, "pages_per_query": 2}}
    project = tmp_path / "project"
    for folder in ("agents", "skills", "tools"):
        shutil.copytree(PROJECT / folder, project / folder)
    agent = yaml.safe_load((file := project / "agents/find_agent.yaml").read_bytes())
    agent["limits"]["tokens"] = AGENT_TOKENS
    file.write_text(yaml.safe_dump(agent))
    with Dev(tmp_path, LIVE, [project]) as site:
        chat = Chat(site, "find_agent", scope="videos:discover")
        chat.start(TOPIC, stop_after=1, forwardedProps={"input": demand}).closed()
        until(lambda: chat.history(params={"limit": 1})["status"] != "running", 1900, "the run to end")
        history = chat.history()
    assert history["status"] == "completed", history["messages"][-1]["content"]
    cards = [message for message in history["messages"] if message["metadata"].get("ui_schema")]
    report = json.loads(cards[-1]["content"])["data"]
    assert (report["final"], report["pending_evaluation"]) == (True, [])
    assert report["primary"] or report["rejected"]
    assert {page["recorded_by"] for page in report["searches"]} == {"code"}
    key_leaked = LIVE["TIKHUB_API_KEY"] in json.dumps(history) + site.services[0].log.read_text()
    assert not key_leaked
