"""The checker's rules for schedules. One that repeats is due at every whole minute."""

import json
from collections import defaultdict
from datetime import datetime
from math import inf

from sureloop_platform.thread import entries as e
from tests.system.proof.causes import UNATTENDED_RUNS, Schedule, mark_in
from tests.system.proof.check_causes import CLOCK_SECONDS

_MINUTE = 60


def made_by_model(threads):
    """By mark: what the model asked for, and what it was told."""
    found = {}
    for stored in threads:
        errors = {end.call_id: end.outcome.error for end in stored.of(e.CallFinished | e.ResultCameLate)}
        for reply in stored.of(e.ModelReplied):
            for call in (call for call in reply.calls if call.name == "schedule_message"):
                at = json.loads(call.arguments).get("at")
                error = errors.get(call.id, "outcome_unknown")
                found[mark_in(call.arguments)] = Schedule(
                    stored.thread,
                    at and datetime.fromisoformat(at).timestamp(),
                    reply.at,
                    by_model=True,
                    is_made=None if error == "outcome_unknown" else not error,
                )
    return found


def wrong_firings(query, threads, schedules, witnessed):
    """`threads` are by key."""
    firings, moves = defaultdict(list), defaultdict(list)
    for stored in threads.values():
        for said in (said for said in stored.of(e.UserSaid) if said.origin == "schedule"):
            firings[mark_in(said.text)].append((said, stored))
    for message, *move in query("SELECT message, due, next FROM moves"):
        moves[mark_in(message)].append(move)
    kept = {mark_in(message) for (message,) in query("SELECT message FROM schedules")}
    yield from (f"{mark} fired, and is no schedule" for mark in firings.keys() - schedules.keys())
    for mark, schedule in schedules.items():
        fired = sorted(firings[mark], key=lambda firing: firing[0].at)
        home = threads.get(schedule.thread.key) if schedule.in_thread else None
        is_ended = schedule.thread.user_id in witnessed.erased or bool(home and home.is_deleted)
        faults = [
            *_misplaced(schedule, fired),
            *_undue(schedule, fired, witnessed.causes.pauses.get(mark, ())),
        ]
        if schedule.is_made and not is_ended:
            if schedule.at and not fired:
                faults.append("never fired")
            if not schedule.at:
                faults += _missed(schedule, fired, home, moves[mark])
                faults += [] if mark in kept else ["is gone"]
        yield from (f"the schedule {mark} {fault}" for fault in faults)


def _misplaced(schedule, fired):
    for said, stored in fired:
        is_own = stored.thread == schedule.thread if schedule.in_thread else said.turn == 1
        if not (is_own and stored.thread.user_id == schedule.thread.user_id):
            yield f"fired in {stored.thread}"
        if any(deletion.seq < said.seq for deletion in stored.of(e.DeletionAsked)):
            yield "outlived its thread"
    if fired and schedule.is_made is False:
        yield "was refused, and fired"


def _undue(schedule, fired, pauses):
    """Each firing needs a time of its own, which has come. A late one stands for all that were missed."""
    if schedule.at and len(fired) > 1 + schedule.late_repeats:
        yield f"fired {len(fired)} times"
    due = schedule.at or _minute_after(schedule.asked_at - CLOCK_SECONDS)
    for said, _ in fired:
        if said.at < due - CLOCK_SECONDS:
            yield f"fired {due - said.at:.1f} s before it was due"
        elif any(it.since + CLOCK_SECONDS < due and said.at < it.until - CLOCK_SECONDS for it in pauses):
            yield "fired while it was paused"
        due = schedule.at or _minute_after(max(due, said.at - CLOCK_SECONDS))


def _missed(schedule, fired, home, moves):
    """It may move on to a minute only once it has fired for the one before, or had a reason not to."""
    ends = {end.turn: end.at for end in home.of(e.TurnEnded)} if home else {}
    chained = [run for run in home.of(e.RunAccepted) if run.chained] if home else []
    for due, next_at in moves:
        earlier = [said for said, _ in fired if said.at < next_at - CLOCK_SECONDS]
        has_fired = any(said.at >= next_at - _MINUTE - CLOCK_SECONDS for said in earlier)
        is_behind = home and any(ends.get(said.turn, inf) >= due - CLOCK_SECONDS for said in earlier)
        is_at_bound = schedule.by_model and sum(run.at < next_at for run in chained) > UNATTENDED_RUNS
        if not (has_fired or is_behind or is_at_bound):
            yield f"missed the minute before {next_at:.0f}"


def _minute_after(moment):
    return (moment // _MINUTE + 1) * _MINUTE
