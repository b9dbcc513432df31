"""The example apps: built, served, and used in a browser as a customer would."""

import os
import shutil
import subprocess
import uuid
from contextlib import contextmanager, suppress

import httpx
from playwright.sync_api import expect

from sureloop_cli.servers import free_port
from tests.harness import ROOT
from tests.harness.needs import unobtainable
from tests.harness.sites import HTTP, token
from tests.harness.waiting import until

ASSISTANT_UI, COPILOTKIT = ROOT / "examples/react", ROOT / "examples/copilotkit"
NO_TELEMETRY = {"COPILOTKIT_TELEMETRY_DISABLED": "true", "SCARF_ANALYTICS": "false", "DO_NOT_TRACK": "1"}


class Server:
    def __init__(self, command, folder, port, env):
        self.url = f"http://127.0.0.1:{port}"
        self._arguments = {"args": command, "cwd": folder, "env": os.environ | NO_TELEMETRY | env}

    def __enter__(self):
        # Vite leaves when its input ends.
        self._process = subprocess.Popen(**self._arguments, stdin=subprocess.PIPE)
        return self

    def __exit__(self, *_):
        with self._process:
            self._process.kill()

    def answers(self):
        assert self._process.poll() is None
        with suppress(httpx.TransportError):
            return HTTP.get(self.url) is not None

    def restart(self):
        self.__exit__()
        until(self.__enter__().answers)


@contextmanager
def served(folder, vite, out, env):
    options, port = ["--outDir", out, "--logLevel", "error"], free_port()
    subprocess.run([vite, "build", *options, "--minify", "false"], cwd=folder, check=True)
    command = [vite, "preview", *options, "--host", "127.0.0.1", "--port", str(port)]
    with Server(command, folder, port, env) as server:
        until(server.answers)
        yield server


def install_copilotkit():
    lock, installed = COPILOTKIT / "package-lock.json", COPILOTKIT / "node_modules/.installed-from"
    if not installed.exists() or installed.read_bytes() != lock.read_bytes():
        command, env = ["npm", "ci", "--fetch-retries=1"], os.environ | NO_TELEMETRY
        done = subprocess.run(command, cwd=COPILOTKIT, env=env, capture_output=True, text=True)
        if done.returncode:
            unobtainable("CopilotKit", done.stderr[-500:])
        shutil.copy(lock, installed)
    # npm made a copy of the kit, which may be older than its sources.
    copy = COPILOTKIT / "node_modules/@sureloop/client/dist"
    shutil.copytree(ROOT / "libs/client/dist", copy, dirs_exist_ok=True)


class Chat:
    """One user's thread in one of the apps."""

    def __init__(self, page, site, url):
        self.page, self.site, self.url = page, site, url
        self.user, self.thread = uuid.uuid4().hex, uuid.uuid4().hex

    def open(self, user=None, query=""):
        # A page of the app's origin that runs no script.
        self.page.goto(self.url.partition("?")[0] + "v1/me")
        self.page.evaluate("token => sessionStorage.setItem('token', token)", token(user or self.user))
        self.page.goto(f"{self.url}&thread={self.thread}{query}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def shows(self, *texts):
        expect(self.texts).to_have_text(list(texts))

    def settles_on(self, *texts):
        self.shows(*texts)
        expect(self.stop).to_have_count(0)

    def api(self, method, path, headers=None, **request):
        headers = {"Authorization": f"Bearer {token(self.user)}", **(headers or {})}
        response = HTTP.request(method, self.site.gateways[0].url + path, headers=headers, **request)
        return response.raise_for_status()

    def history(self):
        return self.api("GET", f"/v1/threads/{self.thread}/history").json()

    def say_elsewhere(self, text, agent="assistant"):
        message = {"id": uuid.uuid4().hex, "role": "user", "content": text}
        body = {"threadId": self.thread, "runId": uuid.uuid4().hex, "messages": [message]}
        self.api("POST", f"/v1/agents/{agent}/run", {"Prefer": "respond-async"}, json=body)


class AssistantUi(Chat):
    def __init__(self, page, site, url):
        super().__init__(page, site, url)
        self.texts = page.locator(".message > p.text")
        self.stop = self.button("Stop").and_(page.locator(":enabled"))

    def say(self, text):
        self.page.get_by_label("Message", exact=True).fill(text)
        self.button("Send").click()

    def edit(self, place, text):
        self.button("Edit").nth(place).click()
        self.page.get_by_label("Edited message").fill(text)
        self.button("Save").click()

    def regenerate(self):
        self.button("Regenerate").last.click()


class CopilotKit(Chat):
    def __init__(self, page, site, url):
        super().__init__(page, site, url)
        self._said = page.get_by_test_id("copilot-user-message")
        answers = page.get_by_test_id("copilot-assistant-message").locator("p:not(.call, article *)")
        self.texts = self._said.or_(answers)
        self.stop = page.get_by_test_id("copilot-send-button").filter(has=page.locator(".lucide-square"))

    def say(self, text):
        self.page.get_by_test_id("copilot-chat-textarea").fill(text)
        self.page.get_by_test_id("copilot-send-button").click()

    def edit(self, place, text):
        self.page.once("dialog", lambda dialog: dialog.accept(text))
        self._said.nth(place).hover()
        self._said.nth(place).get_by_test_id("copilot-edit-button").click()

    def regenerate(self):
        self.page.get_by_test_id("copilot-regenerate-button").last.click()
