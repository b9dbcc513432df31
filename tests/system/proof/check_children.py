"""The checker's rules for sub-agents."""

import json
from collections import Counter, defaultdict
from math import inf

from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from tests.system.proof.check_causes import CLOCK_SECONDS

_BEGINS_WORK = e.RunAccepted | e.AttemptStarted | e.CallSent | t.ChildStarted
_TOMBSTONE = ("thread_deleted", "files_erased", "dismissed")


def orphans(families, query):
    """Each child has a parent's call, has come to rest, and goes with its root."""
    for key, stored in families.threads.items():
        if stored.thread.is_child and key not in families.above:
            yield f"{stored.thread.id} has no parent's call"
    for link in families.links.values():
        child, top = link.child, families.ancestry(link.child)[-1]
        endings = {it.turn for it in child.of(e.TurnEnded)}
        has_stopped = {it.turn for it in child.of(e.RunAccepted)} <= endings
        if not (has_stopped and link.reports and link.reports[-1].status == "over"):
            yield f"{link.id} was never seen to end"
        if len(tasks := child.of(e.UserSaid)) > 1:
            yield f"{link.id} was given {len(tasks)} tasks"
        if query and any(it.seq > top.started.seq for it in top.parent.of(e.ThreadDeleted)):
            bodies = query(f"SELECT body FROM entries WHERE thread = '{child.thread.key}'")
            kept = {it["kind"] for (body,) in bodies if (it := json.loads(body))["turn"]} - {*_TOMBSTONE}
            if kept - {"run_joined", "run_refused"}:
                yield f"{link.id} outlived its root, with {sorted(kept)}"


def work_after_a_cancel(families):
    """Once any ancestor's log says that a child is not wanted, that child decides to begin nothing."""
    for link in families.links.values():
        unwanted_at = min(it.unwanted_at for it in families.ancestry(link.child))
        dismissed = min((it.seq for it in link.child.of(t.Dismissed)), default=inf)
        for entry in link.child.of(_BEGINS_WORK):
            if entry.at > unwanted_at + CLOCK_SECONDS or entry.seq > dismissed:
                yield f"{link.id} went on, with {entry.kind} {entry.at - unwanted_at:.1f} s after its stop"


def effects_after_a_cancel(families, effects):
    """A call's last result comes after all that its children did. If they were stopped, it names that."""
    by_call = {effect.call_id: effect for effect in effects}
    for link in (it for it in families.links.values() if it.results):
        end, family = link.results[-1], families.with_descendants(link.child)
        # Its turn was edited away or deleted, so nobody is shown this result.
        is_withdrawn = isinstance(end, e.CallSettled) and not _is_told(link)
        was_stopped, words = "did not finish" in end.outcome.content, end.outcome.content
        # A paused child's approved call goes on, and so may end just after its parent's.
        warns = "may have taken effect" in words and any(it.of(e.CallDeferred) for it in family)
        for result in () if is_withdrawn or warns else (it for one in family for it in _last_results(one)):
            if (effect := by_call.get(result.call_id)) is None or (
                effect.repeatable and result.outcome.error
            ):
                continue
            is_late = effect.at > link.parent.stored_at[end.seq] + CLOCK_SECONDS and not effect.repeatable
            if is_late and result.outcome.error != "outcome_unknown":
                yield f"{effect.tool} took effect for {effect.call_id} after {link.id} was closed"
            is_known = result.outcome.error in (None, "outcome_unknown")
            if was_stopped and is_known and f" {effect.tool} " not in words:
                yield f"{effect.tool} took effect for {effect.call_id}, but {link.id} says: {words}"


def _is_told(link):
    return any(it.call_id == link.id for it in link.parent.of(e.OutcomeTold))


def _last_results(stored):
    return [it for it in stored.of(e.CallFinished | e.CallSettled) if not getattr(it, "pending", None)]


def repeats(families, unapproved, acted):
    """Among all who work for one turn of the root's, or for a turn that it has replaced."""
    writes = defaultdict(list)
    for stored in families.threads.values():
        links, edits = families.ancestry(stored), e.edits_in(stored.own)
        # A turn that a pending call's outcome opens is a new one, in a child as in any thread.
        if any(link.started.turn > 1 for link in links[:-1]):
            continue
        sent = {it.call_id: it for it in stored.of(e.CallSent) if not it.check_only}
        done = {it.call_id for it in _last_results(stored) if it.outcome.error is None}
        for reply in (it for it in stored.of(e.ModelReplied) if not links or it.turn == 1):
            for call in (it for it in reply.calls if it.id in acted and it.id in sent):
                arguments = json.dumps(json.loads(edits.get(call.id, call.arguments)), sort_keys=True)
                turn = links[-1].started.turn if links else reply.turn
                what = families.root_of(stored).thread.key, call.name, arguments
                writes[what].append((stored, turn, sent[call.id], call.id in done))
    for (root, tool, _), made in writes.items():
        stands_for = {}
        for run in (it for it in families.threads[root].of(e.RunAccepted) if it.edit):
            stands_for[run.turn] = stands_for.get(run.edit.turn, run.edit.turn)
        for stored, turn, sent, _ in (it for it in made if it[2].call_id in unapproved):
            for other, other_turn, first, is_done in made:
                is_earlier = other.stored_at[first.seq] < stored.stored_at[sent.seq]
                is_alike = stands_for.get(turn, turn) <= other_turn <= turn
                if other is not stored and is_done and is_earlier and is_alike:
                    how = "of its family" if other_turn == turn else "of its family that was edited away"
                    yield f"{sent.call_id} ran unasked, though it repeats {first.call_id}, a {tool} {how}"


def beyond_their_caller(families, witnessed):
    for link in families.links.values():
        held = set(witnessed.people[link.child.thread.user_id].scopes)
        for run in link.child.of(e.RunAccepted):
            needed = witnessed.agents[run.agent].scopes if run.agent in witnessed.agents else ()
            if beyond := {*run.caller.scopes, *needed} - held:
                yield f"{link.id} ran with {sorted(beyond)}, which its user lacks"


def overspent(families, agents):
    """A turn gives out no more than it has left, and a child calls no model once its part is used up."""
    for link in families.links.values():
        given, child = link.started.budget, link.child
        for attempt in child.of(e.AttemptStarted):
            if (spent := _spent(families, child, attempt.turn, attempt.seq)) >= given.tokens:
                yield f"{link.id} called the model after {spent} of its {given.tokens} tokens"
        calls = Counter(it.turn for it in {it.call_id: it for it in child.of(e.CallSent)}.values())
        if max(calls.values(), default=0) > given.tool_calls:
            yield f"{link.id} made more than its {given.tool_calls} calls"
        parent, at = link.parent, link.started
        if above := families.above.get(parent.thread.key):
            whole = above.started.budget.tokens
        else:
            runs = [it for it in parent.of(e.RunAccepted | t.HandedOff | e.TurnBegan) if it.turn == at.turn]
            name = [it.agent for it in runs if it.seq < at.seq and it.agent][-1]
            whole = agents[name].limits.tokens if name in agents else inf
        beside = [it for it in families.below(parent) if it.reply is link.reply and it.started.seq <= at.seq]
        at_work = [it for it in beside if not it.results or it.results[0].seq > at.seq]
        parts = sum(it.started.budget.tokens for it in at_work)
        if given.tokens and parts > (left := whole - _spent(families, parent, at.turn, at.seq)):
            yield f"{link.id} and those beside it were given {parts} tokens, of {left} that were left"


def _spent(families, stored, turn, before):
    """By that turn itself, and by the children whose results it has."""
    began = max(it.seq for it in stored.of(e.TurnBegan) if it.turn == turn and it.seq < before)
    spent = sum(it.tokens for it in stored.of(e.Spending) if began < it.seq < before)
    for link in families.below(stored):
        if (
            began < link.started.seq
            and link.results
            and link.results[0].seq < before
            and link.child.of(e.TurnBegan)
        ):
            spent += _spent(families, link.child, 1, _end_of_first_turn(link))
    return spent


def _end_of_first_turn(link):
    ended = min((it.seq for it in link.child.of(e.TurnEnded)), default=inf)
    return max(min(ended, link.known_at(link.results[0].seq)), link.child.of(e.TurnBegan)[0].seq) + 1


def counted(families):
    counts = Counter()
    for link in families.links.values():
        child = link.child
        counts["children: in all"] += 1
        counts["children: of a child"] += link.parent.thread.is_child
        counts["children: beside another"] += (
            sum(it.reply is link.reply for it in families.below(link.parent)) > 1
        )
        counts["children: asked the user"] += any(it.questions for it in link.reports)
        counts["children: pending"] += len(link.results) > 1
        counts["children: erased"] += child.is_deleted
        counts["children: out of budget"] += any(
            it.stop.code in ("budget_exceeded", "quota_exceeded") for it in child.of(e.StopDecided)
        )
        for dismissed in child.of(t.Dismissed):
            runs = [it for it in child.of(e.RunAccepted | e.RunEnded) if it.seq < dismissed.seq]
            how = (
                {"waiting": "paused", None: "running"}.get(getattr(runs[-1], "status", None), "pending")
                if runs
                else "not begun"
            )
            counts[f"cancels that reached a child: {how}"] += 1
    return +counts
