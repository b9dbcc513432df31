"""The rows of other tables that a decision leads to. They are written with its entries."""

import json
from collections.abc import Collection, Iterator, Mapping

from sureloop.protocol.record import replace
from sureloop.protocol.text import dump_json
from sureloop.protocol.values import Thread
from sureloop_agent_loop.approval_rows import AboutCall, AboutQuestion, Row, approval_rows, refuser, whose
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards.writes import effect_key
from sureloop_agent_loop.core.prompt.tokens import estimate_tokens
from sureloop_agent_loop.core.toolbox import announced
from sureloop_agent_loop.models.litellm_table import dollars
from sureloop_platform.db import tables
from sureloop_platform.db.upserts import Records
from sureloop_platform.locales import iso_time
from sureloop_platform.outbox import Outgoing
from sureloop_platform.settings import WebhookKind
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from sureloop_platform.thread.state import Asked, OpenCall, Sent, State
from sureloop_platform.thread.values import Usage
from sureloop_platform.users.ids import subject_of, tenant_of
from sureloop_platform.users.quotas import day_of


def records_of(thread: Thread, draft: Draft, webhooks: Collection[str] = ()) -> Records:
    """`webhooks` are the kinds to send."""
    usage: list[Row] = []
    approvals: dict[str, Row] = {}
    audit: dict[str, Row] = {}
    deciders: dict[str, Row] = {}
    triggered: list[Row] = []
    for before, entry, after in draft.steps():
        if isinstance(entry, AboutQuestion):
            approvals |= {row["id"]: row for row in approval_rows(thread, before, entry, after)}
        # A decision ends one model call at most, so no two of these have the same key.
        if isinstance(entry, e.Spending) and entry.usage and entry.tokens:
            summary = before.summarising if isinstance(entry, e.SummaryWritten | e.SummaryFailed) else None
            usage += _usage(thread, (summary or before.current).agent, entry.usage, entry)
        elif isinstance(entry, AboutCall):
            audit |= {row["id"]: row for row in _audit(thread, before, entry)}
            deciders |= {row["decider"]: row for row in _decider(thread, entry)}
        elif isinstance(entry, e.RunAccepted) and entry.origin == "trigger" and entry.purpose == "ask":
            triggered.append({"run_id": entry.run_id, "thread": thread.key})
    news = _news(thread, draft) if webhooks and not thread.is_throwaway else ()
    found = {
        tables.webhooks: [it._asdict() for it in news if it.kind in webhooks],
        tables.triggered: triggered,
        tables.usage: usage,
        tables.approvals: approvals.values(),
        tables.audit: audit.values(),
        tables.deciders: deciders.values(),
        tables.handovers: _handover(thread, draft),
        tables.child_effects: _child_effects(thread, draft),
    }
    return {table: list(rows) for table, rows in found.items() if rows}


def _news(thread: Thread, draft: Draft) -> Iterator[Outgoing]:
    """Ids, names and statuses. Nothing that a user, a model or a tool has said."""

    def told(kind: WebhookKind, entry: e.Entry, **details: str | None) -> Outgoing:
        # One entry may bring several of a sub-agent's questions.
        cause = f"{thread.key} {entry.seq} {details.get('approvalId', '')}".strip()
        return Outgoing.of(
            kind, cause, entry.at, thread.user_id, threadId=_root_id(thread, draft.state), **details
        )

    for before, entry, after in draft.steps():
        if isinstance(entry, e.RunEnded) and not thread.is_child:
            turn = next(it for it in before.unfinished if it.number == entry.turn)
            ending = {"status": entry.status, "code": entry.stop.code if entry.stop else None}
            yield told("run.ended", entry, runId=entry.run_id, agent=turn.agent, origin=turn.origin, **ending)
        elif isinstance(entry, e.ThreadDeleted) and not thread.is_child:
            yield told("thread.deleted", entry)
        elif isinstance(entry, t.HandedToStaff):
            yield told("staff.requested", entry, handoverId=entry.handover_id, agent=before.current.agent)
        elif isinstance(entry, AboutQuestion):
            for row in approval_rows(thread, before, entry, after):
                about = {"approvalId": row["id"], "tool": row["tool"], "approver": row["approver"] or None}
                if row["waiting"]:
                    yield told("approval.requested", entry, **about, expiresAt=iso_time(row["expires_at"]))
                else:
                    by = row["decided_by"] and subject_of(row["decided_by"])
                    yield told("approval.decided", entry, **about, status=row["status"], decidedBy=by)


def _usage(thread: Thread, agent: str, usage: Usage, entry: e.Spending) -> list[Row]:
    # `tokens` holds our estimate of whatever the provider did not count.
    written = usage.output_tokens or entry.tokens - (usage.input_tokens or entry.tokens)
    if not (usage.output_tokens or usage.input_tokens) and isinstance(entry, e.ModelReplied):
        written = estimate_tokens(entry.text + entry.reasoning + "".join(it.arguments for it in entry.calls))
    read = max(0, entry.tokens - written)
    cost = dollars(replace(usage, input_tokens=read, output_tokens=written))
    row = {
        "tenant": tenant_of(thread.user_id),
        "day": day_of(entry.at),
        "agent": agent,
        "model": usage.model,
        "shard": int(thread.key[0], 16),
        "input_tokens": read,
        "output_tokens": written,
        "cost": max(0.0, cost or 0.0),
        "unpriced_tokens": read + written if cost is None else 0,
    }
    return [row | {"user_id": thread.user_id}, row | {"user_id": ""}]


def _decider(thread: Thread, entry: AboutCall) -> Iterator[Row]:
    if isinstance(entry, e.CallApproved | e.CallSettled) and entry.by and entry.by.user_id != thread.user_id:
        yield {"user_id": thread.user_id, "thread_id": thread.id, "decider": entry.by.user_id, "at": entry.at}


def _audit(thread: Thread, before: State, entry: AboutCall) -> Iterator[Row]:
    call, pending = before.any_call(entry.call_id), before.pending_call(entry.call_id)
    if outcome := _audited_outcome(before, call, entry):
        is_denied = isinstance(entry, e.CallFinished | e.CallSettled) and outcome == "denied"
        arguments = call and (getattr(entry, "restored", None) or call.arguments)
        yield whose(thread) | {
            "id": entry.call_id,
            "thread_id": _root_id(thread, before),
            "at": entry.at,
            "agent": pending.agent if pending else before.agent,
            "tool": call.name if call else getattr(entry, "tool", ""),
            "arguments": arguments,
            "numbers": arguments and _numbers(arguments),
            "decided_by": refuser(thread, entry) if is_denied else _approver(thread, call, entry),
            "outcome": outcome,
            "about": None,
        }


def _audited_outcome(before: State, call: OpenCall | None, entry: AboutCall) -> str | None:
    """None if the entry changes nothing about a call with effects."""
    match entry:
        case e.CallSent():
            return "running" if entry.effect != "read" and not entry.check_only else None
        case e.ApprovalAsked() if call and isinstance(call.phase, Sent) and call.phase.effect != "read":
            return "waiting"
        case e.CallFinished(pending=str()):
            pending = before.pending_call(entry.pending or "")
            if pending is None or pending.effect == "read":
                return None
            if entry.pending != entry.call_id:
                return "repeated_call"
            return "waiting" if isinstance(pending.call.phase, Asked) else "running"
        case e.CallFinished() | e.CallSettled() if entry.effect_key:
            return entry.outcome.error or "ok"
        case e.ResultCameLate():
            return entry.outcome.error or "ok"
        case _:
            return None


def _approver(thread: Thread, call: OpenCall | None, entry: AboutCall) -> str | None:
    if not (call and call.approved) or isinstance(entry, e.ApprovalAsked):
        return None
    return call.shown.by.user_id if call.shown and call.shown.by else thread.user_id


def _handover(thread: Thread, draft: Draft) -> list[Row]:
    if not (draft.entries and (staff := draft.state.staff or draft.states[0].staff)):
        return []
    row = staff.model_dump(include={"id", "agent", "reason", "handed_at", "expires_at", "awaits_reply"})
    return [whose(thread) | row | {"changed_at": draft.world.now, "is_open": draft.state.staff is not None}]


def _child_effects(thread: Thread, draft: Draft) -> list[Row]:
    if (parent := draft.state.parent) is None:
        return []
    # An approved repeat has a claim of its own, or whoever made the first would not know of it.
    claims = {f"{key} {thread.key}" if key in draft.world.others_effects else key for key in claims_of(draft)}
    new = sorted(claims - draft.world.family_effects)
    return [{"family": parent.family, "effect_key": key, "thread": thread.key} for key in new]


def claims_of(draft: Draft) -> set[str]:
    """The effect keys of the writes that it sends."""
    return {
        effect_key(call, announced(draft.world.toolsets, entry.toolset, call.name))
        for _, entry, after in draft.steps()
        if isinstance(entry, e.CallSent) and entry.effect != "read" and not entry.check_only
        if (call := after.any_call(entry.call_id))
    }


def claimed_by_others(claims: Mapping[str, str], thread: Thread) -> frozenset[str]:
    """The effect keys among a family's rows of `child_effects` that other threads have sent."""
    return frozenset(claim.partition(" ")[0] for claim, sender in claims.items() if sender != thread.key)


def _root_id(thread: Thread, state: State) -> str:
    return state.parent.root_id if state.parent else thread.id


def _numbers(arguments: str) -> str:
    return dump_json({name: it for name, it in json.loads(arguments).items() if isinstance(it, int | float)})
