"""What one run asks, and what it must answer to count."""

import uuid
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic_core import from_json, to_json

WORDS = 50
Pace = Literal["now", "slowly", "shortly", "live", "quickly"]
# The scripted model's wait before each reply, and between words, in seconds.
PACES: dict[str, tuple[float, float]] = {
    "now": (0, 0),
    "slowly": (0.2, 0.05),
    "shortly": (0.25, 0),
    "live": (0.3, 0.02),
    "quickly": (0.05, 0.002),
}
OPENING_WORDS, ANSWER_WORDS = 10, 100
# A refund at the pace `live`: three replies, the person's approval, and the words.
LIVE_SECONDS = 4 * PACES["live"][0] + (OPENING_WORDS + ANSWER_WORDS) * PACES["live"][1]
# A note and its answer are 1,000 tokens, at four characters each.
HISTORY_NOTES, WINDOW_NOTES = 20, 24

Event = dict[str, Any]


class WrongOutput(Exception):
    pass


@dataclass(frozen=True)
class Question:
    a: int
    b: int
    pace: Pace = "now"
    padding: int = 0

    @property
    def text(self) -> str:
        return f"Add {self.a} and {self.b} {self.pace}" + " please" * self.padding


@cache
def note(number: int) -> tuple[str, str]:
    """One earlier turn of a long thread: what the user said, and the answer."""
    asked = f"Note {number} " + f"My parcel number {number} came late, and its box was damaged. " * 20
    answer = f'Thank you. I have put "late and damaged" on record for parcel {number}.\n' * 50
    return asked[:999] + ".", answer[:2999] + "."


def refund_calls(order: int) -> list[tuple[str, Event]]:
    refund = {"order_id": order, "cents": 4200, "reason": "damaged"}
    return [("get_order", {"order_id": order}), ("refund_order", refund)]


def said(text: str) -> Event:
    return {"id": new_id(), "role": "user", "content": text}


def run_input(messages: list[Event], thread: str | None = None, **more: Any) -> bytes:
    ids = {"threadId": thread or new_id(), "runId": new_id()}
    rest: Event = {"state": {}, "tools": [], "context": [], "forwardedProps": {}}
    return to_json(ids | {"messages": messages} | rest | more)


def answer_words(result: str, count: int = WORDS) -> list[str]:
    """The answer opens with the tool's result, which proves that the result reached the model."""
    return [result, *(f" word{number}" for number in range(2, count + 1))]


def events_of(stream: bytes) -> list[Event]:
    try:
        return [from_json(line[5:]) for line in stream.splitlines() if line.startswith(b"data:")]
    except ValueError as error:
        raise WrongOutput(f"An event is not JSON: {error}") from None


def check_answer(question: Question, events: list[Event]) -> None:
    _check_call(question, events, "add", outcome="success")
    total = str(question.a + question.b)
    expect("The tool's results", values(events, "TOOL_CALL_RESULT", "content"), [total])
    result_at = next(at for at, event in enumerate(events) if event["type"] == "TOOL_CALL_RESULT")
    expect("The text before the result", text_of(events[:result_at]), "")
    expect("The answer", text_of(events), "".join(answer_words(total)))


def check_waiting(question: Question, events: list[Event]) -> None:
    _check_call(question, events, "pay", outcome="interrupt")
    expect("The tool's results", values(events, "TOOL_CALL_RESULT", "content"), [])


def check_run(events: list[Event], outcome: str = "success") -> None:
    marks = [event for event in events if event["type"].startswith("RUN_")]
    if [event["type"] for event in marks] != ["RUN_STARTED", "RUN_FINISHED"] or marks[1] is not events[-1]:
        raise WrongOutput(f"The run did not start and then finish, once each: {marks}")
    if (got := (events[-1].get("outcome") or {}).get("type", "success")) != outcome:
        raise WrongOutput(f"The outcome: expected {outcome!r}, got {got!r}, after {text_of(events)!r:.250}")


def calls_of(events: list[Event]) -> list[tuple[str, Any]]:
    """Each call's name and arguments. The scripted model makes one call at a time."""
    calls: list[list[str]] = []
    for event in events:
        if event["type"] == "TOOL_CALL_START":
            calls.append([event["toolCallName"]])
        elif event["type"] == "TOOL_CALL_ARGS" and calls:
            calls[-1].append(event["delta"])
    try:
        return [(name, from_json("".join(pieces))) for name, *pieces in calls]
    except ValueError:
        raise WrongOutput(f"The arguments are not JSON: {calls}") from None


def _check_call(question: Question, events: list[Event], tool: str, outcome: str) -> None:
    check_run(events, outcome)
    expect("The tools called", values(events, "TOOL_CALL_START", "toolCallName"), [tool])
    expect("The arguments", calls_of(events)[0][1], {"a": question.a, "b": question.b})


def text_of(events: list[Event]) -> str:
    return "".join(values(events, "TEXT_MESSAGE_CONTENT", "delta"))


def values(events: list[Event], kind: str, field: str) -> list[Any]:
    return [event[field] for event in events if event["type"] == kind]


def expect(what: str, got: object, wanted: object) -> None:
    if got != wanted:
        raise WrongOutput(f"{what}: expected {wanted!r:.250}, got {got!r:.250}")


def new_id() -> str:
    return str(uuid.uuid4())
