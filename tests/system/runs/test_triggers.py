"""Runs that another system's events open."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from sureloop.testing import Call
from sureloop_platform.thread.state import MAX_TRIGGERED
from tests.harness.client import Chat, new_id
from tests.harness.ports import create_topic, produce
from tests.harness.sites import HOME, HTTP
from tests.harness.waiting import until
from tests.harness.webhooks import signed


@pytest.fixture
def chat(open_chat):
    return open_chat("packer")


def order(chat, **changes):
    return {"customer": chat.user, "org": HOME, "order": chat.thread} | changes


def post(site, request, name="new-order", gateway=0):
    return HTTP.post(f"{site.gateways[gateway % len(site.gateways)].url}/v1/triggers/{name}", **request)


def threads(chat):
    return [it["id"] for it in chat.request("GET", "/v1/threads").json()["threads"]]


def test_an_event_opens_one_run_whatever_its_repeats_name(site, chat, model):
    model.add("Checked.")
    id_ = new_id()
    first = post(site, signed(order(chat, note="茶"), id_))
    assert (first.status_code, first.json()["threadId"]) == (202, chat.thread)
    history = chat.wait_for_answer("Checked.")
    assert [it["metadata"]["origin"] for it in history["messages"]] == ["trigger"] * 2
    assert '"note":"茶"' in model.requests[0].messages[-1]["content"]
    for changes in ({}, {"order": "another"}, {"customer": new_id()}):
        repeat = post(site, signed(order(chat, **changes), id_), gateway=1)
        assert (repeat.status_code, repeat.json()) == (202, first.json())
    assert threads(chat) == [chat.thread]
    chat.request("DELETE", f"/v1/threads/{chat.thread}").raise_for_status()
    until(lambda: threads(chat) == [], what="it to be deleted")
    assert post(site, signed(order(chat), id_)).json() == first.json()
    assert threads(chat) == []


def test_repeats_that_race_for_different_threads_open_one(site, model):
    model.add("Checked.")
    chat, id_ = Chat(site, "packer"), new_id()
    with ThreadPoolExecutor(6) as pool:
        sent = pool.map(lambda n: post(site, signed(order(chat, order=n), id_), gateway=n), range(6))
        [thread] = {it.raise_for_status().json()["threadId"] for it in sent}
    chat.other_device(thread=thread).wait_for_answer("Checked.")
    assert threads(chat) == [thread]


def test_the_payloads_tenant_gets_the_run(site, model):
    model.add("Checked.")
    chat = Chat(site, "packer", claims={"org_id": "abroad"})
    post(site, signed(order(chat, org="abroad"))).raise_for_status()
    chat.wait_for_answer("Checked.")
    assert threads(chat.other_device(claims={})) == []


def test_a_suspended_user_gets_no_run(site):
    chat = Chat(site, "packer")
    admin = chat.other_device(user=None, scope="sureloop:admin")
    admin.request("PATCH", f"/v1/admin/users/{chat.user}", json={"suspended": True}).raise_for_status()
    refused = post(site, signed(order(chat)))
    assert (refused.status_code, refused.json()["code"]) == (403, "suspended")


@pytest.mark.thorough
def test_a_full_thread_behind_a_question_says_so(site, model):
    chat = Chat(site, "secretary")
    model.add(Call("ask_user", {"question": "Which?"}))
    assert chat.say("Hi.").outcome == "interrupt"
    with ThreadPoolExecutor(4) as pool:
        queued = pool.map(lambda _: post(site, signed(order(chat))).status_code, range(MAX_TRIGGERED))
        assert set(queued) == {202}
    refused = post(site, signed(order(chat)))
    assert (refused.status_code, "behind a question" in refused.json()["detail"]) == (429, True)
    chat.request("DELETE", f"/v1/threads/{chat.thread}").raise_for_status()


def test_what_is_refused_says_why_and_opens_nothing(site):
    chat = Chat(site, "packer")
    good = signed(order(chat))
    refused = [
        ({"content": b"{"}, 401, "invalid_signature"),
        (good | {"content": good["content"] + b" "}, 401, "invalid_signature"),
        (signed(order(chat), secret="whsec_" + "ab12" * 8), 401, "invalid_signature"),
        (signed(order(chat), at=datetime.now(UTC) - timedelta(hours=1)), 401, "invalid_signature"),
        (signed(b"{"), 400, "malformed_json"),
        (signed(order(chat, note="a" * 70_000)), 413, "body_too_large"),
        (signed(order(chat, org=None)), 422, "invalid_input"),
    ]
    answers = [post(site, request) for request, *_ in refused]
    assert [(it.status_code, it.json()["code"]) for it in answers] == [it[1:] for it in refused]
    assert post(site, good, "no-such").json()["code"] == "trigger_not_found"
    assert threads(chat) == []
    assert post(site, good, "returned").json()["code"] == "trigger_not_found"


def test_a_topics_records_open_runs_in_their_order_past_one_that_cannot_be_read(site, model):
    if not (servers := site.env.get("SURELOOP_KAFKA_SERVERS")):
        assert "shop.returns is not being read: there is no Kafka" in site.loops[0].log.read_text()
        return
    chat = Chat(site, "packer")
    model.add("First.", "Second.")
    asyncio.run(create_topic(servers, "shop.returns"))
    asyncio.run(produce(servers, "shop.returns", "junk", *(json.dumps(order(chat, n=n)) for n in (1, 2))))
    chat.wait_for_answer("Second.")
    assert ['"n":1' in it.messages[-1]["content"] for it in model.requests] == [True, False]
    said = "The trigger returned refused shop.returns/0/0@"
    until(lambda: any(said in loop.log.read_text() for loop in site.loops), what="a dead letter")
