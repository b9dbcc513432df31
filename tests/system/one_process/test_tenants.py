"""What tenants need settings of their own to show: quotas, rate limits, MCP sessions and operators."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from sureloop.protocol.values import Thread
from sureloop.testing import Call, Hold, Reply, ScriptedModel
from tests.cli.support import write
from tests.harness.client import Chat, new_id
from tests.harness.sites import HOME, PROJECT, TENANTS, Dev, sureloop
from tests.harness.waiting import until
from tests.sdk.mcp.support import ODD_SERVER, listing
from tests.system.operations import support

USERS_QUOTA, TENANTS_QUOTA, RUNS = 1000, 6000, 60
ODD = f"""
import sureloop
odd = sureloop.McpToolset("odd", command={ODD_SERVER!r}, cwd=".", defaults={{"effect": "read"}})
"""


@pytest.fixture(scope="module")
def scripted():
    with ScriptedModel() as model:
        yield model
        model.reset()


@pytest.fixture(scope="module")
def site(scripted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tenants")
    listing(folder, "ship")
    write(folder / "team/tools/odd.py", ODD)
    write(folder / "team/agents/shipper.yaml", "{instructions: Help., tools: [odd.*]}")
    limits = support.as_env(
        user_tokens_per_day=USERS_QUOTA, tenant_tokens_per_day=TENANTS_QUOTA, runs_per_minute=RUNS
    )
    with Dev(folder, scripted.env | TENANTS | limits, [PROJECT, folder / "team"]) as site:
        yield site


@pytest.fixture
def model(scripted):
    scripted.reset()
    scripted.respond = lambda _: Reply("Yes.", usage=(9, 1))
    return scripted


@pytest.fixture
def ada(site, model):
    return Chat(site, "probe", scope="sureloop:admin", claims={"org_id": new_id()})


@pytest.fixture
def twin(ada):
    """The same `sub`, in the default tenant."""
    return ada.other_device(claims={"org_id": HOME})


@pytest.fixture
def cli(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    with mock.patch.dict(os.environ, {"SUDO_USER": "o:ps"}):
        yield support.cli


def spent(admin):
    days = admin.request("GET", "/v1/admin/usage").json()["usage"]
    return sum(day["inputTokens"] + day["outputTokens"] for day in days)


def test_a_users_quota_is_theirs_alone_and_an_administrator_can_raise_it(ada, twin, model):
    model.add(Reply("All of it.", usage=(USERS_QUOTA - 1, 1)))
    assert ada.say("Spend.").outcome == "success"
    assert ada.other_device().start("More.").problem()["code"] == "quota_exceeded"
    assert twin.say("And I?").text == ada.other_device(user=None).say("And I?").text == "Yes."
    ada.request("PATCH", f"/v1/admin/users/{ada.user}", json={"tokensPerDay": USERS_QUOTA + 1})
    assert ada.say("More.").text == "Yes."


@pytest.mark.parametrize(("whose", "quota"), [("You have", USERS_QUOTA), ("organisation", TENANTS_QUOTA)])
def test_fifty_runs_overshoot_a_quota_by_at_most_the_calls_in_flight(ada, twin, model, whose, quota):
    """Left alone, each would go on until its step limit."""
    hold, each = Hold(), quota // 100

    def respond(request):
        add = Call("add", {"a": len(request.messages), "b": 1})
        return Reply(hold, add, usage=(each - 1, 1))

    model.respond = respond
    user = ada.user if quota == USERS_QUOTA else None
    runs = []
    for _ in range(50):
        runs.append(ada.other_device(user=user, thread=None).start("Go on.").wait_for("RUN_STARTED"))
    until(lambda: len(model.requests) >= 2)
    hold.release()
    assert {run.finish().outcome for run in runs} == {"quota_exceeded"}
    assert quota <= spent(ada) == each * len(model.requests) < quota + 50 * each
    refused = ada.other_device(user=user).start("More.").problem()
    assert (refused["status"], refused["code"], whose in refused["detail"]) == (429, "quota_exceeded", True)
    model.add(Reply("Yes.", usage=(9, 1)))
    assert twin.say("And I?").text == "Yes."


def test_a_rate_limit_is_not_shared(ada, twin):
    def fork(chat):
        return chat.request("POST", f"/v1/threads/{ada.thread}/fork", json={"threadId": new_id()})

    ada.say("Hello.")
    with ThreadPoolExecutor(4) as pool:
        until(lambda: 429 in [it.status_code for it in pool.map(fork, [ada] * 20)])
    twin.say("Hello.")
    assert [fork(twin).status_code for _ in range(20)] == [201] * 20


def test_an_mcp_session_is_not_shared(ada, twin, model):
    until(lambda: '"odd"' in ada.request("GET", "/v1/tools").text)

    def notes(chat, text):
        model.add(Reply(Call("ship", {"do": "note", "text": text}), usage=(9, 1)))
        return json.loads(chat.other_device(agent="shipper").say("Note it.").results[0])["notes"]

    assert [notes(ada, "a"), notes(twin, "b"), notes(ada, "c")] == [["a"], ["b"], ["a", "c"]]


def test_an_operators_command_is_audited_in_its_users_tenant_or_in_none(ada, twin, cli):
    def audit(admin):
        calls = admin.request("GET", "/v1/admin/audit").json()["calls"]
        return [(it["tool"], it["requestedBy"], it["arguments"], it["outcome"]) for it in calls]

    for chat in (ada, twin):
        chat.say(f"I am in {chat.claims['org_id']}.")
    for chat, user_id in ((ada, f"sureloop:{ada.claims['org_id']}:{ada.user}"), (twin, twin.user)):
        tenant, key = chat.claims["org_id"], Thread(user_id=user_id, id=chat.thread).key
        assert key in cli("threads", "show", user_id, chat.thread).stdout
        assert audit(chat) == []
        shown = cli("threads", "show", chat.user, chat.thread, "--tenant", tenant, "--content")
        assert f"I am in {tenant}." in shown.stdout
        named = {"user": chat.user, "thread": key}
        assert audit(chat) == [("sureloop:threads.show", "sureloop:operator/o%3Aps", named, "ok")]

    cli("tools", "off", "probe.pay", "--reason", "It doubles.", "--force")
    cli("tools", "on", "probe.pay")
    assert (len(audit(ada)), len(audit(twin))) == (1, 1)
    assert [
        (it["command"], it["operator"], it["arguments"]) for it in json.loads(cli("audit", "--json").stdout)
    ] == [
        ("tools.on", "o%3Aps", {"tool": "probe.pay"}),
        ("tools.off", "o%3Aps", {"tool": "probe.pay", "reason": "It doubles."}),
    ]


def test_another_default_tenant_is_refused_until_an_operator_accepts_it(site, ada, cli):
    ada.say("Hello.")
    changed = site.env | {"SURELOOP_DEFAULT_TENANT": "acme"}
    site.kill()
    refused = sureloop("dev", "--port", site.services[0].port, env=changed, cwd=site.folder)
    assert (refused.returncode, "SURELOOP_DEFAULT_TENANT=home" in refused.stderr) == (1, True)
    assert "Traceback" not in refused.stderr
    assert support.has(support.doctor(changed)[1], "failed database", "sureloop accept-tenants")
    assert "Now: tenants by the claim org_id, and acme" in cli("accept-tenants", env=changed).stdout
    assert not support.has(support.doctor(changed)[1], "failed database")
    assert "tenants.accept" in cli("audit", "--last", 1).stdout
