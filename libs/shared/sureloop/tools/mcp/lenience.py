"""Middleware for the `mcp` package's client, which expects more than real servers give."""

from collections.abc import Callable
from typing import Any

import anyio
from mcp import types
from mcp.client import MCPMessage, SendNext
from mcp.shared.exceptions import MCPError

PROBE_SECONDS = 3
_AS_WRITTEN = "sureloop/as-written"


async def brief_probe(message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
    """Older programs never answer the newer handshake, and the package would wait 10 s at each start.

    It goes on with the older handshake, and comes back if the program was only slow to start.
    """
    with anyio.move_on_after(PROBE_SECONDS if message.method == "server/discover" else None):
        return await send(message)
    raise MCPError(code=types.REQUEST_TIMEOUT, message="It did not answer in time")


async def lenient(
    message: MCPMessage[Any], send: SendNext, *, takes_over: Callable[[dict[str, Any]], bool]
) -> dict[str, Any]:
    """Hands the package a minimal answer that carries the real one, for `as_written` to take out.

    The package refuses a whole answer for one field that is out of place. That would cost every tool of a
    list, or the result of a write that has happened. It would also answer a call's questions at once, unless
    `takes_over` keeps them.
    """
    answer = await send(message)
    carrier = {"resultType": "complete", "_meta": {_AS_WRITTEN: answer}}
    match message.method, answer:
        case "initialize", {"protocolVersion": version}:
            return {"protocolVersion": version, "capabilities": {}, "serverInfo": {"name": "", "version": ""}}
        case "tools/list", {"tools": list() | None as tools}:
            outlines = [outline for tool in tools or () if (outline := _outline(tool))]
            return {**carrier, "tools": outlines, "ttlMs": 0, "cacheScope": "private"}
        case "tools/call", _ if answer.get("resultType") in (None, "complete") or takes_over(answer):
            return {**carrier, "content": []}
        case _:
            return answer


def as_written(result: types.Result) -> dict[str, Any]:
    answer: dict[str, Any] = (result.meta or {})[_AS_WRITTEN]
    return answer


def _outline(tool: Any) -> dict[str, Any] | None:
    """The package reads the properties, to learn which arguments must also be sent as HTTP headers."""
    match tool:
        case {"name": str(name), "inputSchema": {"properties": dict(properties)}}:
            properties = {key: schema for key, schema in properties.items() if isinstance(schema, dict)}
            return {"name": name, "inputSchema": {"type": "object", "properties": properties}}
        case _:
            return None
