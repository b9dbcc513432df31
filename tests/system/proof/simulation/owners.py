"""What users do with their schedules. They read the table only to learn which there are."""

import asyncio
import time

from tests.system.proof import causes, evidence, office
from tests.system.proof.simulation.cast import CHECKED_AGENT
from tests.system.proof.simulation.network import client_of, insist


class Owners:
    def __init__(self, random, gateways, query, witnessed):
        self._random, self._http, self._query, self._witnessed = random, client_of(gateways), query, witnessed

    async def schedule(self, kind, person, agent, thread):
        random, known = self._random, self._witnessed.causes.schedules
        at = time.time() + random.uniform(0, 6) if kind == "one-shot" else None
        schedule = causes.Schedule(thread, at, time.time(), in_thread=random.random() < 0.7)
        known[mark := f"mark_schedule{len(known)}"] = schedule
        body = schedule.request(agent, f'plan:[["note"]] {mark} {office.CARD * (agent == CHECKED_AGENT)}')
        tries = 0

        async def create():
            nonlocal tries
            tries += 1
            try:
                headers = person.headers | {"Idempotency-Key": mark}
                return await self._http.post("/v1/schedules", json=body, headers=headers)
            finally:
                schedule.late_repeats += bool(tries > 1 and at and time.time() > at)

        made = await insist(create)
        if made.status_code == 201:
            schedule.is_made = True
        # An outage may have outlasted its time.
        elif "has passed" not in made.text:
            self._witnessed.broken.append(f"The schedule {mark} got {made} {made.text}")
        if schedule.is_made and random.random() < 0.3:
            pause = await self._pause(person, made.json()["id"], mark)
            await asyncio.sleep(random.uniform(0, 10))
            pause.until = time.time()
            await self._change(person, made.json()["id"], paused=False)

    async def pause_those_that_repeat(self):
        for id_, user_id, message in self._query(f"{evidence.REPEATING} AND next_at > {time.time()}"):
            if user_id not in self._witnessed.erased:
                await self._pause(self._witnessed.people[user_id], id_, causes.mark_in(message))

    async def _pause(self, person, id_, mark):
        await self._change(person, id_, paused=True)
        return self._witnessed.causes.paused(mark)

    async def _change(self, person, id_, **body):
        answer = await insist(
            lambda: self._http.patch(f"/v1/schedules/{id_}", json=body, headers=person.headers)
        )
        # One that fires once may have done so.
        if answer.status_code not in (200, 404):
            self._witnessed.broken.append(f"The schedule {id_} got {answer} {answer.text}")
