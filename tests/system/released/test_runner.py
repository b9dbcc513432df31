"""A runner that is built on the SDK of release d0377f9 serves today's platform."""

import json
import subprocess

import pytest

from sureloop.testing import Call, ScriptedModel
from tests.harness import ROOT
from tests.harness.client import Chat, approve, deny
from tests.harness.sites import Cluster, Service
from tests.harness.waiting import until
from tests.sdk.protocol.compatibility import breaks
from tests.sdk.protocol.shapes import current_shapes
from tests.system.released.stored import HERE, PROJECT

RELEASED = json.loads((HERE / "recorded/runner_topics.json").read_text())
CALLS = "topic tools.{toolset}.calls"


def test_what_a_released_runner_sends_is_read_today():
    assert breaks(RELEASED, current_shapes()) == []


def test_a_released_runner_reads_the_calls_of_today():
    """It ignores a field that it does not know, but not a kind or a value."""
    broken = breaks({CALLS: current_shapes()[CALLS]}, RELEASED)
    assert [line for line in broken if not line.endswith("the field was removed or renamed")] == []


@pytest.fixture(scope="module")
def released_python(tmp_path_factory):
    """An environment with the released SDK alone."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", "d0377f9"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("This clone does not have the commit d0377f9.")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    python, uv = folder / "venv/bin/python", ROOT / ".venv/bin/uv"
    subprocess.run([uv, "venv", "--python", ROOT / ".venv/bin/python", folder / "venv"], check=True)
    locked = ["--constraint", folder / "requirements/test.txt"]
    subprocess.run([uv, "pip", "install", "--python", python, *locked, folder / "libs/shared"], check=True)
    return python


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        model.respond = lambda _: "Done."
        yield model


@pytest.fixture(scope="module")
def platform(released_python, model, kafka, postgres, redis, minio, tmp_path_factory):
    folder = tmp_path_factory.mktemp("platform")
    # Only the agent, so that the toolset's topics and ledger are the released runner's own work.
    (folder / "project/agents").mkdir(parents=True)
    (folder / "project/agents/clerk.yaml").write_text("{instructions: You work in a shop., tools: [shop.*]}")
    projects = [folder / "project"]
    site = Cluster(folder, model.env, kafka, postgres, redis, projects, replicas=1, runners=0, minio=minio)
    env = {key: value for key, value in site.env.items() if "_KAFKA_" in key or key == "PROBE_FOLDER"}
    env["SURELOOP_TOOLS_DATABASE_URL"] = postgres.create_database(f"{site.env['SURELOOP_KAFKA_PREFIX']}team")
    command = [released_python, "-I", "-m", "sureloop.tools"]
    site.services.append(Service("released-runner", [PROJECT / "tools/shop.py"], env, folder, command))
    with site:
        yield site
    for service in site.services:
        assert "Dead letter" not in service.log.read_text()


@pytest.fixture
def chat(platform):
    return Chat(platform, "clerk")


@pytest.mark.thorough
class TestAReleasedRunner:
    def test_it_reads(self, model, chat):
        model.add(Call("show_order", {"order": 7}), Call("list_stock", {"lines": 2000}))
        card, stock = chat.say("look").results
        assert json.loads(card)["data"] == {"id": 7}
        assert stock.endswith("Shelf 1999 holds 13993 boxes of tea.\n")

    def test_it_writes_and_a_repeat_asks(self, platform, model, chat):
        model.add(*[Call("save_note", {"text": "tea"})] * 2)
        [interrupt] = chat.say("save").interrupts
        assert platform.effects(chat.user) == ["note tea"]
        assert chat.resume(deny(interrupt)).outcome == "success"
        assert platform.effects(chat.user) == ["note tea"]

    def test_a_repeat_that_its_approval_function_would_allow_asks(self, platform, model, chat):
        model.add(*[Call("refund", {"cents": 5})] * 2)
        [interrupt] = chat.say("refund").interrupts
        assert platform.effects(chat.user) == ["refund 5"]
        assert chat.resume(approve(interrupt)).outcome == "success"
        assert platform.effects(chat.user) == ["refund 5"] * 2

    @pytest.mark.parametrize("tool", ["refund", "pay"])
    def test_it_waits_for_approval(self, platform, model, chat, tool):
        model.add(Call(tool, {"cents": 500}))
        [interrupt] = chat.say(tool).interrupts
        assert tool == "pay" or interrupt["message"] == "Refund 500 cents?"
        assert platform.effects(chat.user) == []
        assert chat.resume(approve(interrupt)).outcome == "success"
        assert platform.effects(chat.user) == [f"{tool} 500"]

    def test_it_stops_a_cancelled_call(self, platform, model, chat):
        model.add(Call("track"))
        run = chat.start("track")
        until(lambda: platform.effects(chat.user))
        chat.cancel()
        assert run.finish().outcome == "cancelled"
        until(lambda: "track stopped" in platform.effects(chat.user))

    def test_its_threads_can_be_deleted(self, platform, model, chat):
        model.add(Call("save_note", {"text": "tea"}), Call("track"))
        run = chat.start("save and track")
        until(lambda: "track" in platform.effects(chat.user))
        assert chat.request("DELETE", f"/v1/threads/{chat.thread}").status_code == 204
        run.closed()
        until(lambda: "track stopped" in platform.effects(chat.user))
        model.add(Call("show_order", {"order": 8}))
        assert chat.other_device().say("look").errors == []
        assert len(chat.history()["messages"]) == 4
        assert platform.effects(chat.user).count("note tea") == 1
