"""One run's entries and deltas as AG-UI events.

Each event has a position that depends only on the log, and a position is sent once. So an attempt's
text may come as deltas, from its stored reply or from both, and a client that reconnects to any
gateway with its last event's id gets exactly the rest. What was sent and turns out not to match the
log, such as a failed attempt's text, is put right with a snapshot.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ag_ui import core as ag

from sureloop_gateway.stream.event_ids import EventId, Part, Position
from sureloop_gateway.stream.subagents import Subagents
from sureloop_gateway.views.messages import STAFF, plain, reasoning_id, result_metadata, usage_of
from sureloop_platform.live.port import Delta, Progress
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t


@dataclass(frozen=True)
class Snapshot:
    """Stands for the history as it was at this event's entry."""


Placed = tuple[EventId, ag.BaseEvent | Snapshot]


# A snapshot never reorders what a client has, and spares its reasoning unless it holds some too. So the
# first of these leaves one reasoning message, and the second turns it into one that a snapshot removes.
_WIPE = (
    ag.MessagesSnapshotEvent(messages=[ag.ReasoningMessage(id="clearing", content="")]),
    ag.MessagesSnapshotEvent(messages=[ag.AssistantMessage(id="clearing", content="")]),
)


class Projection:
    def __init__(self, last_seen: EventId, *, holds_history: bool) -> None:
        self.cursor = last_seen.position
        self.drifted = last_seen.drifted
        self.attempt: e.AttemptStarted | None = None
        self.shared: dict[str, Any] | None = None
        self.spent: list[e.Entry] = []
        self._reasoned = last_seen.reasoned
        self._needs_wipe = not holds_history
        self._step: tuple[str, int] | None = None
        self._running: set[str] = set()
        self._subagents = Subagents()

    def fits(self, delta: Delta) -> bool:
        """False if text before this delta was missed."""
        assert self.attempt is not None
        part = Part.TEXT if delta.part == "text" else Part.REASONING
        return delta.offset == 0 or Position(self.attempt.seq, part, delta.offset) <= self.cursor

    def delta(self, delta: Delta) -> Iterator[Placed]:
        assert self.attempt is not None
        write = self._text if delta.part == "text" else self._reasoning
        return write(self.attempt.seq, delta.attempt_id, delta.text, delta.offset)

    def progress(self, progress: Progress) -> Iterator[Placed]:
        """It is not in the log, so it takes the id of the event before it. A reconnection may miss some."""
        if progress.call_id in self._running:
            value = {
                "toolCallId": progress.call_id,
                "message": progress.message,
                "fraction": progress.fraction,
            }
            yield (
                EventId(self.cursor, self._reasoned, self.drifted),
                ag.CustomEvent(name="tool_progress", value=value),
            )

    def entry(self, entry: e.Entry) -> Iterator[Placed]:
        if isinstance(entry, e.CallSent):
            self._running.add(entry.call_id)
        elif isinstance(entry, t.ChildStarted | t.ChildAnswered):
            self._running.add(entry.child.id)
        elif isinstance(entry, e.CallFinished):
            self._running.discard(entry.call_id)
        match entry:
            case e.AttemptStarted():
                self.attempt = entry
                if not self._began(entry.seq):
                    self._reasoned = None
                yield from self._enter_step(entry.seq, entry.stage_name)
            case e.ModelReplied() | e.AttemptFailed():
                assert self.attempt is not None
                attempt, self.attempt = self.attempt, None
                self.spent.append(entry)
                yield from self._end_attempt(attempt, entry)
            case e.CallApproved() if entry.edited_arguments is not None:
                yield from self._show_edit(entry.seq)
            case e.ApprovalAsked() if entry.restored is not None:
                yield from self._show_edit(entry.seq)
            case e.UserSaid(steers=True):
                # Its place among the messages is known only once the model has met it.
                self.drifted = self._needs_wipe = True
            case e.SpeechHeard() if entry.text:
                yield from self.snapshot(entry.seq)
            case e.CallFinished() if entry.client_message_id is None:
                result = ag.ToolCallResultEvent(
                    message_id=entry.message_id,
                    tool_call_id=entry.call_id,
                    content=entry.outcome.content,
                    role="tool",
                    metadata=result_metadata(entry.outcome) or None,
                )
                yield from self.at(Position(entry.seq, Part.CALLS), result)
            case e.TextChecked(released=True, held="remark"):
                # Its message has been sent already, with only its calls.
                yield from self.snapshot(entry.seq)
            case e.TextChecked(released=True, held="answer" | "giving_up"):
                self.drifted |= any(map(_needs_snapshot, self.spent))
                yield from self._text(entry.seq, entry.about, entry.text)
                yield from self._close(entry.seq, entry.about)
            case e.NoticeGiven():
                yield from self._text(entry.seq, entry.message_id, entry.text)
                yield from self._close(entry.seq, entry.message_id)
            case t.StaffSaid():
                name = STAFF if entry.what == "reply" else None
                start = ag.TextMessageStartEvent(message_id=entry.message_id, role="assistant", name=name)
                yield from self.at(Position(entry.seq, Part.TEXT_START), start)
                yield from self._text(entry.seq, entry.message_id, entry.text)
                yield from self._close(entry.seq, entry.message_id)
            case t.ChildReported():
                self.spent.append(entry)
                # A call that is asked about again may have been edited.
                self.drifted |= any(it.number for it in entry.questions)
            case t.SubagentGotResult() if entry.edited_arguments:
                self.drifted = True
            case e.RunEnded():
                yield from self._enter_step(entry.seq, None)
            case _:
                pass
        if isinstance(entry, t.OfSubagent | t.ChildAnswered | t.ChildReported | e.RunEnded):
            yield from self.at(Position(entry.seq, Part.CALLS), *self._subagents.events(entry))
        elif isinstance(entry, e.CallFinished | e.Afterword):
            yield from self.shared_state(Position(entry.seq, Part.CALLS, 1), entry.shared_state)

    def shared_state(self, position: Position, shared: dict[str, Any] | None) -> Iterator[Placed]:
        if shared is not None and position > self.cursor:
            self.shared = shared
            event = ag.StateSnapshotEvent(snapshot=shared)
            if self.attempt:
                # Its own position would pass the text that is still to come.
                yield EventId(self.cursor, self._reasoned, self.drifted), event
            else:
                yield from self.at(position, event)

    def at(self, position: Position, *events: ag.BaseEvent | Snapshot) -> Iterator[Placed]:
        for index, event in enumerate(events):
            if (placed := position._replace(offset=position.offset + index)) > self.cursor:
                self.cursor = placed
                yield EventId(placed, self._reasoned, self.drifted), event

    def snapshot(self, seq: int) -> Iterator[Placed]:
        if self._needs_wipe:
            yield from self.at(Position(seq, Part.SNAPSHOT), *_WIPE)
        yield from self.at(Position(seq, Part.SNAPSHOT, len(_WIPE)), Snapshot())

    def _show_edit(self, seq: int) -> Iterator[Placed]:
        """An approver may edit a call while a reply streams. A snapshot would cut that, so it comes last."""
        if self.attempt:
            self.drifted = True
        else:
            yield from self.snapshot(seq)

    def _began(self, seq: int) -> bool:
        return self.cursor >= Position(seq, Part.REASONING_START)

    def _end_attempt(
        self, attempt: e.AttemptStarted, end: e.ModelReplied | e.AttemptFailed
    ) -> Iterator[Placed]:
        seq = attempt.seq
        streamed = attempt.showing != "hidden" and self._began(seq) and self.cursor < Position(end.seq)
        if isinstance(end, e.ModelReplied) and end.shown:
            yield from self._reply(seq, end, end.reasoning, end.text)
        elif streamed or self.cursor[:2] == (end.seq, Part.SNAPSHOT):
            # Take it back. The snapshot holds any calls, and assistant-ui needs another at the run's end.
            self.drifted = True
            self._needs_wipe |= self._reasoned is not None
            yield from self._close(seq, attempt.attempt_id)
            yield from self.snapshot(end.seq)
        elif isinstance(end, e.ModelReplied) and end.calls:
            # Even a message with only calls is opened, or assistant-ui shows its calls twice.
            yield from self._reply(seq, end, "", "")

    def _reply(self, seq: int, reply: e.ModelReplied, reasoning: str, text: str) -> Iterator[Placed]:
        if reasoning:
            yield from self._reasoning(seq, reply.message_id, reasoning)
        yield from self._text(seq, reply.message_id, text)
        if self.cursor < Position(seq, Part.TEXT_END):
            # A cancel keeps what had been written when it came, and a few more words may have got out.
            self.drifted |= self.cursor > Position(seq, Part.TEXT, len(text))
            # Reasoning cannot be added to once the text has begun, and a cancel stores none.
            if self._reasoned != (len(reasoning) or None):
                self.drifted = self._needs_wipe = True
        self.drifted |= _needs_snapshot(reply)
        yield from self._close(seq, reply.message_id)
        yield from self.at(Position(reply.seq, Part.CALLS), *_call_events(reply))

    def _reasoning(self, seq: int, message_id: str, text: str, offset: int = 0) -> Iterator[Placed]:
        id_ = reasoning_id(message_id)
        starts = (
            ag.ReasoningStartEvent(message_id=id_),
            ag.ReasoningMessageStartEvent(message_id=id_, role="reasoning"),
        )
        if not self._began(seq):
            self._reasoned = 0
        yield from self.at(Position(seq, Part.REASONING_START), *starts)
        if unsent := self._unsent(seq, Part.REASONING, text, offset):
            content = ag.ReasoningMessageContentEvent(message_id=id_, delta=unsent)
            self._reasoned = offset + len(text)
            yield from self.at(Position(seq, Part.REASONING, self._reasoned), content)

    def _text(self, seq: int, message_id: str, text: str, offset: int = 0) -> Iterator[Placed]:
        if self.cursor < Position(seq, Part.TEXT_START):
            yield from self._close(seq, message_id)
            yield from self.at(
                Position(seq, Part.TEXT_START),
                ag.TextMessageStartEvent(message_id=message_id, role="assistant"),
            )
        if unsent := self._unsent(seq, Part.TEXT, text, offset):
            content = ag.TextMessageContentEvent(message_id=message_id, delta=unsent)
            yield from self.at(Position(seq, Part.TEXT, offset + len(text)), content)

    def _close(self, seq: int, message_id: str) -> Iterator[Placed]:
        """End whatever is open of this message."""
        if self.cursor >= Position(seq, Part.TEXT_START):
            yield from self.at(Position(seq, Part.TEXT_END), ag.TextMessageEndEvent(message_id=message_id))
        elif self._began(seq):
            id_ = reasoning_id(message_id)
            yield from self._reasoning(seq, message_id, "")
            ends = ag.ReasoningMessageEndEvent(message_id=id_), ag.ReasoningEndEvent(message_id=id_)
            yield from self.at(Position(seq, Part.REASONING_END), *ends)

    def _unsent(self, seq: int, part: int, text: str, offset: int) -> str:
        if self.cursor[:2] > (seq, part):
            return ""
        sent = self.cursor.offset if self.cursor[:2] == (seq, part) else 0
        return text[max(0, sent - offset) :]

    def _enter_step(self, seq: int, name: str | None) -> Iterator[Placed]:
        if self._step and self._step[0] != name:
            (left, since), self._step = self._step, None
            usage = {"usage": plain(usage_of(self.spent[since:]))}
            yield from self.at(Position(seq, Part.STEP), ag.StepFinishedEvent(step_name=left, metadata=usage))
        if name and not self._step:
            self._step = name, len(self.spent)
            yield from self.at(Position(seq, Part.STEP, 1), ag.StepStartedEvent(step_name=name))


def _call_events(reply: e.ModelReplied) -> Iterator[ag.BaseEvent]:
    for call in reply.calls:
        yield ag.ToolCallStartEvent(
            tool_call_id=call.id, tool_call_name=call.name, parent_message_id=reply.message_id
        )
        yield ag.ToolCallArgsEvent(tool_call_id=call.id, delta=call.arguments)
        yield ag.ToolCallEndEvent(tool_call_id=call.id)


def _needs_snapshot(entry: e.Entry) -> bool:
    """Only a snapshot can carry a message's metadata."""
    return isinstance(entry, e.ModelReplied) and (entry.cut_short or bool(entry.citations))
