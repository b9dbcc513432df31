import pytest

from sureloop.testing import ScriptedModel
from tests.gateway.support import PAGE
from tests.harness.client import Chat
from tests.harness.sites import Dev


@pytest.fixture(scope="package")
def scripted():
    with ScriptedModel() as model:
        yield model
        model.reset()


@pytest.fixture(scope="package")
def site(scripted, tmp_path_factory):
    env = {"SURELOOP_CORS_ORIGINS": f"{PAGE}/", "SURELOOP_KEEP_ALIVE_SECONDS": "0.1"}
    with Dev(tmp_path_factory.mktemp("gateway"), scripted.env | env) as site:
        yield site
    assert "Traceback" not in site.services[0].log.read_text()


@pytest.fixture
def model(scripted):
    scripted.reset()
    scripted.respond = lambda _: "Yes."
    yield scripted
    scripted.verify()


@pytest.fixture
def chat(site, model):
    return Chat(site, "probe")
