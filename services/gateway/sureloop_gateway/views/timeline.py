"""How a thread's runs went: their steps, every guard's decision, timings and usage."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sureloop.protocol.free_text import data_in
from sureloop.protocol.text import shorten
from sureloop.protocol.values import Outcome, Thread
from sureloop_gateway.views.messages import plain, trace_of, usage_of
from sureloop_platform.locales import iso_time
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from sureloop_platform.thread.decisions import decisions_in
from sureloop_platform.thread.store import ThreadLog

Json = dict[str, Any]

_MOST_CHILDREN, _MOST_TURNS = 100, 1000


async def logs_of_children(
    log: ThreadLog, root: Thread, epoch: int, entries: Sequence[e.Entry], size: int
) -> dict[str, list[e.Entry]]:
    """By call, at every depth. The newest come first, for as long as `size` bytes last."""
    found: dict[str, list[e.Entry]] = {}
    left = [it.child.id for it in entries if isinstance(it, t.ChildStarted)]
    while left and len(found) < _MOST_CHILDREN:
        child = root.child(epoch, call_id := left.pop())
        if (size := size - sum((await log.sizes(child, 1, _MOST_TURNS)).values())) < 0:
            break
        found[call_id] = await log.turns(child, 1, _MOST_TURNS)
        left += (it.child.id for it in found[call_id] if isinstance(it, t.ChildStarted))
    return found


def timeline_of(
    entries: Sequence[e.Entry], children: Mapping[str, Sequence[e.Entry]] | None = None
) -> list[Json]:
    """One item for each accepted run, oldest first. It holds no hidden text: users may read it."""
    runs: dict[str, Json] = {}
    steps = _Steps(children or {})
    for entry in sorted(entries, key=lambda entry: entry.seq):
        if isinstance(entry, e.RunAccepted):
            runs[entry.run_id] = {
                "runId": entry.run_id,
                "agent": entry.agent,
                "status": "running",
                "startedAt": iso_time(entry.at),
                "usage": plain(usage_of(other for other in entries if other.run_id == entry.run_id)),
                "steps": [],
                **trace_of(entry.traceparent),
                **_taint(entry),
                "purpose": "edit" if entry.edit else entry.purpose,
                "origin": entry.origin,
            }
            steps.began[entry.run_id] = entry.at
        if (run := runs.get(entry.run_id)) is None:
            continue
        if isinstance(entry, e.TurnBegan) and entry.agent:
            run["agent"] = entry.agent
        run["steps"] += steps.take(entry)
        if isinstance(entry, e.RunEnded):
            error = entry.stop.code if entry.stop else None
            run.update(status=entry.status, error=error, durationMs=steps.since(entry.run_id, entry))
    return list(runs.values())


class _Steps:
    def __init__(self, children: Mapping[str, Sequence[e.Entry]]) -> None:
        self._children = children
        self.began: dict[str, float] = {}
        self._open: dict[str, Json] = {}
        self._tools: dict[str, str] = {}

    def since(self, key: str, entry: e.Entry) -> int:
        return round((entry.at - self.began[key]) * 1000)

    def take(self, entry: e.Entry) -> Iterator[Json]:
        match entry:
            case e.SpeechSent():
                yield self._begin("speech", entry, "speech")
            case e.SpeechHeard():
                self._end("speech", entry, entry.error or "ok")
            case e.AttemptStarted():
                yield self._begin(entry.attempt_id, entry, "model", model=entry.model, stage=entry.stage_name)
            case e.AttemptFailed():
                details = {"usage": plain(usage_of([entry]))} | _present(message=entry.cause)
                self._end(entry.attempt_id, entry, entry.fault or "cancelled", **details)
            case e.ModelReplied():
                outcome = "cut_short" if entry.cut_short else "ok"
                self._end(entry.message_id, entry, outcome, usage=plain(usage_of([entry])))
                self._tools |= {call.id: call.name for call in entry.calls}
            case e.CallSent() | e.FrontendAsked():
                yield self._begin(entry.call_id, entry, "tool", **self._call(entry.call_id))
            case t.ChildStarted():
                id_, runs = (
                    entry.child.id,
                    timeline_of(self._children.get(entry.child.id, ()), self._children),
                )
                yield self._begin(
                    id_, entry, "subagent", agent=entry.child.name, runs=runs, **self._call(id_)
                )
            case e.ApprovalAsked() if entry.question.approver:
                self._end(entry.call_id, entry, "pending")
            case e.CallQueued(checked=True) | e.ApprovalAsked():
                self._end(entry.call_id, entry, "ok" if isinstance(entry, e.CallQueued) else "asked")
            case e.CallbackAwaited() | e.CallFinished(pending=str()):
                self._end(entry.call_id, entry, "pending")
                if isinstance(entry, e.CallbackAwaited):
                    yield self._begin(
                        f"{entry.call_id} callback", entry, "callback", **self._call(entry.call_id)
                    )
            case e.CallFinished() | e.CallSettled():
                details = _taint(entry) | _present(message=_error_in(entry.outcome))
                for key in (entry.call_id, f"{entry.call_id} callback"):
                    self._end(key, entry, entry.outcome.error or "ok", **details)
            case e.HookSent():
                self._tools[entry.call_id] = entry.tool
                yield self._begin(
                    entry.call_id, entry, "tool", purpose=entry.purpose, **self._call(entry.call_id)
                )
            case e.ContextRead():
                self._end(entry.call_id, entry, entry.outcome.error or "ok", **_taint(entry))
            case e.TextChecked():
                self._end(entry.call_id, entry, "tool_failed" if entry.verdict == "broke" else "ok")
            case e.ResultCameLate():
                call = {"tool": entry.tool, "toolCallId": entry.call_id}
                yield _guard(entry, "late_result", entry.outcome.error or "ok", **call)
            case e.FeedbackGiven():
                yield {
                    "type": "feedback",
                    "at": iso_time(entry.at),
                    "messageId": entry.about,
                    "rating": entry.rating,
                }
            case e.StopDecided():
                for key, step in list(self._open.items()):
                    if key == "speech" or "purpose" in step:
                        self._end(key, entry, "cancelled")
                yield _guard(entry, "stop", entry.stop.code or "cancelled")
            case _:
                pass
        for guard, decision, reason, call_id in decisions_in(entry):
            details = _present(reason=reason) | (self._call(call_id) if call_id else {})
            if guard == "context" and isinstance(entry, e.ModelReplied) and entry.window:
                details["firstTurn"] = entry.window.first_turn
            yield _guard(entry, guard, decision, **details)

    def _call(self, call_id: str) -> Json:
        return {"tool": self._tools.get(call_id), "toolCallId": call_id}

    def _begin(self, key: str, entry: e.Entry, kind: str, **details: Any) -> Json:
        self.began[key] = entry.at
        self._open[key] = {"type": kind, "at": iso_time(entry.at), "outcome": "running", **details}
        return self._open[key]

    def _end(self, key: str, entry: e.Entry, outcome: str, **details: Any) -> None:
        if step := self._open.pop(key, None):
            step.update(outcome=outcome, durationMs=self.since(key, entry), **details)


def _present(**details: Any) -> Json:
    return {name: value for name, value in details.items() if value}


def _error_in(outcome: Outcome) -> str | None:
    match data_in(outcome.content) if outcome.error else None:
        case {"error": {"message": str(message)}}:
            return shorten(message, 300)
        case _:
            return None


def _taint(entry: e.RunAccepted | e.CallFinished | e.CallSettled | e.ContextRead) -> Json:
    return {"outsideContent": True} if entry.taints else {}


def _guard(entry: e.Entry, guard: str, decision: str, **details: Any) -> Json:
    return {"type": "guard", "at": iso_time(entry.at), "guard": guard, "decision": decision, **details}
