"""`sureloop threads show`."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from sureloop.protocol.text import dump_json
from sureloop.telemetry.tracing import trace_id
from sureloop_cli.ops.on_call.audit import audited
from sureloop_cli.ops.on_call.output import Row, print_fields, print_json, print_table, say
from sureloop_cli.ops.on_call.records import Records, unreadable
from sureloop_cli.ops.on_call.stuck import waiting_for
from sureloop_platform.db.tables import entries
from sureloop_platform.locales import iso_time
from sureloop_platform.thread import entries as e

# Fields are shown only if they are named here, so one that an entry gains is private until it is added.
_PLAIN = (
    *("purpose", "agent", "agent_version", "code", "error", "stage", "stage_name", "model", "fault"),
    *("call_id", "toolset", "tool", "effect", "guard", "status", "tokens", "verdict"),
)
_CONTENT = ("text", "reasoning", "message", "missing", "edited_arguments", "context")
_TIMES = ("deadline", "expires_at")


async def print_thread(
    records: Records, name: Sequence[str], tenant: str | None, *, last: int, content: bool, as_json: bool
) -> None:
    stored = await records.find(name, tenant)
    if (state := stored.state) is None:
        raise unreadable(stored.thread)
    async with audited(records, "threads.show", stored.thread) if content else nullcontext():
        found = await records.entries(stored.thread, entries.c.seq.between(state.head - last + 1, state.head))
    traces = {run: await records.trace_of(stored.thread, run) for run in {entry.run_id for entry in found}}
    summary = stored.names | {
        "status": state.status if state.exists else "deleted",
        "agent": state.agent,
        "run": state.latest_run_id,
        "trace": traces.get(state.latest_run_id or ""),
        "waiting_for": waiting_for(state),
        "due": stored.due_at and iso_time(stored.due_at),
        "queued_runs": [turn.run_id for turn in state.queue],
        "unknown_calls": [doubt.call_id for doubt in state.doubts],
        "tainted": state.tainted,
        "entries": state.head,
    }
    timeline: list[Row] = [
        {"seq": entry.seq, "at": iso_time(entry.at), "run": entry.run_id, "trace": traces[entry.run_id]}
        | {"kind": entry.kind, "details": _details(entry, content)}
        for entry in found
    ]
    if as_json:
        print_json(summary | {"timeline": timeline})
        return
    print_fields(summary)
    say()
    if state.head > last:
        say(f"Only the last {last} entries follow. Use --last {state.head} for all.")
    print_table(
        [row | {"details": _line(row["details"])} for row in timeline], ("seq", "at", "kind", "details")
    )


def _details(entry: e.Entry, content: bool) -> Row:
    details = {name: getattr(entry, name, None) for name in (*_PLAIN, *(_CONTENT if content else ()))}
    details |= {name: iso_time(at) for name in _TIMES if (at := getattr(entry, name, None))}
    said: Row = {}
    match entry:
        case e.RunAccepted():
            details |= {"run": entry.run_id, "trace": trace_id(entry.traceparent)}
        case e.UserSaid():
            details |= {"characters": len(entry.text), "files": len(entry.files) + bool(entry.audio) or None}
        case e.ModelReplied():
            details |= {"model": entry.usage.model, "calls": [call.name for call in entry.calls]}
            said = {"arguments": [call.arguments for call in entry.calls]}
        case e.ApprovalAsked():
            details |= {"why": entry.question.why, "approver": entry.question.approver}
            said = {"question": entry.question.message}
        case e.CallFinished() | e.CallSettled() | e.ContextRead() | e.ResultCameLate():
            details["outcome"] = entry.outcome.error or "ok"
            said = {"result": entry.outcome.content}
        case e.StopDecided() | e.RunEnded() if entry.stop:
            details["code"] = entry.stop.code or "cancelled"
            said = {"message": entry.stop.message}
        case _:
            pass
    if isinstance(entry, e.CallApproved | e.CallSettled) and entry.by:
        details["by"] = entry.by.user_id
    details |= said if content else {}
    return {name: value for name, value in details.items() if value not in (None, "", [])}


def _line(details: Row) -> str:
    def word(value: Any) -> str:
        return value if isinstance(value, str) and " " not in value else dump_json(value)

    return " ".join(f"{name}={word(value)}" for name, value in details.items())
