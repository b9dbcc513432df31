"""Test agents and tools without a live model."""

from sureloop.testing._request import Request
from sureloop.testing._scripted_model import ScriptedModel
from sureloop.testing._steps import Call, Hold, HttpError, Reply, Step, Thought

__all__ = ["Call", "Hold", "HttpError", "Reply", "Request", "ScriptedModel", "Step", "Thought"]
