from collections import Counter

import pytest

from tests.system.proof import team_breakages
from tests.system.proof.breakages import BREAKAGES
from tests.system.proof.simulation.cast import CHECKED_AGENT, TOKENS_A_CALL
from tests.system.proof.simulation.replays import replay_each
from tests.system.proof.simulation.world import Simulator

SEEDS = 12
PLAIN = {
    "teams": [()],
    "replicas": 1,
    "agents": ["queue"],
    "quotas": [None],
    "causes": [None],
    "webhook_urls": [None],
}


@pytest.fixture
def simulator(tmp_path):
    return Simulator(tmp_path)


def _named(heading, *kinds):
    return [f"{heading} {kind}" for kind in kinds]


_POINTS = [f"{when} {what}" for when in ("before", "after") for what in ("commit", "publish")]
# What must have happened, each with a scene that is played if the first seeds have left any of it out.
COVERED = [
    (
        _named("decision answered", 200, 403, 404, 409, 422, 503, None),
        {"tools": ["grant"], "faults": ["error", "delay"]},
    ),
    (_named("callbacks:", "result", "error", "never came", "before the tool returned"), {"tools": ["poll"]}),
    (
        _named("firings:", "one-shot by the model", "cron by the model"),
        {"tools": ["schedule_message"], "lingering": [70]},
    ),
    (
        _named("firings:", "one-shot by API", "cron by API"),
        {"causes": ["one-shot", "cron"], "lingering": [70]},
    ),
    (_named("events: by", "webhook", "topic"), {"causes": ["webhook", "topic"]}),
    (
        ["messages: steered", *_named("questions answered: by", "message", "payload")],
        {"tools": ["ask_user"], "agents": ["steer"]},
    ),
    (
        _named("children:", "of a child", "beside another", "asked the user", "pending", "erased"),
        {"tools": ["helper", "pay", "refund"]},
    ),
    (_named("cancels that reached a child:", "running", "paused"), {"tools": ["helper", "pay"]}),
    (
        ["handovers: to an agent", *_named("staff:", "reply", "release", "expiry")],
        {"tools": ["transfer_to_billing", "hand_to_staff"]},
    ),
    (_named("runs opened:", "approval", "callback", "schedule", "trigger"), None),
    ([it for fault in ("crash", "pause", "error") for it in _named(fault, *_POINTS)], None),
    (["crash in answer", "error in answer", "drop live", "drop", "repeat", "delay", "outage"], None),
    (["erasures", "replays", "webhooks: run.ended"], None),
]


@pytest.mark.timeout(900)
def test_the_promises_hold_whatever_fails_and_whenever(simulator, tmp_path):
    seen = Counter()

    def play(seed, **scene):
        result = simulator.run(seed, **scene)
        how = f"Simulator.run({seed}, **{scene})" if scene else f"make simulate ARGS='--seed {seed}'"
        assert result.verdict.violations == {}, f"Repeat it with: {how}"
        replays, failed = replay_each(result.logs, tmp_path)
        assert failed == [], f"Repeat it with: {how}"
        seen.update(result.faults + result.verdict.causes + Counter(replays=replays))

    for seed in range(SEEDS):
        play(seed)
    for kinds, scene in COVERED:
        for seed in range(SEEDS, SEEDS + 30):
            if all(seen[kind] for kind in kinds):
                break
            play(seed, **(PLAIN | {"faults": []} | scene if scene else {}))
        assert [kind for kind in kinds if not seen[kind]] == []


def test_a_seed_repeats_exactly(simulator):
    first, other, again = (simulator.run(seed) for seed in (6, 7, 6))
    assert first == again
    assert first.logs != other.logs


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
    "orphans": ("pay helper", "", "orphans: never seen to end, outlived its root"),
    "late word": ("note helper", "", "effects_after_a_cancel: went on"),
    "cancel": ("note helper", "", "effects_after_a_cancel: went on, was closed, says:"),
    "child's approval": ("pay clerk", "", "effects_without_approval: pay ran for, other arguments"),
    "taint down": ("mail note clerk", "", "effects_without_approval: outside text"),
    "taint up": ("mail note clerk clerk", "", "effects_without_approval: outside text"),
    "family repeats": ("note clerk", "", "effects_without_approval: of its family"),
    "scopes": ("look auditor", "", "children_given_too_much: which its user lacks"),
    "budgets": (
        "look helper",
        "",
        "children_given_too_much: model after, more than its, were left",
    ),
    "lists": ("look clerk", "", "broken_threads: in a list with a child"),
    "child's events": ("pay clerk", "", "broken_threads: is malformed, where history has"),
    "handoffs": (
        "transfer_to_billing transfer_to_auditor",
        "",
        "wrong_handovers: was handed off, user lacks",
    ),
    "windows": ("ask_user", "", "broken_threads: misremembered"),
    "staff": ("hand_to_staff", "", "wrong_handovers: model was called, stored 2 times"),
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
    "budgets": {"agents": ["thrifty"]},
    "words": {"agents": ["steer"]},
    "windows": {"agents": ["steer"]},
    "webhooks": {"webhook_urls": ["http://receiver"]},
}


def _is_thorough(place, breakage):
    return breakage in team_breakages.BREAKAGES or place % 5 > 0


@pytest.mark.parametrize(
    "breakage",
    [pytest.param(it, marks=[pytest.mark.thorough] * _is_thorough(n, it)) for n, it in enumerate(BREAKAGES)],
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
