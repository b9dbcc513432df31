"""Runs that stand at a known point, for a fault to find there."""

from concurrent.futures import Future
from dataclasses import dataclass

from sureloop.testing import Hold, Reply
from tests.harness.sites import Service
from tests.harness.waiting import until
from tests.system.proof.chaos import script
from tests.system.proof.chaos.client import Client


@dataclass
class Scene:
    client: Client
    run: Future
    # The process that has the run in its hands.
    holder: Service
    hold: Hold | None = None

    def finish(self):
        self.run.result(170)
        self.client.assert_in_step()
        return self.client


def inside_tool(rig, tool):
    """The tool has started, and goes on until its user's gate opens."""
    client = Client(rig)
    # A patient call goes first, in case the runners are still regrouping after an earlier fault.
    run = rig.background.submit(client.stream, script.plan([("ship", {"seconds": 0})], [(tool, {})]))
    [start] = until(lambda: rig.starts(client.user)[1:], what=f"{tool} to start")
    return Scene(client, run, rig.runner_of(start))


def in_mid_answer(rig):
    """The model has written "Half an", and is held. Any later attempt gets the usual answer."""
    client, hold = Client(rig), Hold()
    requests = []
    rig.model.add(lambda request: requests.append(request) or Reply("Half an", hold, " answer."))
    run = rig.background.submit(client.stream, script.plan())
    until(lambda: hold.reached.is_set() and client.events, what="half an answer")
    return Scene(client, run, rig.worker_of(requests[0]), hold)


def turn_away(client):
    """The checker sees to it that this request never enters the log."""
    response = client.send_once(script.plan([("ship", {"seconds": 0})]))
    assert (response.status_code, response.json()["code"]) == (503, "unavailable")
    assert int(response.headers["retry-after"]) > 0


def assert_it_never_ran(rig, client):
    """A thread's requests are handled in order, so by the end of a later one it has been dealt with."""
    client.stream(script.plan())
    assert [message["content"] for message in client.history()["messages"]] == [script.plan(), script.ANSWER]
    assert rig.starts(client.user) == []
