"""A run's typed input: checked against the agent's schema here, and given to its tools as it came."""

from typing import Any

from sureloop.protocol.text import dump_json, shorten
from sureloop_platform.agents.schemas import validator_of
from sureloop_platform.agents.spec import Agent
from sureloop_platform.http.problems import invalid

_FIELD = "forwardedProps.input"
# It travels with every call of the turn.
_MAX_BYTES = 8192


def checked_input(agent: Agent, forwarded_props: Any) -> str | None:
    """An agent without a schema ignores it, like any other property that a frontend forwards."""
    given = forwarded_props.get("input") if isinstance(forwarded_props, dict) else None
    if agent.input is None or given is None:
        return None
    if not isinstance(given, dict):
        raise invalid(_FIELD, "expected an object")
    if len((text := dump_json(given)).encode()) > _MAX_BYTES:
        raise invalid(_FIELD, "An input may take 8 KiB at most.")
    for error in validator_of(agent.input).iter_errors(given):
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error.instance_path)
        message = (
            error.message if len(error.message) < 200 else f"{error.message[:40]}…{error.message[-120:]}"
        )
        raise invalid(shorten(_FIELD + path, 200), message)
    return text
