"""The gateway's speech routes, with a stand-in for DashScope that hears what a test tells it to."""

import pytest

from benchmarks.speech.stand_in import StandIn
from sureloop.testing import ScriptedModel
from tests.harness.client import Chat
from tests.harness.sites import Dev


@pytest.fixture(scope="package")
def running(tmp_path_factory):
    with ScriptedModel() as model, StandIn() as ears:
        env = model.env | ears.env | {"SURELOOP_ASR_SESSIONS_PER_USER": "2"}
        with Dev(tmp_path_factory.mktemp("voice"), env) as site:
            yield site, model, ears


@pytest.fixture
def model(running):
    running[1].reset()
    yield running[1]
    running[1].verify()


@pytest.fixture
def ears(running):
    running[2].sentences.clear()
    return running[2]


@pytest.fixture
def chat(running, model):
    yield Chat(running[0], "probe")
    assert "Traceback" not in running[0].services[0].log.read_text()
