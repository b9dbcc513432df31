"""One thread, as a frontend sees it through the public HTTP API."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args
from urllib.parse import quote

from sureloop.protocol.failures import CallCode
from sureloop.testing._calls import ToolCall, card_from, parsed
from sureloop.testing._scripted_model import ScriptedModel
from sureloop.tools.values import Ask, Card

_SILENCE_SECONDS = 120


@dataclass(frozen=True)
class Turn:
    """What one message or decision led to."""

    # `completed`, `waiting`, `failed` or `cancelled`.
    status: str
    text: str
    # Those that were made, asked about or ended in it.
    calls: list[ToolCall]
    # Why it failed: a code such as `step_limit`.
    error: str | None

    @property
    def cards(self) -> list[Card]:
        return [call.card for call in self.calls if call.card]

    @property
    def approvals(self) -> list[ToolCall]:
        return [call for call in self.calls if call.question]


class Conversation:
    def __init__(
        self, url: str, agent: str, token: str, model: ScriptedModel, region: Mapping[str, str]
    ) -> None:
        self.thread_id = uuid.uuid4().hex
        self.model = model
        # The AG-UI events of the latest turn.
        self.events: list[dict[str, Any]] = []
        self._url, self._agent, self._token, self._region = url, agent, token, region
        self._waiting: list[ToolCall] = []
        self._interrupt_ids: dict[str, str] = {}
        self._seen: set[str] = set()

    def send(self, text: str, *, input: Mapping[str, Any] | None = None) -> Turn:
        message = {"id": uuid.uuid4().hex, "role": "user", "content": text}
        return self._run({"messages": [message]}, {} if input is None else {"input": dict(input)})

    def approve(self, *calls: ToolCall, edit: Mapping[str, Any] | None = None) -> Turn:
        """Approve every waiting call, or only these and deny the rest. `edit` replaces the arguments."""
        chosen = {call.id for call in calls or self._waiting}
        if not chosen <= {call.id for call in self._waiting}:
            raise AssertionError(f"Only these calls are waiting for approval: {self._waiting}")
        if edit is not None and len(chosen) > 1:
            raise AssertionError("Several calls are waiting. Name the one to edit: approve(call, edit=...).")
        yes = {"approved": True} | ({} if edit is None else {"editedArgs": dict(edit)})
        return self._decide({c.id: yes if c.id in chosen else {"approved": False} for c in self._waiting})

    def deny(self, reason: str | None = None) -> Turn:
        no = {"approved": False} | ({"reason": reason} if reason else {})
        return self._decide({call.id: no for call in self._waiting})

    def _decide(self, decisions: Mapping[str, Any]) -> Turn:
        if not decisions:
            raise AssertionError("No call is waiting for approval.")
        resume = [
            {"interruptId": self._interrupt_ids[call_id], "status": "resolved", "payload": payload}
            for call_id, payload in decisions.items()
        ]
        return self._run({"messages": [], "resume": resume}, {})

    def _run(self, fields: dict[str, Any], forwarded: Mapping[str, Any]) -> Turn:
        ids = {"threadId": self.thread_id, "runId": uuid.uuid4().hex}
        forwarded = {"onDisconnect": "continue", **self._region, **forwarded}
        body = {**ids, **fields, "protocolVersion": "1.0", "forwardedProps": forwarded}
        self.events = self._ask(f"/v1/agents/{quote(self._agent, safe='')}/run", body)
        if self.model.rejections:
            self.model.verify()
        ending = self.events[-1]
        if ending["type"] == "RUN_ERROR" and len(self.events) == 1:
            raise AssertionError(f"The run was refused ({ending['code']}): {ending['message']}")
        # From history, since a stream may take text back.
        history = self._ask(f"/v1/threads/{self.thread_id}/history?limit=1000")
        new = [message for message in history["messages"] if message["id"] not in self._seen]
        self._seen |= {message["id"] for message in new}
        involved = {m.get("toolCallId") for m in new} | {c["id"] for m in new for c in m.get("toolCalls", ())}
        calls = [call for call in _calls_in(history) if call.id in involved or call.question]
        text = "\n\n".join(m["content"] for m in new if m["role"] == "assistant" and m.get("content"))
        turn = Turn(history["status"], text, calls, ending.get("code"))
        self._waiting = turn.approvals
        self._interrupt_ids = {asked["toolCallId"]: asked["id"] for asked in history["interrupts"]}
        return turn

    def _ask(self, path: str, run: dict[str, Any] | None = None) -> Any:
        """A run's events, or else the JSON at `path`."""
        # The SDK alone lacks it, but a conversation needs the whole of Sureloop anyway.
        import httpx2

        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        with httpx2.Client(
            base_url=self._url, headers=headers, timeout=_SILENCE_SECONDS, trust_env=False
        ) as http:
            response = http.post(path, content=json.dumps(run)) if run else http.get(path)
        if response.is_error:
            problem = response.json()
            raise AssertionError(f"The run was refused ({problem['code']}): {problem['detail']}")
        if run:
            return [event.json() for event in httpx2.EventSource(response, max_event_size=None)]
        return response.json()


def _calls_in(history: dict[str, Any]) -> list[ToolCall]:
    calls = {}
    for message in history["messages"]:
        for made in message.get("toolCalls", ()):
            name, arguments = made["function"]["name"], parsed(made["function"]["arguments"])
            calls[made["id"]] = ToolCall(name=name, arguments=arguments, id=made["id"])
        if message["role"] == "tool" and (call := calls.get(message["toolCallId"])):
            call.content = message["content"]
            call.card = card_from(call.value) if message.get("metadata", {}).get("ui_schema") else None
            call.error = _error_in(call.value)
    for asked in history["interrupts"]:
        card = card_from(asked.get("metadata", {}).get("card"))
        calls[asked["toolCallId"]].question = Ask(asked.get("message", ""), card)
    return list(calls.values())


def _error_in(result: Any) -> str | None:
    match result:
        case {"error": {"code": str(code), "message": _}} if code in get_args(CallCode):
            return code
    return None
