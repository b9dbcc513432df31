"""What a trigger makes of a payload, and what it needs in order to start."""

import base64
import json

import pytest

from sureloop.runtime.errors import SetupError
from sureloop_platform.agents.files import load_agents
from sureloop_platform.agents.spec import Agent, Trigger
from sureloop_platform.settings import Settings
from sureloop_platform.triggers.causes import Refusal, cause_of
from sureloop_platform.triggers.setup import require_triggers
from sureloop_platform.users.tenancy import Tenancy
from tests.harness.webhooks import SECRET

KEYS = {"name": "order", "secret_env": "ORDERS_SECRET", "user": "user", "message": "Look."}
TENANTS = Tenancy("org_id", "home")


def cause(payload=None, delivery="1", tenancy=TENANTS, **keys):
    usual = {"user": "ann", "org": "home", "order": 17}
    body = payload if isinstance(payload, bytes) else json.dumps(usual | (payload or {})).encode()
    return cause_of("agent", Trigger(**KEYS | {"tenant": "org"} | keys), body, delivery, tenancy)


def test_a_run_follows_from_the_trigger_and_the_events_id_alone():
    assert cause().run_id == cause().thread.id == cause({"user": "bob", "org": "acme"}).run_id
    assert len({cause().run_id, cause(delivery="2").run_id, cause(name="other").run_id}) == 3


def test_an_id_in_the_payload_counts_within_its_tenant():
    first = cause(id="order").run_id
    assert first == cause({"order": "17"}, delivery="2", id="order").run_id
    assert first != cause({"org": "acme"}, id="order").run_id


def test_a_user_has_the_id_that_their_token_would_give():
    found = cause(), cause({"org": "acme"}), cause({"org": "acme"}, tenancy=Tenancy())
    assert [(it.thread.user_id, it.tenant) for it in found] == [
        ("ann", "home"),
        ("sureloop:acme:ann", "acme"),
        ("ann", None),
    ]


@pytest.mark.parametrize(
    ("payload", "keys", "field"),
    [
        *(
            ({"user": it}, {}, "user")
            for it in (None, "", True, 1.5, ["a"], "sureloop:acme:a", "a\0", "a" * 256)
        ),
        *(({"order": it}, {"thread": "order"}, "thread") for it in ("erasure/", "..", "\ud800", "a" * 201)),
        ({"org": "sureloop:"}, {}, "tenant"),
        ({}, {"tenant": None}, "tenant"),
        ({}, {"id": "missing"}, "id"),
        ({}, {"user": "length(order)"}, "user"),
        ({}, {"user": "user > order"}, "user"),
        (b"[]", {}, "tenant"),
        *((it, {}, None) for it in (b"", b"\xff", b"NaN", b"[" * 5000, b" " * 70_000)),
    ],
    ids=lambda it: repr(it)[:30],
)
def test_a_bad_payload_is_refused_with_its_key(payload, keys, field):
    with pytest.raises(Refusal) as refused:
        cause(payload, **keys)
    assert (refused.value.field, refused.value.passes) == (field, False)


@pytest.mark.parametrize(
    ("agents", "said"),
    [
        ([{"triggers": [KEYS]}] * 2, "has a trigger called order already"),
        ([{"triggers": [KEYS, KEYS]}], "has a trigger called order already"),
        ([{"triggers": [KEYS | {"topic": "orders"}]}], "either `secret_env`"),
        ([{"triggers": [KEYS | {"thread": "a b"}]}], "not a JMESPath"),
        ([{"triggers": [KEYS | {"scopes": "sureloop:admin"}]}], "begins with sureloop:"),
        ([{"triggers": [KEYS | {"scope": "a"}]}], "Did you mean `scopes`"),
        ([{"triggers": [KEYS], "scopes": ["staff"]}], "add staff to the `scopes`"),
    ],
)
def test_a_bad_trigger_is_refused_at_load(tmp_path, agents, said):
    (tmp_path / "agents").mkdir()
    for number, agent in enumerate(agents):
        (tmp_path / f"agents/{number}.yaml").write_text(json.dumps({"instructions": "Help."} | agent))
    with pytest.raises(SetupError, match=said):
        load_agents([tmp_path])


@pytest.mark.parametrize(
    ("secret", "settings", "said"),
    [
        (" ", {}, "is not set"),
        ("a long sentence, which is not base64", {}, "not whsec_|fewer than"),
        ("whsec_" + "ab-_" * 10, {}, "not whsec_"),
        (f"{SECRET} whsec_c2hvcnQ=", {}, "fewer than 24 bytes"),
        ("whsec_" + "A" * 44, {}, "easy to guess"),
        ("whsec_" + base64.b64encode(b"please change me before production").decode(), {}, "placeholder"),
        (SECRET, {"jwt_secret": SECRET}, "the platform's own"),
    ],
)
def test_a_weak_secret_stops_start_up_in_either_direction(monkeypatch, secret, settings, said):
    monkeypatch.setenv("ORDERS_SECRET", secret)
    with pytest.raises(SetupError, match=f"ORDERS_SECRET .*({said})"):
        require_triggers({"a": Agent(instructions="Help.", triggers=[KEYS])}, Settings(**settings))
    [unsafe] = Settings(webhook_url="http://127.0.0.1", webhook_secret=secret, **settings).unsafe()
    assert unsafe.what.startswith("SURELOOP_WEBHOOK_SECRET")


def test_where_there_are_tenants_a_trigger_must_name_one(monkeypatch):
    monkeypatch.setenv("ORDERS_SECRET", SECRET)
    agents = {"a": Agent(instructions="Help.", triggers=[KEYS])}
    require_triggers(agents, Settings())
    with pytest.raises(SetupError, match="needs `tenant`"):
        require_triggers(agents, Settings(jwt_tenant_claim="org_id"))
