"""Medians, targets and the tables that show them."""

import itertools
import operator
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Relation = Literal["≤", "<", "≥"]
_HOLDS = {"≤": operator.le, "<": operator.lt, "≥": operator.ge}


@dataclass(frozen=True)
class Target:
    name: str
    measured: float
    relation: Relation
    bound: float

    @property
    def met(self) -> bool:
        return bool(_HOLDS[self.relation](self.measured, self.bound))


# A target's name, its measure, whose it is, the others of whom the best counts, and its bound.
Wanted = tuple[str, str, str, Sequence[str], Relation, float]


def ratios(wanted: Iterable[Wanted], results: Mapping[str, Mapping[str, Sequence[float]]]) -> list[Target]:
    """Ratios of medians. A target is judged only where all whom it names ran."""
    found = []
    for name, measure, own, others, relation, bound in wanted:
        values = [results.get(who, {}).get(measure, ()) for who in (own, *others)]
        if all(values):
            mine, *theirs = map(statistics.median, values)
            found.append(Target(name, mine / (max if relation == "≥" else min)(theirs), relation, bound))
    return found


@dataclass
class Report:
    data: dict[str, Any]
    tables: list[str]
    targets: list[Target] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def markdown(self) -> str:
        blocks = list(self.tables)
        if self.targets:
            rows = [
                (t.name, number(t.measured), f"{t.relation} {number(t.bound)}", "met" if t.met else "missed")
                for t in self.targets
            ]
            blocks.append(table(("Target", "Measured", "Wanted", ""), rows))
        if self.failures:
            blocks.append(f"{len(self.failures)} runs failed, and do not count. First: {self.failures[0]}")
        return "\n\n".join(blocks)


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}" if abs(value) >= 0.001 else "0"


def spread(values: Sequence[float]) -> str:
    """The median, then the lowest and the highest."""
    middle = number(statistics.median(values))
    return f"{middle} ({number(min(values))}–{number(max(values))})" if len(values) > 1 else middle


def table(head: Sequence[str], rows: Iterable[Sequence[str | float]]) -> str:
    cells = [[cell if isinstance(cell, str) else number(cell) for cell in row] for row in (head, *rows)]
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def rate_between(ended_at: Sequence[float], start: float, end: float) -> float:
    return sum(start <= moment < end for moment in ended_at) / (end - start)


def most_at_once(spans: Iterable[tuple[float, float]]) -> int:
    steps = sorted(step for start, end in spans for step in ((start, 1), (end, -1)))
    return max(itertools.accumulate(change for _, change in steps), default=0)
