"""Which service receives and sends on which topic, read from the services' own source.

Running them would show what they subscribe to, but not all that they may one day publish.
"""

import ast
import importlib.util
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sureloop.protocol import topics
from sureloop.protocol.topics import DEAD_LETTERS, Topic, manifest_of

ANY_TOOLSET = "{toolset}"
PACKAGES = {
    "gateway": "sureloop_gateway",
    "agent-loop": "sureloop_agent_loop",
    "tool-runner": "sureloop.tools",
    "storage": "sureloop_storage",
    "asr": "sureloop_asr",
}

Action = Literal["receive", "send"]


@dataclass(frozen=True)
class Flow:
    service: str
    action: Action
    topic: Topic[Any]


def all_topics() -> dict[str, Topic[Any]]:
    """By the name that code knows each by."""
    found = {}
    for name, value in vars(topics).items():
        if isinstance(value, Topic):
            found[name] = value
        elif inspect.isfunction(value) and getattr(_returned_by(value), "__origin__", None) is Topic:
            found[name] = value(ANY_TOOLSET)
    return found


def flows() -> list[Flow]:
    found = {}
    for service, package in PACKAGES.items():
        spec = importlib.util.find_spec(package)
        assert spec is not None
        assert spec.origin is not None
        for path in Path(spec.origin).parent.rglob("*.py"):
            for action, topic in uses_in(path.read_text("utf-8")):
                found[topic.name, action, service] = Flow(service, action, topic)
    return [found[key] for key in sorted(found)]


def uses_in(source: str) -> Iterator[tuple[Action, Topic[Any]]]:
    """Any use of a topic but to subscribe to it or to create it is taken for sending."""
    tree = ast.parse(source)
    known = dict(_topics_imported_by(tree))

    def visit(node: ast.AST, purpose: str | None) -> Iterator[tuple[Action, Topic[Any]]]:
        if isinstance(node, ast.Call):
            # The method may be called, or be the first argument of `partial`.
            methods = {getattr(part, "attr", None) for part in (node.func, *node.args[:1])}
            purpose = next(iter(methods & {"subscribe", "create"}), purpose)
        name = ast.unparse(node) if isinstance(node, ast.Name | ast.Attribute) else ""
        if name in known and purpose == "subscribe":
            yield "receive", known[name]
            # What a subscriber cannot read or handle, its delivery sets aside.
            yield "send", DEAD_LETTERS
        elif name in known and purpose is None:
            yield "send", known[name]
        elif isinstance(node, ast.Attribute) and node.attr in ("catalog", "watch_manifests"):
            yield "receive", manifest_of(ANY_TOOLSET)
        for child in ast.iter_child_nodes(node):
            yield from visit(child, purpose)

    return visit(tree, None)


def _topics_imported_by(tree: ast.Module) -> Iterator[tuple[str, Topic[Any]]]:
    """As the module spells them, since a metric, for one, may have a topic's name."""
    by_path = {f"{topics.__name__}.{name}": topic for name, topic in all_topics().items()}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                imported = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                for path, topic in by_path.items():
                    if f"{path}.".startswith(f"{imported}."):
                        yield (alias.asname or alias.name) + path.removeprefix(imported), topic


def _returned_by(function: Any) -> Any:
    return function.__annotations__.get("return")
