"""The checker's rules for calls that someone else decides."""

import json
from collections import Counter, defaultdict

from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t


def unapproved(witnessed):
    """It reads no log: only what tools did, and what people were shown, sent and told."""
    by_call = defaultdict(list)
    for decision in witnessed.decisions:
        if decision.body["approved"] and decision.may_have_won:
            by_call[decision.id.partition(".")[0]].append(decision)
    for effect in witnessed.effects:
        if not (effect.approver or effect.is_approved_by_another):
            continue
        what, requester = f"{effect.tool} ran for {effect.call_id}", witnessed.people[effect.user_id]
        theirs = [it for it in by_call[effect.call_id] if it.by.id == witnessed.behind(effect.approved_by)]
        # An edit may leave a call in need of no approver. It took one to make that edit.
        rightful = [
            it
            for it in theirs
            if it.seen
            and it.by.may_approve(requester, it.seen["approver"])
            and it.by.may_approve(requester, effect.approver or it.seen["approver"])
        ]
        if not rightful:
            yield f"{what} without the right person's approval, on the word of {effect.approved_by}"
        elif not any(_is_as_approved(effect, decision) for decision in rightful):
            yield f"{what} with {effect.arguments}, which {effect.approved_by} neither saw nor wrote"


def _is_as_approved(effect, decision):
    arguments = decision.body.get("editedArgs", decision.seen["arguments"])
    # Where the tool's function hung, the person was shown the call itself, and no words of the tool's.
    has_words = effect.as_shown and decision.seen["message"].startswith(effect.as_shown.split()[0])
    return arguments == effect.arguments and (not has_words or decision.seen["message"] == effect.as_shown)


def questions_in(stored):
    """Each time that a question is put: its id, its entry, and those that follow about its call."""
    numbers, asked, found = {}, {}, []
    for entry in stored.own:
        call_id = getattr(entry, "call_id", None)
        if isinstance(entry, e.ApprovalAsked):
            asked.get(call_id, []).append(entry)
            number = numbers[call_id] = numbers.get(call_id, -1) + (entry.restored is None)
            asked[call_id] = []
            found.append((f"{call_id}.{number}" if number else call_id, entry, asked[call_id]))
        elif call_id in asked and not (isinstance(entry, e.CallDeferred) or getattr(entry, "pending", None)):
            asked[call_id].append(entry)
    return found


def wrong_decisions(threads, witnessed):
    """Each decision in a log is one that was sent, and each answer told the truth about it."""
    taken, undone, requesters = Counter(), Counter(), {}
    for stored in threads:
        for id_, asked, later in questions_in(stored):
            if not (scope := asked.question.approver):
                continue
            requester = witnessed.people[stored.thread.user_id]
            requesters[id_] = requester, scope
            if not (by := later and getattr(later[0], "by", None)):
                continue
            approves, person = isinstance(later[0], e.CallApproved), witnessed.people[by.user_id]
            edit = json.loads((approves and later[0].edited_arguments) or "null")
            # An edit that has passed its check has won, even if the tool objects when it comes to run.
            has_passed = sum(isinstance(entry, e.CallSent) for entry in later) > 1
            is_refused = isinstance(later[-1], e.ApprovalAsked) and later[-1].restored and not has_passed
            (undone if is_refused else taken)[id_, person.id, approves, json.dumps(edit)] += 1
            if not (person.may_approve(requester, scope) or (person == requester and not approves)):
                yield f"{id_} was decided by {person.id}, who may not"
            if later[0].at > asked.expires_at:
                yield f"{id_} was decided after it had expired"

    answers = defaultdict(Counter)
    for it in witnessed.decisions:
        key = it.id, it.by.id, it.body["approved"], json.dumps(it.body.get("editedArgs"))
        answers[key][it.status if it.status in (200, 202, 422) else it.may_have_won] += 1
        requester, scope = requesters.get(it.id, (it.by, None))
        is_outsider = it.by != requester and not it.by.may_approve(requester, scope)
        is_barred = it.status == 409 and it.by.id in witnessed.erased
        if is_outsider and (it.seen or not (is_barred or it.status in (None, 404, 429, 503))):
            yield f"{it.id} was not hidden from {it.by.id}, who got {it.status}"
    for key in sorted({*answers, *taken, *undone}):
        told = answers[key]
        if told[200] > taken[key] or told[200] + told[202] > taken[key] + undone[key]:
            yield f"{key} was told that it had won, and had not"
        unsure = told[202] + told[True]
        if taken[key] > told[200] + unsure or taken[key] + undone[key] > told[200] + unsure + told[422]:
            statuses = [it.status for it in witnessed.decisions if (it.id, it.by.id) == key[:2]]
            yield f"{key} is in the log, but its sender was told {statuses}"
    wins = Counter(it.id for it in witnessed.decisions if it.status == 200)
    yield from (f"{id_} had {count} winners" for id_, count in wins.items() if count > 1)


def unsettled(stored):
    """Each pending call settles once, and the model is told once, unless the user has taken it back."""
    told = Counter(entry.call_id for entry in stored.of(e.OutcomeTold))
    opened = sum(
        run.origin in ("approval", "callback") for run in stored.of(e.RunAccepted) if run.purpose == "ask"
    )
    if opened != told.total():
        yield f"{opened} runs were opened for {told.total()} outcomes"
    for deferred in stored.of(e.CallDeferred):
        id_, later = deferred.call_id, [entry for entry in stored.own if entry.seq > deferred.seq]
        steps = [entry for entry in later if getattr(entry, "call_id", None) == id_]
        if len(ends := [step for step in steps if isinstance(step, e.CallSettled)]) != 1:
            yield f"{id_} settled {len(ends)} times"
            continue
        [end] = ends
        is_deleted = any(isinstance(it, e.DeletionAsked) and it.seq < end.seq for it in later)
        is_deleted |= any(it.seq < end.seq for it in stored.of(t.Dismissed))
        # A child that was stopped since it had a question is told of like any other.
        is_withdrawn = end.outcome.error == "cancelled" and not (
            end.by or "did not finish" in end.outcome.content
        )
        reply = next(it for it in stored.of(e.ModelReplied) if any(call.id == id_ for call in it.calls))
        taken_back = next((entry.seq for entry in later if _takes_back(entry, reply)), None)
        if taken_back is None and is_withdrawn:
            yield f"{id_} was withdrawn by nobody"
        for step in (step for step in steps if taken_back and step.seq > taken_back):
            if isinstance(step, e.ApprovalAsked | e.CallApproved) or getattr(step, "by", None):
                yield f"{id_} still waited after it was edited away or deleted"
        if told[id_] != (not (is_deleted or is_withdrawn)):
            yield f"{id_} ended as {end.outcome.error or 'ok'}, and opened {told[id_]} runs"


def _takes_back(entry, reply):
    """An edit of a message that steered a turn leaves the calls that came before it."""
    edit = isinstance(entry, e.RunAccepted) and entry.edit
    return (edit and (edit.turn, edit.seq) < (reply.turn, reply.seq)) or isinstance(
        entry, e.DeletionAsked | t.Dismissed
    )
