"""The realistic workload: a refund in a long thread, as the client makes it and checks it."""

import asyncio
import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks import shop
from benchmarks.load import Client, Endpoint, numbers, repeat
from benchmarks.workload import (
    ANSWER_WORDS,
    OPENING_WORDS,
    PACES,
    Event,
    Pace,
    Question,
    answer_words,
    calls_of,
    check_answer,
    check_run,
    expect,
    new_id,
    note,
    refund_calls,
    run_input,
    said,
    text_of,
    values,
)


@dataclass(frozen=True)
class Dialect:
    """What a contestant needs of its client."""

    sends_history: bool = False
    # What approves a call.
    payload: Event = field(default_factory=lambda: {"approved": True})
    # Otherwise the run just ends at the call, and a tool message answers it.
    has_interrupts: bool = True
    # When it pauses, it sends the run's text a second time.
    repeats_text: bool = False


class Refunds:
    """How often each order was refunded, as the tool itself recorded it."""

    def __init__(self, path: Path) -> None:
        path.touch()
        self.path, self._read = path, 0
        self._times: Counter[int] = Counter()

    def times(self) -> Counter[int]:
        with self.path.open("rb") as file:
            file.seek(self._read)
            lines = file.read()
        self._read += len(lines)
        self._times.update(map(int, lines.split()))
        return self._times

    def repeated(self) -> list[str]:
        """For the end of a part, since a second write may come after its run has ended."""
        return [f"Order {order} was refunded {n} times." for order, n in self.times().items() if n > 1]


class Thread:
    def __init__(self, dialect: Dialect, notes: int) -> None:
        self._dialect, self._notes, self._id = dialect, notes, new_id()
        self._messages: list[Event] = []
        self._filled = 0

    async def fill(self, client: Client) -> list[float]:
        missing, self._filled = range(self._filled, self._notes), self._notes
        for number in missing:
            asked, answer = note(number)
            if self._dialect.sends_history:
                self._messages += [said(asked), said(answer) | {"role": "assistant"}]
            else:
                events, _ = await self._run(client, [said(asked)])
                check_run(events)
                expect("The answer to a note", text_of(events), answer)
        return []

    async def add(self, client: Client) -> list[float]:
        question = Question(next(numbers), 7)
        events, first_token = await self._run(client, [said(f"{question.text} after {self._notes} notes")])
        check_answer(question, events)
        return [first_token]

    async def refund(self, client: Client, refunds: Refunds, pace: Pace) -> list[float]:
        """Returns each of the two runs' wait for its first token, less the model's own."""
        order, wait, dialect = next(numbers), PACES[pace][0], self._dialect
        asking, first = await self._run(client, [said(f"Refund {order} {pace} after {self._notes} notes")])
        check_asking(order, asking, dialect)
        await asyncio.sleep(wait)  # so that a write which does not wait for its approval has time to show
        expect("Refunds before the approval", refunds.times()[order], 0)
        if dialect.has_interrupts:
            interrupts = asking[-1]["outcome"]["interrupts"]
            expect("The number of interrupts", len(interrupts), 1)
            entry = {"interruptId": interrupts[0]["id"], "status": "resolved", "payload": dialect.payload}
            resumed, second = await self._run(client, [], resume=[entry])
        else:
            call = values(asking, "TOOL_CALL_START", "toolCallId")[-1]
            approval = said(json.dumps(dialect.payload)) | {"role": "tool", "toolCallId": call}
            resumed, second = await self._run(client, [approval])
        check_resumed(order, resumed)
        expect("Refunds after the approval", refunds.times()[order], 1)
        return [first - wait, second - wait]

    async def _run(self, client: Client, new: list[Event], **more: Any) -> tuple[list[Event], float]:
        events, first_token = await client.ask(run_input(self._messages + new, self._id, **more))
        if self._dialect.sends_history:
            self._messages += new + messages_of(events)
        return events, first_token or 0  # a run without text fails its check


async def fill(endpoint: Endpoint, threads: list[Thread]) -> None:
    """Builds the histories that are missing. Each thread belongs to the user with its number."""
    tally = await repeat(endpoint, len(threads), lambda client: threads[client.user].fill(client), each=1)
    tally.without_failure()


def check_asking(order: int, events: list[Event], dialect: Dialect) -> None:
    check_run(events, "interrupt" if dialect.has_interrupts else "success")
    opening = "".join(answer_words("Looking", OPENING_WORDS))
    expect("The text before the approval", text_of(events), opening * (1 + dialect.repeats_text))
    expect("The calls", calls_of(events), refund_calls(order))
    expect("The results before the approval", _results(events), [shop.order(order)])


def check_resumed(order: int, events: list[Event]) -> None:
    check_run(events)
    done = f"Refunded {order}"
    # A server may announce the approved call again.
    expect("Further calls", [call for call in calls_of(events) if call != refund_calls(order)[1]], [])
    expect("The results after the approval", _results(events), [done])
    expect("The answer", text_of(events), "".join(answer_words(done, ANSWER_WORDS)))


def _results(events: list[Event]) -> list[str]:
    """A server may write a result as JSON, and so quote a text."""
    contents = values(events, "TOOL_CALL_RESULT", "content")
    return [json.loads(content) if content.startswith('"') else content for content in contents]


def messages_of(events: list[Event]) -> list[Event]:
    """What a client adds to its history."""
    messages: list[Event] = []

    def reply() -> Event:
        if not messages or messages[-1]["role"] != "assistant":
            messages.append(said("") | {"role": "assistant"})
        return messages[-1]

    for event in events:
        match event["type"]:
            case "TEXT_MESSAGE_CONTENT":
                reply()["content"] += event["delta"]
            case "TOOL_CALL_START":
                function = {"name": event["toolCallName"], "arguments": ""}
                reply()["toolCalls"] = [{"id": event["toolCallId"], "type": "function", "function": function}]
            case "TOOL_CALL_ARGS":
                reply()["toolCalls"][0]["function"]["arguments"] += event["delta"]
            case "TOOL_CALL_RESULT":
                messages.append(said(event["content"]) | {"role": "tool", "toolCallId": event["toolCallId"]})
    return messages
