"""Where and when things go wrong."""

import asyncio
from collections import Counter

from sureloop.runtime.errors import Outage
from tests.system.proof.simulation.machine import PROCESS

_RATES = {
    "crash": (0, 0.005, 0.03),
    "pause": (0, 0.005, 0.03),
    "error": (0, 0.01, 0.05),
    "outage": (0, 0, 0.005),
    "drop": (0, 0.05, 0.3),
    "repeat": (0, 0.1, 0.5),
    "delay": (0, 0.1, 0.4),
}


class Faults:
    def __init__(self, random, only=None):
        """With `only`, there are no faults but those that it names, and plenty of them."""
        self.random = random
        self.active = True
        self.counts = Counter()
        # Each seed has its own weather, so that some have one kind of fault only, and plenty of it.
        self._rates = {fault: random.choice(rates) for fault, rates in _RATES.items()}
        if only is not None:
            self._rates = {fault: rates[-1] * (fault in only) for fault, rates in _RATES.items()}
        self._down_until = {}

    def strikes(self, fault, where=""):
        # The moments around a tool's effect are few, and matter most.
        weight = 8 if where.endswith(("effect", "transaction")) else 1
        hit = self.active and self.random.random() < weight * self._rates[fault]
        self.counts[f"{fault} {where}".strip()] += hit
        return hit

    async def point(self, where):
        """A moment at which this process may die or freeze."""
        process = PROCESS.get()
        if process and self.strikes("crash", where):
            process.kill()
        elif process and self.strikes("pause", where):
            process.freeze(asyncio.get_running_loop(), self.random.uniform(1, 20))
        await asyncio.sleep(self.random.uniform(0.001, 0.01))

    async def call(self, server, where):
        """A `point` at which the server may also fail. After a commit, that hides whether it happened."""
        await self.point(where)
        if PROCESS.get() and self.strikes("outage"):
            self._down_until[server] = asyncio.get_running_loop().time() + self.random.uniform(2, 50)
        self.require(server)
        if PROCESS.get() and self.strikes("error", where):
            raise Outage(server, "simulated")

    def require(self, server):
        if self._down_until.get(server, 0) > asyncio.get_running_loop().time():
            raise Outage(server, "simulated")

    def outage_goes_on(self):
        return max(self._down_until.values(), default=0) > asyncio.get_running_loop().time()
