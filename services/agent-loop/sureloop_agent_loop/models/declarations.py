"""A request's tools, as its model accepts them. They seldom change, so the latest are kept."""

import hashlib
from collections.abc import Sequence

from pydantic_core import to_json

from sureloop_agent_loop.models.names import Aliases
from sureloop_agent_loop.models.port import Json
from sureloop_agent_loop.models.schemas import Copies, acceptable_schema
from sureloop_agent_loop.models.traits import Traits
from sureloop_platform.key_timers import KeyTimers

Declared = tuple[list[Json], Aliases]

_MOST_KEPT = 32
# A client's tools may hold its user's words.
_SECONDS = 600


def declared(tools: Sequence[Json], traits: Traits) -> Declared:
    functions, copies = [tool["function"] for tool in tools], Copies()
    functions = [
        it | {"parameters": acceptable_schema(it["parameters"], traits.schemas, copies)} for it in functions
    ]
    aliases = Aliases(functions, traits)
    return [{"type": "function", "function": aliases.declared(it)} for it in functions], aliases


class KeptDeclarations:
    """Stands in for `declared`. What it returns is shared, and must not be changed."""

    def __init__(self) -> None:
        self._kept: dict[str, Declared] = {}
        self._expiry = KeyTimers(_SECONDS, self._kept.pop)

    def __call__(self, tools: Sequence[Json], traits: Traits) -> Declared:
        given = tools, traits.schemas, traits.tool_names, traits.argument_names
        key = hashlib.sha256(to_json(given)).hexdigest()
        if key not in self._kept:
            if len(self._kept) >= _MOST_KEPT:
                self._expiry.drop(next(iter(self._kept)))
            self._kept[key] = declared(tools, traits)
            self._expiry.renew(key)
        return self._kept[key]
