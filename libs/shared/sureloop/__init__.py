"""Sureloop's tool SDK and client. These names, and `sureloop.testing`, are the whole public Python API."""

from importlib import import_module
from typing import TYPE_CHECKING

from sureloop.client.errors import ClientError
from sureloop.client.turns import Turn
from sureloop.tools.arguments.signature import Arguments
from sureloop.tools.context import ToolContext
from sureloop.tools.mcp.toolset import McpToolset
from sureloop.tools.openapi.toolset import OpenApiToolset
from sureloop.tools.toolset import Tool, Toolset
from sureloop.tools.values import Ask, Card, Deferred, File, Link, Message, Result, ToolError

if TYPE_CHECKING:
    from sureloop.client.asynchronous import AsyncClient
    from sureloop.client.blocking import Client
else:

    def __getattr__(name: str) -> type:
        """The clients are imported when they are first used, since aiohttp is slow to import."""
        if name in ("AsyncClient", "Client"):
            return getattr(import_module("sureloop.client.blocking"), name)
        raise AttributeError(f"module 'sureloop' has no attribute {name!r}")


__all__ = [
    "Arguments",
    "Ask",
    "AsyncClient",
    "Card",
    "Client",
    "ClientError",
    "Deferred",
    "File",
    "Link",
    "McpToolset",
    "Message",
    "OpenApiToolset",
    "Result",
    "Tool",
    "ToolContext",
    "ToolError",
    "Toolset",
    "Turn",
]
