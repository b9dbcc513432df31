"""An app built on the stock client, which runs in `driver.mjs`."""

import json

from tests.harness import transcript
from tests.harness.client import Chat, new_id
from tests.harness.sites import token


class App:
    def __init__(self, driver, site, agent, **names):
        self.chat = Chat(site, agent, **names)
        self.messages, self.events = [], []
        self._driver, self._name = driver, new_id()
        self._config = {
            "url": f"{site.gateways[0].url}/v1/agents/{agent}/run",
            "threadId": self.chat.thread,
            "headers": {"Authorization": f"Bearer {token(self.chat.user)}"},
        }

    def other_device(self):
        chat = self.chat
        return App(self._driver, chat.site, chat.agent, user=chat.user, thread=chat.thread)

    def attempt(self, text=None, *, on_event=None, stop_at=None, **parameters):
        """One `runAgent`, whatever comes of it."""
        if text is not None:
            self.messages.append({"id": new_id(), "role": "user", "content": text})
        command = {"name": self._name, "config": self._config, "messages": self.messages, "stopAt": stop_at}
        print(json.dumps(command | {"parameters": parameters}), file=self._driver.stdin, flush=True)
        self.events = []
        while "event" in (report := self._next_report()):
            self.events.append(report["event"])
            if on_event:
                on_event(report["event"])
        self.messages = report["messages"]
        return report

    def run(self, text=None, **options):
        """A run after which the client has not complained, and holds just what the server stored."""
        report = self.attempt(text, **options)
        assert (report["failure"], report["complaints"]) == (None, [])
        transcript.verify(self.events)
        assert transcript.bare(self.messages) == transcript.bare(self.chat.history()["messages"])
        return self.events[-1]

    def ask(self, text, **options):
        """Returns the interrupts that the run must end with."""
        return self.run(text, **options)["outcome"]["interrupts"]

    def _next_report(self):
        return next(report for report in map(json.loads, self._driver.stdout) if report["name"] == self._name)

    def of(self, kind):
        return [event for event in self.events if event["type"] == kind]

    def contents(self, role):
        return [message["content"] for message in self.messages if message["role"] == role]

    @property
    def error_codes(self):
        return [json.loads(text)["error"]["code"] for text in self.contents("tool") if '"error"' in text]
