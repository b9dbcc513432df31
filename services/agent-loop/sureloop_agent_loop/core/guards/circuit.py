"""Whether a tool can be reached just now."""

from sureloop.protocol.values import is_among
from sureloop_agent_loop.core.inputs import World
from sureloop_platform.agents.tool_matching import ServerTool


def why_unavailable(world: World, tool: ServerTool, *, use_breaker: bool = False) -> str | None:
    name = tool.spec.name
    if is_among(world.switched_off, tool.toolset, name):
        return f"{name} has been switched off for now."
    if tool.toolset in world.offline and not world.in_outage_grace:
        return f"The service behind {name} is down."
    if use_breaker and world.breakers.is_open(tool.toolset, name, world.user_id, world.now):
        return f"{name} keeps failing, so it is resting for a while."
    return None
