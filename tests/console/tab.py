"""The console in one browser tab, found by roles and names as a screen reader would find it."""

import sqlite3
import uuid
from contextlib import closing

from playwright.sync_api import expect

from sureloop.testing import Call
from tests.harness import ROOT
from tests.harness.sites import HTTP, token

PROJECT = ROOT / "tests/console/project"
BOOK = Call("create_calendar_event", {"title": "Meeting with Sam", "start_at": "2031-03-08T15:00"})
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}

# The limit is only there to turn a hang into a failure.
expect.set_options(timeout=30_000)


class Tab:
    def __init__(self, page, site, user):
        self.page, self.site, self.user = page, site, user
        self.box = page.locator("#message")
        self.transcript = page.locator(".messages")
        self.answers = page.locator(".answer")
        self.said = page.locator(".said > p")
        self.chats = page.locator(".threads a")
        self.dock = page.locator(".dock")
        self.approvals = page.locator(".approval")

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def say(self, text):
        self.box.fill(text)
        self.box.press("Enter")

    def sign_in(self, user):
        self.page.get_by_label("Token").fill(token(user))
        self.button("Sign in").click()

    def pick(self, agent):
        self.page.locator("main select").select_option(agent)

    def options(self, title):
        self.button(f"Options for “{title}”").press("Enter")

    def attach(self, name, data, mime_type="image/png"):
        file = {"name": name, "mimeType": mime_type, "buffer": data}
        self.page.locator("input[type=file]").set_input_files(file)

    def settles_on(self, *answers):
        expect(self.answers).to_have_text(list(answers))
        expect(self.page.locator(".ending")).to_be_attached()

    def api(self, method, path, **request):
        headers = {"Authorization": f"Bearer {token(self.user)}"}
        return HTTP.request(method, self.site.gateways[0].url + path, headers=headers, **request)

    @property
    def thread(self):
        return self.page.url.rpartition("/")[2]

    def history(self):
        return self.api("GET", f"/v1/threads/{self.thread}/history").json()

    def say_elsewhere(self, thread, *texts):
        """As the same user on another device."""
        messages = [{"id": uuid.uuid4().hex, "role": "user", "content": text} for text in texts]
        self.api("POST", f"/runs/{thread}/run", json={"runId": uuid.uuid4().hex, "messages": messages})

    def events(self):
        """What is really in the calendar's table, in UTC."""
        query = "SELECT id, title, datetime(end_at) AS ends FROM calendar_events WHERE user_id = ?"
        with closing(sqlite3.connect(self.site.folder / ".sureloop/tools-calendar.db")) as calendar:
            calendar.row_factory = sqlite3.Row
            return calendar.execute(query, [self.user]).fetchall()

    def barriers(self):
        """What axe-core finds against WCAG and its own best practices, contrast included."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate((ROOT / "node_modules/axe-core/axe.min.js").read_text() + ";0")
        found = self.page.evaluate(
            "axe.run({resultTypes: ['violations'], preload: false}).then(r => r.violations)"
        )
        return [
            (rule["id"], node["html"], node["failureSummary"]) for rule in found for node in rule["nodes"]
        ]
