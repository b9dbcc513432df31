import re
import subprocess
import sys
import uuid
from contextlib import ExitStack

import pytest

from benchmarks.speech.stand_in import StandIn
from sureloop.testing import ScriptedModel
from sureloop_cli.project.folders import BUNDLED
from tests.console.browser import chromium
from tests.console.tab import PROJECT, Tab
from tests.harness import ROOT, webhooks
from tests.harness.needs import unobtainable
from tests.harness.sites import Dev, token

DESK = {"locale": "en-GB", "timezone_id": "Asia/Shanghai", "reduced_motion": "reduce"}
# A page of the console's origin that runs no script.
BLANK = "/assets/licences.txt"
START_AFRESH = """token => {
    sessionStorage.clear();
    localStorage.clear();
    localStorage.setItem("sureloop.token", JSON.stringify(token));
}"""


@pytest.fixture(scope="package")
def workspace():
    command = [sys.executable, ROOT / "services/console/build.py", "--workspace"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode and "`npm run` failed" not in done.stderr:
        unobtainable("the console's npm packages", done.stderr[-500:])
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="package")
def scripted():
    with ScriptedModel() as model:
        yield model
        model.reset()


@pytest.fixture(scope="package")
def dashscope():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture(scope="package")
def passing_agent(tmp_path_factory):
    """The file of an agent that a test may delete."""
    file = tmp_path_factory.mktemp("passing") / "agents/seasonal.yaml"
    file.parent.mkdir()
    file.write_text("description: Here for now.\ninstructions: Help.\n")
    return file


@pytest.fixture(scope="package")
def site(workspace, scripted, dashscope, passing_agent, tmp_path_factory):
    projects = (BUNDLED, PROJECT, PROJECT.with_name("background"), passing_agent.parents[1])
    env = scripted.env | dashscope.env | {"SCRIPTS_SECRET": webhooks.SECRET}
    with Dev(tmp_path_factory.mktemp("console"), env, projects) as site:
        yield site


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def model(scripted):
    scripted.reset()
    yield scripted
    scripted.verify()


@pytest.fixture(scope="package")
def desk(browser):
    """Tests share this tab, since a new window loads the console with a cold cache."""
    return browser.new_context(**DESK).new_page()


@pytest.fixture
def open_tab(browser, desk, site, model):
    """By default, every tab is one new user's. None may throw, break its policy or reach another host."""
    user, faults, home = uuid.uuid4().hex, [], site.gateways[0].url

    def open_tab(url=home, *, beside=None, device=None, signed_in=True, user=user, scope=""):
        origin = "/".join(url.split("/")[:3])
        page = desk
        if beside or device:
            context = beside.page.context if beside else browser.new_context(**DESK | device)
            page = context.new_page()
            cleanup.callback((page if beside else context).close)
        listeners = {
            "pageerror": lambda error: faults.append(error),
            "dialog": lambda dialog: faults.append(dialog.message),
            "console": lambda line: (
                re.search("Security Policy|Trusted", line.text) and faults.append(line.text)
            ),
            "request": lambda sent: (
                sent.url.startswith((origin, "blob:", "data:")) or faults.append(sent.url)
            ),
        }
        if not beside:
            if page.url != origin + BLANK:
                page.goto(origin + BLANK)
            page.evaluate(START_AFRESH, token(user, scope) if signed_in else None)
        for event, listener in listeners.items():
            page.on(event, listener)
            cleanup.callback(page.remove_listener, event, listener)
        page.goto(url)
        return Tab(page, site, user)

    with ExitStack() as cleanup:
        yield open_tab
    desk.unroute_all()
    desk.emulate_media(color_scheme="light")
    desk.context.clear_permissions()
    desk.goto(home + BLANK)
    assert faults == []


@pytest.fixture
def tab(open_tab):
    return open_tab()
