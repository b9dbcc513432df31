"""Webhooks from a running `dev`, as the standard's own library reads them."""

import json
import threading
from datetime import datetime

import pytest

from sureloop.testing import Call, ScriptedModel
from tests.harness.client import Chat
from tests.harness.sites import HOME, TENANTS, Dev
from tests.harness.stores import files_holding
from tests.harness.waiting import until
from tests.harness.webhooks import Receiver


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    with (
        ScriptedModel() as model,
        Receiver() as receiver,
        Dev(tmp_path_factory.mktemp("webhooks"), model.env | receiver.env | TENANTS) as site,
    ):
        yield site, model, receiver


def test_each_type_names_its_user_and_holds_no_content(parts):
    site, model, receiver = parts
    chat = Chat(site, "clerk", scope="*", claims={"org_id": "acme"})
    boss = chat.other_device(user="boss")
    model.add(Call("pay_back", {"amount": 500, "note": "PRIVATE"}), "PRIVATE", "Paid.")
    run = chat.say("PRIVATE")
    approval = json.loads(run.results[0])["pending"]["id"]
    boss.request("POST", f"/v1/approvals/{approval}", json={"approved": True}).raise_for_status()
    chat.wait_for_answer("Paid.")
    chat.request("DELETE", "/v1/me").raise_for_status()

    user = {"sub": chat.user, "tenant": "acme"}
    assert until(lambda: receiver.about(chat.user, "user.erased")) == [user]
    thread = user | {"threadId": chat.thread}
    first, second = receiver.about(chat.user, "run.ended")
    ending = {"agent": "clerk", "origin": "user", "status": "completed", "code": None}
    assert (first, second["origin"]) == (thread | ending | {"runId": run.body["runId"]}, "approval")
    [asked], [decided] = (receiver.about(chat.user, f"approval.{it}") for it in ("requested", "decided"))
    assert datetime.fromisoformat(asked.pop("expiresAt"))
    assert asked == thread | {"approvalId": approval, "tool": "pay_back", "approver": asked["approver"]}
    assert decided == asked | {"status": "approved", "decidedBy": "boss"}
    assert receiver.about(chat.user, "thread.deleted") == [thread]
    assert "PRIVATE" not in repr(receiver.tries)
    data = site.folder / ".sureloop"
    assert files_holding("boss", data.rglob("*"))
    until(lambda: not files_holding(chat.user, data.rglob("*")), what="their name to be gone")


def test_a_receiver_that_hangs_delays_no_run_and_a_restart_loses_nothing(parts):
    site, model, receiver = parts
    chat, is_back = Chat(site, "probe"), threading.Event()
    receiver.tries.clear()
    receiver.answer = lambda event: (204, {}) if is_back.is_set() else (is_back.wait(60) and 503, {})
    model.add("One.", "Two.")
    runs = [chat.say("Hi.")]
    until(lambda: receiver.tries)
    runs.append(chat.say("Again."))
    site.services[0].stop()
    is_back.set()
    site.start()
    until(lambda: len(receiver.about(chat.user, "run.ended")) == 2)
    ended = receiver.about(chat.user, "run.ended")
    assert [(it["runId"], it["tenant"]) for it in ended] == [(run.body["runId"], HOME) for run in runs]
    assert receiver.tries[0] in receiver.taken
