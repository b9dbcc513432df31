"""The checker's rules for the tables of approvals, the audit and usage, and for quotas."""

import json
from collections import Counter
from math import inf

from sureloop_platform.thread import entries as e
from sureloop_platform.users.ids import tenant_of
from tests.system.proof.check_approvers import questions_in

_STATUSES = {"denied": "denied", "approval_expired": "expired"}


def wrong_rows(query, threads, witnessed):
    yield from _approvals(query, threads, witnessed)
    yield from _audit(query, threads, witnessed)
    yield from _usage(query, threads, witnessed)


def _approvals(query, threads, witnessed):
    expected = {}
    for stored in (stored for stored in threads if not stored.is_deleted):
        user_id = stored.thread.user_id
        for id_, asked, later in questions_in(stored):
            if asked.question.inquiry:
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
    totals = Counter()
    for stored in threads:
        totals[stored.thread.user_id] += tokens_in(stored)
    for stored in threads:
        spent = 0
        for entry in stored.of(e.ModelReplied | e.AttemptFailed):
            if isinstance(entry, e.ModelReplied) and spent >= quotas.get(stored.thread.user_id, inf):
                yield f"{entry.message_id} was asked for after {spent} tokens, beyond the quota"
            spent += entry.tokens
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
