"""The errand of a user whose agent gives tasks to sub-agents, or hands the thread to staff."""

import random
import time

from tests.harness.client import approve, deny
from tests.system.proof import office
from tests.system.proof.chaos import requesters, script
from tests.system.proof.chaos.client import Client, Hangup
from tests.system.proof.check_handovers import StaffReply

_WHIMS = ("cancel", "wait", "staff", "cancel when asked", "approver", "cancel", "hang up", "delete", "erase")
_TOOLS = ("look", "sync", "ship", "ship", "book")


def user(rig, number):
    return Client(rig, number, agent="lead")


def run_errand(client, chance, number):
    whim = _WHIMS[number % len(_WHIMS)]
    if whim == "staff":
        _talk_to_staff(client, chance)
        return
    last = {"approver": ("refund", {"n": 5}), "cancel": None}.get(whim, ("pay", {"seconds": 0.1}))
    below = _task("teller", chance, last)
    tasks = [_task("helper", chance, below), *[_task("teller", chance)] * chance.randrange(2)]
    stop_after = chance.uniform(0, 2)

    def on_event(event):
        if whim == "hang up" and len(client.events) % 5 == 0:
            raise Hangup
        if whim == "cancel" and event["type"] == "SUBAGENT_STARTED" and event["name"] == "helper":
            time.sleep(stop_after)
            client.cancel()

    interrupts = client.stream(script.plan(tasks), on_event=on_event)
    if whim in ("delete", "erase"):
        requesters.leave(client, whim)
        return
    if whim == "cancel when asked":
        client.cancel()
    while interrupts and "cancel" not in whim:
        # An outage may outlast the question, and no stream shows its expiry.
        if (page := client.history())["interrupts"]:
            client.assert_in_step(page)
        interrupts = client.stream(
            resume=[decide(client, it, chance) for it in interrupts], on_event=on_event
        )
    for pending in client.reload()["pending"]:
        requesters.decide(client, pending, office.SMALL, random.Random(chance.random()))
    # What a child asks after its pending call has settled ends that child, so nothing is left to answer.
    client.wait_until_idle()
    assert "child/" not in client.send("GET", "/v1/threads").text, "A list shows a child"


def decide(client, interrupt, chance):
    if chance.random() < 0.3:
        return deny(interrupt)
    client.rig.witnessed.approved_calls.add(interrupt["toolCallId"])
    return approve(interrupt)


def _task(agent, chance, last=None):
    steps = [[(tool, {"seconds": round(chance.uniform(0.1, 1), 2)})] for tool in chance.sample(_TOOLS, 2)]
    return agent, {"task": script.plan(*steps, *[[last]] * bool(last))}


def _talk_to_staff(client, chance):
    """The handover may expire at any point, if an outage outlasts it."""
    headers = office.member_of_staff(client.person.tenant).headers
    client.stream(script.plan([("hand_to_staff", {"reason": "They asked for a person."})]))
    client.stream(script.plan())
    handed = client.send("GET", "/v1/staff/threads?limit=200", headers).json()["threads"]
    for id_ in (it["id"] for it in handed if it["threadId"] == client.thread):
        url, body = f"/v1/staff/threads/{id_}", {"id": "first", "text": f"A reply to {id_}."}
        client.rig.witnessed.staff_replies[body["text"]] = reply = StaffReply(id_)
        for _ in range(2):
            sent = client.send("POST", f"{url}/messages", headers, also=(404,), json=body)
            reply.is_acknowledged |= sent.is_success
        if chance.random() < 0.6:
            client.send("POST", f"{url}/release", headers, also=(404,))
    next(True for _ in client.tries("the thread to come back") if client.history()["status"] != "with_staff")
