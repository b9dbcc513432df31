from collections import Counter

import pytest

from tests.system.proof.breakages import BREAKAGES
from tests.system.proof.simulation.world import Simulator

BATCHES, BATCH = 4, 50


@pytest.fixture
def simulator(tmp_path):
    return Simulator(tmp_path)


@pytest.mark.parametrize("first", range(0, BATCHES * BATCH, BATCH))
def test_the_promises_hold_whatever_fails_and_whenever(simulator, first):
    faults = Counter()
    for seed in range(first, first + BATCH):
        result = simulator.run(seed)
        assert result.verdict.violations == {}, f"Repeat it with: make simulate ARGS='--seed {seed}'"
        faults += result.faults
    points = [f"{when} {what}" for when in ("before", "after") for what in ("commit", "publish")]
    expected = [f"{fault} {point}" for fault in ("crash", "pause", "error") for point in points]
    assert all(faults[kind] for kind in (*expected, "drop", "repeat", "delay", "outage")), faults


def test_a_seed_repeats_exactly(simulator):
    first, other, again = (simulator.run(seed) for seed in (6, 7, 6))
    assert first == again
    assert first.entries != other.entries


@pytest.mark.parametrize(
    ("breakage", "violation", "words"),
    [
        ("ledger", "effects_twice", "took effect"),
        ("fencing", "broken_threads", "superseded attempt"),
        ("concerns", "effects_without_approval", "repeats a write"),
        ("concerns", "effects_without_approval", "in doubt"),
        ("concerns", "effects_without_approval", "client had left"),
        ("edits", "effects_without_approval", "edited away"),
        ("taint", "effects_without_approval", "outside text"),
        ("second look", "effects_without_approval", "move did"),
        ("second look", "effects_without_approval", "tip did"),
    ],
)
def test_the_checker_catches_a_deliberate_bug(simulator, monkeypatch, breakage, violation, words):
    BREAKAGES[breakage](monkeypatch.setattr)
    found = (line for seed in range(200) for line in getattr(simulator.run(seed).verdict, violation))
    assert any(words in line for line in found)
