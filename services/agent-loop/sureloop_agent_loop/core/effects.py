"""What calls with effects have done: telling a repeat, and reminding a model whose prompt has lost one."""

import hashlib
import json
import re
from collections.abc import Container, Sequence
from typing import Any

from sureloop.facts import ToolSpec
from sureloop.free_text import is_plain
from sureloop.log.state import Effected, OpenCall
from sureloop.text import dump_json, shorten
from sureloop_agent_loop.core.defaults import as_tool_gets

_ID = re.compile(r"(?=.*\d)[\w.:-]{1,40}", re.ASCII)


def effect_key(call: OpenCall, spec: ToolSpec | None) -> str:
    """The same for two calls that would do the same, however the model spelt them."""
    whole = as_tool_gets(call.arguments, spec, canonical=True)
    return hashlib.sha256(dump_json([call.name, whole], sort_keys=True).encode()).hexdigest()[:12]


def gist(arguments: str) -> str:
    """Only numbers, dates and ids. The words may be why a provider refused the turn."""

    def shown(value: Any) -> Any:
        is_id = isinstance(value, str) and (is_plain(value) or _ID.fullmatch(value))
        return value if is_id or isinstance(value, int | float) else "…"

    given = json.loads(arguments)
    return shorten(dump_json({key: shown(value) for key, value in given.items() if value is not None}), 160)


def reminder(effects: Sequence[Effected], in_prompt: Container[str]) -> str:
    """Of the effects whose calls this prompt leaves out. A model that forgot one would do it again."""
    lines = [
        f"- {effect.tool} {effect.gist}" + ("" if effect.certain else " (it may not have taken effect)")
        for effect in effects
        if effect.call_id not in in_prompt
    ]
    heading = "These calls were made in a part of this conversation that you no longer see, and are done:"
    return "\n".join([heading, *lines]) if lines else ""
