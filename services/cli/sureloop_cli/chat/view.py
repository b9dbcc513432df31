"""Shows a thread once, though history, snapshots and events may each bring the same message."""

import json
from contextlib import suppress
from typing import Any

from sureloop.client.turns import Json
from sureloop_cli.chat.cards import card_panel
from sureloop_cli.chat.children import Children
from sureloop_cli.chat.screen import Screen

_PREVIEW_CHARACTERS = 300
_REASONING = "dim italic"


class ChatView:
    def __init__(self, screen: Screen) -> None:
        # Each call's name and arguments.
        self.calls: dict[str, Json] = {}
        self._screen = screen
        self._children = Children(screen, self.calls)
        self._shown: set[str] = set()
        # What this run has streamed, by message id. A snapshot may take it back.
        self._streamed: dict[str, str] = {}
        self._last_answer = ""
        # The calls that wait for an approver or a callback.
        self.pending: set[str] = set()
        self.with_staff = False

    def sent(self, message_id: str) -> None:
        self._shown.add(message_id)

    def messages(self, messages: list[Json]) -> None:
        # A person who is asked about a sub-agent's call must see its arguments.
        self.calls |= {call["id"]: call["function"] for it in messages for call in it.get("toolCalls", ())}
        messages = [message for message in messages if not message.get("subagentRunId")]
        # A snapshot reaches further back than the page of history that we showed.
        first = next((i for i, message in enumerate(messages) if message["id"] in self._shown), 0)
        for message in messages[first:]:
            if self._is_new(message["id"]):
                self._message(message)
            for call in message.get("toolCalls", ()):
                self._call(call["id"])
            if (settled := message.get("metadata", {}).get("settled")) and self._is_new(
                f"{message['id']}-settled"
            ):
                self.pending.discard(message["toolCallId"])
                self._result(
                    message | {"content": settled["content"], "metadata": message["metadata"] | settled}
                )

    def event(self, event: Json) -> None:
        if event.get("subagentRunId"):
            self._children.event(event)
            return
        message_id = event.get("messageId", "")
        match event["type"]:
            case "RUN_STARTED":
                self._streamed.clear()
            case "TEXT_MESSAGE_START" | "REASONING_MESSAGE_START" if self._is_new(message_id):
                self._streamed[message_id] = ""
            case "TEXT_MESSAGE_CONTENT" if message_id in self._streamed:
                self._last_answer = self._streamed[message_id] = self._streamed[message_id] + event["delta"]
                self._screen.stream(event["delta"])
            case "REASONING_MESSAGE_CONTENT" if message_id in self._streamed:
                self._streamed[message_id] += event["delta"]
                self._screen.stream(event["delta"], _REASONING)
            case "TEXT_MESSAGE_END" | "REASONING_MESSAGE_END":
                self._screen.end_line()
            case "STEP_STARTED":
                self._screen.line(f"· {event['stepName']}", "dim")
            case "TOOL_CALL_START":
                self.calls[event["toolCallId"]] = {"name": event["toolCallName"], "arguments": ""}
            case "TOOL_CALL_ARGS":
                self.calls[event["toolCallId"]]["arguments"] += event["delta"]
            case "TOOL_CALL_END":
                self._call(event["toolCallId"])
            case "TOOL_CALL_RESULT" if self._is_new(message_id):
                self._result(event)
            # One without content only clears the way for the real one that follows it.
            case "MESSAGES_SNAPSHOT" if any(message.get("content") for message in event["messages"]):
                self._retract(event["messages"])
                self.messages(event["messages"])
            case "RUN_FINISHED" if event.get("outcome", {}).get("type") == "cancelled":
                self._screen.line("Cancelled.", "yellow")
            case "RUN_ERROR":
                # A run that is stopped has usually just said why, as a message.
                why = "" if event["message"] in self._last_answer else f" {event['message']}"
                self._screen.line(f"The run failed ({event.get('code', 'error')}).{why}", "red")
                self._last_answer = ""
            case _:
                pass

    def _is_new(self, id_: str) -> bool:
        new = id_ not in self._shown
        self._shown.add(id_)
        return new

    def _message(self, message: Json) -> None:
        match message["role"], message.get("content"):
            case "user", list(parts):
                words = [part.get("text") or f"[{part['type']}]" for part in parts]
                self._screen.line(f"\n> {' '.join(words)}", "bold")
            case "user", text:
                self._screen.line(f"\n> {text}", "bold")
            case "tool", _:
                self._result(message)
            case "reasoning", text if text:
                self._screen.line(text, _REASONING)
            case "assistant", text if text:
                self._last_answer = text
                self._screen.line(f"Staff: {text}" if message.get("name") == "staff" else text)

    def _retract(self, messages: list[Json]) -> None:
        # A cancelled answer is kept, at most a few words short. That is not worth a warning.
        kept = {message["id"] for message in messages if message.get("content")}
        if withdrawn := [id_ for id_, text in self._streamed.items() if text and id_ not in kept]:
            self._screen.line("↑ That was withdrawn. It is not part of the answer.", "yellow")
            self._last_answer = ""
        for id_ in withdrawn:
            del self._streamed[id_]

    def _call(self, call_id: str) -> None:
        if self._is_new(call_id):
            call = self.calls[call_id]
            self._screen.line(f"→ {call['name']} {_preview(call['arguments'])}", "cyan")

    def _result(self, result: Json) -> None:
        name = self.calls.get(result["toolCallId"], {}).get("name", "tool")
        match _parsed(result["content"]):
            case {"status": "with_staff"} if name == "hand_to_staff":
                self.with_staff = True
            case dict(card) if result.get("metadata", {}).get("ui_schema"):
                self._screen.show(card_panel(card))
            case {"pending": {"id": str(id_), "on": on, "message": message}} if id_.startswith(
                result["toolCallId"]
            ):
                self.pending.add(result["toolCallId"])
                what = "an approver" if on == "approval" else "its result, which comes later"
                self._screen.line(f"← {name}: waits for {what}. {_preview(str(message))}", "yellow")
            case {"error": {"code": code, "message": message}}:
                self._screen.line(f"← {name}: {_preview(str(message))} ({code})", "yellow")
            case _:
                self._screen.line(f"← {name}: {_preview(result['content'])}", "dim")
        metadata = result.get("metadata", {})
        links = [metadata["url"]] if metadata.get("truncated") else []
        for link in [*links, *(file["url"] for file in metadata.get("files", ()))]:
            self._screen.line(f"  {link}", "dim")


def _parsed(content: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(content)
    return content


def _preview(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _PREVIEW_CHARACTERS else f"{text[:_PREVIEW_CHARACTERS]}…"
