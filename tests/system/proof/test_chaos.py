"""`make chaos` in small, and proof that its checker can fail on real processes."""

import pytest

from sureloop.testing import Hold, Reply
from sureloop_platform.thread.entries import AttemptFailed, CallFinished
from tests.harness.waiting import until
from tests.system.proof.chaos import convergence, report, script
from tests.system.proof.chaos.audit import audit, dead_letters
from tests.system.proof.chaos.client import Client
from tests.system.proof.chaos.faults import KINDS, schedule
from tests.system.proof.chaos.rig import open_rig, servers_for_tests
from tests.system.proof.chaos.storm import storm

SEED = 1
SCALE = 0.1
QUICK = {"SURELOOP_LEASE_SECONDS": "2"}


@pytest.fixture(scope="module")
def servers():
    yield from servers_for_tests()


def test_a_seed_fixes_the_schedule_and_every_kind_of_fault_is_in_it():
    assert schedule(7, 30) == schedule(7, 30) != schedule(8, 30)
    assert {(fault.action, fault.target) for fault in schedule(7, len(KINDS))} == set(KINDS)


class TestASoundCluster:
    @pytest.fixture(scope="class")
    @classmethod
    def rig(cls, servers, tmp_path_factory):
        with open_rig(tmp_path_factory.mktemp("sound"), servers, QUICK | convergence.settings(SCALE)) as rig:
            yield rig

    def test_fifty_runs_on_a_jittery_tool_all_end_and_its_slow_calls_are_cut(self, rig):
        found = convergence.converge(rig, SEED, SCALE)
        print(*report.convergence_report(found, SCALE), sep="\n")
        assert (found.violations, found.ended) == ([], convergence.RUNS)
        assert found.results["timeout"]

    @pytest.mark.timeout(900)
    def test_every_promise_holds_through_every_kind_of_fault(self, rig):
        faults, accepted_before = schedule(SEED, len(KINDS)), len(rig.witnessed.accepted)
        for fault in faults:
            fault.seconds *= 0.4  # A pause still outlasts this cluster's lease.
        storm(rig, SEED, runs=120, faults=faults, gap_seconds=3, tell=print)
        found = audit(rig)
        print(*report.storm_report(rig, faults, found), sep="\n")
        assert (found.violations, dead_letters(rig)) == ({}, [])
        assert len(rig.witnessed.accepted) - accepted_before > 120
        succeeded = {result.tool for result in found.entries(CallFinished) if not result.outcome.error}
        assert succeeded >= {"look", "sync", "ship", "pay", "book"}


@pytest.mark.thorough
class TestABrokenCluster:
    @pytest.fixture(scope="class")
    @classmethod
    def rig(cls, servers, tmp_path_factory):
        breakages = {"tool-runner": "ledger", "agent-loop": "fencing"}
        with open_rig(tmp_path_factory.mktemp("broken"), servers, QUICK, breakages) as rig:
            yield rig

    def test_broken_fencing_is_caught(self, rig):
        client, late, current = Client(rig), Hold(), Hold()
        rig.model.add(Reply("Late", late, " reply."), Reply("Current", current, " reply."))
        run = rig.background.submit(client.run_in_background, script.plan())
        until(late.reached.is_set)
        worker = rig.worker_of(rig.model.requests[-1])
        worker.pause()
        until(current.reached.is_set)
        late.release()
        worker.resume()
        run.result()

        found = audit(rig)
        assert [failed.fault for failed in found.entries(AttemptFailed)][:1] == ["worker_lost"]
        assert "a superseded attempt wrote" in str(found.violations["broken threads"])

    def test_a_broken_ledger_is_caught(self, rig):
        client = Client(rig)
        run = rig.background.submit(client.run_in_background, script.plan([("ship", {})]))
        start = until(lambda: rig.starts(client.user))[0]
        rig.runner_of(start).kill()
        rig.site.open_gate(client.user)
        run.result()

        [twice] = audit(rig).violations["effects twice"]
        assert start["call_id"] in twice
