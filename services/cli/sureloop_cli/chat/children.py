"""A sub-agent is one indented line of status. Its words are for its parent, so they are not shown."""

from sureloop.client.turns import Json
from sureloop_cli.chat.screen import Screen


class Children:
    def __init__(self, screen: Screen, calls: dict[str, Json]) -> None:
        self._screen = screen
        # A person who is asked about a child's call must see its arguments.
        self._calls = calls
        self._labels: dict[str, tuple[int, str]] = {}

    def event(self, event: Json) -> None:
        child = event["subagentRunId"]
        match event["type"]:
            case "SUBAGENT_STARTED":
                depth, _ = self._labels.get(event.get("parentSubagentRunId", ""), (0, ""))
                self._labels[child] = depth + 1, event["name"]
                self._show(child, "working")
            case "TOOL_CALL_START":
                self._calls[event["toolCallId"]] = {"name": event["toolCallName"], "arguments": ""}
            case "TOOL_CALL_ARGS":
                self._calls[event["toolCallId"]]["arguments"] += event["delta"]
            case "SUBAGENT_FINISHED":
                waits = event.get("outcome", {}).get("type") == "suspended"
                self._show(child, "waits for you" if waits else "done")
            case "SUBAGENT_ERROR":
                self._show(child, f"failed ({event.get('code', 'error')})")
            case _:
                pass

    def _show(self, child: str, status: str) -> None:
        depth, name = self._labels.get(child, (1, "sub-agent"))
        self._screen.status(child, f"{'  ' * depth}↳ {name}: {status}")
