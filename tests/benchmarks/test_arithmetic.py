from dataclasses import asdict
from xml.etree import ElementTree

import pytest

from benchmarks.capacity import p99, search
from benchmarks.chart import BAR, draw
from benchmarks.comparison import TARGETS, Rounds
from benchmarks.endurance import trend
from benchmarks.figures import Report, most_at_once, rate_between, ratios, spread
from benchmarks.long_thread import Move, TurnCost, cost_around
from benchmarks.options import read_options


def rounds(cpu, rate, first_token, ready):
    """Each median is the value given, beside an outlier that a mean would follow."""
    three = [[value * 9, value, value * 0.9] for value in (cpu, rate, first_token, ready)]
    return asdict(
        Rounds(own_cpu=three[0], runs_per_second=three[1], first_token_ms=three[2], ready_seconds=three[3])
    )


RESULTS = {
    "embedded": rounds(4, 100, 10, 2),
    "cluster": rounds(8, 50, 20, 9),
    "langgraph": rounds(80, 10, 40, 4),
    "agno": rounds(32, 25, 12, 3),
    "pydantic-ai": rounds(50, 20, 10, 1),
    "relay": rounds(1, 900, 1, 0.1),
}


def test_each_ratio_is_of_medians_against_the_peer_that_is_best_at_it():
    targets = ratios(TARGETS, RESULTS)
    found = [(target.measured, target.met) for target in targets]
    assert found == [(0.1, True), (0.25, True), (2, False), (2, False), (1, False), (2, False)]
    assert "| Cluster's runs/s ÷ the best peer's | 2 | ≥ 5 | missed |" in Report({}, [], targets).markdown()


def test_the_best_peer_is_not_judged_while_one_is_missing():
    found = ratios(TARGETS, {name: RESULTS[name] for name in ("embedded", "cluster", "langgraph")})
    assert [target.name for target in found] == ["Cluster's CPU per run ÷ LangGraph's"]


@pytest.mark.parametrize(("limit", "bound"), [(0, 5), (1, 0.5), (3, 10), (4, 100), (40, 100), (130, 100)])
async def test_the_search_ends_at_the_largest_size_that_holds_and_tries_none_twice(limit, bound):
    tried = []

    async def holds(size):
        tried.append(size)
        return size <= limit

    assert await search(holds, bound, tries=12) == limit
    assert len(tried) == len(set(tried))


def test_p99_leaves_out_one_in_a_hundred():
    assert (p99(range(200, 0, -1)), p99([1, 9, 2])) == (198, 9)


def test_a_turns_cost_is_averaged_over_whole_cycles():
    moves = [Move(turn, turn**2 / 1000, turn / 500, turn * 300, turn) for turn in (70, 90, 110, 130, 150)]
    assert cost_around(100, moves, 2) == TurnCost("91–130", pytest.approx(220), pytest.approx(2), 300, 130)
    assert cost_around(110, moves, 1).turns == "91–110"


def test_a_trend_leaves_out_the_warm_up():
    assert trend(list(enumerate([10, 60, 100, 100, 100, 100]))) == (0, 1)
    assert trend(list(enumerate([10, 60, 100, 110, 120, 130]))) == pytest.approx((10, 1.3))


def test_spread_rate_and_overlap():
    assert spread([1234.5, 0.5, 12.34]) == "12.3 (0.5–1,234)"
    assert rate_between([0.9, 1, 2, 2.5, 3], 1, 3) == 1.5
    assert most_at_once([(0, 2), (1, 3), (2, 4), (5, 6)]) == 2


def test_bars_are_in_proportion():
    svg = ElementTree.fromstring(draw("peers", {name: RESULTS[name] for name in ("cluster", "langgraph")}))
    bars = [float(shape.get("width")) / BAR for shape in svg if shape.get("class") in ("ours", "peer")]
    assert bars == pytest.approx([0.1, 1, 1, 0.2, 0.5, 1])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("sprint", "no part 'sprint'"),
        ("--rounds 0", "1 or more"),
        ("--late 50", "below --late"),
        ("peers --only gemini", "leaves nobody"),
    ],
)
def test_a_bad_option_is_refused(arguments, complaint, capsys):
    with pytest.raises(SystemExit):
        read_options(["peers"], arguments.split())
    assert complaint in capsys.readouterr().err
