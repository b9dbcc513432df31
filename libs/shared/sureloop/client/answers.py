"""The `resume` entries that answer a turn's interrupts. Each function raises `ValueError` if none fits."""

from collections.abc import Mapping, Sequence
from typing import Any

from sureloop.client.turns import Json, ToolCall, Turn


def approving(turn: Turn, calls: Sequence[ToolCall], edit: Mapping[str, Any] | None) -> list[Json]:
    waiting = _approvals(turn)
    # By the interrupt, so that a yes to one question is never taken for a later one about the same call.
    chosen = {call.interrupt_id for call in calls or waiting}
    if not chosen <= {call.interrupt_id for call in waiting}:
        raise ValueError(f"Only these calls are waiting for approval: {waiting}")
    if edit is not None and len(chosen) > 1:
        raise ValueError("Several calls are waiting. Name the one to edit.")
    yes, no = verdict(True, edit, None), verdict(False, None, None)
    return [_resolved(call, yes if call.interrupt_id in chosen else no) for call in waiting]


def denying(turn: Turn, reason: str | None) -> list[Json]:
    return [_resolved(call, verdict(False, None, reason)) for call in _approvals(turn)]


def answering(turn: Turn, text: str | None, call: ToolCall | None) -> list[Json]:
    asking = [it for it in turn.questions if call is None or it.interrupt_id == call.interrupt_id]
    if not asking:
        raise ValueError(f"Only these calls are waiting for an answer: {turn.questions}")
    if text is None:
        return [{"interruptId": asking[0].interrupt_id, "status": "cancelled"}]
    return [_resolved(asking[0], {"answer": text})]


def verdict(approved: bool, edit: Mapping[str, Any] | None, reason: str | None) -> Json:
    edited = {} if edit is None else {"editedArgs": dict(edit)}
    return {"approved": approved, **edited, **({"reason": reason} if reason else {})}


def _approvals(turn: Turn) -> list[ToolCall]:
    if not turn.approvals:
        raise ValueError("No call is waiting for approval.")
    return turn.approvals


def _resolved(call: ToolCall, payload: Json) -> Json:
    return {"interruptId": call.interrupt_id, "status": "resolved", "payload": payload}
