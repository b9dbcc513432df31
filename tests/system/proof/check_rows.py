"""The checker's rules for the tables of approvals, the audit and usage, and for quotas."""

import json
from collections import Counter, defaultdict
from math import inf

from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from sureloop_platform.users.ids import tenant_of
from tests.system.proof.check_approvers import questions_in
from tests.system.proof.check_causes import CLOCK_SECONDS

_STATUSES = {"denied": "denied", "approval_expired": "expired"}


def wrong_rows(query, threads, witnessed):
    yield from _approvals(query, threads, witnessed)
    yield from _audit(query, threads, witnessed)
    yield from _usage(query, threads, witnessed)


def _approvals(query, threads, witnessed):
    expected = {}
    for stored in (stored for stored in threads if not stored.is_deleted):
        user_id = stored.thread.user_id
        for id_, status in () if stored.thread.is_child else _relayed(stored).items():
            by = user_id if status in ("approved", "denied") else None
            expected[id_] = (tenant_of(user_id), user_id, "", status, by)
        for id_, asked, later in questions_in(stored):
            if asked.question.inquiry or (stored.thread.is_child and not asked.question.approver):
                continue
            status, by = "waiting", None
            if later:
                end = later[0]
                is_approved = isinstance(end, e.CallApproved)
                status = "approved" if is_approved else _STATUSES.get(end.outcome.error, "withdrawn")
                by = end.by.user_id if getattr(end, "by", None) else None
                by = by or (user_id if status in ("approved", "denied") else None)
            expected[id_] = (tenant_of(user_id), user_id, asked.question.approver or "", status, by)
    rows = query("SELECT id, tenant, user_id, approver, status, decided_by FROM approvals")
    found = {id_: (*rest, witnessed.behind(by)) for id_, *rest, by in rows}
    yield from _differences("approvals", found, expected)


def _relayed(root):
    """By id: what became of each approval that a child asked the user for."""
    statuses, waiting = {}, {}

    def close(child_id, status, only=None):
        for asked in [it for it in waiting.get(child_id, ()) if only in (None, it.call_id)]:
            waiting[child_id].remove(asked)
            statuses[asked.id] = status

    for entry in root.own:
        match entry:
            case t.ChildReported() if entry.status != "running" and entry.call_id in waiting:
                close(entry.call_id, "withdrawn")
                waiting[entry.call_id] = [it for it in entry.questions if not it.question.inquiry]
                statuses |= {it.id: "waiting" for it in waiting[entry.call_id]}
            case t.ChildStarted():
                waiting[entry.child.id] = []
            case t.ChildAnswered():
                for it in entry.answers.decisions:
                    close(entry.child.id, "approved" if it.approved else "denied", it.call_id)
                if entry.answers.closes_all:
                    close(entry.child.id, "denied")
            case e.CallFinished():
                close(entry.call_id, _STATUSES.get(entry.outcome.error, "withdrawn"))
                waiting.pop(entry.call_id, None)
    return statuses


def _audit(query, threads, witnessed):
    outcomes = {
        entry.call_id: entry.outcome.error or "ok"
        for stored in threads
        for entry in stored.of(e.CallFinished | e.Afterword)
    }
    rows = query(
        "SELECT id, user_id, tool, arguments, decided_by, outcome FROM audit WHERE agent IS NOT NULL"
    )
    rows = {id_: rest for id_, *rest in rows}
    for id_, (*_, outcome) in rows.items():
        # A call that joined a pending one has that one's result.
        if outcome != outcomes.get(id_) and outcome != "repeated_call":
            yield f"audit has {outcome} for {id_}, where the log has {outcomes.get(id_)}"
    for effect in witnessed.effects:
        if effect.call_id not in rows:
            yield f"audit lacks {effect.call_id}, for which {effect.tool} took effect"
            continue
        user_id, tool, arguments, by, _ = rows[effect.call_id]
        said = witnessed.behind(user_id), tool, json.loads(arguments or "null"), witnessed.behind(by)
        kept = None if effect.user_id in witnessed.erased else effect.arguments
        if effect.user_id and said != (
            effect.user_id,
            effect.tool,
            kept,
            witnessed.behind(effect.approved_by),
        ):
            yield f"audit has {said} for {effect}"


def _usage(query, threads, witnessed):
    expected, found = Counter(), Counter()
    for stored in threads:
        user_id = stored.thread.user_id
        # What an erased user spent still counts for their tenant.
        for whose in {user_id, ""} - witnessed.erased:
            expected[tenant_of(user_id), whose] += tokens_in(stored)
    for tenant, user_id, tokens in query("SELECT tenant, user_id, input_tokens + output_tokens FROM usage"):
        found[tenant, user_id] += tokens
    yield from _differences("usage", found, +expected)


def tokens_in(stored):
    return sum(entry.tokens for entry in stored.of(e.ModelReplied | e.AttemptFailed))


def overspent(threads, quotas, refused):
    """No model call begins once a quota is used up, and nobody is refused before that."""
    totals, spending = Counter(), defaultdict(list)
    for stored in threads:
        totals[stored.thread.user_id] += tokens_in(stored)
        spending[stored.thread.user_id] += [
            (stored, it) for it in stored.of(e.ModelReplied | e.AttemptFailed)
        ]
    for stored in threads:
        began = {entry.attempt_id: entry.at for entry in stored.of(e.AttemptStarted)}
        for reply in stored.of(e.ModelReplied) if stored.thread.user_id in quotas else ():
            # What another thread spends counts once it is stored.
            spent = sum(
                it.tokens
                for other, it in spending[stored.thread.user_id]
                if (
                    it.seq < reply.seq
                    if other is stored
                    else other.stored_at[it.seq] < began[reply.message_id] - CLOCK_SECONDS
                )
            )
            if spent >= quotas[stored.thread.user_id]:
                yield f"{reply.message_id} was asked for after {spent} tokens, beyond the quota"
        if any(it.stop.code == "quota_exceeded" for it in stored.of(e.StopDecided)):
            refused = {*refused, stored.thread.user_id}
    yield from (
        f"{user_id} was refused within their quota"
        for user_id in refused
        if totals[user_id] < quotas.get(user_id, inf)
    )


def _differences(table, found, expected):
    for key in sorted({*found, *expected}):
        if found.get(key) != expected.get(key):
            yield f"{table} has {found.get(key)} for {key}, where the log has {expected.get(key)}"
