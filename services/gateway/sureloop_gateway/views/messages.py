"""The log's entries as AG-UI messages, interrupts and usage."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ag_ui import core as ag

from sureloop.protocol.values import FileRef, Outcome
from sureloop.telemetry.tracing import trace_id
from sureloop_platform.locales import iso_time
from sureloop_platform.thread import branches
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from sureloop_platform.thread.pending import described
from sureloop_platform.thread.state import Sent, State
from sureloop_platform.thread.values import OpenQuestion

# Keys in a message's metadata that hold file references. `Presenter` replaces them for each reader.
STORED, FILES, AUDIO = REFERENCES = "_stored", "_files", "_audio"
# Clients get a stored result whole up to this size.
WHOLE_BYTES = 256 * 1024
# The `name` of a message that a member of staff wrote.
STAFF = "staff"

_COUNTS = (
    "input_tokens",
    "output_tokens",
    "reasoning_tokens",
    "cached_input_tokens",
    "cache_write_input_tokens",
)
# Without `additionalProperties`, which would turn off assistant-ui's own approval buttons.
_APPROVAL_SCHEMA = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "editedArgs": {"type": "object"},
        "reason": {"type": "string"},
    },
    "required": ["approved"],
}
_ANSWER_SCHEMA = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}


def reasoning_id(message_id: str) -> str:
    return f"{message_id}-reasoning"


def carrier_id(call_id: str) -> str:
    """Of the message that holds a sub-agent's call."""
    return f"{call_id}-call"


def path_of(called: t.SubagentCalled) -> dict[str, Any]:
    return {"subagents": [it.model_dump() for it in called.path]}


def messages_of(entries: Sequence[e.Entry]) -> list[ag.Message]:
    """Takes whole turns. A result follows its call, and a call shows the arguments that really ran."""
    entries, edits = branches.as_released(entries), e.edits_in(entries)
    settled = {entry.call_id: entry.outcome for entry in entries if isinstance(entry, e.CallSettled)}
    results = {entry.call_id: entry for entry in entries if isinstance(entry, e.CallFinished)}
    late = {entry.call_id: entry.outcome for entry in entries if isinstance(entry, e.ResultCameLate)}
    asked = {entry.call_id: entry.question.message for entry in entries if isinstance(entry, e.ApprovalAsked)}
    below = {entry.call_id: entry for entry in entries if isinstance(entry, t.SubagentGotResult)}
    # A sub-agent's call that is asked about again may have been edited.
    reports = (entry for entry in entries if isinstance(entry, t.ChildReported))
    edits |= {it.call_id: it.arguments for report in reports for it in report.questions}
    transcripts, released = e.transcripts_in(entries), e.released_in(entries)
    messages: list[ag.Message] = []
    for entry in entries:
        if isinstance(entry, e.UserSaid):
            messages.append(_said(entry, transcripts.get(entry.seq), released.get(entry.seq)))
        elif isinstance(entry, e.NoticeGiven):
            messages.append(
                ag.AssistantMessage(id=entry.message_id, content=entry.text, metadata=_metadata(entry))
            )
        elif isinstance(entry, t.StaffSaid):
            name = STAFF if entry.what == "reply" else None
            messages.append(
                ag.AssistantMessage(
                    id=entry.message_id, name=name, content=entry.text, metadata=_metadata(entry)
                )
            )
        elif isinstance(entry, t.SubagentCalled):
            messages += _subagents_call(entry, below.get(entry.call.id), edits.get(entry.call.id))
        elif isinstance(entry, e.ModelReplied):
            messages += _reply(entry, edits)
            finished = [results[call.id] for call in entry.calls if call.id in results]
            edited = {it.id for it in entry.calls if edits.get(it.id, it.arguments) != it.arguments}
            messages += (
                _result(
                    r, late.get(r.call_id), settled.get(r.call_id), asked.get(r.call_id), r.call_id in edited
                )
                for r in sorted(finished, key=lambda r: r.seq)
            )
    answers = _answers_in(entries)
    for message in messages if answers else ():
        if isinstance(message, ag.ToolMessage) and message.metadata and message.tool_call_id in answers:
            message.metadata["answers"] = answers[message.tool_call_id]
    origins = {
        it.run_id: it.origin for it in entries if isinstance(it, e.RunAccepted) and it.origin != "user"
    }
    for message in messages if origins else ():
        if message.metadata and (origin := origins.get(message.metadata["runId"])):
            message.metadata["origin"] = origin
    ratings = {entry.about: entry for entry in entries if isinstance(entry, e.FeedbackGiven)}
    for message in messages if ratings else ():
        if (given := ratings.get(message.id)) and given.rating and message.metadata:
            message.metadata["feedback"] = given.model_dump(include={"rating", "comment"}, exclude_none=True)
    return messages


def result_metadata(outcome: Outcome) -> dict[str, Any]:
    card = {"ui_schema": outcome.card_type} if outcome.card_type else {}
    return (
        card
        | _references(STORED, [outcome.stored] if outcome.stored else [])
        | _references(FILES, outcome.files)
        | _undelivered(outcome)
    )


def size_when_read(message: ag.Message) -> int:
    stored = [ref["size"] for ref in (message.metadata or {}).get(STORED, ()) if ref["size"] <= WHOLE_BYTES]
    return len(message.model_dump_json().encode()) + sum(stored)


def interrupts_of(state: State) -> list[ag.Interrupt]:
    return [
        ag.Interrupt(
            id=asked.id,
            subagent_run_id=asked.path[-1].id if asked.path else None,
            reason="input_required" if asked.question.inquiry else "tool_call",
            message=asked.question.text or asked.question.message,
            tool_call_id=asked.call_id,
            response_schema=_ANSWER_SCHEMA if asked.question.inquiry else _APPROVAL_SCHEMA,
            expires_at=iso_time(asked.expires_at),
            metadata=_about(asked),
        )
        for asked in (state.turn.questions if state.turn and state.turn.waiting else ())
    ]


def pending_of(state: State) -> list[dict[str, Any]]:
    return [
        described(it)
        | {
            "toolCallId": it.call.id,
            "tool": it.call.name,
            "status": "running" if isinstance(it.call.phase, Sent) else "waiting",
        }
        for it in state.pending
    ]


def read_interrupt_id(interrupt_id: str) -> tuple[str, int]:
    """The call's id, and which of its questions is meant."""
    numbered = re.fullmatch(r"(.+)\.([0-9]{1,6})", interrupt_id)
    return (numbered[1], int(numbered[2])) if numbered else (interrupt_id, 0)


def effects_of(turn: Sequence[e.Entry], run_id: str) -> list[dict[str, str]]:
    """What became of each call with effects that ended in this run."""
    sent = {entry.call_id for entry in turn if isinstance(entry, e.CallSent) and entry.effect != "read"}
    sent |= {entry.call_id for entry in turn if isinstance(entry, e.CallDeferred) and entry.effect != "read"}
    late = {entry.call_id: entry.outcome for entry in turn if isinstance(entry, e.Afterword)}

    def outcome(end: e.CallFinished | e.OutcomeTold) -> str:
        if isinstance(end, e.CallFinished) and end.pending and end.call_id not in late:
            return "pending" if end.pending == end.call_id else "repeated_call"
        return late.get(end.call_id, end.outcome).error or "ok"

    below = [
        {"toolCallId": it.call_id, "tool": it.tool, "outcome": "ok" if it.certain else "outcome_unknown"}
        for report in turn
        if isinstance(report, t.ChildReported) and report.run_id == run_id
        for it in report.effects
    ]
    return below + [
        {"toolCallId": end.call_id, "tool": end.tool, "outcome": outcome(end)}
        for end in turn
        if isinstance(end, e.CallFinished | e.OutcomeTold)
        and end.run_id == run_id
        and (end.effect_key or end.call_id in sent)
    ]


def usage_of(entries: Iterable[e.Entry]) -> list[ag.TokenUsage]:
    """One item for each model, sub-agents' included. A count that no provider gave is left out."""
    totals: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for entry in entries:
        own = [entry.usage] if isinstance(entry, e.ModelReplied | e.AttemptFailed) and entry.usage else []
        for usage in entry.usage if isinstance(entry, t.ChildReported) else own:
            total = totals[usage.model]
            for name in _COUNTS:
                if (count := getattr(usage, name)) is not None:
                    total[name] = total.get(name, 0) + count
    return [_usage(model, counts) for model, counts in totals.items()]


def trace_of(traceparent: str | None) -> dict[str, Any]:
    return {"traceId": trace_id(traceparent)} if traceparent else {}


def plain(models: Iterable[ag.Message | ag.Interrupt | ag.TokenUsage]) -> list[dict[str, Any]]:
    return [model.model_dump(by_alias=True, exclude_none=True) for model in models]


def _about(asked: OpenQuestion) -> dict[str, Any]:
    """The parts of the question, for a frontend that lays it out by itself."""
    question = asked.question
    if question.inquiry:
        return {"toolName": asked.tool, "choices": list(question.inquiry.choices)}
    parts = {
        "toolMessage": question.message,
        "card": question.card,
        "refusal": question.refusal,
        "changed": asked.changed,
    }
    return {"toolName": asked.tool, "why": question.why} | {
        name: part for name, part in parts.items() if part
    }


def _usage(model: str, counts: dict[str, int]) -> ag.TokenUsage:
    provider, _, name = model.partition("/")
    if "input_tokens" in counts and "output_tokens" in counts:
        counts["total_tokens"] = counts["input_tokens"] + counts["output_tokens"]
    return ag.TokenUsage.model_validate(
        {"provider": provider if name else None, "model": name or model, **counts}
    )


def _said(said: e.UserSaid, transcript: str | None, checked: str | None) -> ag.Message:
    metadata = _metadata(said) | _references(FILES, said.files)
    if said.audio:
        metadata |= _references(AUDIO, [said.audio.file]) | ({"transcript": transcript} if transcript else {})
    content = "\n".join(filter(None, [said.text, transcript]))
    if said.held and checked != content:
        # What a model may be given of it.
        metadata["checkedText"] = checked or ""
    return ag.UserMessage(id=said.message_id, content=content, metadata=metadata)


def _reply(reply: e.ModelReplied, edits: dict[str, str]) -> Iterator[ag.Message]:
    if reply.shown and reply.reasoning:
        yield ag.ReasoningMessage(
            id=reasoning_id(reply.message_id), content=reply.reasoning, metadata=_metadata(reply)
        )
    if reply.shown or reply.calls:
        calls = [
            ag.ToolCall(
                id=call.id,
                function=ag.FunctionCall(name=call.name, arguments=edits.get(call.id) or call.arguments),
            )
            for call in reply.calls
        ]
        yield ag.AssistantMessage(
            id=reply.message_id,
            content=reply.text if reply.shown else "",
            tool_calls=calls or None,
            metadata=_metadata(reply) | ({"cutShort": True} if reply.cut_short else {}) | _citations(reply),
        )


def _subagents_call(
    called: t.SubagentCalled, got: t.SubagentGotResult | None, asked_with: str | None
) -> Iterator[ag.Message]:
    call, by = called.call, called.path[-1].id
    function = ag.FunctionCall(
        name=call.name, arguments=(got and got.edited_arguments) or asked_with or call.arguments
    )
    yield ag.AssistantMessage(
        id=carrier_id(call.id),
        content="",
        tool_calls=[ag.ToolCall(id=call.id, function=function)],
        subagent_run_id=by,
        metadata=_metadata(called) | path_of(called),
    )
    if got:
        yield ag.ToolMessage(
            id=e.result_id(call.id),
            tool_call_id=call.id,
            content=got.outcome.content,
            subagent_run_id=by,
            metadata=_metadata(got) | result_metadata(got.outcome),
        )


def _citations(reply: e.ModelReplied) -> dict[str, Any]:
    """An output check may have taken a quote out."""
    kept = [it for it in reply.citations if reply.shown and it.quote in reply.text]
    listed = [{"fileId": it.file_id, "page": it.page, "quote": it.quote} for it in kept]
    return {"citations": listed} if listed else {}


def _result(
    result: e.CallFinished, late: Outcome | None, settled: Outcome | None, question: str | None, edited: bool
) -> ag.Message:
    metadata = _metadata(result) | result_metadata(result.outcome)
    if question and result.outcome.error:
        # The call has no card, and its arguments may be no more than an id.
        metadata["question"] = question
    if late:
        metadata["lateResult"] = late.content
    if settled:
        card = {"ui_schema": settled.card_type} if settled.card_type and not settled.rest else {}
        metadata["settled"] = {"outcome": settled.error or "ok", "content": settled.content, **card}
        if edited:
            # The pending result's `message` may then describe another call than the one that ran.
            metadata["settled"]["edited"] = True
    if later := late or settled:
        metadata |= _undelivered(later) | _references(FILES, [*filter(None, [later.rest]), *later.files])
    return ag.ToolMessage(
        id=result.client_message_id or result.message_id,
        tool_call_id=result.call_id,
        content=result.outcome.content,
        metadata=metadata,
    )


def _answers_in(entries: Sequence[e.Entry]) -> dict[str, list[dict[str, str | None]]]:
    """By call, what its tool asked the user and was told. Its result need not say."""
    asked: dict[str, str | None] = {}
    answers: defaultdict[str, list[dict[str, str | None]]] = defaultdict(list)
    for entry in entries:
        if isinstance(entry, e.ApprovalAsked):
            asked[entry.call_id] = entry.question.message
        elif isinstance(entry, e.InquiryAnswered):
            answers[entry.call_id].append({"question": asked.get(entry.call_id) or "", "answer": entry.text})
    return answers


def _undelivered(outcome: Outcome) -> dict[str, Any]:
    files = [file.model_dump(exclude_none=True) for file in outcome.undelivered]
    return {"undelivered": files} if files else {}


def _references(key: str, files: Sequence[FileRef]) -> dict[str, Any]:
    return {key: [file.model_dump() for file in files]} if files else {}


def _metadata(entry: e.Entry) -> dict[str, Any]:
    return {"createdAt": iso_time(entry.at), "runId": entry.run_id}
