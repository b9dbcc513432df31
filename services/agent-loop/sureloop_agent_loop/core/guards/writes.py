"""What calls with effects have done: telling a repeat, and reminding a model whose prompt has lost one."""

import hashlib
from collections.abc import Container, Sequence

from sureloop.protocol.text import dump_json
from sureloop.protocol.values import ToolSpec
from sureloop_agent_loop.core.guards.defaults import as_tool_gets
from sureloop_platform.thread.state import OpenCall
from sureloop_platform.thread.values import Effected


def effect_key(call: OpenCall, spec: ToolSpec | None) -> str:
    """The same for two calls that would do the same, however the model spelt them."""
    whole = as_tool_gets(call.arguments, spec, canonical=True)
    return hashlib.sha256(dump_json([call.name, whole], sort_keys=True).encode()).hexdigest()[:12]


def reminder(effects: Sequence[Effected], in_prompt: Container[str]) -> str:
    """Of the effects whose calls this prompt leaves out. A model that forgot one would do it again."""
    lines = [
        f"- {effect.tool} {effect.gist}" + ("" if effect.certain else " (it may not have taken effect)")
        for effect in effects
        if effect.call_id not in in_prompt
    ]
    heading = "These calls were made in a part of this conversation that you no longer see, and are done:"
    return "\n".join([heading, *lines]) if lines else ""
