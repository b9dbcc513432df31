"""A gateway, a worker or a runner is killed, frozen or replaced."""

import threading

import pytest

from sureloop_platform.thread.waits import RESEND_SECONDS
from tests.harness.sites import start_all
from tests.harness.waiting import until
from tests.system.outages.scenes import assert_it_never_ran, in_mid_answer, inside_tool, turn_away
from tests.system.proof.chaos import script
from tests.system.proof.chaos.audit import bookings, read_threads
from tests.system.proof.chaos.client import Client


def test_a_slow_tool_runs_once_and_a_reader_that_never_reads_delays_nobody(rig):
    slow = Client(rig)
    outlasting = script.plan(
        [(tool, {"seconds": RESEND_SECONDS + 1.5}) for tool in ("ship", "book", "sync", "look")]
    )
    slow_run = rig.background.submit(slow.stream, outlasting)

    stalled, reads_again = Client(rig), threading.Event()
    # More than the sockets between it and its gateway can hold.
    flood = script.plan([("dump", {"kilobytes": 200, "label": n}) for n in range(25)])
    stalled_run = rig.background.submit(stalled.stream, flood, on_event=lambda _: reads_again.wait(170))
    until(lambda: stalled.events)
    stalled.wait_until_idle()
    for gateway in range(2):
        other = Client(rig, gateway)
        other.stream(script.plan())
        assert other.text == script.ANSWER
    assert len(stalled.events) == 1
    reads_again.set()
    stalled_run.result()
    stalled.assert_in_step()

    slow_run.result()
    assert slow.results == ["done"] * 4
    assert sorted(start["tool"] for start in rig.starts(slow.user)) == ["book", "look", "ship", "sync"]


def test_with_every_worker_killed_new_runs_are_turned_away_and_a_connected_client_ends_right(rig):
    answering, newcomer = in_mid_answer(rig), Client(rig)
    until(lambda: answering.client.text == "Half an", what="the client to show half an answer")
    for worker in rig.site.loops:
        worker.kill()
    turn_away(newcomer)
    rig.site.start()

    client = answering.finish()
    assert [message["content"] for message in client.messages] == [script.plan(), script.ANSWER]
    assert client.reattachments == 0
    assert_it_never_ran(rig, newcomer)


def test_a_frozen_workers_late_reply_and_a_frozen_runners_late_commit_change_nothing(rig):
    answering, booking = in_mid_answer(rig), inside_tool(rig, "book")
    scenes = (answering, booking)
    for scene in scenes:
        scene.holder.pause()
    answering.hold.release()
    rig.site.open_gate(booking.client.user)
    assert (answering.finish().text, booking.finish().results) == (script.ANSWER, ["done"] * 2)
    before = read_threads(rig)
    for scene in scenes:
        scene.holder.resume()
    # A drain ends only once the process has dealt with all that it held.
    assert list(rig.background.map(lambda scene: scene.holder.stop(), scenes)) == [0, 0]

    assert read_threads(rig) == before
    _, first, second = rig.starts(booking.client.user)
    assert first["pid"] != second["pid"]
    assert bookings(rig).count(first["call_id"]) == 1


def test_a_tool_that_kills_its_runner_every_time_ends_as_an_error_and_the_runner_serves_again(rig):
    client, other = Client(rig), Client(rig)
    run = rig.background.submit(client.stream, script.plan([("explode", {})]))

    def restart_the_dead():
        for runner in rig.site.runners:
            runner.spawn()
        return run.done()

    until(restart_the_dead, 150)
    run.result()
    assert (client.results, client.text) == (
        ["outcome_unknown"],
        "This may or may not have taken effect: explode.",
    )
    other.stream(script.plan([("ship", {"seconds": 0})]))
    assert other.results == ["done"]
    assert len(rig.starts(client.user)) == 3


@pytest.mark.thorough
def test_a_rolling_restart_of_every_service_fails_no_run(rig):
    restarted = threading.Event()
    steps = [(tool, {"seconds": 0.3}) for tool in ("ship", "book")], [("sync", {"seconds": 0.3})]

    def keep_busy():
        while True:
            client = Client(rig)
            client.stream(script.plan(*steps, delay=0.03))
            assert (client.results, client.text) == (["done"] * 3, script.ANSWER)
            client.assert_in_step()
            if restarted.is_set():
                return

    # It outlasts every drain, so its worker has to hand it over.
    answering = in_mid_answer(rig)
    users = [rig.background.submit(keep_busy) for _ in range(4)]
    try:
        for replicas in zip(rig.site.gateways, rig.site.loops, rig.site.runners, strict=True):
            assert list(rig.background.map(lambda service: service.stop(), replicas)) == [0, 0, 0]
            start_all(replicas)
    finally:
        restarted.set()
    for user in users:
        user.result()
    assert answering.finish().text == script.ANSWER
