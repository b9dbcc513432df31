"""Sureloop's tool SDK. These names, and `sureloop.testing`, are the whole public Python API."""

from sureloop.tools.arguments.signature import Arguments
from sureloop.tools.context import ToolContext
from sureloop.tools.mcp.toolset import McpToolset
from sureloop.tools.toolset import Tool, Toolset
from sureloop.tools.values import Ask, Card, Deferred, File, Link, Message, Result, ToolError

__all__ = [
    "Arguments",
    "Ask",
    "Card",
    "Deferred",
    "File",
    "Link",
    "McpToolset",
    "Message",
    "Result",
    "Tool",
    "ToolContext",
    "ToolError",
    "Toolset",
]
