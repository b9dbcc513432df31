"""An app that keeps trying, as the HTTP API tells it to, and notes what it was promised."""

import base64
import copy
import itertools
import json
import re
import time
from contextlib import suppress

import httpx

from sureloop.protocol.values import Thread
from tests.harness import transcript
from tests.harness.client import new_id
from tests.harness.sites import HOME, HTTP
from tests.system.proof.office import Person

_PATIENCE_SECONDS = 150
_RETRY_SECONDS = 0.5
# While storage is away a client gets only the start of a large result.
_COMPARED_CHARACTERS = 4096
_SIGNED_LINK = re.compile(r'http://[^"]*/(file_\w+)\?[^"]*')


class GaveUp(AssertionError):
    pass


class Hangup(Exception):
    """Raised by `on_event` to drop the connection."""


class Client:
    """One thread of one user. Each request goes to the next gateway."""

    def __init__(self, rig, first_gateway=0, person=None, agent="clerk"):
        self.person, self.agent = person or Person(HOME, new_id()), agent
        self.rig, self.user, self.thread = rig, self.person.id, new_id()
        self.messages, self.events = [], []
        # By message: the kind and the bytes of the file that it brought.
        self.attached = {}
        self._next_file = None
        self.run_id = None
        self.reattachments = self.requests = 0
        self._gateways = itertools.count(first_gateway)
        rig.clients.append(self)
        rig.witnessed.people[self.user] = self.person
        rig.witnessed.threads.append(Thread(user_id=self.user, id=self.thread))

    @property
    def key(self):
        return Thread(user_id=self.user, id=self.thread).key

    @property
    def text(self):
        return self.messages[-1]["content"]

    @property
    def results(self):
        """Each tool result's text, or its error's code."""
        contents = [message["content"] for message in self.messages if message["role"] == "tool"]
        return [json.loads(c)["error"]["code"] if c.startswith('{"error"') else c for c in contents]

    def stream(self, text=None, resume=(), on_event=lambda event: None, **options):
        """Follow one run to its ending, over as many connections as that takes. Returns its interrupts."""
        self.events, last_id = [], None
        sending = _Sending(self, text, resume, **options)
        for keep_waiting in self.tries("the run's ending"):
            if last_id:
                self.reattachments += 1
                request = self._request("GET", self.path("events"), {"Last-Event-ID": last_id})
            else:
                request = sending.request()
            with suppress(httpx.TransportError, Hangup), HTTP.stream(**request) as response:
                if not (_succeeded(response) if last_id else sending.was_accepted(response)):
                    continue
                for id_, event in _events_in(response, keep_waiting):
                    last_id = id_
                    transcript.apply(self.messages, event)
                    self.events.append(event)
                    on_event(event)
                assert self._ended, "The stream closed cleanly before its run's ending"
            if self._ended:
                break
        transcript.verify(self.events)
        return self.events[-1].get("outcome", {}).get("interrupts", [])

    def begin(self, text=None, resume=(), words=()):
        """Start a run without a stream. `words` are those in it that the checker is to follow."""
        sending = _Sending(self, text, resume, words)
        for _ in self.tries("the run to be accepted"):
            with suppress(httpx.TransportError):
                response = HTTP.request(**sending.request({"Prefer": "respond-async"}))
                if sending.was_accepted(response):
                    break
        return response

    def run_in_background(self, text=None, resume=(), words=()):
        """Begin a run, and poll it to its ending. Returns its interrupts."""
        response = self.begin(text, resume, words)
        for _ in self.tries("the background run's ending"):
            if self._ask("GET", response.headers["location"])["status"] != "running":
                break
        return self.reload()["interrupts"]

    def send_once(self, text):
        """One try at a background run, on a message that this client then forgets."""
        sending = _Sending(self, text, ())
        response = HTTP.request(**sending.request({"Prefer": "respond-async"}))
        sending.was_accepted(response)
        self.messages.pop()
        return response

    def attach(self, kind, data):
        """To the next message. An image goes inline, and a document is uploaded first."""
        if kind == "image":
            source = {"type": "data", "value": base64.b64encode(data).decode(), "mimeType": "image/png"}
        else:
            upload = self.send(
                "POST", "/v1/files", files={"file": ("form.bin", data, "application/octet-stream")}
            )
            source = {"type": "file", "value": upload.json()["id"]}
        self._next_file = kind, data, source

    def download(self, file_id):
        return self.send("GET", f"/v1/files/{file_id}").content

    def cancel(self):
        self._ask("POST", self.path(f"cancel?runId={self.run_id}"))

    def history(self):
        return self._ask("GET", self.path("history?limit=1000"))

    def reload(self):
        page = self.history()
        self.messages = transcript.bare(page["messages"])
        return page

    def is_idle(self):
        """Gives its history if it is."""
        page = self.history()
        return page["status"] not in ("running", "waiting") and not page["pending"] and page

    def wait_until_idle(self):
        return next(page for _ in self.tries("the thread to be idle") if (page := self.is_idle()))

    def assert_in_step(self, page=None):
        built, stored = _comparable(self.messages), _comparable((page or self.history())["messages"])
        differences = [pair for pair in itertools.zip_longest(built, stored) if pair[0] != pair[1]]
        assert not differences, "The client built {}, but history holds {}".format(*differences[0])

    def _add_message(self, text):
        message = {"id": new_id(), "role": "user", "content": text}
        if self._next_file:
            (kind, data, source), self._next_file = self._next_file, None
            message["content"] = [{"type": "text", "text": text}, {"type": kind, "source": source}]
            self.attached[message["id"]] = kind, data
        self.messages.append(message)

    @property
    def _ended(self):
        return bool(self.events) and self.events[-1]["type"] in transcript.ENDINGS

    def _ask(self, method, path):
        return self.send(method, path).json()

    def send(self, method, path, headers=None, also=(), **body):
        """`also` holds the statuses that will do besides the usual ones."""
        for _ in self.tries(f"an answer to {method} {path}"):
            with suppress(httpx.TransportError):
                response = HTTP.request(**self._request(method, path, headers), **body)
                if response.status_code in also or _succeeded(response):
                    break
        return response

    def path(self, what):
        return f"/v1/threads/{self.thread}/{what}"

    def _request(self, method, path, headers=None):
        self.requests += 1
        gateways = self.rig.site.gateways
        url = gateways[next(self._gateways) % len(gateways)].url + path
        headers = self.person.headers | (headers or {})
        return {"method": method, "url": url, "headers": headers}

    def tries(self, what):
        """Each yields a function that raises once it is time to give up."""
        deadline = time.monotonic() + _PATIENCE_SECONDS

        def keep_waiting():
            if self.rig.closing.is_set() or time.monotonic() > deadline:
                raise GaveUp(f"Gave up waiting for {what}")

        while True:
            keep_waiting()
            yield keep_waiting
            time.sleep(_RETRY_SECONDS)


class _Sending:
    """The tries at starting one run."""

    def __init__(self, client, text, resume, words=(), **options):
        self._client, self._words = client, words
        if text is not None:
            client._add_message(text)
        self._body = {
            "threadId": client.thread,
            "protocolVersion": "1.0",
            "forwardedProps": {"onDisconnect": "continue", **options},
            "messages": copy.deepcopy(client.messages),
            **({"resume": list(resume)} if resume else {}),
        }
        self._tries = 0

    def request(self, headers=None):
        if not self._tries:
            self._client.run_id = new_id()
        if self._words:
            self._client.rig.witnessed.causes.words[self._client.key, self._client.run_id] = self._words
        self._tries += 1
        request = self._client._request("POST", f"/v1/agents/{self._client.agent}/run", headers)
        return request | {"json": self._body | {"runId": self._client.run_id}}

    def was_accepted(self, response):
        witnessed, run = self._client.rig.witnessed, (self._client.key, self._client.run_id)
        if _succeeded(response):
            witnessed.accepted.add(run)
        # A 503 speaks only for its own try. An earlier one that broke off may still have got through.
        elif response.status_code == 503 and self._tries == 1:
            witnessed.turned_away.add(run)
            self._tries = 0
        return response.is_success


def _comparable(messages):
    """Links are signed anew at each read, by whichever gateway."""
    bare = json.loads(_SIGNED_LINK.sub(r"\1", json.dumps(transcript.bare(messages))))
    return [m | {"content": m["content"][:_COMPARED_CHARACTERS]} if m["role"] == "tool" else m for m in bare]


def _succeeded(response):
    """False if it is worth trying again."""
    if response.status_code in (503, 504):
        assert "retry-after" in response.headers, f"A {response.status_code} had no Retry-After"
        return False
    assert response.status_code in (200, 201, 202), f"{response.url.path}: {response} {response.read()}"
    return True


def _events_in(response, keep_waiting):
    for line in response.iter_lines():
        keep_waiting()
        if line.startswith("id: "):
            id_ = line[4:]
        elif line.startswith("data: "):
            yield id_, json.loads(line[6:])
