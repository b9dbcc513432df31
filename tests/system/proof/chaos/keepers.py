"""The errands whose work outlives a request, and the other systems that take part in them."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import httpx

from sureloop.protocol.values import Thread
from tests.harness.client import new_id
from tests.harness.webhooks import signed
from tests.system.proof import causes, evidence, office
from tests.system.proof.chaos import script
from tests.system.proof.chaos.audit import query
from tests.system.proof.chaos.client import Client
from tests.system.proof.chaos.requesters import erase

TOPIC = "parcels"
_REPEATING_SECONDS = 150


def keeper(rig, seed, number):
    return Client(rig, number, office.Person(office.TENANTS[number % 2], f"keeper-{seed}-{number}"), "keeper")


def run_errand(client, chance, number):
    _ERRANDS[number % len(_ERRANDS)](client, chance)


def _new_mark():
    return f"mark_{new_id().replace('-', '')}"


def _be_called_back(client, chance, tool, again=0):
    arguments = {"seconds": chance.choice([0, 1.5]), **({"again": again} if again else {})}
    client.begin(script.plan([(tool, arguments)]))
    file, seen = client.rig.site.probe_folder / f"{client.user}.callbacks", set()
    for _ in client.tries("its callbacks to end"):
        is_idle = client.is_idle()
        for call_id, url, left in map(json.loads, file.read_text().split("\n")[:-1] if file.exists() else ()):
            for bodies in () if call_id in seen else causes.call_backs(chance, call_id, left):
                _at_once(partial(_call_back, client, call_id, httpx.URL(url).path), bodies)
            seen.add(call_id)
        if is_idle:
            return


def _call_back(client, call_id, path, body):
    callback = client.rig.witnessed.causes.sending(call_id, body)
    client.send("POST", path, also=(204,), json=body)
    callback.acknowledged_at = time.time()


def _schedule(client, chance, repeats=False, then=None):
    client.stream(script.plan())
    at, mark = None if repeats else time.time() + chance.uniform(1, 5), _new_mark()
    thread = Thread(user_id=client.user, id=client.thread)
    schedule = causes.Schedule(thread, at, time.time(), in_thread=chance.random() < 0.7)
    client.rig.witnessed.causes.schedules[mark] = schedule
    body = schedule.request(client.agent, script.plan([("ship", {"seconds": 0.2})]) + mark)
    before = client.requests
    made = client.send("POST", "/v1/schedules", {"Idempotency-Key": mark}, also=(422,), json=body)
    schedule.late_repeats = client.requests - before - 1 if at and time.time() > at else 0
    if made.status_code == 422:
        assert "has passed" in made.text, made.text
        return
    schedule.is_made = True
    if repeats and then != "erase":
        client.rig.background.submit(_pause_later, client)
    if then == "pause":
        pause = _pause(client, made.json()["id"], mark)
        time.sleep(chance.uniform(3, 7))
        pause.until = time.time()
        client.send("PATCH", f"/v1/schedules/{made.json()['id']}", also=(404,), json={"paused": False})
    elif then == "erase":
        time.sleep(chance.uniform(0, 4))
        client.rig.clients.remove(client)
        erase(client)


def _pause(client, id_, mark):
    client.send("PATCH", f"/v1/schedules/{id_}", also=(404,), json={"paused": True})
    return client.rig.witnessed.causes.paused(mark)


def _pause_later(client):
    """Or ever more of them would fire at each minute, and slow the recoveries that are timed."""
    if not client.rig.closing.wait(_REPEATING_SECONDS):
        for schedule in client.send("GET", "/v1/schedules").json()["schedules"]:
            if not schedule["paused"]:
                _pause(client, schedule["id"], causes.mark_in(schedule["message"]))


def _ask_for_reminder(client, chance, **how):
    client.run_in_background(script.plan([("schedule_message", how)]))
    if how.get("repeats"):
        client.rig.background.submit(_pause_later, client)


def _announce(client, chance, by):
    client.stream(script.plan())
    witnessed, mark = client.rig.witnessed, _new_mark()
    event = witnessed.causes.events[mark] = causes.Event(by)

    def send(thread_id):
        witnessed.threads.append(thread := Thread(user_id=client.user, id=thread_id))
        payload = event.payload(mark, client.person, thread)
        if by == "topic":
            client.rig.servers["kafka"].produce(TOPIC, json.dumps(payload))
        else:
            told = client.send("POST", "/v1/triggers/order", **signed(payload, mark)).json()
            event.told.add((told["threadId"], told["runId"]))
        event.is_acknowledged = True

    _at_once(send, [client.thread, *chance.choice([[], [client.thread], [new_id()]])])
    time.sleep(chance.uniform(0, 2))
    send(client.thread)


def _answer(client, chance, is_message):
    [question] = client.stream(script.plan([("ask_user", {"question": "Which?"})]))
    words = causes.Words(_new_mark(), is_message, question["toolCallId"])
    if is_message:
        client.run_in_background(script.plan() + words.mark, words=[words])
    else:
        answer = {"interruptId": question["id"], "status": "resolved", "payload": {"answer": words.mark}}
        client.run_in_background(resume=[answer], words=[words])


def _steer(client, chance):
    for plan in (script.plan([("look", {"seconds": 1})], delay=0.1), script.plan(), script.plan()):
        words = causes.Words(_new_mark())
        client.begin(plan + words.mark, words=[words])
        time.sleep(chance.uniform(0, 1.5))
    client.wait_until_idle()


def _at_once(send, items):
    with ThreadPoolExecutor() as senders:
        list(senders.map(send, items))


_ERRANDS = (
    partial(_schedule, repeats=True),
    partial(_ask_for_reminder, repeats=True),
    partial(_be_called_back, tool="render"),
    partial(_announce, by="topic"),
    _steer,
    partial(_ask_for_reminder, again=max(causes.CHAINS)),
    partial(_answer, is_message=False),
    partial(_announce, by="webhook"),
    _schedule,
    partial(_be_called_back, tool="poll", again=max(causes.CHAINS)),
    partial(_schedule, then="pause"),
    partial(_answer, is_message=True),
    partial(_schedule, then="erase"),
    partial(_be_called_back, tool="render"),
    _ask_for_reminder,
    partial(_schedule, repeats=True, then="erase"),
    partial(_schedule, repeats=True, then="pause"),
)


def wind_down(rig):
    """Owners pause what repeats, and all else ends by itself. Gives what has yet to."""
    owners = {client.user: client for client in rig.clients}
    for id_, user_id, message in query(rig, f"{evidence.REPEATING} AND next_at > {time.time()}"):
        # The checker judges what an erased user has left.
        with suppress(KeyError):
            _pause(owners[user_id], id_, causes.mark_in(message))
    [(taken,)] = query(rig, "SELECT count(*) FROM triggered")
    return query(rig, evidence.UNFINISHED) + ["an event"] * (len(rig.witnessed.causes.events) - taken)
