"""Every test here runs twice: on `sureloop dev`, and on separate services over real servers."""

from collections import Counter

import pytest

from sureloop.testing import ScriptedModel
from sureloop_cli.project.folders import BUNDLED
from tests.harness import webhooks
from tests.harness.client import Chat
from tests.harness.collector import Collector
from tests.harness.sites import PROJECT, TENANTS, Cluster, Dev

# Apart, since a folder's skills are offered to all of its agents.
PROJECTS = (BUNDLED, PROJECT, PROJECT / "skilled", PROJECT / "triggered")


@pytest.fixture(scope="package")
def scripted():
    with ScriptedModel() as model:
        yield model
        model.reset()


@pytest.fixture(scope="package")
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture(scope="package", params=["dev", "cluster"])
def site(request, scripted, collector, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    env = scripted.env | TENANTS | {"SURELOOP_IMAGE_CONCURRENCY": "2", "SURELOOP_JWT_CLAIMS": "tier,org.name"}
    env |= {"ORDERS_SECRET": webhooks.SECRET}
    if request.param == "dev":
        site = Dev(folder, env, PROJECTS)
    else:
        servers = map(request.getfixturevalue, ("kafka", "postgres", "redis"))
        # Tracing is on here and off under `dev`, so every test runs both ways. With --thorough, so does
        # litellm, which takes seconds to import in every loop that a test starts again.
        adapter = "litellm" if request.config.getoption("thorough") else "auto"
        site = Cluster(
            folder,
            env | {"SURELOOP_MODEL_ADAPTER": adapter} | collector.env,
            *servers,
            PROJECTS,
            minio=request.getfixturevalue("minio"),
            speech=True,
        )
    with site:
        yield site


@pytest.fixture
def model(scripted):
    scripted.reset()
    return scripted


@pytest.fixture
def open_chat(site, model):
    """Opens chats. The worst faults show only on the next turn, so each gets one more when its test ends."""
    chats = []
    read_from = {service: service.log.stat().st_size for service in site.services}

    def open_chat(agent="probe", **options):
        chats.append(Chat(site, agent, **options))
        return chats[-1]

    yield open_chat
    site.start()
    logs = {service.name: service.log.read_bytes()[start:].decode() for service, start in read_from.items()}
    print(*(f"--- {name}\n{text}" for name, text in logs.items() if text), sep="\n")
    model.verify()
    for chat in chats:
        site.open_gate(chat.user)
        model.reset()
        model.add("Still here.")
        assert chat.other_device(agent="probe").say("Are you there?").text == "Still here."
        messages = chat.history(params={"limit": 1000})["messages"]
        calls = [call["id"] for message in messages for call in message.get("toolCalls", ())]
        assert Counter(m["toolCallId"] for m in messages if m["role"] == "tool") == dict.fromkeys(calls, 1)
        model.verify()
    for text in logs.values():
        assert "Dead letter" not in text
        assert "task failed" not in text


@pytest.fixture
def chat(open_chat):
    return open_chat()
