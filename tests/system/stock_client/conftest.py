import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

from sureloop.testing import ScriptedModel
from tests.harness.needs import unobtainable
from tests.harness.sites import Dev
from tests.system.stock_client.app import App

HERE = Path(__file__).parent


@pytest.fixture(scope="package")
def node():
    node, npm = shutil.which("node"), shutil.which("npm")
    if not (node and npm):
        unobtainable("Node.js", "`node` and `npm` must be on the PATH")
    lock, installed = HERE / "package-lock.json", HERE / "node_modules" / ".installed-from"
    if not installed.exists() or installed.read_bytes() != lock.read_bytes():
        done = subprocess.run([npm, "ci", "--fetch-retries=1"], cwd=HERE, capture_output=True, text=True)
        if done.returncode:
            unobtainable("@ag-ui/client", done.stderr[-500:])
        shutil.copy(lock, installed)
    return node


@pytest.fixture(scope="package")
def scripted():
    with ScriptedModel() as model:
        yield model
        model.reset()


@pytest.fixture(scope="package")
def site(node, scripted, tmp_path_factory):
    with Dev(tmp_path_factory.mktemp("stock-client"), scripted.env) as site:
        yield site


@pytest.fixture
def model(scripted):
    scripted.reset()
    yield scripted
    scripted.verify()


@pytest.fixture(scope="package")
def driver(node):
    with subprocess.Popen(
        [node, HERE / "driver.mjs"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as driver:
        yield driver
        driver.kill()


@pytest.fixture
def open_app(driver, site, model):
    return partial(App, driver, site)


@pytest.fixture
def app(open_app):
    return open_app("probe")
