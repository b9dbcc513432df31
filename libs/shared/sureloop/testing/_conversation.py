"""One thread, as a frontend sees it through the public HTTP API."""

import json
import time
import uuid
from collections.abc import Callable, Mapping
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
    # The answer of an agent with an `output` schema.
    result: Any = None

    @property
    def cards(self) -> list[Card]:
        return [call.card for call in self.calls if call.card]

    @property
    def approvals(self) -> list[ToolCall]:
        return [call for call in self.calls if call.question]

    @property
    def questions(self) -> list[ToolCall]:
        return [call for call in self.calls if call.asks is not None]

    @property
    def pending(self) -> list[ToolCall]:
        return [call for call in self.calls if call.pending]


class Conversation:
    def __init__(
        self,
        url: str,
        agent: str,
        token: str,
        model: ScriptedModel,
        region: Mapping[str, str],
        token_of: Callable[[str], str],
    ) -> None:
        self.thread_id = uuid.uuid4().hex
        self.model = model
        # The AG-UI events of the latest turn.
        self.events: list[dict[str, Any]] = []
        self._url, self._agent, self._token, self._region = url, agent, token, region
        self._waiting: list[ToolCall] = []
        self._asking: list[ToolCall] = []
        self._interrupt_ids: dict[str, str] = {}
        self._seen: set[str] = set()
        self._token_of = token_of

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

    def answer(self, text: str | None, call: ToolCall | None = None) -> Turn:
        """Answer the first of the turn's `questions`, or this one. None declines."""
        open_ids = [asking.id for asking in self._asking]
        if not open_ids or (call and call.id not in open_ids):
            raise AssertionError(f"Only these calls are waiting for an answer: {self._asking}")
        entry = (
            {"status": "cancelled"} if text is None else {"status": "resolved", "payload": {"answer": text}}
        )
        interrupt_id = self._interrupt_ids[call.id if call else open_ids[0]]
        return self._run({"messages": [], "resume": [{"interruptId": interrupt_id, **entry}]}, {})

    def decide_as(
        self,
        approver: str,
        *,
        approved: bool = True,
        edit: Mapping[str, Any] | None = None,
        reason: str | None = None,
    ) -> Turn:
        """Decide the oldest pending call as another user of the tenant, who holds every scope.

        The turn is the one in which the model tells of the outcome.
        """
        if not (pending := [it for it in self._history()["pending"] if it["on"] == "approval"]):
            raise AssertionError("No call is pending.")
        verdict = {"approved": approved, "editedArgs": edit and dict(edit), "reason": reason}
        self._ask(f"/v1/approvals/{pending[0]['id']}", verdict, self._token_of(approver))
        give_up_at = time.monotonic() + _SILENCE_SECONDS
        while any(
            it["id"] == pending[0]["id"] and it["on"] == "approval" for it in self._history()["pending"]
        ):
            if time.monotonic() > give_up_at:
                raise TimeoutError(f"The call to {pending[0]['tool']} has not ended.")
            time.sleep(0.02)
        self.events = self._ask(f"/v1/threads/{self.thread_id}/events")
        return self._turn(settled=pending[0]["toolCallId"])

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
        return self._turn()

    def _turn(self, settled: str | None = None) -> Turn:
        if self.model.rejections:
            self.model.verify()
        ending = self.events[-1]
        if ending["type"] == "RUN_ERROR" and len(self.events) == 1:
            raise AssertionError(f"The run was refused ({ending['code']}): {ending['message']}")
        # From history, since a stream may take text back.
        history = self._history()
        new = [message for message in history["messages"] if message["id"] not in self._seen]
        self._seen |= {message["id"] for message in new}
        involved = {m.get("toolCallId") for m in new} | {c["id"] for m in new for c in m.get("toolCalls", ())}
        self._interrupt_ids = {asked["toolCallId"]: asked["id"] for asked in history["interrupts"]}
        calls = [call for call in _calls_in(history) if call.id in {*involved, *self._interrupt_ids, settled}]
        text = "\n\n".join(m["content"] for m in new if m["role"] == "assistant" and m.get("content"))
        turn = Turn(history["status"], text, calls, ending.get("code"), ending.get("result"))
        self._waiting, self._asking = turn.approvals, turn.questions
        return turn

    def _history(self) -> Any:
        return self._ask(f"/v1/threads/{self.thread_id}/history?limit=1000")

    def _ask(self, path: str, body: dict[str, Any] | None = None, token: str | None = None) -> Any:
        """A stream's events, or else the answer's JSON."""
        # The SDK alone lacks it, but a conversation needs the whole of Sureloop anyway.
        import httpx2

        headers = {"Authorization": f"Bearer {token or self._token}", "Content-Type": "application/json"}
        with httpx2.Client(
            base_url=self._url, headers=headers, timeout=_SILENCE_SECONDS, trust_env=False
        ) as http:
            response = http.post(path, content=json.dumps(body)) if body else http.get(path)
        if response.is_error:
            problem = response.json()
            what = "decision" if token else "run"
            raise AssertionError(f"The {what} was refused ({problem['code']}): {problem['detail']}")
        if response.headers["content-type"].startswith("text/event-stream"):
            return [event.json() for event in httpx2.EventSource(response, max_event_size=None)]
        return response.json()


def _calls_in(history: dict[str, Any]) -> list[ToolCall]:
    calls = {}
    for message in history["messages"]:
        for made in message.get("toolCalls", ()):
            name, arguments = made["function"]["name"], parsed(made["function"]["arguments"])
            calls[made["id"]] = ToolCall(name=name, arguments=arguments, id=made["id"])
        if message["role"] == "tool" and (call := calls.get(message["toolCallId"])):
            metadata = message.get("metadata", {})
            result = metadata.get("settled") or {**metadata, "content": message["content"]}
            call.content = result["content"]
            call.card = card_from(call.value) if result.get("ui_schema") else None
            call.error = _error_in(call.value)
    for asked in history["interrupts"]:
        call, text, about = calls[asked["toolCallId"]], asked.get("message", ""), asked.get("metadata", {})
        if asked["reason"] == "input_required":
            call.asks, call.choices = text, about["choices"]
        else:
            call.question = Ask(text, card_from(about.get("card")))
    for pending in history["pending"]:
        if call := calls.get(pending["toolCallId"]):
            call.pending = True
    return list(calls.values())


def _error_in(result: Any) -> str | None:
    match result:
        case {"error": {"code": str(code), "message": _}} if code in get_args(CallCode):
            return code
    return None
