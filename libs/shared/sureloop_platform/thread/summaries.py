"""The little that a state keeps of a finished call."""

import hashlib
import json
import re
from typing import Any

from sureloop.protocol.free_text import is_plain
from sureloop.protocol.text import dump_json, shorten
from sureloop.protocol.values import Outcome
from sureloop_platform.thread.state import OpenCall, PastCall, Sent

_NOTHING = ("", "null", "{}", "[]", '""')
_ID = re.compile(r"(?=.*\d)[\w.:-]{1,40}", re.ASCII)


def past_call(call: OpenCall, outcome: Outcome) -> PastCall:
    identity = call_identity(call)
    if outcome.error == "repeated_call":
        return PastCall(call=identity, result="", verdict="blocked")
    if outcome.error:
        # Errors often hold a time or a request id.
        words = re.sub(r"\w*\d\w*", "", outcome.content[:4000])
        return PastCall(call=identity, result=_digest(words), verdict="failed")
    said = outcome.content + (outcome.for_model or "")
    is_read = isinstance(call.phase, Sent) and call.phase.effect == "read"
    return PastCall(
        call=identity,
        result=outcome.stored.sha256[:12] if outcome.stored else _digest(said),
        verdict="succeeded",
        read=call.name if is_read else None,
        empty=said.strip() in _NOTHING,
    )


def gist(arguments: str) -> str:
    """Only numbers, dates and ids. The words may be why a provider refused the turn."""

    def shown(value: Any) -> Any:
        is_id = isinstance(value, str) and (is_plain(value) or _ID.fullmatch(value))
        return value if is_id or isinstance(value, int | float) else "…"

    given = json.loads(arguments)
    return shorten(dump_json({key: shown(value) for key, value in given.items() if value is not None}), 160)


def call_identity(call: OpenCall) -> str:
    return _digest(call.name + dump_json(json.loads(call.arguments), sort_keys=True))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
