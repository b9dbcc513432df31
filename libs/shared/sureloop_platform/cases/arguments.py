"""Whether a call's arguments are those that a case gives."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from sureloop_platform.thread.state import OpenCall, State

MATCHES = "$matches"


def fits(wanted: Any, given: Any) -> bool:
    """`{$matches: …}` stands for any text in which that regular expression is found, whatever its case."""
    match wanted:
        case {"$matches": str(pattern)}:
            return given is not None and re.search(pattern, str(given), re.IGNORECASE) is not None
        case dict():
            # A tool takes null as it takes a missing argument.
            return isinstance(given, dict) and all(
                fits(wanted.get(it), given.get(it)) for it in wanted | given
            )
        case list():
            return isinstance(given, list) and len(wanted) == len(given) and all(map(fits, wanted, given))
        case _:
            return isinstance(wanted, bool) == isinstance(given, bool) and bool(wanted == given)


def usable_patterns(value: Any) -> Any:
    if isinstance(value, dict) and MATCHES in value:
        try:
            re.compile(value[MATCHES])
        except (re.error, TypeError) as error:
            raise ValueError(f"`{MATCHES}` takes a regular expression ({error})") from None
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        usable_patterns(inner)
    return value


def calls_under_way(state: State) -> list[OpenCall]:
    """In the order that a step's `nth` counts."""
    own = (*state.turn.hooks, *state.turn.calls) if state.turn else ()
    return list({call.id: call for call in (*own, *(it.call for it in state.pending))}.values())


def is_call(call: OpenCall, tool: str, arguments: dict[str, Any], ignored: Iterable[str] = ()) -> bool:
    """`ignored` are as `refund.note`, or `note` for every tool's."""
    if call.name != tool:
        return False
    left_out = {name.removeprefix(f"{tool}.") for name in ignored}
    both = (arguments, json.loads(call.arguments))
    wanted, given = ({key: value for key, value in it.items() if key not in left_out} for it in both)
    return fits(wanted, given)


def nth(call_id: str, candidates: Sequence[str]) -> dict[str, int]:
    place = candidates.index(call_id) + 1
    return {"nth": place} if place > 1 else {}
