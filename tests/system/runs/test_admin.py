"""What an administrator sees and sets. Each test has a tenant of its own."""

import json
from urllib.parse import quote

import pytest

from sureloop.testing import Call, Hold, Reply
from tests.gateway.support import problem
from tests.harness.client import Chat, approve, new_id
from tests.harness.waiting import until


@pytest.fixture
def admin(site, model):
    yield Chat(site, "clerk", scope="sureloop:admin refunds:approve", claims={"org_id": new_id()})
    model.verify()


@pytest.fixture
def ada(admin):
    return admin.other_device(user="ada", scope="")


def read(admin, what, **params):
    return admin.request("GET", f"/v1/admin/{what}", params=params).raise_for_status().json()


def pages(admin, what, key, **params):
    page = read(admin, what, limit=1, **params)
    cursor = page["nextCursor"]
    return page[key] + (pages(admin, what, key, **params | {"cursor": cursor}) if cursor else [])


def change(admin, user, **fields):
    return admin.request("PATCH", f"/v1/admin/users/{quote(user, safe='')}", json=fields)


def test_usage_adds_up_by_user_agent_model_and_day(admin, ada, model):
    model.add(Reply("One.", usage=(100, 10)), Reply("Two.", usage=(200, 20)), Reply("Three.", usage=(7, 3)))
    ada.say("One?")
    ada.other_device(agent="backed_up", thread=None).say("Two?")
    admin.other_device(user="bob/1").say("Three?")
    ada.request("POST", f"/v1/threads/{ada.thread}/fork", json={"threadId": "copy"}).raise_for_status()
    ada.request("DELETE", f"/v1/threads/{ada.thread}").raise_for_status()

    def tokens(by, **params):
        return [
            (it[by], it["inputTokens"], it["outputTokens"])
            for it in pages(admin, "usage", "usage", by=by, **params)
        ]

    assert tokens("user") == [("ada", 300, 30), ("bob/1", 7, 3)]
    assert tokens("agent") == [("backed_up", 200, 20), ("clerk", 107, 13)]
    assert ("openai/first", 200, 20) in tokens("model")
    own = ada.request("GET", "/v1/me/usage").json()
    assert own == read(admin, "users/ada")["usage"]
    days = own.pop("days")
    assert own == {"inputTokens": 300, "outputTokens": 30, "cost": None, "knownCost": 0, "quota": None}
    assert sum(day["inputTokens"] for day in days) == 300
    assert sum(read for _, read, _ in tokens("day", since=f"{days[0]['day']}T23:59:59Z")) == 307
    assert tokens("day", until="2020-01-01") == tokens("user", since="2999-01-01") == []
    nothing = ada.request("GET", "/v1/me/usage", params={"until": "2020-01-01"}).json()
    assert (nothing["inputTokens"], nothing["cost"], nothing["days"]) == (0, 0, [])


def test_the_audit_names_who_asked_and_who_approved_and_outlasts_the_thread(admin, ada, model):
    model.add(Call("pay_back", {"amount": 50, "note": "my secret"}), "Paid.")
    ada.resume(approve(ada.say("Refund me.").interrupts[0]))
    model.add(Call("pay_back", {"amount": 500}), "It waits.", "It was denied.")
    pending = json.loads(ada.say("More.").results[0])["pending"]
    admin.request("POST", f"/v1/approvals/{pending['id']}", json={"approved": False}).raise_for_status()
    until(lambda: ada.history()["messages"][-1].get("content") == "It was denied.")
    change(admin, "ada", tokensPerDay=10**9).raise_for_status()

    def audit(**params):
        fields = ("tool", "arguments", "requestedBy", "approvedBy", "deniedBy", "outcome")
        return [tuple(map(call.get, fields)) for call in pages(admin, "audit", "calls", **params)]

    command, denied, paid = audit()
    assert command == (
        "sureloop:users.change",
        {"user": "ada", "tokensPerDay": 10**9},
        admin.user,
        None,
        None,
        "ok",
    )
    assert denied == ("pay_back", {"amount": 500}, "ada", None, admin.user, "denied")
    assert paid == ("pay_back", {"amount": 50, "note": "my secret"}, "ada", "ada", None, "ok")
    assert audit(user="ada") == audit(tool="pay_back", since="2020-01-01") == [denied, paid]
    assert audit(user="ada", tool=command[0]) == audit(since="2999-01-01") == audit(user="\0'") == []

    ada.request("DELETE", f"/v1/threads/{ada.thread}").raise_for_status()
    until(lambda: audit(user="ada") == [denied, ("pay_back", {"amount": 50}, "ada", "ada", None, "ok")])


def test_feedback_is_listed_until_it_is_taken_back(admin, ada, model):
    def rate(message, **feedback):
        path = f"/v1/threads/{ada.thread}/messages/{message}/feedback"
        ada.request("PUT", path, json=feedback).raise_for_status()

    model.add("One.", "Two.")
    first, second = (ada.say("Count.").of("TEXT_MESSAGE_START")[0]["messageId"] for _ in range(2))
    rate(first, rating="up")
    rate(second, rating="down", comment="Too high.")
    down, up = pages(admin, "feedback", "feedback")
    assert down.pop("at") >= up["at"]
    named = {"user": "ada", "threadId": ada.thread, "messageId": second, "agent": "clerk"}
    assert down == named | {"rating": "down", "comment": "Too high."}
    rate(second, rating=None)
    assert pages(admin, "feedback", "feedback") == pages(admin, "feedback", "feedback", rating="up") == [up]
    assert pages(admin, "feedback", "feedback", rating="down") == []


def test_suspending_stops_what_a_user_has_under_way(admin, ada, model):
    model.add(Call("pay_back", {"amount": 500}), "It waits.", Reply("Well", Hold()))
    ada.say("Refund me.")
    running = ada.start("Think.").wait_for_text("Well")
    queued = ada.other_device().start("And then?").wait_for("RUN_STARTED")
    assert change(admin, "ada", suspended=True).json()["suspended"] is True
    assert (running.finish().outcome, queued.finish().outcome) == ("cancelled", "cancelled")
    assert ada.start("Hello?", gateway=1).problem()["code"] == "suspended"
    until(lambda: read(admin, "audit", user="ada")["calls"][0]["outcome"] == "cancelled")
    assert admin.request("GET", "/v1/approvals").json()["approvals"] == []
    assert change(admin, "ada", tokensPerDay=None).json()["suspended"] is True
    assert len(model.requests) == 3

    model.respond = lambda _: "Welcome back."
    change(admin, "ada", suspended=False)
    assert ada.other_device(thread=None).say("Hello?").text == "Welcome back."


def test_a_users_own_quota_ends_their_turn_and_refuses_the_next(admin, ada, model):
    change(admin, "ada", tokensPerDay=100).raise_for_status()
    model.add(*(Reply(Call("customer"), usage=(50, 10)) for _ in range(2)))
    assert ada.say("Who am I?").outcome == "quota_exceeded"
    assert ada.request("GET", "/v1/me/usage").json()["quota"] == {"tokensPerDay": 100, "usedToday": 120}
    refused = ada.other_device().start("Again?")
    assert (refused.problem()["status"], refused.problem()["code"]) == (429, "quota_exceeded")
    assert 0 < int(refused.response.headers["Retry-After"]) <= 86_400

    model.add("You are Ada.")
    change(admin, "ada", tokensPerDay=None)
    assert ada.say("Now?").text == "You are Ada."


@pytest.mark.parametrize("name", ["a/export", "auth0|7", "100%25", "a?b#c d", "小明", "a:b"])
def test_any_sub_can_be_named(admin, name):
    user = admin.other_device(user=name)
    user.request("PUT", "/v1/me", json={"name": "Odd"}).raise_for_status()
    changed = change(admin, name, suspended=True).json()
    assert (changed["id"], changed["name"]) == (name, "Odd")
    assert read(admin, f"users/{quote(name, safe='')}") == changed
    assert problem(user.request("GET", "/v1/me"))[1] == "suspended"


def test_bad_input_changes_nothing(admin):
    for field, value in (
        ("suspended", "yes"),
        ("suspended", None),
        ("tokensPerDay", -1),
        ("tokensPerDay", 2**63),
        ("name", "Ada"),
    ):
        assert problem(change(admin, "ada", **{field: value})) == (422, "invalid_input", field)
    assert problem(change(admin, admin.user, suspended=True)) == (403, "own_account", "suspended")
    for name in ("a%00b", "%ff", "a" * 256, "sureloop:acme:ada"):
        assert problem(admin.request("GET", f"/v1/admin/users/{name}"))[:2] == (404, "user_not_found")
    for path in (
        "audit?since=soon",
        "audit?cursor=x",
        "usage?by=tenant",
        "usage?until=0001-01-01T00:00%2B09",
        "feedback?rating=5",
    ):
        assert problem(admin.request("GET", f"/v1/admin/{path}"))[0] == 422
    assert read(admin, "audit")["calls"] == []


def test_the_status_says_who_is_an_administrator(admin):
    for scope, is_admin in (("sureloop:admin", True), ("*", False)):
        status = admin.other_device(scope=scope).request("GET", "/v1/status").json()
        assert (status["admin"], status["staff"], status["tokens"]) == (is_admin, False, True)
