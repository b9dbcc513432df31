"""The AG-UI rules that the stock client enforces, and the messages that it builds from events."""

from ag_ui.core import Event
from pydantic import TypeAdapter

EVENT = TypeAdapter(Event)
ENDINGS = ("RUN_FINISHED", "RUN_ERROR")
OPENS = {
    "TEXT_MESSAGE": "messageId",
    "TOOL_CALL": "toolCallId",
    "REASONING_MESSAGE": "messageId",
    "REASONING": "messageId",
    "STEP": "stepName",
    "SUBAGENT": "subagentRunId",
}


def verify(events):
    """Raise unless these are one whole, well-formed run."""
    assert events[0]["type"] in ("RUN_STARTED", "RUN_ERROR")
    # After a `resume`, a stock client gets an error as a run of its own.
    if [event["type"] for event in events[-3:]] == ["RUN_FINISHED", "RUN_STARTED", "RUN_ERROR"]:
        events = [*events[:-3], events[-1]]
    assert [event for event in events if event["type"] in ENDINGS] == [events[-1]]
    opened, used = set(), set()
    for event in events:
        assert not EVENT.validate_python(event).model_extra, event
        assert None not in event.values(), event
        kind, _, verb = event["type"].rpartition("_")
        if kind not in OPENS or verb == "RESULT":
            continue
        item = (kind, event[OPENS[kind]])
        if verb in ("START", "STARTED"):
            assert item not in used, f"opened twice: {event}"
            opened.add(item)
            used.add(item)
        else:
            assert item in opened, f"not open: {event}"
            assert event.get("delta") != ""
            if verb in ("END", "FINISHED", "ERROR"):
                opened.remove(item)
    assert not opened


def apply(messages, event):
    def find(id_):
        return next(message for message in messages if message["id"] == id_)

    match event["type"]:
        case "TEXT_MESSAGE_START" | "REASONING_MESSAGE_START":
            assert all(message["id"] != event["messageId"] for message in messages), "this would append"
            messages.append({"id": event["messageId"], "role": event["role"], "content": "", **_whose(event)})
        case "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT":
            find(event["messageId"])["content"] += event["delta"]
        case "TOOL_CALL_START":
            function = {"name": event["toolCallName"], "arguments": ""}
            call = {"id": event["toolCallId"], "type": "function", "function": function}
            find(event["parentMessageId"]).setdefault("toolCalls", []).append(call)
        case "TOOL_CALL_ARGS":
            calls = [call for message in messages for call in message.get("toolCalls", ())]
            next(call for call in calls if call["id"] == event["toolCallId"])["function"]["arguments"] += (
                event["delta"]
            )
        case "TOOL_CALL_RESULT":
            _add_result(messages, event)
        case "MESSAGES_SNAPSHOT":
            new = {message["id"]: dict(message) for message in event["messages"]}
            spared = () if any(message["role"] == "reasoning" for message in new.values()) else ("reasoning",)
            kept = [new.pop(m["id"], m) for m in messages if m["id"] in new or m["role"] in spared]
            messages[:] = [*kept, *new.values()]


def _add_result(messages, event):
    call_id = event["toolCallId"]
    owners = [
        i for i, m in enumerate(messages) if any(call["id"] == call_id for call in m.get("toolCalls", ()))
    ]
    place = owners[0] + 1 if owners else len(messages)
    while place < len(messages) and messages[place]["role"] == "tool":
        place += 1
    result = {"id": event["messageId"], "role": "tool", "toolCallId": call_id, "content": event["content"]}
    messages.insert(place, result | _whose(event))


def _whose(event):
    return {key: event[key] for key in ("name", "subagentRunId") if key in event}


def bare(messages):
    """Without the metadata that only history has."""
    return [{key: value for key, value in message.items() if key != "metadata"} for message in messages]
