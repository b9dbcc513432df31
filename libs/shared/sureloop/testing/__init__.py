"""Test agents and tools without a live model."""

from sureloop.client.turns import ToolCall, Turn
from sureloop.testing._calls import BenchCall
from sureloop.testing._cases import check_case
from sureloop.testing._conversation import Conversation
from sureloop.testing._dev_server import DevServer
from sureloop.testing._request import Request
from sureloop.testing._scripted_model import ScriptedModel
from sureloop.testing._steps import Call, Hold, HttpError, Reply, Step, Thought
from sureloop.testing._tool_bench import ToolBench

__all__ = [
    "BenchCall",
    "Call",
    "Conversation",
    "DevServer",
    "Hold",
    "HttpError",
    "Reply",
    "Request",
    "ScriptedModel",
    "Step",
    "Thought",
    "ToolBench",
    "ToolCall",
    "Turn",
    "check_case",
]
