"""A call that someone else approves. The rules are tested in the core; this is their wiring."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from sureloop.testing import Call
from tests.harness.client import Chat, new_id
from tests.harness.waiting import until

APPROVE = {"approved": True}


@pytest.fixture
def manager(site):
    return Chat(site, "clerk", scope="refunds:approve")


@pytest.fixture
def customer(open_chat):
    return open_chat("clerk", scope="refunds:approve")


def ask_for(customer, model, amount=500):
    model.add(Call("pay_back", {"amount": amount}), "It is waiting for a manager.")
    run = customer.say("Refund me.")
    assert (run.outcome, run.text) == ("success", "It is waiting for a manager.")
    return json.loads(run.results[0])["pending"]


def decide(user, pending, verdict=APPROVE, **options):
    return user.request("POST", f"/v1/approvals/{pending['id']}", json=verdict, **options)


def inbox(user, requester, status="waiting"):
    page = user.request("GET", "/v1/approvals", params={"status": status}).raise_for_status().json()
    return [it for it in page["approvals"] if it["requestedBy"] == requester.user]


def told(customer):
    """The history, once the platform's own run has ended."""

    def history():
        page = customer.history()
        return page["status"] != "running" and "origin" in page["messages"][-1]["metadata"] and page

    return until(history, 90, "the platform's run")


def test_a_manager_approves_and_the_customer_hears_of_it(customer, manager, model, site):
    pending = ask_for(customer, model)
    assert (pending["on"], pending["message"]) == ("approval", "Refund 500?")
    assert [it["id"] for it in customer.history()["pending"]] == [pending["id"]]
    model.add("Yes, I am free.")
    assert customer.say("Are you free?").text == "Yes, I am free."

    [listed] = inbox(manager, customer)
    assert listed["id"] == pending["id"]
    assert (listed["tool"], listed["arguments"], listed["threadId"]) == ("pay_back", {"amount": 500}, None)
    assert listed["card"]["data"] == {"amount": 500}
    assert inbox(customer, customer) == []
    assert decide(customer, pending).json()["code"] == "own_request"
    assert decide(manager.other_device(scope="other"), pending).status_code == 404
    assert decide(manager.other_device(claims={"org_id": "abroad"}), pending).status_code == 404
    assert decide(manager, pending, {"approved": True, "editArgs": {}}).status_code == 422
    assert site.effects(customer.user) == []

    model.add("Your refund has been paid.")
    decided = decide(manager, pending).raise_for_status().json()
    assert (decided["status"], decided["decidedBy"]) == ("approved", manager.user)
    history = told(customer)
    assert site.effects(customer.user) == [f"pay_back 500 approved by {manager.user}"]
    assert "Paid back 500." in model.requests[-1].messages[-1]["content"]
    assert history["pending"] == []
    assert history["messages"][-1]["content"] == "Your refund has been paid."
    assert history["messages"][-1]["metadata"]["origin"] == "approval"
    [result] = (message for message in history["messages"] if message["role"] == "tool")
    assert result["metadata"]["settled"] == {"outcome": "ok", "content": "Paid back 500."}
    assert [it["status"] for it in inbox(manager, customer, "decided")] == ["approved"]
    assert decide(manager, pending).json()["code"] == "already_decided"
    assert ("approver", "approved") in customer.guards()

    model.add("You are welcome.")
    customer.say("Thanks.")
    customer.assert_in_step()


def test_the_first_of_many_decisions_wins(customer, manager, model, site):
    pending = ask_for(customer, model)
    model.add("It is decided.")
    managers = [manager.other_device(user=new_id()) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda n: decide(managers[n], pending, {"approved": n % 4 < 2}, gateway=n), range(8))
        )
    assert sorted(answer.status_code for answer in answers) == [200, *[409] * 7]
    [won] = (answer.json() for answer in answers if answer.status_code == 200)
    told(customer)
    ran = [f"pay_back 500 approved by {won['decidedBy']}"] if won["status"] == "approved" else []
    assert site.effects(customer.user) == ran


def test_an_edit_meets_the_approval_function_again(customer, manager, model, site):
    pending = ask_for(customer, model)
    for amount, cause in ((20_000, "exceed 10,000"), (5000, "refunds:large"), ("much", "amount")):
        refused = decide(manager, pending, {"approved": True, "editedArgs": {"amount": amount}})
        assert (refused.status_code, cause in refused.json()["detail"]) == (422, True), refused.text
        assert [it["arguments"] for it in inbox(manager, customer)] == [{"amount": 500}]
    model.add("They gave you 300.")
    decided = decide(manager, pending, {"approved": True, "editedArgs": {"amount": 300}})
    assert (decided.status_code, decided.json()["arguments"]) == (200, {"amount": 300})
    assert (decided.json()["refusal"], decided.json()["text"]) == (None, pending["message"])
    told(customer)
    assert site.effects(customer.user) == [f"pay_back 300 approved by {manager.user}"]


def test_a_user_cannot_edit_their_way_past_the_approver(customer, manager, model, site):
    model.add(Call("pay_back", {"amount": 50}))
    [interrupt] = customer.say("Refund me.").interrupts
    [own] = inbox(customer, customer)
    assert (own["id"], own["approver"], own["threadId"]) == (interrupt["id"], None, customer.thread)
    assert decide(manager, own).status_code == 404
    model.add("That needs a manager.")
    decide(customer, own, {"approved": True, "editedArgs": {"amount": 900}}).raise_for_status()
    [pending] = customer.wait_for_status("completed")["pending"]
    assert [it["arguments"] for it in inbox(manager, customer)] == [{"amount": 900}]

    model.add("I have withdrawn it.")
    assert decide(customer, pending, {"approved": False}).json()["status"] == "withdrawn"
    told(customer)
    assert site.effects(customer.user) == []


def test_an_approver_hears_of_requests_as_they_come_and_go(customer, manager, model):
    with manager.watching() as events:
        pending = ask_for(customer, model)
        assert next(it for it in events if it.get("id") == pending["id"])["type"] == "approval.requested"
        customer.request("DELETE", f"/v1/threads/{customer.thread}").raise_for_status()
        ended = next(it for it in events if it.get("id") == pending["id"] and "status" in it)
    assert (ended["type"], ended["status"]) == ("approval.decided", "withdrawn")
    until(lambda: decide(manager, pending).status_code == 404, what="the approval to be erased")
