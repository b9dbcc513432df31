"""The errand of a user whose call someone else must approve, and of the people who decide it."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime

import httpx

from tests.harness.client import new_id
from tests.harness.sites import HTTP
from tests.system.proof import office
from tests.system.proof.chaos import script
from tests.system.proof.chaos.client import Client

_WHIMS = ("wait", "chat", "stop", "edit", "fork", "delete", "overspend", "erase")


def requester(rig, seed, number):
    """Each name is in both tenants, and some hold the scopes that their own calls need."""
    chance = random.Random(f"{seed} requester {number}")
    scopes = chance.choice([(), (office.SMALL, office.LARGE)])
    person = office.Person(office.TENANTS[number % 2], f"user-{seed}-{number // 2}", scopes)
    return Client(rig, number, person, agent=chance.choice(["teller", "teller", "careful"]))


def ask_for_approval(client, chance, number):
    whim, is_checked = _WHIMS[number % len(_WHIMS)], client.agent == "careful"
    tool, amount = chance.choice([("refund", 5), ("grant", 2), ("grant", 3)])
    if whim == "overspend":
        _limit(client, tokens=1)
    client.stream(script.plan([(tool, {"n": amount})], slips=is_checked) + office.CARD * is_checked)
    seen = [*client.events]
    asked, scope = client.messages[0]["id"], office.SMALL if tool == "refund" else office.approver_of(amount)
    deciding = [
        client.rig.background.submit(decide, client, pending, scope, random.Random(chance.random()))
        for pending in client.reload()["pending"]
    ]
    time.sleep(chance.uniform(0, 0.5))
    if whim in ("chat", "stop"):
        client.stream(
            script.plan(delay=0.1),
            on_event=lambda _: whim == "stop" and len(client.events) == 2 and client.cancel(),
        )
    elif whim == "edit":
        client.messages.clear()
        client.stream(script.plan(), replaces=asked)
    elif whim == "fork":
        client.send("POST", client.path("fork"), also=(409,), json={"threadId": new_id()})
    if whim in ("delete", "erase"):
        leave(client, whim)
    else:
        seen += [*client.events, client.wait_until_idle()]
    # They cannot say a last word.
    if whim == "overspend":
        client.rig.clients.remove(client)
    if is_checked and office.PIN in json.dumps(seen):
        client.rig.witnessed.unchecked.append(f"The client of {client.key} was given {seen}")
    for decided in deciding:
        decided.result()


def leave(client, how):
    """By deleting the thread, or by having themselves erased."""
    if how == "erase":
        erase(client)
    else:
        client.send("DELETE", f"/v1/threads/{client.thread}", also=(204, 404))
    client.rig.clients.remove(client)


def erase(client):
    client.rig.witnessed.erased.add(client.user)
    client.send("DELETE", "/v1/me", also=(204,))
    for _ in client.tries("the erasure to end"):
        if not _administer(client, "GET", also=(404,)).json().get("erasing"):
            return


def _administer(client, method, **options):
    admin = office.Person(client.person.tenant, "root", ("sureloop:admin",))
    return client.send(method, f"/v1/admin/users/{client.person.name}", headers=admin.headers, **options)


def _limit(client, tokens):
    _administer(client, "PATCH", json={"tokensPerDay": tokens})
    client.rig.witnessed.quotas[client.user] = tokens


def decide(client, pending, scope, chance):
    rig, id_, screens, delay = client.rig, pending["id"], {}, 0

    def send(side, person, body):
        url = f"{rig.site.gateways[side % 2].url}/v1/approvals"
        with suppress(httpx.TransportError):
            listed = HTTP.get(url, params={"limit": 200}, headers=person.headers)
            for approval in listed.json().get("approvals", ()):
                screens[person, approval["id"]] = approval
            # A manager decides only what they have seen, though their screen may be out of date.
            if (seen := screens.get((person, id_))) or not person.may_approve(client.person, scope):
                time.sleep(delay)
                rig.witnessed.decisions.append(decision := office.Decision(person, id_, body, seen))
                decision.status = HTTP.post(f"{url}/{id_}", json=body, headers=person.headers).status_code

    with ThreadPoolExecutor() as people:
        for tries in office.rounds(chance, client.person, scope):
            first = chance.randrange(2)
            for sent in [people.submit(send, side, *one) for side, one in enumerate(tries, first)]:
                sent.result()
            left = datetime.fromisoformat(pending["expiresAt"]).timestamp() - time.time()
            delay = 0 if tries else max(0, left + chance.uniform(-0.2, 0.2))
