"""Kafka, PostgreSQL or Redis goes away."""

import time

import pytest
from redis import Redis

from sureloop_platform.thread.entries import CallSent
from tests.harness.waiting import until
from tests.system.outages.scenes import assert_it_never_ran, in_mid_answer, inside_tool, turn_away
from tests.system.proof.chaos import script
from tests.system.proof.chaos.audit import query, read_threads
from tests.system.proof.chaos.client import Client


@pytest.mark.parametrize("name", ["kafka", "postgres"])
def test_in_an_outage_new_runs_are_turned_away_and_accepted_ones_finish_afterwards(rig, name):
    answering, stamping = in_mid_answer(rig), inside_tool(rig, "stamp")
    log = read_threads(rig)[stamping.client.key].log
    deadline = [entry.deadline for entry in log if isinstance(entry, CallSent)][-1]
    rig.servers[name].kill()
    answering.hold.release()
    rig.site.open_gate(stamping.client.user)
    newcomers = [Client(rig, gateway) for gateway in range(2)]
    list(rig.background.map(turn_away, newcomers))
    until(lambda: time.time() > deadline)
    rig.servers[name].start()

    # Its result waited out the outage and the call's deadline, and is still believed.
    assert (stamping.finish().results, stamping.client.text) == (["done"] * 2, script.ANSWER)
    # If its lease lapsed meanwhile, the other worker may have been first to answer.
    assert answering.finish().text in ("Half an answer.", script.ANSWER)
    assert stamping.client.reattachments == answering.client.reattachments == 0
    for newcomer in newcomers:
        assert_it_never_ran(rig, newcomer)


def test_history_comes_from_the_cache_until_the_thread_moves_or_redis_goes(rig):
    client = Client(rig)

    def first_answer():
        return client.history()["messages"][1]["content"]

    def alter_in_sql_alone(old, new):
        with Redis.from_url(rig.servers["redis"].url) as redis:
            until(lambda: first_answer() == old and redis.keys(f"*history*{client.key}*"))
        query(rig, "UPDATE entries SET body = replace(body, $1, $2) WHERE thread = $3", old, new, client.key)

    client.stream(script.plan())
    alter_in_sql_alone(script.ANSWER, "Altered once.")
    assert [first_answer() for _ in rig.site.gateways] == [script.ANSWER] * 2
    client.stream(script.plan())
    assert first_answer() == "Altered once."
    alter_in_sql_alone("Altered once.", "Altered twice.")
    rig.servers["redis"].kill()
    assert first_answer() == "Altered twice."
    # Otherwise Redis would come back with a copy that still passes for current.
    client.stream(script.plan())


def test_without_redis_runs_still_finish_and_streaming_returns_with_it(rig):
    answering, newcomer = in_mid_answer(rig), Client(rig)
    rig.servers["redis"].kill()
    answering.hold.release()
    newcomer.stream(script.plan([("ship", {"seconds": 0})]))
    assert answering.finish().text == "Half an answer."
    assert (newcomer.results, newcomer.text) == (["done"], script.ANSWER)
    newcomer.assert_in_step()
    rig.servers["redis"].start()

    def answer_comes_in_pieces(gateway):
        client = Client(rig, gateway)
        client.stream(script.plan(delay=0.02))
        return sum(event["type"] == "TEXT_MESSAGE_CONTENT" for event in client.events) > 1

    until(lambda: answer_comes_in_pieces(0) and answer_comes_in_pieces(1))
