"""`find_agent` on a real `sureloop dev`, with a scripted model and the stand-in."""

import asyncio
import csv
import io
import json
import re

import pytest

from sureloop.testing import Call, ScriptedModel
from sureloop_platform.agents.files import load_agent
from tests.harness.client import Chat, new_id
from tests.harness.sites import HTTP, Dev, token
from tests.harness.stores import log_of
from tests.harness.waiting import until
from tests.video_discovery.desk import PROJECT, row_counts
from tests.video_discovery.script import HALF_SENTENCE, PRIMARY, REJECTED, REPORT, whole_job
from tests.video_discovery.stand_in import ACCOUNT, CONTENT, KEY, SEARCH, TOPIC, Fault, aweme, vid
from video_discovery import command, toolset
from video_discovery.settings import Budgets, Demand, Rules, Settings

AGENT = load_agent(PROJECT / "agents/find_agent.yaml")
SCOPE = "videos:discover"
GIVE_UP = "任务未完成（工具故障）"


@pytest.fixture(scope="module")
def scripted():
    with ScriptedModel() as model:
        yield model
        model.reset()


@pytest.fixture
def model(scripted):
    scripted.reset()
    yield scripted
    scripted.verify()


@pytest.fixture(scope="module")
def site(scripted, stand_in, tmp_path_factory):
    env = scripted.env | stand_in.env | {"SURELOOP_LOG_LEVEL": "debug"}
    with Dev(tmp_path_factory.mktemp("videos"), env, [PROJECT]) as site:
        yield site
    assert not re.search(f"{KEY}|Traceback", site.services[0].log.read_text())


@pytest.fixture
def schedule(site, monkeypatch, capsys):
    """Runs the command as a user of its own, and gives its exit code and what it printed."""
    monkeypatch.setenv("SURELOOP_TOKEN", token(new_id(), SCOPE))

    def schedule(*arguments):
        code = asyncio.run(command.run([*map(str, arguments), "--url", site.gateways[0].url]))
        printed = capsys.readouterr()
        return code, printed.out + printed.err

    return schedule


def in_the_run(tool, **arguments):
    def step(request):
        return Call(tool, {"run_id": re.search(r"vd_\w+", json.dumps(request.messages))[0], **arguments})

    return step


def assert_whole_report(card):
    assert [video["aweme_id"] for video in card["primary"]] == PRIMARY
    assert sorted(video["aweme_id"] for video in card["rejected"]) == REJECTED
    assert all(video["reason"] for video in card["primary"] + card["rejected"])
    assert (card["final"], card["pending_evaluation"], card["warnings"]) == (True, [], [])


def test_a_model_that_slips_and_stops_early_is_sent_back_and_delivers_the_report(site, model, tikhub):
    tikhub.once[SEARCH] = [Fault(429, headers={"Retry-After": "0"})]
    model.respond = whole_job()
    chat = Chat(site, "find_agent", scope=SCOPE)
    run = chat.say(TOPIC)

    assert (run.outcome, run.text) == ("success", REPORT)
    called = [event["toolCallName"] for event in run.of("TOOL_CALL_START")]
    assert len(called) >= 27
    assert set(called) == set(model.requests[0].tool_names) == {"load_skill", *toolset.tools}
    assert len(set(called)) == 15
    skill, omitted, backup, added = run.errors
    assert "search-strategy" in skill["message"]
    for error, words in [
        (omitted, "run_id: Field required"),
        (backup, "evaluations.0.grade"),
        (added, "run_id: Unknown field"),
    ]:
        assert (error["code"], words in error["message"]) == ("invalid_arguments", True), error
    assert {"provider", "finish"} <= {guard for guard, _ in chat.guards()}

    assert HALF_SENTENCE not in json.dumps([run.events, chat.history()], ensure_ascii=False)
    [sent_back] = [r.last["content"] for r in model.requests if "was not delivered" in r.last["content"]]
    assert re.search("audit_video_discovery_run.*then call query_video_discovery_state", sent_back)
    failed, passed = (
        json.loads(run.results[i]) for i, name in enumerate(called) if name == "audit_video_discovery_run"
    )
    assert [gap["condition"] for gap in failed["missing"]] == ["tag_expansion", "wrongful_rejection"]
    assert passed["can_finish"]

    result = run.of("TOOL_CALL_RESULT")[-1]
    assert result["metadata"]["ui_schema"] == "video_report_card.v1"
    assert_whole_report(card := json.loads(result["content"])["data"])
    assert card["run"]["billed_calls"] == sum(name != "internal" for name, _ in tikhub.requests) - 1
    table = HTTP.get(result["metadata"]["files"][0]["url"]).content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(table, newline="")))
    assert [row["grade"] for row in rows] == ["primary"] * 6 + ["rejected"] * 6
    assert (rows[5]["audience_fit"], rows[5]["reason"]) == ("0.457", "理由7")
    assert (rows[0]["aweme_id"], rows[0]["caption"][:11]) == (f"'{vid(2)}", "'=HYPERLINK")

    route, body = "/v1/tools/video_discovery/query_video_discovery_state", {"run_id": card["run"]["run_id"]}
    assert_whole_report(json.loads(chat.request("POST", route, json=body).json()["content"])["data"])
    assert chat.other_device(user="bob").request("POST", route, json=body).status_code == 422

    # A later message is guarded too, but a question about the report costs no billed call.
    model.reset()
    paid, query = len(tikhub.requests), Call("query_video_discovery_state", body)
    model.add(HALF_SENTENCE, query, Call("audit_video_discovery_run", body), query, "因为分享太少。")
    assert (chat.say("为什么拒绝第四个？").text, len(tikhub.requests)) == ("因为分享太少。", paid)


def test_the_same_run_finishes_on_mysql_after_the_loop_and_the_runner_are_killed(
    model, tikhub, mysql_url, tmp_path
):
    async def counts(run_id):
        async with toolset.connect(mysql_url) as db:
            return await row_counts(db, run_id)

    model.respond = whole_job()
    env = model.env | tikhub.env | {"SURELOOP_TOOLS_DATABASE_URL": mysql_url, "SURELOOP_LEASE_SECONDS": "1"}
    tikhub.closed.add(ACCOUNT)
    tikhub.let_through = 2
    with Dev(tmp_path, env, [PROJECT]) as site:
        chat = Chat(site, "find_agent", scope=SCOPE)
        chat.start(TOPIC, stop_after=1).closed()
        # In the middle of a batch, of which some portraits are saved and others are on their way.
        until(lambda: tikhub.waiting == 2 and len(tikhub.asked(CONTENT)) == 8)
        site.kill()
        tikhub.closed.clear()
        site.start()
        messages = chat.wait_for_status("completed")["messages"]

    assert messages[-1]["content"] == REPORT
    assert_whole_report(card := json.loads(messages[-2]["content"])["data"])
    assert asyncio.run(counts(card["run"]["run_id"])) == [1, 10, 12]
    assert sum(page["new_candidates"] for page in card["searches"]) == 12
    assert len(tikhub.asked(SEARCH)) == 6
    # The second of these was saved by the batch before it was killed, and is not paid for again.
    authors = [query["sec_uid"] for query in tikhub.asked(ACCOUNT)]
    assert [authors.count(author) for author in authors[:4]] == [1, 1, 2, 2]


def test_a_scheduler_starts_a_job_once_and_fetches_its_report_later(schedule, model, tikhub, tmp_path):
    # None is shared widely enough, and the card is too large to come whole in a message.
    tikhub.videos = {vid(n): aweme(n, "长" * 2000, shares=n, tags=()) for n in range(50)}
    tikhub.listings = {TOPIC: [list(tikhub.videos)]}
    model.add(
        Call("create_video_discovery_run", {"topic": "a topic of the model's own"}),
        *(in_the_run("douyin_search_tikhub", keyword=keyword) for keyword in (TOPIC, "养老金")),
        in_the_run("audit_video_discovery_run"),
        in_the_run("query_video_discovery_state"),
        "没有合适的视频。",
    )
    tikhub.closed.add(SEARCH)
    start = ["start", "--id", "每日 1", "--topic", TOPIC, "--audience", "临近退休的人", "--billed-calls", 40]
    assert [schedule(*start) for _ in range(2)] == [(0, "每日 1\n")] * 2
    assert "another demand" in schedule(*start[:-1], 41)[1]
    until(lambda: tikhub.waiting)
    code, printed = schedule("report", "每日 1")
    assert (code, json.loads(printed)["report"]["final"]) == (3, False)

    tikhub.closed.clear()
    code, printed = schedule("report", "每日 1", "--wait", 90, "--csv", tmp_path / "videos.csv")
    job = json.loads(printed)
    assert (code, job["status"], job["answer"]) == (0, "completed", "没有合适的视频。")
    assert job["report"]["counts"] == {"primary": 0, "rejected": 50, "pending_evaluation": 0}
    run = job["report"]["run"]
    assert (run["topic"], run["audience"], run["budgets"]["billed_calls"]) == (TOPIC, "临近退休的人", 40)
    assert len((tmp_path / "videos.csv").read_text("utf-8-sig").splitlines()) == 51


@pytest.mark.parametrize(("fault", "words"), [(Fault(503), "unavailable"), (Fault(402), "balance")])
def test_a_provider_outage_ends_as_task_failed(site, model, tikhub, fault, words):
    tikhub.always[SEARCH] = fault
    model.add(
        Call("create_video_discovery_run", {"topic": TOPIC}),
        in_the_run("douyin_search_tikhub", keyword=TOPIC),
        "没有找到视频。",
        f"{GIVE_UP}：TikHub",
    )
    chat = Chat(site, "find_agent", scope=SCOPE)
    run = chat.say(TOPIC)
    assert (run.outcome, run.text) == ("task_failed", f"{GIVE_UP}：TikHub")
    assert words in run.errors[0]["message"]
    assert KEY not in log_of(chat) + json.dumps([request.body for request in model.requests])


def test_a_job_whose_model_keeps_answering_early_fails(schedule, model):
    model.add(*["完成。"] * 4)
    _, job_id = schedule("start", "--topic", TOPIC)
    code, printed = schedule("report", job_id.strip(), "--wait", 90)
    job = json.loads(printed)
    assert (code, job["status"], job["error"]["code"], job["report"]) == (1, "failed", "incomplete", None)


def test_without_the_scope_nothing_is_spent(schedule, monkeypatch, model, tikhub):
    monkeypatch.setenv("SURELOOP_TOKEN", token(new_id()))
    code, printed = schedule("start", "--topic", TOPIC)
    assert (code, SCOPE in printed, model.requests, tikhub.requests) == (2, True, [], [])


def test_the_commands_mistakes_are_explained(schedule, monkeypatch):
    assert schedule("start", "--topic", TOPIC, "--details", 0)[1].startswith("video-discovery: --details")
    assert schedule("start", "--topic", " ")[1].startswith("video-discovery: --topic")
    assert schedule("report", "nonesuch") == (
        2,
        "video-discovery: The gateway answered 404. threadId: You have no thread with this id.\n",
    )
    monkeypatch.delenv("SURELOOP_TOKEN")
    assert "SURELOOP_TOKEN" in schedule("start", "--topic", TOPIC)[1]


def test_no_tool_asks_every_write_voids_the_audit_and_providers_are_untrusted():
    specs = {spec.name: spec for spec in toolset.specs}
    assert {spec.approval for spec in specs.values()} == {"never"}
    writes = {name for name, spec in specs.items() if spec.effect != "read"}
    assert set(AGENT.finish.requires[1].voided_by) == writes - {"audit_video_discovery_run"}
    assert [spec.untrusted for name, spec in specs.items() if re.match("douyin|get|batch_fetch", name)] == [
        True
    ] * 7


def test_the_agents_input_is_the_demand():
    def limits(schema):
        return {
            name: {key: value for key, value in field.items() if key not in ("title", "default")}
            for name, field in schema["properties"].items()
            if name != "budgets"
        }

    assert limits(AGENT.input) == limits(Demand.model_json_schema())
    assert limits(AGENT.input["properties"]["budgets"]) == limits(Budgets.model_json_schema())


def test_the_readme_labels_every_tool_and_lists_every_setting():
    readme = (PROJECT / "README.md").read_text()
    labelled = re.findall(r"^\| `(\w+)` \|.*\*\*(?:passed live|passed by contract|blocked)\*\*", readme, re.M)
    assert sorted(labelled) == sorted(["load_skill", *toolset.tools])
    names = {*Settings.model_fields, *Rules.model_fields, *Budgets.model_fields} - {"rules", "budgets"}
    assert [name for name in names if f"{name.upper()}`" not in readme] == []
