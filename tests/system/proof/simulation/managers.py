"""The people who decide pending calls, or try to. They read the table only to learn that one is waiting."""

import asyncio
import time
from contextlib import suppress

import httpx

from tests.system.proof import office
from tests.system.proof.simulation.network import client_of


class Managers:
    def __init__(self, random, gateways, query, witnessed):
        self._random = random
        self._http = client_of(gateways)
        self._query = query
        self._witnessed = witnessed
        self._handling = {}

    async def watch(self):
        waiting = "SELECT id, user_id, approver, expires_at FROM approvals WHERE waiting AND approver != ''"
        while True:
            for id_, *rest in self._query(waiting):
                if id_ not in self._handling:
                    self._handling[id_] = asyncio.create_task(self._handle(id_, *rest))
            await asyncio.sleep(1)

    async def finish(self):
        await asyncio.gather(*self._handling.values())

    async def _handle(self, id_, user_id, scope, expires_at):
        requester, delay, screens = self._witnessed.people[user_id], 0, {}

        async def decide(person, body):
            with suppress(httpx.TransportError):
                listed = await self._http.get("/v1/approvals", headers=person.headers)
                for approval in listed.json().get("approvals", ()):
                    screens[person, approval["id"]] = approval
                # A manager decides only what they have seen, though their screen may be out of date.
                if (seen := screens.get((person, id_))) or not person.may_approve(requester, scope):
                    await asyncio.sleep(delay or self._random.choice([0, 0, 2]))
                    if person.id in self._witnessed.erased:
                        return
                    self._witnessed.decisions.append(decision := office.Decision(person, id_, body, seen))
                    answer = await self._http.post(f"/v1/approvals/{id_}", json=body, headers=person.headers)
                    decision.status = answer.status_code

        for tries in office.rounds(self._random, requester, scope):
            await asyncio.gather(*(decide(person, body) for person, body in tries))
            # Around the very moment at which it expires.
            delay = 0 if tries else expires_at - time.time() + self._random.uniform(-0.2, 0.2)
