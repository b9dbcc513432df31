from collections import Counter

import pytest

from tests.system.proof.breakages import BREAKAGES
from tests.system.proof.simulation.cast import CHECKED_AGENT, TOKENS_A_CALL
from tests.system.proof.simulation.world import Simulator

SEEDS = 20


@pytest.fixture
def simulator(tmp_path):
    return Simulator(tmp_path)


@pytest.mark.timeout(900)
def test_the_promises_hold_whatever_fails_and_whenever(simulator):
    faults = Counter()
    for seed in range(SEEDS):
        result = simulator.run(seed)
        assert result.verdict.violations == {}, f"Repeat it with: make simulate ARGS='--seed {seed}'"
        faults += result.faults + result.verdict.causes
    points = [f"{when} {what}" for when in ("before", "after") for what in ("commit", "publish")]
    expected = [f"{fault} {point}" for fault in ("crash", "pause", "error") for point in points]
    expected += ["crash in answer", "error in answer", "drop live"]
    expected += [f"decision answered {status}" for status in (200, 403, 404, 409, 422, 503, None)]
    expected += [f"runs opened: {origin}" for origin in ("approval", "callback", "schedule", "trigger")]
    expected += [f"callbacks: {how}" for how in ("result", "error", "never came", "before the tool returned")]
    expected += [f"firings: {kind} by {who}" for kind in ("one-shot", "cron") for who in ("API", "the model")]
    expected += ["events: by webhook", "events: by topic", "messages: steered", "webhooks: run.ended"]
    expected += ["questions answered: by message", "questions answered: by payload"]
    assert all(faults[kind] for kind in (*expected, "drop", "repeat", "delay", "outage", "erasures")), faults


def test_a_seed_repeats_exactly(simulator):
    first, other, again = (simulator.run(seed) for seed in (6, 7, 6))
    assert first == again
    assert first.entries != other.entries


# By bug: the tools and the faults that it needs, so that an early seed finds it, and what must be said of it.
CASES = {
    "ledger": ("note", "repeat", "effects_twice: took effect"),
    "fencing": ("look", "pause", "broken_threads: superseded attempt"),
    "concerns": ("note", "error", "effects_without_approval: repeats a write, in doubt, client had left"),
    "edits": ("note", "", "effects_without_approval: edited away"),
    "taint": ("mail note", "", "effects_without_approval: outside text"),
    "second look": ("move tip", "", "effects_without_approval: move did, tip did"),
    "refusal": ("look", "delay", "untruths: turned away"),
    "offsets": ("look", "drop", "broken_threads: has a stream that left"),
    "erasure": ("note", "", "wrong_files: outlived its thread"),
    "review": ("look", "", "wrong_files: cannot be read"),
    "approver": ("grant", "", "effects_without_approval: without the right person"),
    "own request": ("refund", "", "effects_without_approval: without the right person"),
    "approver's edit": ("refund", "", "effects_without_approval: neither saw nor wrote"),
    "inbox": ("refund", "", "wrong_decisions: who may not, was not hidden"),
    "first wins": ("refund", "", "wrong_decisions: had not, winners"),
    "late decision": ("refund", "delay", "wrong_decisions: its sender was told"),
    "expiry": ("refund", "", "wrong_decisions: after it had expired"),
    "settling": ("refund", "", "lost_or_stuck: opened 0 runs, still waited"),
    "records": ("refund", "", "wrong_rows: approvals has, audit has, usage has"),
    "forgetting": ("note", "", "not_erased: still names, on_erase never ran"),
    "checks": ("look", "", "unchecked_text: The model was given, The client of"),
    "quota": ("look", "", "quotas_not_kept: beyond the quota, within their quota"),
    "callbacks": ("render", "drop", "wrong_callbacks: which was acknowledged, acknowledged first"),
    "firing twice": ("look", "", "wrong_openings: fired 2 times, while it was paused, before it was due"),
    "firing never": ("look", "", "wrong_openings: never fired, missed the minute"),
    "events": ("look", "", "wrong_openings: opened 2 runs, opened 0 runs, had no event"),
    "words": ("ask_user", "", "words_lost_or_doubled: 2 times, model twice, was not given, was answered"),
    "chains": ("poll", "", "chains_not_bounded: called the model"),
    "webhooks": ("look", "error", "wrong_webhooks: never delivered, holds content"),
}
# And by bug: what else it needs.
SCENES = {
    "ledger": {"replicas": 2},
    "fencing": {"replicas": 2},
    "checks": {"agents": [CHECKED_AGENT]},
    "quota": {"quotas": [4 * TOKENS_A_CALL]},
    "firing twice": {"causes": ["one-shot"]},
    "firing never": {"causes": ["one-shot", "cron"]},
    "events": {"causes": ["webhook", "topic"]},
    "words": {"agents": ["steer"]},
    "webhooks": {"webhook_urls": ["http://receiver"]},
}
PLAIN = {"replicas": 1, "agents": ["queue"], "quotas": [None], "causes": [None], "webhook_urls": [None]}


@pytest.mark.parametrize(
    "breakage",
    [pytest.param(it, marks=[pytest.mark.thorough] * bool(n % 5)) for n, it in enumerate(BREAKAGES)],
)
def test_the_checker_catches_a_deliberate_bug(simulator, monkeypatch, breakage):
    BREAKAGES[breakage](monkeypatch.setattr)
    tools, faults, expected = CASES[breakage]
    violation, _, phrases = expected.partition(": ")
    unsaid = phrases.split(", ")
    scene = PLAIN | {"tools": tools.split(), "faults": faults.split()} | SCENES.get(breakage, {})
    for seed in range(40):
        found = "\n".join(getattr(simulator.run(seed, **scene).verdict, violation))
        if not (unsaid := [phrase for phrase in unsaid if phrase not in found]):
            break
    assert not unsaid
