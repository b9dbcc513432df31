"""What the plays of the cases came to, for a terminal and as JUnit XML."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sureloop_agent_loop.models.litellm_table import dollars
from sureloop_platform.thread.values import Usage

# For an interval of 95%.
_Z = 1.96
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_STYLES = {"passed": "green", "failed": "red", "error": "yellow"}


@dataclass(frozen=True)
class Play:
    case: str
    model: str
    # `error` if a model could not be asked.
    outcome: Literal["passed", "failed", "error"]
    # The first difference, or a remark on a pass.
    detail: str
    seconds: float
    usage: Sequence[Usage] = ()
    judges_usage: Sequence[Usage] = ()


def interval(passed: int, total: int) -> tuple[float, float]:
    """Wilson's, which is sound for few plays and for rates near 0 or 1."""
    middle = (passed + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(passed * (total - passed) / total + _Z**2 / 4) / (total + _Z**2)
    return max(0, middle - half), min(1, middle + half)


def print_report(console: Console, plays: Sequence[Play], *, recorded: bool) -> None:
    models = list(dict.fromkeys(play.model for play in plays))
    by_case: defaultdict[str, list[Play]] = defaultdict(list)
    for play in plays:
        by_case[play.case].append(play)
    is_single = len(plays) == len(by_case)
    for case, own in by_case.items():
        for (model, outcome, detail), times in Counter(
            (it.model, it.outcome, it.detail) for it in own
        ).items():
            if is_single or outcome != "passed":
                which = "" if is_single else f" ({model}, {times} of {len(own) // len(models)})"
                console.print(
                    Text.assemble((f"{outcome.upper():6} ", _STYLES[outcome]), _printable(case + which)),
                    soft_wrap=True,
                )
                for line in _printable(detail).splitlines():
                    console.print(Text(f"    {line}"), soft_wrap=True)
    if not is_single:
        console.print(_comparison(by_case, models))
    counts = Counter(play.outcome for play in plays)
    lines = [
        f"{counts['passed']} passed, {counts['failed']} failed"
        + f", {counts['error']} could not be played" * bool(counts["error"])
        + "."
    ]
    if is_single and not recorded:
        lines.append(f"{models[0]}: {_spent([usage for it in plays for usage in it.usage])}.")
    if judged := [usage for it in plays for usage in it.judges_usage]:
        lines.append(f"Rubrics were judged by a model, {judged[0].model}: {_spent(judged)}.")
    console.print(Text("\n".join(lines)), soft_wrap=True)


def _comparison(by_case: dict[str, list[Play]], models: Sequence[str]) -> Table:
    table = Table(
        caption="Passed, with a 95% interval. Plays in which a model could not be asked are left out."
    )
    for name in ("Case", *models):
        table.add_column(Text(name), overflow="fold")
    every = [play for own in by_case.values() for play in own]
    for case, own in (*by_case.items(), ("All", every)):
        table.add_row(
            Text(_printable(case)), *(_rate([it for it in own if it.model == model]) for model in models)
        )
    table.add_row(
        "Spent",
        *(_spent([usage for it in every if it.model == model for usage in it.usage]) for model in models),
    )
    return table


def _rate(plays: Sequence[Play]) -> str:
    total, passed = sum(it.outcome != "error" for it in plays), sum(it.outcome == "passed" for it in plays)
    if not total:
        return "not played"
    low, high = interval(passed, total)
    return f"{passed}/{total} ({low:.0%} to {high:.0%})"


def _spent(usage: Sequence[Usage]) -> str:
    costs = [dollars(it) if it.input_tokens is not None else None for it in usage]
    cost = "cost unknown" if None in costs else f"${sum(filter(None, costs)):.4f}"
    read, written = sum(it.input_tokens or 0 for it in usage), sum(it.output_tokens or 0 for it in usage)
    return f"{read:,} tokens in, {written:,} out, {cost}"


def write_junit(path: Path, plays: Sequence[Play]) -> None:
    """A suite for each model, and a test for each play."""
    root = ElementTree.Element("testsuites", name="sureloop eval")
    for model in dict.fromkeys(play.model for play in plays):
        own, seen = [play for play in plays if play.model == model], Counter[str]()
        counts = Counter(play.outcome for play in own)
        totals = {
            "tests": len(own),
            "failures": counts["failed"],
            "errors": counts["error"],
            "time": round(sum(it.seconds for it in own), 3),
        }
        suite = ElementTree.SubElement(
            root, "testsuite", {"name": model} | {key: str(it) for key, it in totals.items()}
        )
        for play in own:
            seen[play.case] += 1
            name = _printable(play.case) + (f" #{seen[play.case]}" if seen[play.case] > 1 else "")
            test = ElementTree.SubElement(
                suite, "testcase", name=name, classname=model, time=f"{play.seconds:.3f}"
            )
            if detail := _printable(play.detail):
                tag = {"passed": "system-out", "failed": "failure", "error": "error"}[play.outcome]
                about = {} if play.outcome == "passed" else {"message": detail.splitlines()[0]}
                ElementTree.SubElement(test, tag, about).text = detail
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _printable(text: str) -> str:
    """A user's or a model's words must not steer the terminal, or break the XML."""
    return _UNPRINTABLE.sub("\ufffd", text)
