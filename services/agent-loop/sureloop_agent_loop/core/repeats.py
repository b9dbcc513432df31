"""Noticing a model that goes in circles.

Progress is a successful call with a result that this turn has not had from that call before. Repeats
are counted since the last progress. That one rule catches A-A-A and A-B-A-B alike, and leaves alone
polling whose answer changes, and trying again after doing something about a failure.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Container, Sequence
from itertools import takewhile

from sureloop.agents.spec import Guards
from sureloop.facts import Outcome
from sureloop.log.state import OpenCall, PastCall
from sureloop.text import dump_json

WARNING = (
    "You already made this exact call and got the same outcome, so it was not run again. "
    "Do something different, or tell the user what you know. Repeating it will end the run."
)


def past_call(call: OpenCall, outcome: Outcome) -> PastCall:
    if outcome.error:
        # Two failures are alike whatever they say: errors often hold a time or a request id.
        return PastCall(
            call=_identity(call),
            result="",
            verdict="blocked" if outcome.error == "repeated_call" else "failed",
        )
    return PastCall(
        call=_identity(call),
        result=outcome.stored.sha256[:12] if outcome.stored else _digest(outcome.content),
        verdict="succeeded",
    )


def repeated_calls(
    past: Sequence[PastCall], calls: Sequence[OpenCall], guards: Guards, writes: Container[str]
) -> set[str]:
    recent = [call for call in _since_progress(past) if call.verdict != "blocked"]
    let_through: Counter[str] = Counter()
    repeated = set()
    for call in calls:
        identity = _identity(call)
        earlier = [other for other in reversed(recent) if other.call == identity]
        # Five rolls of a die in one reply are harmless. Five equal payments are not.
        if not earlier and call.name not in writes:
            continue
        streak = sum(1 for _ in takewhile(earlier[0].__eq__, earlier)) if earlier else 0
        failed = earlier and earlier[0].verdict == "failed"
        limit = guards.identical_failures if failed else guards.identical_successes
        if streak + let_through[identity] >= limit:
            repeated.add(call.id)
        else:
            let_through[identity] += 1
    return repeated


def was_warned(past: Sequence[PastCall]) -> bool:
    return any(call.verdict == "blocked" for call in _since_progress(past))


def _since_progress(past: Sequence[PastCall]) -> Sequence[PastCall]:
    first_seen: dict[tuple[str, str], int] = {}
    for index, call in enumerate(past):
        if call.verdict == "succeeded":
            first_seen.setdefault((call.call, call.result), index)
    return past[max(first_seen.values(), default=0) :]


def _identity(call: OpenCall) -> str:
    return _digest(call.name + dump_json(json.loads(call.arguments), sort_keys=True))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
