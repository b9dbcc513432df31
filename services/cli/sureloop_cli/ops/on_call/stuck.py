"""`sureloop threads stuck`."""

from sureloop.telemetry.tracing import trace_id
from sureloop_cli.ops.on_call.output import Row, print_json, print_table, say
from sureloop_cli.ops.on_call.records import Records, Stored
from sureloop_platform.db.tables import threads
from sureloop_platform.locales import iso_time
from sureloop_platform.thread.state import State
from sureloop_platform.thread.waits import OnErasure, waits

# An erasure is tried again every few seconds, and so is always nearly due.
_SOON_SECONDS = 60


async def print_stuck(records: Records, *, grace: float, running: float, as_json: bool) -> None:
    now = await records.now()
    # Leaves out the many that only wait for a person.
    suspects = (threads.c.due_at < now + _SOON_SECONDS) | (threads.c.status == "running")
    rows = [
        _row(stored, *trouble)
        async for stored in records.threads(threads.c.due_at.is_not(None), suspects)
        if (trouble := _trouble(stored, now, grace, running))
    ]
    rows.sort(key=lambda row: -row["seconds"])
    if as_json:
        print_json(rows)
    elif rows:
        print_table(rows, ("key", "why", "seconds", "agent", "waiting_for", "trace", "user", "thread"))
    else:
        say("No thread is stuck.")


def waiting_for(state: State) -> list[str]:
    turn = state.turn
    labels = [f"model {turn.attempt.model}"] if turn and turn.attempt else []
    labels += dict.fromkeys(wait.label for wait in waits(state))
    return ["next model call"] if turn and not labels else labels


def _trouble(stored: Stored, now: float, grace: float, running: float) -> tuple[str, float] | None:
    state, late = stored.state, now - (stored.due_at or now)
    if late > grace:
        return "overdue" if state else "unreadable", late
    if state and state.turn and (since := state.turn.running_since) is not None:
        if (over := -state.turn.seconds_left_at(now)) > grace:
            return "past_limit", over
        if now - since > running:
            return "long_running", now - since
    elif state and (idle := now - stored.updated_at) > grace:
        return ("not_erased", idle) if any(isinstance(wait, OnErasure) for wait in waits(state)) else None
    return None


def _row(stored: Stored, why: str, seconds: float) -> Row:
    turn = stored.state.turn if stored.state else None
    return stored.names | {
        "why": why,
        "seconds": round(seconds),
        "agent": turn and turn.agent,
        "run": turn and turn.run_id,
        "trace": turn and trace_id(turn.traceparent),
        "waiting_for": waiting_for(stored.state) if stored.state else [],
        "updated": iso_time(stored.updated_at),
    }
