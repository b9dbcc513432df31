"""What makes a thread hold outside content. From then on, calls with effects ask a person first.

Free text is outside content unless its author vouches for it. Runners judge their own tools' results.
"""

import json
from typing import Any

from sureloop.protocol.events import FrontendResult
from sureloop.protocol.free_text import data_in, holds_free_text
from sureloop.protocol.values import Outcome
from sureloop_platform.agents.spec import Agent


def by_result(outcome: Outcome, *, always: bool) -> bool:
    """`always` is for a tool that is declared `untrusted`."""
    return outcome.settles and (always or not outcome.trusted)


def by_frontend_result(agent: Agent, tool: str, result: FrontendResult) -> bool:
    text = result.error or result.content
    return tool not in agent.trusted and (result.stored is not None or holds_free_text(data_in(text)))


def by_app_data(agent: Agent, app_data: str | None) -> bool:
    """The request's `context` and `state`."""
    given = json.loads(app_data) if app_data else {}
    if isinstance(context := given.get("context"), list):
        given["context"] = list(map(_as_field, context))
    return any(name not in agent.trusted and holds_free_text(data) for name, data in given.items())


def _as_field(item: Any) -> Any:
    """An item of context is a description and a value in JSON. A short description is only a name."""
    match item:
        case {"description": str(description), "value": value} if len(item) == 2:
            return {
                description.replace(" ", "_") or "value": data_in(value) if isinstance(value, str) else value
            }
        case _:
            return item
