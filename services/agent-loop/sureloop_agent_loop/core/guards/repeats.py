"""Noticing a model that goes in circles.

Progress is a successful call whose result is news to this turn. Repeats are counted since the last
progress. That one rule catches A-A-A and A-B-A-B alike, and leaves alone polling whose answer changes,
and trying again after doing something about a failure.

A call with effects that returns nothing may have mended something, or may be a mere `think` tool. It
allows a failed call to be tried again, but not for ever while that call fails in the same words.
"""

from collections import Counter
from collections.abc import Container, Sequence
from itertools import takewhile

from sureloop_platform.agents.spec import Guards
from sureloop_platform.thread.state import OpenCall, PastCall
from sureloop_platform.thread.summaries import call_identity

WARNING = (
    "You already made this exact call and got the same outcome, so it was not run again. "
    "Do something different, or tell the user what you know. Repeating it will end the run."
)
_MOST_WARNINGS = 5


def repeated_calls(
    past: Sequence[PastCall], calls: Sequence[OpenCall], guards: Guards, writes: Container[str]
) -> set[str]:
    let_through: Counter[str] = Counter()
    repeated = set()
    for call in calls:
        identity = call_identity(call)
        allowance = _allowance(past, identity, guards)
        # Five rolls of a die in one reply are harmless. Five equal payments are not.
        if allowance is None and call.name not in writes:
            continue
        if let_through[identity] >= (guards.identical_successes if allowance is None else allowance):
            repeated.add(call.id)
        else:
            let_through[identity] += 1
    return repeated


def insists(past: Sequence[PastCall], *, only_repeats: bool) -> bool:
    """Whether a reply with repeats shows that warning the model does not help."""
    warnings = sum(call.verdict == "blocked" for call in _since_progress(past, certain=True))
    return warnings >= (1 if only_repeats else _MOST_WARNINGS)


def _allowance(past: Sequence[PastCall], identity: str, guards: Guards) -> int | None:
    """How many more times this call may run. None if it has not run since the last progress."""

    def runs(*, certain: bool) -> list[PastCall]:
        recent = reversed(_since_progress(past, certain=certain))
        return [call for call in recent if call.call == identity and call.verdict != "blocked"]

    def streak(calls: list[PastCall]) -> int:
        return sum(1 for _ in takewhile(calls[0].__eq__, calls))

    latest, longer = runs(certain=False), runs(certain=True)
    if longer and longer[0].verdict == "failed":
        failures = sum(1 for _ in takewhile(lambda call: call.verdict == "failed", latest))
        return min(guards.identical_failures - failures, 2 * guards.identical_failures - streak(longer))
    return guards.identical_successes - streak(latest) if latest else None


def _since_progress(past: Sequence[PastCall], *, certain: bool) -> Sequence[PastCall]:
    """A read is news only by its result. An effect is news also by its arguments."""
    first_seen: dict[tuple[str, str], int] = {}
    for index, call in enumerate(past):
        if call.verdict == "succeeded" and not (call.empty and (call.read or certain)):
            first_seen.setdefault((call.read or call.call, call.result), index)
    return past[max(first_seen.values(), default=0) :]
