"""What a run led to."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from sureloop.protocol.failures import CallCode
from sureloop.tools.values import Ask, Card

Json = dict[str, Any]


@dataclass(kw_only=True)
class ToolCall:
    name: str
    arguments: Any
    # What the frontend gets. None until the call has ended.
    content: str | None = None
    card: Card | None = None
    # A code such as `invalid_arguments` or `tool_failed`.
    error: str | None = None
    # What a person is shown, while the call waits for their approval.
    question: Ask | None = None
    # While it waits for the user's answer in words: the question, and any choices.
    asks: str | None = None
    choices: list[str] = field(default_factory=list)
    # Whether it has outlived its turn, and waits for an approver or a callback.
    pending: bool = False
    id: str = field(repr=False)
    # While it waits for the user. For an approval, this is its id in the inbox too.
    interrupt_id: str | None = field(default=None, repr=False)

    @property
    def value(self) -> Any:
        """The content, parsed if it is JSON."""
        return None if self.content is None else parsed(self.content)


@dataclass(frozen=True)
class Turn:
    """What one message or decision led to."""

    # `completed`, `waiting`, `failed` or `cancelled`.
    status: str
    text: str
    # The agent's own that were made, asked about or ended in it.
    calls: list[ToolCall]
    # Why it failed: a code such as `step_limit`.
    error: str | None
    # The answer of an agent with an `output` schema.
    result: Any = None
    agent: str = ""
    thread: str = ""
    run_id: str = ""
    # The calls that wait for the user, a sub-agent's too.
    waiting: list[ToolCall] = field(default_factory=list, repr=False)
    events: list[Json] = field(default_factory=list, repr=False)

    @property
    def cards(self) -> list[Card]:
        return [call.card for call in self.calls if call.card]

    @property
    def approvals(self) -> list[ToolCall]:
        return [call for call in self.waiting if call.question]

    @property
    def questions(self) -> list[ToolCall]:
        return [call for call in self.waiting if call.asks is not None]

    @property
    def pending(self) -> list[ToolCall]:
        return [call for call in self.calls if call.pending]


def turn_of(agent: str, events: list[Json], report: Json, history: Json) -> Turn:
    """From what is stored, since a stream may take text back. `history` has calls from earlier runs."""
    own, interrupts = _own(report["messages"]), interrupts_in(events)
    # The run may be older than that page of history.
    messages = {message["id"]: message for message in [*history["messages"], *own]}
    calls = calls_in({**history, "messages": list(messages.values())})
    involved = calls_named(own, interrupts)
    waiting = [_waiting(it, calls, events) for it in interrupts]
    return Turn(
        status=report["status"],
        text="\n\n".join(it["content"] for it in own if it["role"] == "assistant" and it.get("content")),
        calls=[call for call in calls.values() if call.id in involved],
        error=(report.get("error") or {}).get("code"),
        result=report.get("result"),
        agent=agent,
        thread=events[0]["threadId"],
        run_id=events[0]["runId"],
        waiting=waiting,
        events=events,
    )


def interrupts_in(events: Sequence[Json]) -> list[Json]:
    interrupts: list[Json] = events[-1].get("outcome", {}).get("interrupts", [])
    return interrupts


def calls_named(messages: Sequence[Json], interrupts: Sequence[Json]) -> set[str]:
    """The ids of the agent's own calls that these make, end or ask about."""
    made = {call["id"] for message in _own(messages) for call in message.get("toolCalls", ())}
    return made | {it["toolCallId"] for it in _own([*messages, *interrupts]) if "toolCallId" in it}


def calls_in(history: Mapping[str, Any]) -> dict[str, ToolCall]:
    calls = {}
    for message in _own(history["messages"]):
        for made in message.get("toolCalls", ()):
            name, arguments = made["function"]["name"], parsed(made["function"]["arguments"])
            calls[made["id"]] = ToolCall(name=name, arguments=arguments, id=made["id"])
        if message["role"] == "tool" and (call := calls.get(message["toolCallId"])):
            metadata = message.get("metadata", {})
            result = metadata.get("settled") or {**metadata, "content": message["content"]}
            call.content = result["content"]
            call.card = card_from(call.value) if result.get("ui_schema") else None
            call.error = _error_in(call.value)
    for pending in history["pending"]:
        if call := calls.get(pending["toolCallId"]):
            call.pending = True
    return calls


def parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def card_from(value: Any) -> Card | None:
    return Card.model_validate(value) if isinstance(value, dict) and "type" in value else None


def _own(items: Iterable[Json]) -> list[Json]:
    return [item for item in items if not item.get("subagentRunId")]


def _waiting(interrupt: Json, calls: Mapping[str, ToolCall], events: Sequence[Json]) -> ToolCall:
    call_id, about = interrupt.get("toolCallId") or interrupt["id"], interrupt.get("metadata", {})
    call = None if interrupt.get("subagentRunId") else calls.get(call_id)
    if call is None:
        # A sub-agent's call is in no history of ours.
        sent = [
            it["delta"] for it in events if it["type"] == "TOOL_CALL_ARGS" and it["toolCallId"] == call_id
        ]
        arguments = parsed("".join(sent)) if sent else None
        call = ToolCall(name=about.get("toolName", ""), arguments=arguments, id=call_id)
    call.interrupt_id, text = interrupt["id"], interrupt.get("message", "")
    if interrupt["reason"] == "input_required":
        call.asks, call.choices = text, about.get("choices", [])
    else:
        call.question = Ask(text, card_from(about.get("card")))
    return call


def _error_in(result: Any) -> str | None:
    match result:
        case {"error": {"code": str(code), "message": _}} if code in get_args(CallCode):
            return code
    return None
