"""The state that a thread's tools share with its frontend. Only tools change it."""

from typing import Any

from sureloop.protocol.record import replace
from sureloop.protocol.text import dump_json
from sureloop.protocol.values import MAX_SHARED_STATE_BYTES, Outcome

_TOO_LARGE = "\n[The app's state was not changed, since it would exceed 32 KiB.]"


def after(shared: dict[str, Any], outcome: Outcome) -> tuple[Outcome, dict[str, Any] | None]:
    """The outcome to record, and the new state if it has changed."""
    if outcome.state_patch is None:
        return outcome, None
    changed = _merged(shared, outcome.state_patch)
    outcome = replace(outcome, state_patch=None)
    if len(dump_json(changed).encode()) > MAX_SHARED_STATE_BYTES:
        return replace(outcome, for_model=(outcome.for_model or outcome.content) + _TOO_LARGE), None
    return outcome, None if changed == shared else changed


def _merged(target: Any, patch: Any) -> Any:
    """As RFC 7386 says."""
    if not isinstance(patch, dict):
        return patch
    old = target if isinstance(target, dict) else {}
    both = old | {key: _merged(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in both.items() if value is not None}
