"""What users do while the faults go on. Each errand's choices come from the seed and its number."""

import itertools
import random
import time
from collections import deque
from contextlib import contextmanager

from tests.system.proof.chaos import contents, keepers, leads, requesters, script
from tests.system.proof.chaos.client import Client, GaveUp, Hangup

_TOOLS = ("look", "sync", "ship", "pay", "book")
_TOOLS_WITH_FILES = (*_TOOLS, "report", "trace", "label")
# One errand in so many needs an approver. As many again have work that outlives their request,
# and as many have sub-agents or staff.
_ERRANDS_PER_REQUESTER = 5
_SHARE_WITH_FILES = 0.08
_SHARE_THAT_TIME_OUT = 0.02
_CHUNK_SECONDS = (0, 0.1)


@contextmanager
def complaining(client):
    """One user's bad experience is a finding, and must not end the others'."""
    try:
        yield
    except Exception as error:
        kind = "users left waiting" if isinstance(error, GaveUp) else "wrong transcripts or responses"
        client.rig.complaints.append(
            (kind, f"{time.strftime('%X')} {client.key}: run {client.run_id}: {error!r}")
        )


class Users:
    def __init__(self, rig, seed):
        self._rig, self._seed = rig, seed
        self._idle = deque()
        self._numbers = itertools.count()
        self._unfinished = set()

    @property
    def busy(self):
        return len(self._unfinished)

    def send_one(self):
        self._send(self._errand, number := next(self._numbers))
        if number % _ERRANDS_PER_REQUESTER == 0:
            self._send(self._keepers_errand, number // _ERRANDS_PER_REQUESTER)
        elif number % _ERRANDS_PER_REQUESTER == 2:
            self._send(self._leads_errand, number // _ERRANDS_PER_REQUESTER)

    def _send(self, work, number):
        errand = self._rig.background.submit(work, number)
        self._rig.errands.append(errand)
        self._unfinished.add(errand)
        errand.add_done_callback(self._unfinished.remove)

    def _keepers_errand(self, number):
        with complaining(client := keepers.keeper(self._rig, self._seed, number)):
            keepers.run_errand(client, random.Random(f"{self._seed} keeper {number}"), number)

    def _leads_errand(self, number):
        with complaining(client := leads.user(self._rig, number)):
            leads.run_errand(client, random.Random(f"{self._seed} lead {number}"), number)

    def _errand(self, number):
        chance = random.Random(f"{self._seed} errand {number}")
        if number % _ERRANDS_PER_REQUESTER == 0:
            number //= _ERRANDS_PER_REQUESTER
            with complaining(client := requesters.requester(self._rig, self._seed, number)):
                requesters.ask_for_approval(client, chance, number)
            return
        try:
            client = self._idle.popleft()
        except IndexError:
            client = Client(self._rig, first_gateway=number)
        tools = _TOOLS_WITH_FILES if chance.random() < 2 * _SHARE_WITH_FILES else _TOOLS
        steps = [
            [(tool, {"seconds": round(chance.uniform(0.1, 1), 2)}) for tool in chance.sample(tools, calls)]
            for calls in chance.choices((1, 2, 3), (4, 2, 1), k=chance.choice((0, 0, 1, 1, 2)))
        ]
        if chance.random() < _SHARE_THAT_TIME_OUT:
            steps.append([("stamp", {})])
        with complaining(client):
            if chance.random() < _SHARE_WITH_FILES:
                kind, make = chance.choice([("image", contents.image_of), ("document", contents.document_of)])
                client.attach(kind, make(f"{self._seed} {number}"))
            interrupts = _run(client, chance, text=script.plan(*steps, delay=chance.choice(_CHUNK_SECONDS)))
            while interrupts:
                interrupts = _run(
                    client, chance, resume=[leads.decide(client, one, chance) for one in interrupts]
                )
            if chance.random() < 0.75:
                self._idle.append(client)


def _run(client, chance, **request):
    """Returns the interrupts that are left to answer."""
    manner = chance.choices(("stay", "hang up", "cancel", "background"), (5, 2, 1, 2))[0]
    if manner == "background":
        return client.run_in_background(**request)
    moment = chance.randint(1, 20)

    def on_event(_):
        if manner == "hang up" and len(client.events) % (moment + 4) == 0:
            raise Hangup
        if manner == "cancel" and len(client.events) == moment:
            client.cancel()

    interrupts = client.stream(**request, on_event=on_event)
    if manner == "cancel" and len(client.events) >= moment:
        client.wait_until_idle()
        # The cancel may have found the run over, and withdrawn its approvals where no stream shows it.
        if client.events[-1].get("outcome", {}).get("type") != "cancelled":
            client.reload()
            return []
    client.assert_in_step()
    return interrupts


def say_a_last_word(rig, clients):
    """The worst faults show only on the next turn."""

    def say(client):
        try:
            client.reload()
            client.stream(script.plan())
            assert client.text == script.ANSWER, client.events[-1]
            client.assert_in_step()
        except Exception as error:
            rig.witnessed.broken.append(f"{client.key}: its last message failed: {error!r}")

    return [rig.background.submit(say, client) for client in clients]
