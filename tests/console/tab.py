"""The console in one browser tab, found by roles and names as a screen reader would find it."""

import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from sureloop.testing import Call
from tests.harness import ROOT
from tests.harness.sites import HTTP, token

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

    def settles_on(self, *answers):
        expect(self.answers).to_have_text(list(answers))
        expect(self.page.locator(".ending")).to_be_attached()

    def api(self, method, path, **request):
        headers = {"Authorization": f"Bearer {token(self.user)}"}
        return HTTP.request(method, self.site.gateways[0].url + path, headers=headers, **request)

    def history(self):
        return self.api("GET", f"/v1/threads/{self.page.url.rpartition('/')[2]}/history").json()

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
