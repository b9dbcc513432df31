"""`make chaos` in small, and proof that its checker can fail on real processes."""

import itertools
import random

import pytest

from sureloop.protocol.values import Outcome
from sureloop.testing import Hold, Reply
from sureloop_cli.servers import ServerUnavailable
from sureloop_platform.thread.entries import (
    AttemptFailed,
    AttemptStarted,
    CallFinished,
    StopDecided,
    ThreadDeleted,
)
from sureloop_platform.thread.values import Stop
from tests.harness.needs import unobtainable
from tests.harness.waiting import until
from tests.system.proof.chaos import convergence, doubts, figures, recovery, report, schedule, script
from tests.system.proof.chaos.audit import audit
from tests.system.proof.chaos.client import Client
from tests.system.proof.chaos.rig import open_networked_rig, open_rig, servers_for_tests
from tests.system.proof.chaos.schedule import Fault
from tests.system.proof.chaos.storm import storm

SEED = 1
SCALE = 0.1
QUICK = {"SURELOOP_LEASE_SECONDS": "2"}


@pytest.fixture(scope="module")
def servers():
    yield from servers_for_tests()


def one_of_each_kind():
    """`make chaos` has every server, service and side, and deals the faults that it times alone."""
    return [
        [Fault("half-open", server) for server in schedule.CLIENTS],
        [
            Fault("SIGKILL", "agent-loop", seconds=1),
            Fault("SIGSTOP", "tool-runner", seconds=7),
            Fault("SIGTERM", "gateway", seconds=1),
            Fault("SIGKILL", "storage", seconds=1),
            Fault("failover", "redis"),
        ],
        [
            Fault("SIGSTOP", "agent-loop", side=1, seconds=7),
            Fault("SIGKILL", "tool-runner", side=1, seconds=1),
            Fault("SIGKILL", "gateway", side=1, seconds=1),
            Fault("restart", "postgres", seconds=1),
        ],
        [
            Fault("skew", "agent-loop", seconds=10),
            Fault("SIGTERM", "tool-runner", seconds=1),
            Fault("failover", "postgres"),
        ],
        [Fault("partition", "postgres", "agent-loop", side=1, seconds=7), Fault("failover", "kafka")],
    ]


def test_a_seed_fixes_the_schedule_and_no_two_faults_of_a_wave_meet_the_same_thing():
    first, again, other = (list(itertools.islice(schedule.waves(seed), 60)) for seed in (7, 7, 8))
    assert first == again != other
    for wave in first:
        met = [name for fault in wave for name in fault.meets]
        assert len(met) == len(set(met))
        assert len(wave) == 1 or not any(fault.is_timed for fault in wave)


def test_the_short_storm_has_every_kind_of_fault_that_the_long_one_has():
    short, long = one_of_each_kind(), schedule.one_of_each(random.Random(SEED))
    for waves in (short, long):
        assert {fault.action for wave in waves for fault in wave} == set(schedule.SECONDS)


@pytest.mark.parametrize(
    ("action", "at", "pids", "cause"),
    [
        ("SIGKILL", 15, {1}, doubts.KILLED),
        ("SIGKILL", 15, set(), doubts.KILLED),
        ("SIGKILL", 15, {2}, doubts.UNHARMED),
        ("SIGKILL", 8, set(), doubts.UNHARMED),
        ("SIGKILL", 21, {1}, doubts.UNHARMED),
        ("SIGSTOP", 8, set(), doubts.FROZEN),
        ("SIGSTOP", 4, {1}, doubts.UNHARMED),
        ("SIGTERM", 15, {1}, doubts.UNHARMED),
    ],
)
def test_only_a_kill_or_a_freeze_of_its_own_runner_excuses_an_unknown_outcome(action, at, pids, cause):
    fault = Fault(action, "tool-runner", at=at, healed_at=at + 5, pid=1)
    assert doubts.cause_of(10, 20, [{"pid": pid, "tool": "ship"} for pid in pids], [fault]) == cause


def test_a_stop_excuses_only_its_own_turn_and_a_timeout_only_a_tool_that_outran_it():
    def unknown(call_id, turn):
        outcome = Outcome(content="", error="outcome_unknown")
        return CallFinished(call_id=call_id, tool="", outcome=outcome, turn=turn)

    log = [
        unknown("before the stop", 1),
        StopDecided(stop=Stop(), turn=1),
        unknown("stopped", 1),
        StopDecided(stop=Stop(code="model_failed"), turn=2),
        unknown("halted", 2),
        unknown("endless", 3),
    ]
    found = doubts.causes({"thread": log}, [], [{"call_id": "endless", "tool": "stamp", "pid": 1}])
    named = {
        cause: [call.partition(",")[0].strip() for call in calls] for cause, calls in found.items() if calls
    }
    assert named == {
        doubts.STOPPED: ["stopped"],
        doubts.TIMED_OUT: ["endless"],
        doubts.UNHARMED: ["before the stop", "halted"],
    }


def test_an_erased_users_tombstone_does_not_hide_when_their_run_moved_again():
    log = [
        AttemptStarted(attempt_id="a", model="of-agent-loop-0", at=99),
        AttemptFailed(attempt_id="a", fault="worker_lost", at=104),
        AttemptStarted(attempt_id="b", model="of-agent-loop-1", at=104),
        AttemptFailed(attempt_id="b", fault="cut", at=150),
        AttemptStarted(attempt_id="c", model="of-agent-loop-1", at=151),
        ThreadDeleted(),
    ]
    kill = Fault("SIGKILL", "agent-loop", at=100, victim="agent-loop-0")
    assert recovery.after_worker("SIGKILL", [kill], {"thread": log}, from_signal=True) == [4]


def test_seeds_add_up_and_a_repeated_seed_counts_once(tmp_path):
    for seed, serving in [(1, 99.0), (1, 4.0), (2, 16.0)]:
        one, counts = figures.Figures(), {"totals": {"runs": 10_000, "faults": 100}}
        one.add([seed], counts, {"serving failover redis": [serving], "worker killed": [4.5]}, {})
        figures.keep(one, tmp_path / "figures.json")
    runs, serving, moving, doubted = report.targets(figures.total_in(tmp_path / "figures.json"))
    assert runs.endswith("20,000 runs, 200 faults, 2 seeds, 0 violations: met")
    assert serving.endswith("16.0 s at worst, n=2: missed")
    assert moving.endswith("4.5 s at p99, n=2: met")
    assert doubted.endswith("0: met")


@pytest.mark.thorough
class TestASoundCluster:
    @pytest.fixture(scope="class")
    @classmethod
    def rig(cls, tmp_path_factory):
        try:
            with open_networked_rig(tmp_path_factory.mktemp("sound"), convergence.settings(SCALE)) as rig:
                yield rig
        except ServerUnavailable as error:
            unobtainable("Kafka, PostgreSQL, Redis and MinIO", error)

    def test_fifty_runs_on_a_jittery_tool_all_end_and_its_slow_calls_are_cut(self, rig):
        found = convergence.converge(rig, SEED, SCALE)
        print(*report.convergence_report(found, SCALE), sep="\n")
        assert (found.violations, found.ended) == ([], convergence.RUNS)
        assert found.results["timeout"]

    @pytest.mark.timeout(900)
    def test_every_promise_holds_through_every_kind_of_fault(self, rig):
        dealt = storm(rig, SEED, one_of_each_kind(), errands_per_second=2, tell=print)
        found = figures.measure(rig, SEED, dealt)
        print(*report.storm_report(found), sep="\n")
        assert found.violations == {}
        assert found.counts["totals"]["runs"] > 120
        assert {"look", "sync", "ship", "pay", "book", "report", "trace", "label", "refund", "grant"} <= {
            *found.counts["successes"]
        }
        assert {"ok", "approval_expired", "cancelled"} <= {*found.counts["pending"]}
        assert {"200", "403", "404", "409"} <= {*found.counts["decisions"]}
        assert found.counts["totals"]["erased"]
        origins = [f"runs opened: {origin}" for origin in ("approval", "callback", "schedule", "trigger")]
        others = ["events: by topic", "events: by webhook", "messages: steered", "webhooks: run.ended"]
        others += ["children: of a child", "children: asked the user", "handovers: to staff"]
        assert any(name.startswith("cancels that reached a child") for name in found.counts["causes"])
        assert {*origins, *others, "firings: cron by API", "chains: stopped at their bound"} <= {
            *found.counts["causes"]
        }
        assert {kind for client in rig.clients for kind, _ in client.attached.values()} == {
            "image",
            "document",
        }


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
