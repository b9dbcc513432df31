"""`sureloop calls unknown`."""

from sureloop_cli.ops.on_call.output import Row, print_fields, print_json, say
from sureloop_cli.ops.on_call.records import Records, Stored
from sureloop_platform.db.tables import entries, threads
from sureloop_platform.regions import iso_time
from sureloop_platform.thread.entries import CallApproved, CallFinished, CallSent, ModelReplied
from sureloop_platform.thread.state import UnknownOutcome


async def print_unknown_calls(records: Records, *, hours: float | None, content: bool, as_json: bool) -> None:
    since = max(0, await records.now() - hours * 3600) if hours else 0
    doubting = (threads.c.updated_at >= since, threads.c.state.contains('"doubts":[{'))
    rows = [
        row
        async for stored in records.threads(*doubting)
        for doubt in (stored.state.doubts if stored.state else ())
        if (row := await _describe(records, stored, doubt, since, content))
    ]
    rows.sort(key=lambda row: row["given_up"], reverse=True)
    if as_json:
        print_json(rows)
        return
    for row in rows:
        print_fields(row)
        say()
    if rows:
        hint = "" if content else " --content shows their arguments."
        say(f"Each may have taken effect. Look for it in the system that its tool changes.{hint}")
    else:
        say("No call's outcome is unknown.")


async def _describe(
    records: Records, stored: Stored, doubt: UnknownOutcome, since: float, content: bool
) -> Row | None:
    sent = finished = arguments = None
    approved = False
    for entry in await records.entries(
        stored.thread, entries.c.body.contains(doubt.call_id, autoescape=True)
    ):
        match entry:
            case ModelReplied():
                arguments = next((c.arguments for c in entry.calls if c.id == doubt.call_id), arguments)
            case CallApproved() if entry.call_id == doubt.call_id:
                approved, arguments = True, entry.edited_arguments or arguments
            case CallSent() if entry.call_id == doubt.call_id:
                sent = entry
            case CallFinished() if entry.call_id == doubt.call_id:
                finished = entry
            case _:
                pass
    # Without its entries, the thread is being erased.
    if sent is None or finished is None or finished.at < since:
        return None
    return {
        "call_id": doubt.call_id,
        "tool": f"{sent.toolset}.{doubt.tool}",
        "effect": sent.effect,
        "approved": approved,
        "sent": iso_time(sent.at),
        "given_up": iso_time(finished.at),
        **stored.names,
        "run": sent.run_id,
        "trace": await records.trace_of(stored.thread, sent.run_id),
        **({"arguments": arguments} if content else {}),
    }
