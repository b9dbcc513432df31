"""The checker's rules for callbacks, triggers, chains of runs, and the webhooks that go out."""

import json
from collections import Counter, defaultdict

from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from sureloop_platform.users.ids import subject_of, tenant_of
from tests.harness.sites import HOME
from tests.system.proof.causes import MARK, UNATTENDED_RUNS, mark_in

# A replica sets its clock by the database's, which is the one that the checker reads.
CLOCK_SECONDS = 0.5
_ENDING = ("tenant", "sub", "threadId", "runId", "status")


def uncaused(stored):
    """A run that the platform opens holds one cause, of its own kind, and is not dropped unanswered."""
    called_back = {entry.call_id for entry in stored.of(e.CallbackAwaited)}
    waits_on = {it.call_id: it.pending["on"] for it in stored.of(t.ChildReported) if it.pending}
    called_back |= {call_id for call_id, on in waits_on.items() if on == "callback"}
    causes = defaultdict(list)
    for said in stored.of(t.StaffSaid):
        causes[said.run_id].append("staff")
    for told in stored.of(e.OutcomeTold):
        causes[told.run_id].append("callback" if told.call_id in called_back else "approval")
    for said in stored.of(e.UserSaid):
        causes[said.run_id] += [] if said.origin == "user" else [said.origin]
    began = {entry.turn for entry in stored.of(e.TurnBegan)}
    for run in (run for run in stored.of(e.RunAccepted) if run.purpose == "ask"):
        if causes[run.run_id] != [run.origin] * (run.origin != "user"):
            yield f"{run.run_id} was opened by {run.origin}, and holds the causes {causes[run.run_id]}"
        if run.origin in ("schedule", "trigger") and not (run.turn in began or stored.is_deleted):
            yield f"{run.run_id} was dropped before it began"


def wrong_callbacks(threads, causes):
    by_call = defaultdict(list)
    for callback in causes.callbacks:
        by_call[callback.call_id].append(callback)
    for stored in threads:
        awaited = {entry.call_id: entry for entry in stored.of(e.CallbackAwaited)}
        ends = defaultdict(list)
        for end in stored.of(e.CallFinished | e.Afterword):
            if not getattr(end, "pending", None) and (end.call_id in awaited or end.call_id in by_call):
                ends[end.call_id].append(end)
        for call_id, found in ends.items():
            faults = _faults_of_call(stored, awaited.get(call_id), found, by_call[call_id], causes.heard)
            yield from (f"{call_id} {fault}" for fault in faults)


def _faults_of_call(stored, awaited, ends, sent, heard):
    """`ends` are its result, and then any that came late."""
    end, taken = ends[0], [it for it in sent if any(it.mark in one.outcome.content for one in ends)]
    if len(taken) > 1:
        yield "took more than one callback"
    if any(it.is_unknown for it in sent) and not stored.is_deleted:
        yield "lost its address"
    is_given_up = awaited and (stored.is_closed or end.at >= awaited.expires_at)
    has_result = any(it.mark in end.outcome.content for it in sent)
    if awaited and not (has_result or (is_given_up and end.outcome.error == "outcome_unknown")):
        yield f"ended with what no callback said: {end.outcome.content}"
    first = min(sent, key=lambda it: it.acknowledged_at, default=None)
    # A read that is stopped or times out before it returns is over, and nothing about it is in doubt.
    is_owed = (awaited or end.outcome.error == "outcome_unknown") and not stored.is_deleted
    if first and is_owed and not has_result and first.acknowledged_at < end.at - CLOCK_SECONDS:
        yield f"lost {first.mark}, which was acknowledged"
    if taken and first.acknowledged_at < taken[0].sent_at:
        yield f"took {taken[0].mark}, though {first.mark} had been acknowledged first"
    yield from (f"gave the model {it.mark} too" for it in sent if it.mark in heard and it not in taken)
    told = {entry.turn for entry in stored.of(e.OutcomeTold) if entry.call_id == end.call_id}
    is_answered = any(reply.turn in told for reply in stored.of(e.ModelReplied))
    if has_result and is_answered and taken[0].mark not in heard:
        yield f"never gave the model {taken[0].mark}"


def wrong_events(threads, causes):
    runs = defaultdict(list)
    for stored in threads:
        for said in (said for said in stored.of(e.UserSaid) if said.origin == "trigger"):
            runs[mark_in(said.payload or "")].append((stored.thread, said.run_id))
    yield from (f"{runs[mark]} had no event" for mark in runs.keys() - causes.events.keys())
    for mark, event in causes.events.items():
        if not event.is_acknowledged <= len(runs[mark]) <= 1:
            yield f"the event {mark} opened {len(runs[mark])} runs"
        for thread, run_id in runs[mark]:
            if thread not in event.threads or event.told - {(thread.id, run_id)}:
                yield f"the event {mark} opened {run_id} in {thread}, which is not as in {event}"


def unbounded(stored, schedules):
    """Runs that follow from the model's own calls stop calling it at the bound, and no sooner."""
    by_model = {
        said.run_id
        for said in stored.of(e.UserSaid)
        if said.origin == "schedule" and getattr(schedules.get(mark_in(said.text)), "by_model", False)
    }
    in_a_row, places = 0, {}
    for entry in stored.log:
        if isinstance(entry, e.RunAccepted) and entry.purpose == "ask":
            # A fork's copies count, and only they know whose schedules fired.
            is_chained = entry.origin in ("approval", "callback") or entry.run_id in by_model
            is_chained |= entry.origin == "staff" and entry.chained
            is_chained |= entry.chained and entry.seq < stored.own[0].seq if stored.own else False
            in_a_row = places[entry.turn] = in_a_row + 1 if is_chained else 0
        elif isinstance(entry, e.UserSaid) and entry.origin == "user":
            in_a_row = 0
    for turn in {entry.turn for entry in stored.of(e.AttemptStarted)}:
        if places.get(turn, 0) > UNATTENDED_RUNS:
            yield f"turn {turn} called the model, as unattended run {places[turn]} in a row"
    for turn in _stopped_chains(stored):
        if places.get(turn, 0) <= UNATTENDED_RUNS:
            yield f"turn {turn} was stopped within the bound"


def _stopped_chains(stored):
    """Any other budget lasts for one model call, unless it is what a parent had left."""
    excused = {entry.turn for entry in stored.of(e.AttemptStarted)} | {1}
    stops = [entry for entry in stored.of(e.StopDecided) if entry.stop.code == "budget_exceeded"]
    return [entry.turn for entry in stops if entry.turn not in excused]


def wrong_webhooks(threads, taken):
    """Each run's ending is delivered, under one id, and no event holds anyone's words."""
    ended = {
        (tenant_of(user_id) or HOME, subject_of(user_id), stored.thread.id, end.run_id, end.status)
        for stored in threads
        if not stored.thread.is_child
        for user_id in [stored.thread.user_id]
        for end in stored.of(e.RunEnded)
    }
    ids = defaultdict(set)
    for event in taken:
        data, is_ending = event["data"], event["type"] == "run.ended"
        if MARK.search(json.dumps(data)) or (
            is_ending and data.keys() != {*_ENDING, "agent", "origin", "code"}
        ):
            yield f"{event} holds content"
        if is_ending:
            ids[tuple(data[key] for key in _ENDING)].add(event["id"])
    yield from (f"{ending} was never delivered" for ending in ended - ids.keys())
    yield from (f"{ending} was delivered, and is not in the log" for ending in ids.keys() - ended)
    yield from (f"{ending} was delivered under several ids" for ending in ids if len(ids[ending]) > 1)


def counted(threads, causes, schedules):
    """For reports. Each name is a heading, a colon and what is counted."""
    counts = Counter()
    for stored in threads:
        counts.update(f"runs opened: {it.origin}" for it in stored.of(e.RunAccepted) if it.origin != "user")
        awaited = {entry.call_id for entry in stored.of(e.CallbackAwaited)}
        for end in (end for end in stored.of(e.CallSettled) if end.call_id in awaited):
            how = {None: "result", "outcome_unknown": "never came"}.get(end.outcome.error, "error")
            counts[f"callbacks: {how}"] += 1
        counts["callbacks: before the tool returned"] += len(stored.of(e.CalledBackEarly))
        for said in stored.of(e.UserSaid):
            counts["messages: steered"] += said.steers
            if said.origin == "schedule" and (schedule := schedules.get(mark_in(said.text))):
                kind = "one-shot" if schedule.at else "cron"
                counts[f"firings: {kind} by {'the model' if schedule.by_model else 'API'}"] += 1
        for end in stored.of(e.CallFinished):
            for words in causes.words.get((stored.thread.key, end.run_id), ()):
                if words.answers == end.call_id:
                    counts[f"questions answered: by {'message' if words.is_message else 'payload'}"] += 1
        counts["chains: stopped at their bound"] += len(_stopped_chains(stored))
    counts["callbacks: further results"] = len(causes.callbacks) - len(
        {it.call_id for it in causes.callbacks}
    )
    counts["schedules: paused"] = len(causes.pauses)
    for event in causes.events.values():
        counts[f"events: by {event.by}"] += 1
        counts["events: repeats"] += len(event.threads) - 1
    endings = [event["id"] for event in causes.webhooks or () if event["type"] == "run.ended"]
    counts["webhooks: run.ended"] = len(set(endings))
    counts["webhooks: repeats"] = len(endings) - len(set(endings))
    return +counts
