"""The staff who are handed threads. They read the table only to learn that there is one."""

import asyncio

from tests.system.proof import office
from tests.system.proof.check_handovers import StaffReply
from tests.system.proof.simulation.network import client_of, insist


class Desk:
    def __init__(self, random, gateways, query, witnessed):
        self._random, self._http, self._query, self._witnessed = random, client_of(gateways), query, witnessed
        self._handling = {}

    async def watch(self):
        while True:
            for id_, user_id in self._query("SELECT id, user_id FROM handovers WHERE is_open"):
                if id_ not in self._handling:
                    self._handling[id_] = asyncio.create_task(self._handle(id_, user_id))
            await asyncio.sleep(1)

    async def finish(self):
        await asyncio.gather(*self._handling.values())

    async def _handle(self, id_, user_id):
        random, tenant = self._random, self._witnessed.people[user_id].tenant
        if random.random() < 0.3:
            outsider = office.member_of_staff(next(it for it in office.TENANTS if it != tenant))
            await self._post(outsider, f"{id_}/messages", (404,), json={"text": "Not ours."})
        member = office.member_of_staff(tenant)
        for number in range(random.randint(0, 2)):
            await asyncio.sleep(random.uniform(0, 3))
            text = f"Reply {number} to {id_}."
            self._witnessed.staff_replies[text] = reply = StaffReply(id_)
            # Twice at once, and then once more.
            for copies in random.choice([[1], [2], [1, 1]]):
                body = {"id": str(number), "text": text}
                sent = (self._post(member, f"{id_}/messages", (201, 404), json=body) for _ in range(copies))
                reply.is_acknowledged |= 201 in await asyncio.gather(*sent)
        if random.random() < 0.6:
            await asyncio.sleep(random.uniform(0, 3))
            await self._post(member, f"{id_}/release", (200, 404))

    async def _post(self, member, path, expected, **body):
        answer = await insist(
            lambda: self._http.post(f"/v1/staff/threads/{path}", headers=member.headers, **body)
        )
        if answer.status_code not in expected:
            self._witnessed.broken.append(f"{member.id} got {answer} {answer.text} for {path}")
        return answer.status_code
