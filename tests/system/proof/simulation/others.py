"""Other systems: one that calls back, one that sends events, and one that receives webhooks."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

from standardwebhooks import Webhook

from sureloop.protocol.values import Thread
from tests.harness.webhooks import OUTGOING_SECRET, signed
from tests.system.proof import causes
from tests.system.proof.simulation.cast import CALLBACK_SECONDS, topic_of
from tests.system.proof.simulation.machine import outside
from tests.system.proof.simulation.network import client_of, insist


class Farm:
    """It does what a tool has only begun."""

    def __init__(self, random, gateways, witnessed):
        self._random, self._http, self._witnessed = random, client_of(gateways), witnessed
        self._jobs = {}

    def submit(self, call_id, url, again):
        if call_id not in self._jobs:
            self._jobs[call_id] = outside(self._work(call_id, url, again))

    async def finish(self):
        await asyncio.gather(*self._jobs.values())

    async def _work(self, call_id, url, again):
        # At once, soon, or around the very moment at which it is given up.
        await asyncio.sleep(
            self._random.choice([0, 0, 1, 3, CALLBACK_SECONDS]) * self._random.uniform(0.98, 1.02)
        )
        for bodies in causes.call_backs(self._random, call_id, again):
            await asyncio.gather(*(self._send(call_id, url, body) for body in bodies))

    async def _send(self, call_id, url, body):
        callback = self._witnessed.causes.sending(call_id, body)
        answer = await insist(lambda: self._http.post(url, json=body))
        if answer.status_code == 204:
            callback.acknowledged_at = time.time()
        elif answer.status_code == 404:
            callback.is_unknown = True
        else:
            self._witnessed.broken.append(f"A callback got {answer} {answer.text}")


class Shop:
    """It sends each event until that is acknowledged, and now and then once more."""

    def __init__(self, random, gateways, bus, witnessed):
        self._random, self._http, self._bus, self._witnessed = random, client_of(gateways), bus, witnessed

    async def announce(self, by, person, agent, thread):
        events = self._witnessed.causes.events
        events[mark := f"mark_event{len(events)}"] = causes.Event(by)
        elsewhere = Thread(user_id=person.id, id=f"e{len(events)}")
        threads = self._random.choice([[thread], [thread], [elsewhere], [thread] * 2, [thread, elsewhere]])
        await asyncio.gather(*(self._send(mark, person, agent, thread) for thread in threads))

    async def repeat(self, person, agent):
        """Long afterwards, when their threads may be deleted and they erased."""
        for mark, event in self._witnessed.causes.events.items():
            if event.threads[0].user_id == person.id and self._random.random() < 0.5:
                await self._send(mark, person, agent, event.threads[0])

    async def _send(self, mark, person, agent, thread):
        self._witnessed.threads.append(thread)
        event = self._witnessed.causes.events[mark]
        payload = event.payload(mark, person, thread)
        if event.by == "topic":
            await self._bus.produce(topic_of(agent), json.dumps(payload).encode())
        else:
            answer = await insist(
                lambda: self._http.post(
                    f"/v1/triggers/{agent}",
                    **signed(payload, mark, at=datetime.fromtimestamp(time.time(), UTC)),
                )
            )
            if answer.status_code != 202:
                self._witnessed.broken.append(f"The event {mark} got {answer} {answer.text}")
                return
            # An erased user's thread has no name.
            if person.id not in self._witnessed.erased:
                event.told.add((answer.json()["threadId"], answer.json()["runId"]))
        event.is_acknowledged = True


class Receiver:
    """In the place of the loop's HTTP session. It may fail before it has taken an event, or after."""

    def __init__(self, faults, taken):
        self._faults, self._taken = faults, taken

    @asynccontextmanager
    async def post(self, url, data, headers, **_):
        event = Webhook(OUTGOING_SECRET).verify(data, headers) | {"id": headers["webhook-id"]}
        await self._faults.point("before webhook")
        is_refused = self._faults.strikes("error", "before webhook")
        self._taken += [] if is_refused else [event]
        await self._faults.point("after webhook")
        if self._faults.strikes("error", "after webhook"):
            raise ConnectionResetError
        yield SimpleNamespace(status=500 if is_refused else 204, headers={})

    async def close(self):
        """It holds no connection."""
