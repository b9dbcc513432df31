"""A user's app, which sends its whole history with each run, as the stock client does."""

import copy
import json
import threading
import uuid
from contextlib import contextmanager

from tests.harness import transcript
from tests.harness.sites import HTTP, token
from tests.harness.waiting import until


def new_id():
    return uuid.uuid4().hex


def approve(interrupt, **payload):
    return {"interruptId": interrupt["id"], "status": "resolved", "payload": {"approved": True, **payload}}


def deny(interrupt, **payload):
    return approve(interrupt, approved=False, **payload)


class Run:
    """One response, read in the background. `stop_after` drops the connection after that many events."""

    def __init__(self, method, url, messages, *, stop_after=None, **request):
        self.events, self.ids, self.comments = [], [], []
        self.response = self.failure = None
        self.body = request.get("json")
        self._reader = threading.Thread(
            target=self._read, args=(method, url, messages, stop_after, request), daemon=True
        )
        self._reader.start()

    def _read(self, method, url, messages, stop_after, request):
        if "json" in request:
            # httpx cannot encode a lone surrogate, which JavaScript sends as an escape.
            request["content"] = json.dumps(request.pop("json"))
        try:
            with HTTP.stream(method, url, **request) as self.response:
                if not self.response.headers.get("content-type", "").startswith("text/event-stream"):
                    self.response.read()
                    return
                for line in self.response.iter_lines():
                    if line.startswith("id: "):
                        event_id = line[4:]
                    elif line.startswith(":"):
                        self.comments.append(line)
                    elif line.startswith("data: "):
                        transcript.apply(messages, json.loads(line[6:]))
                        self.ids.append(event_id)
                        self.events.append(json.loads(line[6:]))
                        if len(self.events) == stop_after:
                            return
        except Exception as error:
            self.failure = error

    def closed(self):
        self._reader.join(120)
        assert not self._reader.is_alive(), "the response never ended"
        return self

    def finish(self):
        self.closed()
        if self.failure:
            raise self.failure
        assert self.events, f"{self.response.status_code}: {self.response.text}"
        transcript.verify(self.events)
        return self

    def problem(self):
        response = self.closed().response
        assert response.headers["content-type"] == "application/problem+json"
        assert response.json()["status"] == response.status_code
        return response.json()

    def of(self, kind):
        return [event for event in self.events if event["type"] == kind]

    def wait_for(self, kind):
        until(lambda: self.of(kind) or not self._reader.is_alive(), what=kind)
        assert self.of(kind), (self.failure, self.response, self.events)
        return self

    def wait_for_text(self, text):
        until(lambda: text in self.text, what=repr(text))
        return self

    @property
    def text(self):
        return "".join(event["delta"] for event in self.of("TEXT_MESSAGE_CONTENT"))

    @property
    def outcome(self):
        """`success`, `interrupt`, `cancelled`, or the error's code."""
        last = self.events[-1]
        return (
            last["code"] if last["type"] == "RUN_ERROR" else last.get("outcome", {"type": "success"})["type"]
        )

    @property
    def interrupts(self):
        return self.events[-1]["outcome"]["interrupts"]

    @property
    def results(self):
        return [event["content"] for event in self.of("TOOL_CALL_RESULT")]

    @property
    def errors(self):
        return [json.loads(result)["error"] for result in self.results if result.startswith('{"error"')]

    @property
    def error_codes(self):
        return [error["code"] for error in self.errors]


class Chat:
    def __init__(self, site, agent, user=None, thread=None, scope="", claims=None):
        self.site, self.agent = site, agent
        self.user, self.thread = user or new_id(), thread or new_id()
        self.scope, self.claims = scope, claims or {}
        self.messages = []

    def other_device(self, *, with_history=False, **changes):
        same = {"agent": self.agent, "user": self.user, "thread": self.thread, "scope": self.scope}
        other = Chat(self.site, **(same | {"claims": self.claims} | changes))
        other.messages = copy.deepcopy(self.messages) if with_history else []
        return other

    def start(self, text=None, *, gateway=0, headers=None, stop_after=None, path=None, **fields):
        if text is not None:
            self.messages.append({"id": new_id(), "role": "user", "content": text})
        body = {
            "threadId": self.thread,
            "runId": new_id(),
            "protocolVersion": "1.0",
            "messages": copy.deepcopy(self.messages),
        }
        if stop_after:
            # A lost connection, and not a Stop, unless the test says so.
            fields["forwardedProps"] = {"onDisconnect": "continue", **fields.get("forwardedProps", {})}
        url = self._url(path or f"/v1/agents/{self.agent}/run", gateway)
        return Run(
            "POST",
            url,
            self.messages,
            json=body | fields,
            headers=self._headers(headers),
            stop_after=stop_after,
        )

    def say(self, text=None, **fields):
        return self.start(text, **fields).finish()

    def resume(self, *entries, **fields):
        return self.say(resume=list(entries), **fields)

    def attach(self, last_event_id=None, *, gateway=0, stop_after=None):
        headers = self._headers({"Last-Event-ID": last_event_id} if last_event_id else None)
        url = self._url(f"/v1/threads/{self.thread}/events", gateway)
        return Run("GET", url, self.messages, headers=headers, stop_after=stop_after)

    def request(self, method, path, *, gateway=0, headers=None, **options):
        return HTTP.request(method, self._url(path, gateway), headers=self._headers(headers), **options)

    @contextmanager
    def watching(self):
        """The events of `/v1/me/events`, once it is listening."""
        with HTTP.stream("GET", self._url("/v1/me/events", 1), headers=self._headers(None)) as response:
            lines = response.raise_for_status().iter_lines()
            next(line for line in lines if line == ": keep-alive")
            yield (json.loads(line[6:]) for line in lines if line.startswith("data: "))

    def get(self, what, **options):
        return self.request("GET", f"/v1/threads/{self.thread}/{what}", **options).raise_for_status().json()

    def history(self, **options):
        return self.get("history", **options)

    def cancel(self, **options):
        return self.request("POST", f"/v1/threads/{self.thread}/cancel", **options)

    def wait_for_status(self, status):
        return until(
            lambda: (page := self.history())["status"] == status and page, 90, f"the thread to be {status}"
        )

    def wait_for_answer(self, text):
        """The history, once it ends with this answer, as from a run that the platform has opened."""

        def history():
            found = self.request("GET", f"/v1/threads/{self.thread}/history")
            page = found.json() if found.status_code == 200 else {"status": "running"}
            return page["status"] != "running" and page["messages"][-1].get("content") == text and page

        return until(history, 90, repr(text))

    def guards(self):
        steps = [step for run in self.get("timeline")["runs"] for step in run["steps"]]
        return [(step["guard"], step["decision"]) for step in steps if step["type"] == "guard"]

    def assert_in_step(self):
        """What this client has built from events is what the server stored."""
        stored = transcript.bare(self.history(params={"limit": 1000})["messages"])
        assert transcript.bare(self.messages) == stored, (self.messages, stored)

    def _url(self, path, gateway):
        return self.site.gateways[gateway % len(self.site.gateways)].url + path

    def _headers(self, extra):
        return {"Authorization": f"Bearer {token(self.user, self.scope, **self.claims)}", **(extra or {})}


def ask_by_mcp(chat, message, thread=None, *, id_=None, headers=None, gateway=0, meanwhile=lambda: None):
    """The result, with its structure's fields. `meanwhile` is called once the run is stored."""
    params = {"name": "ask", "arguments": {"message": message, "thread_id": thread}}
    body = {"jsonrpc": "2.0", "id": id_ or new_id(), "method": "tools/call", "params": params}
    url = chat._url(f"/v1/agents/{chat.agent}/mcp", gateway)
    with HTTP.stream("POST", url, json=body, headers=chat._headers(headers)) as response:
        meanwhile()
        result = json.loads(response.raise_for_status().read())["result"]
    return result | result.get("structuredContent", {})
