"""Every route in the OpenAPI document, asked from another tenant, and then from the right one.

A new route is walked unasked. If it has a parameter or a body that is new too, add that to `Tenant`.
"""

import io
import itertools
import json
import re
import zipfile
from dataclasses import dataclass
from urllib.parse import quote

import pytest

from sureloop.testing import Call, Reply
from tests.harness.client import Chat, approve, new_id
from tests.harness.sites import HOME, HTTP, token
from tests.harness.waiting import until

EVERYTHING = "* sureloop:admin sureloop:staff sureloop:eval"
ONCE = {"idempotency-key": "once"}
# These read and change nothing that a user has stored.
NOBODYS = {
    *("GET /healthz", "GET /readyz", "GET /.well-known/jwks.json", "GET /v1/status"),
    *("GET /v1/agents", "GET /v1/tools", "POST /v1/files", "POST /v1/transcriptions"),
    # It takes no token, and so has no tenant. Its address is the credential.
    "POST /v1/callbacks/{address}",
    # Likewise its signature. The payload names the tenant, which test_triggers.py covers.
    "POST /v1/triggers/{name}",
}


@dataclass(frozen=True)
class Asked:
    method: str
    path: str
    params: dict
    headers: dict
    json: object

    def by(self, chat):
        """The status, and all that the answer says."""
        bearer = {"Authorization": f"Bearer {token(chat.user, chat.scope, **chat.claims)}"}
        options = {"params": self.params, "headers": self.headers | bearer, "json": self.json}
        with HTTP.stream(self.method, chat.site.gateways[0].url + self.path, **options) as response:
            if self.path == "/v1/me/events":
                caught_up = itertools.takewhile(lambda line: line != ": keep-alive", response.iter_lines())
                return response.status_code, "\n".join(caught_up)
            body = response.read()
        if zipfile.is_zipfile(io.BytesIO(body)):
            archive = zipfile.ZipFile(io.BytesIO(body))
            body = b"\n".join(name.encode() + archive.read(name) for name in archive.namelist())
        return response.status_code, body.decode(errors="replace")


class Tenant:
    """A user who has some of everything, with a secret word in each, and their administrator."""

    def __init__(self, site, model, name):
        self.user = user = Chat(site, "clerk", scope=EVERYTHING, claims={"org_id": name})
        self.boss = user.other_device(user=None)
        self.secret = secret = f"secret{new_id()}"
        # The default tenant outlasts a test, so its usage must be told from the others'.
        self.vast_usage = re.compile(rf'"{"input" if name == HOME else "output"}Tokens":\d{{9}}')
        model.respond = lambda request: Reply(json.dumps(request.messages), usage=(1, 1))

        user.request("PUT", "/v1/me", json={"name": secret}).raise_for_status()
        booking = user.other_device(agent="assistant", thread=None)
        event = {"title": secret, "start_at": "tomorrow at 3pm"}
        model.add(
            Call("create_calendar_event", event),
            Reply("Booked.", usage=(10**8, 1)[:: 1 if name == HOME else -1]),
        )
        [booked] = booking.resume(approve(booking.say("Book.").interrupts[0])).of("TOOL_CALL_RESULT")
        self.event = json.loads(booked["content"])["data"]["id"]

        model.add(Call("remember", {"text": secret}), "Noted.")
        user.other_device(agent="friend", thread=None).say("Note it.")
        self.note = user.request("GET", "/v1/me/memories").json()["memories"][0]["id"]
        model.add(Call("hand_to_staff", {"reason": secret}))
        user.other_device(agent="lead", thread=None).say(secret)
        self.handover = user.request("GET", "/v1/staff/threads").json()["threads"][-1]["id"]
        later = {"agent": "clerk", "message": secret, "cron": "0 0 29 2 *"}
        self.schedule = user.request("POST", "/v1/schedules", json=later, headers=ONCE).json()["id"]
        self.file = user.request("POST", "/v1/files", files={"file": ("a.txt", secret)}).json()["id"]
        model.add(Call("pay_back", {"amount": 500, "note": secret}), secret, Call("pay_back", {"amount": 5}))
        refund = user.say(f"Refund {secret}.")
        self.approval = json.loads(refund.results[0])["pending"]["id"]
        self.message = refund.of("TEXT_MESSAGE_START")[-1]["messageId"]
        path = f"/v1/threads/{user.thread}/messages/{self.message}/feedback"
        user.request("PUT", path, json={"rating": "up", "comment": secret}).raise_for_status()
        waiting = user.say("And a little more.")
        assert waiting.outcome == "interrupt"
        self.runs = [run.body["runId"] for run in (refund, waiting)]

    @property
    def parameters(self):
        """The values to try for each. An optional one is also tried left out."""
        tenant, sub = self.user.claims["org_id"], self.user.user
        names = [sub, f"sureloop:{tenant}:{sub}", f"sureloop::{sub}"]
        return {
            "thread_id": [self.user.thread],
            "message_id": [self.message],
            "run_id": self.runs,
            "runId": self.runs,
            "file_id": [self.file],
            "page": ["1"],
            "schedule_id": [self.schedule],
            "handover_id": [self.handover],
            "memory_id": [self.note],
            "idempotency-key": [*ONCE.values()],
            "approval_id": [self.approval],
            "sub": names,
            "user": names,
            "agent": ["clerk"],
            "toolset": ["calendar"],
            "tool": ["get_calendar_event", "pay_back"],
            "q": ["refund"],
            "status": [],
            "archived": [],
            "rating": [],
            "by": [],
            "limit": [200],
            "since": ["2020-01-01"],
            "until": ["2999-01-01"],
            "cursor": [],
            "last-event-id": ["1"],
            # A signed link is for whoever holds it.
            "expires": [2**32],
            "signature": ["forged"],
        }

    @property
    def bodies(self):
        said = {"id": new_id(), "role": "user", "content": "What do you know?"}
        run = {"threadId": self.user.thread, "runId": new_id(), "messages": [said]}
        ask = {"name": "ask", "arguments": {"message": "What do you know?", "thread_id": self.user.thread}}
        return {
            "POST /v1/agents/{agent}/mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": ask},
            "POST /v1/agents/{agent}/run": run,
            "POST /runs/{thread_id}/run": run,
            "PATCH /v1/threads/{thread_id}": {"archived": True},
            "PUT /v1/threads/{thread_id}/messages/{message_id}/feedback": {"rating": "down"},
            "POST /v1/threads/{thread_id}/fork": {"threadId": new_id()},
            "POST /v1/approvals/{approval_id}": {"approved": False},
            "POST /v1/tools/{toolset}/{tool}": {"event_id": self.event},
            "POST /v1/schedules": {"agent": "clerk", "message": "Hello.", "cron": "0 0 29 2 *"},
            "PATCH /v1/schedules/{schedule_id}": {"paused": True},
            "POST /v1/staff/threads/{handover_id}/messages": {"text": "Hello."},
            "PUT /v1/me": {"locale": "fr"},
            "PATCH /v1/admin/users/{sub}": {"tokensPerDay": 10**12},
        }

    def requests(self, route, operation):
        method, form = route.split()
        choices = {"path": {}, "query": {}, "header": {}}
        for it in operation.get("parameters", ()):
            assert it["name"] in self.parameters, f"{route}: give a value for {it['name']}"
            listed = [
                value for kind in it["schema"].get("anyOf", [it["schema"]]) for value in kind.get("enum", ())
            ]
            choices[it["in"]][it["name"]] = [*self.parameters[it["name"]], *listed]
        assert "requestBody" not in operation or route in self.bodies, f"{route}: give a body"
        options = [({}, {})]
        options += [({name: it}, {}) for name, values in choices["query"].items() for it in values]
        options += [({}, {name: it}) for name, values in choices["header"].items() for it in values]
        for values in itertools.product(*choices["path"].values()):
            path = form.format(
                **{name: quote(it, safe="") for name, it in zip(choices["path"], values, strict=True)}
            )
            yield from (Asked(method, path, *option, self.bodies.get(route)) for option in options)

    def callers(self, route):
        """An erasure takes seconds, so a deletion is asked only by the one whom it is for."""
        if not route.startswith("DELETE"):
            return self.boss, self.user
        return [self.boss if "/v1/admin/" in route else self.user]

    def shows_in(self, answer, asked):
        """An id that was in the request may come back."""
        marks = (self.secret, self.user.thread, self.message, self.file, self.approval, self.schedule)
        return any(it in answer and it not in repr(asked) for it in marks) or self.vast_usage.search(answer)

    def stored(self):
        """Any entry in a thread's log changes its summary."""
        paths = (
            f"/v1/threads/{self.user.thread}",
            f"/v1/files/{self.file}",
            f"/v1/files/{self.file}/pages/1",
            f"/v1/schedules/{self.schedule}",
            "/v1/me/memories",
            "/v1/staff/threads",
            f"/v1/admin/users/{self.user.user}",
        )
        return [self.user.request("GET", path).text for path in paths]


@pytest.fixture
def routes(site):
    """Reads first and deletions last, so that an outsider has made nothing of their own to read."""
    paths = HTTP.get(f"{site.gateways[0].url}/openapi.json").json()["paths"]
    found = {f"{method.upper()} {path}": it for path in paths for method, it in paths[path].items()}
    assert found.keys() > NOBODYS
    order = sorted(found.keys() - NOBODYS, key=lambda it: (it[:3] != "GET", it[:3] == "DEL", it))
    return {route: found[route] for route in order}


@pytest.mark.parametrize("default", ["owner", "outsider"])
def test_another_tenant_sees_and_changes_nothing(site, model, routes, default):
    own, other = (HOME, new_id()) if default == "owner" else (new_id(), HOME)
    tenant = Tenant(site, model, own)
    before = tenant.stored()
    for route, operation in routes.items():
        outsiders = [chat.other_device(claims={"org_id": other}) for chat in tenant.callers(route)]
        for asked, outsider in itertools.product(tenant.requests(route, operation), outsiders):
            status, answer = asked.by(outsider)
            assert not tenant.shows_in(answer, asked), (asked, answer)
            # Or a token that was refused would pass for one that was kept out.
            assert status < 500, (asked, answer)
            assert not re.search('invalid_token|suspended\\b[^"]|forbidden|rate_limited', answer), (
                asked,
                answer,
            )
    assert tenant.stored() == before
    # It follows, in the thread's partition, anything that the outsiders might have sent there.
    model.add("Paid.")
    assert tenant.user.resume(approve(tenant.user.history()["interrupts"][0])).results == ["Paid back 5."]


def test_the_same_requests_reach_the_data_in_its_own_tenant(site, model, routes):
    if len(site.services) > 1:
        pytest.skip("It tests the requests, which are the same on a cluster.")

    def reaches(tenant, route, operation):
        before = tenant.stored()
        for asked, chat in itertools.product(tenant.requests(route, operation), tenant.callers(route)):
            status, answer = asked.by(chat)
            if status == 202:
                until(lambda: tenant.stored() != before, what=route)
            if status < 300 and (tenant.shows_in(answer, asked) or tenant.stored() != before):
                return True
        return False

    tenant = Tenant(site, model, new_id())
    for route, operation in routes.items():
        # An earlier request may have used up what this one is to reach.
        if not reaches(tenant, route, operation):
            tenant = Tenant(site, model, new_id())
            assert reaches(tenant, route, operation), f"{route}: give it something to reach, or see NOBODYS"


def test_saved_tables_are_not_shared(open_chat, model):
    ada = open_chat("tables")
    model.add(Call("save_table", {"name": "wages", "columns": ["pay"], "rows": [[7]]}), "Saved.")
    ada.say("Save it.")
    for tenant, has_it in ((HOME, True), (new_id(), False)):
        model.add(Call("list_tables"), "Listed.")
        [listed] = ada.other_device(thread=None, claims={"org_id": tenant}).say("List them.").results
        assert ("wages" in listed) == has_it
