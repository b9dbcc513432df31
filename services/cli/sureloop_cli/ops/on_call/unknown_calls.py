"""`sureloop calls unknown`."""

import sys
from contextlib import nullcontext

from sureloop_cli.ops.on_call.audit import audited
from sureloop_cli.ops.on_call.output import Row, print_fields, print_json, say
from sureloop_cli.ops.on_call.records import Records, Stored, unreadable
from sureloop_platform.db.tables import threads
from sureloop_platform.locales import iso_time
from sureloop_platform.thread.entries import CallApproved, CallSent, ModelReplied, edits_in, result_id
from sureloop_platform.thread.formats import Unreadable
from sureloop_platform.thread.state import UnknownOutcome


async def print_unknown_calls(records: Records, *, hours: float | None, content: bool, as_json: bool) -> None:
    since = max(0, await records.now() - hours * 3600) if hours else 0
    doubting = (threads.c.updated_at >= since, threads.c.has_unknown_calls)
    rows: list[Row] = []
    async for stored in records.threads(*doubting):
        try:
            for doubt in (await records.log.head(stored.thread)).state.doubts:
                rows += filter(None, [await _describe(records, stored, doubt, since, content)])
        except Unreadable:
            print(unreadable(stored.thread), file=sys.stderr)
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
    finished = await records.log.message(stored.thread, result_id(doubt.call_id))
    # Without its entries, the thread is being erased.
    if finished is None or finished.at < since:
        return None
    async with (
        audited(records, "calls.unknown", stored.thread, call=doubt.call_id) if content else nullcontext()
    ):
        turn = await records.log.turns(stored.thread, finished.turn, finished.turn)
    own = [entry for entry in turn if getattr(entry, "call_id", None) == doubt.call_id]
    sent = [entry for entry in own if isinstance(entry, CallSent)][-1]
    written = {
        call.id: call.arguments for entry in turn if isinstance(entry, ModelReplied) for call in entry.calls
    }
    arguments = (written | edits_in(turn))[doubt.call_id]
    return {
        "call_id": doubt.call_id,
        "tool": f"{sent.toolset}.{doubt.tool}",
        "effect": sent.effect,
        "approved": any(isinstance(entry, CallApproved) for entry in own),
        "sent": iso_time(sent.at),
        "given_up": iso_time(finished.at),
        **stored.names,
        "run": sent.run_id,
        "trace": await records.trace_of(stored.thread, sent.run_id),
        **({"arguments": arguments} if content else {}),
    }
