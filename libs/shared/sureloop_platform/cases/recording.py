"""A thread's log as a case.

A step is what came from outside the core, or one of a few things that it did. The rest follows from those.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import takewhile

from sureloop.protocol.values import Outcome, Question
from sureloop_platform.agents.own_tools import PLATFORM
from sureloop_platform.agents.tool_matching import Toolsets
from sureloop_platform.cases.arguments import calls_under_way, is_call, nth
from sureloop_platform.cases.observing import observed
from sureloop_platform.cases.requests import Requests, decision_in, person_of, verdict
from sureloop_platform.cases.results import keys_of, patch_between
from sureloop_platform.cases.steps import Json
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from sureloop_platform.thread.branches import message_edits_in
from sureloop_platform.thread.fold import apply
from sureloop_platform.thread.state import Asked, AwaitsCallback, OpenCall, Sent, State
from sureloop_platform.thread.values import ToolCall

# Times are rounded to a thousandth of a second, which must not leave a wait short of its end.
_PAST_THE_END = 0.002
# The core answers these by itself.
_AT_ONCE = ("load_skill", "search_tools")
_UNREADABLE = "(not valid JSON)"


@dataclass(frozen=True)
class Logs:
    root: Sequence[e.Entry]
    # By the call that began each, at every depth.
    children: Mapping[str, Sequence[e.Entry]] = field(default_factory=dict)
    # The stored results' texts, by their files' ids.
    wholes: Mapping[str, str] = field(default_factory=dict)

    @property
    def entries(self) -> list[e.Entry]:
        return [entry for log in (self.root, *self.children.values()) for entry in log]


def case_of(logs: Logs, toolsets: Toolsets) -> Json:
    first = next(it for it in logs.root if isinstance(it, e.RunAccepted))
    start = int(first.at)
    steps = _Recorder(logs, logs.root, start, Requests(first)).steps_through(logs.root[-1].seq)
    ratings = {it.about: it for it in logs.root if isinstance(it, e.FeedbackGiven)}.values()
    notes = [
        f"The user rated turn {it.turn} {it.rating}. {it.comment or ''}".strip()
        for it in ratings
        if it.rating
    ]
    return ({"note": "\n".join(notes)} if notes else {}) | {
        "agent": first.agent,
        "time": datetime.fromtimestamp(start, UTC).isoformat(),
        "caller": person_of(first.caller),
        "expect": _expected(logs, steps),
        "steps": steps,
        "tools": _specs(logs, toolsets),
    }


def _expected(logs: Logs, steps: Sequence[Json]) -> Json:
    entries = logs.entries
    calls = {call.id: call for it in entries if isinstance(it, e.ModelReplied) for call in it.calls}
    writes = {it.call_id: None for it in entries if isinstance(it, e.CallSent) and it.effect != "read"}
    asked = [it.call_id for it in entries if isinstance(it, e.ApprovalAsked) and not it.question.inquiry]
    endings = [step["ends"] for step in steps if "ends" in step]
    return {
        "calls": [_call(calls[id_]) for id_ in writes],
        "approvals": sorted({calls[id_].name for id_ in asked}),
        **({"ending": endings[-1]} if endings else {}),
    }


def _specs(logs: Logs, toolsets: Toolsets) -> Json:
    called = {call.name for it in logs.entries if isinstance(it, e.ModelReplied) for call in it.calls}
    called |= {it.tool for it in logs.entries if isinstance(it, e.HookSent)}
    found = {
        toolset: [it.model_dump(mode="json", exclude_defaults=True) for it in specs if it.name in called]
        for toolset, specs in toolsets.items()
    }
    return {toolset: specs for toolset, specs in found.items() if specs}


def _call(call: ToolCall) -> Json:
    arguments = json.loads(call.arguments)
    return {"tool": call.alias or call.name} | ({"arguments": arguments} if arguments else {})


class _Recorder:
    """Of one thread. `requests` is None for a child, whose parent stands in its user's place."""

    def __init__(self, logs: Logs, log: Sequence[e.Entry], start: int, requests: Requests | None) -> None:
        self._logs, self._log, self._start, self._requests = logs, log, start, requests
        self._state, self._done, self._at = State(), 0, 0.0
        self._children: dict[str, tuple[Json, _Recorder]] = {}
        self._calls: dict[str, OpenCall] = {}

    def steps_through(self, seq: int) -> list[Json]:
        steps: list[Json] = []
        while self._done < len(self._log) and (entry := self._log[self._done]).seq <= seq:
            self._done += 1
            before, later = self._state, self._log[self._done : self._done + 1000]
            self._state = apply(before, entry)
            self._calls |= {call.id: call for call in calls_under_way(before)}
            played = self._requests.steps(before, entry, later) if self._requests else []
            for step in played or self._played(before, entry, later):
                at = round(entry.at - self._start + _PAST_THE_END * ("wait" in step), 3)
                if not ("wait" in step and at == self._at):
                    steps.append(step | ({"at": at} if at > self._at else {}))
                self._at = max(self._at, at)
            # The edit that ended such a run is a later step.
            if not (isinstance(entry, e.RunEnded) and _is_edited_away(entry, later)):
                steps += filter(None, [observed(before, entry)])
        return steps

    def _played(self, before: State, entry: e.Entry, later: Sequence[e.Entry]) -> Iterator[Json]:
        match entry:
            case _ if _is_expiry(before, entry):
                yield {"wait": True}
            case e.ModelReplied() if not _is_cut_off(entry, later):
                yield _reply(entry, later)
            case e.AttemptFailed() if entry.fault:
                final = entry.fault in ("rate_limited", "circuit_open") and not (
                    entry.retry and entry.retry.failures
                )
                yield {"model_fails": entry.fault} | _present(final=final, tokens=entry.tokens)
            case e.StopDecided() if entry.stop.code == "quota_exceeded":
                yield {"model_fails": "quota_exceeded"}
            case t.Dismissed():
                yield {"cancel": True}
            case e.Forked():
                effects = [it.model_dump(exclude_none=True) for it in entry.effects]
                yield {"forks": entry.turn} | _present(effects=effects, tainted=self._state.tainted)
            case _ if _is_cancel(before, entry) and not _is_edited_away(entry, later):
                yield {"cancel": entry.turn}
            case e.RunAccepted(purpose="resume"):
                yield {"resumes": True}
            case e.PresenceChanged():
                yield {"client": "left" if entry.left else "attached", "turn": entry.turn}
            case e.SpeechHeard():
                clips = [str(it.seq) for it in before.current.speech.clips]
                yield {"heard": entry.text} | _present(error=entry.error) | nth(str(entry.said_seq), clips)
            case e.SummaryWritten():
                yield {"summary": entry.text, "through_turn": entry.turn}
            case e.SummaryFailed():
                yield {"summary": None}
            case t.ChildStarted():
                child = _Recorder(self._logs, self._logs.children.get(entry.child.id, ()), self._start, None)
                number = {"number": len(self._children) + 1} if self._children else {}
                self._children[entry.child.id] = {"subagent": entry.child.name, **number}, child
            case t.ChildReported() if entry.call_id in self._children:
                named, child = self._children[entry.call_id]
                yield named | {"steps": child.steps_through(entry.through)}
            case _ if call := self._calls.get(getattr(entry, "call_id", "")):
                yield from self._about_call(before, call, entry, later)
            case _:
                pass

    def _about_call(
        self, before: State, call: OpenCall, entry: e.Entry, later: Sequence[e.Entry]
    ) -> Iterator[Json]:
        phase = call.phase
        if isinstance(entry, e.ResultCameLate):
            yield self._named("callback", before, call) | self._result(before, entry)
        elif isinstance(entry, e.CalledBackEarly):
            yield self._named("callback", before, call) | keys_of(
                entry.outcome, self._logs.wholes, entry.outcome.state_patch
            )
        elif isinstance(entry, e.CallSettled) and isinstance(phase, AwaitsCallback):
            if not (call.early or before.is_closing):
                yield self._named("callback", before, call) | self._result(before, entry)
        elif isinstance(entry, e.CallApproved | e.CallSettled) and entry.by and isinstance(phase, Asked):
            decision = decision_in(entry)
            withdrawn = isinstance(entry, e.CallSettled) and entry.outcome.error == "cancelled"
            alike = [it.call.id for it in before.pending if it.call.name == call.name and it.call.questions]
            by = {"by": "requester" if withdrawn else "approver"}
            yield verdict(call.questions[0], decision, decision.reason) | by | nth(call.id, alike)
        elif isinstance(phase, Sent) and (answer := self._runners_word(before, call, phase, entry, later)):
            yield self._named("tool", before, call) | answer

    def _runners_word(
        self, before: State, call: OpenCall, sent: Sent, entry: e.Entry, later: Sequence[e.Entry]
    ) -> Json | None:
        pending = before.pending_call(call.id)
        match entry:
            case e.CallQueued() | e.CallSent():
                return {"cleared": True}
            case e.ApprovalAsked():
                return {"question": _question(entry.question)}
            case e.CallbackAwaited():
                ends = [it for it in later if isinstance(it, e.CallFinished) and it.call_id == call.id]
                deferred = {"message": entry.message, "seconds": round(entry.expires_at - entry.at, 3)}
                return {"deferred": deferred, "trusted": not (ends and ends[0].taints)}
            case e.CallSettled() if pending and pending.edited_away and entry.outcome.error == "cancelled":
                return {"question": {}}
            case e.CallFinished() if sent.toolset == PLATFORM and call.name in _AT_ONCE:
                return None
            case e.CallFinished() if entry.pending:
                return {"question": _joined_question(before, entry)}
            case e.ContextRead() if entry.outcome.error == "not_allowed":
                return None
            case e.CallFinished() | e.CallSettled() | e.ContextRead():
                return self._result(before, entry)
            case e.TextChecked():
                return _verdict(entry, later)
            case _:
                return None

    def _named(self, verb: str, before: State, call: OpenCall) -> Json:
        arguments = json.loads(call.arguments)
        phases = Sent if verb == "tool" else Sent | AwaitsCallback
        alike = [
            it.id
            for it in calls_under_way(before)
            if isinstance(it.phase, phases) and is_call(it, call.name, arguments)
        ]
        return {verb: call.name} | _present(arguments=arguments) | nth(call.id, [*alike, call.id])

    def _result(self, before: State, entry: e.CallFinished | e.Afterword | e.ContextRead) -> Json:
        shared = None if isinstance(entry, e.ContextRead) else entry.shared_state
        return keys_of(
            entry.outcome, self._logs.wholes, None if shared is None else patch_between(before.shared, shared)
        )


def _present(**keys: object) -> Json:
    return {key: value for key, value in keys.items() if value}


def _reply(reply: e.ModelReplied, later: Sequence[e.Entry]) -> Json:
    """The log has only what could be read of a call's arguments."""
    sent = {it.call_id for it in later if isinstance(it, e.CallSent)}
    unread = {it.call_id for it in later if isinstance(it, e.CallFinished) and it.guard == "arguments"} - sent
    calls = [_call(it) | ({"arguments": _UNREADABLE} if it.id in unread else {}) for it in reply.calls]
    return {"model": reply.text} | _present(calls=calls, cut_short=reply.cut_short, tokens=reply.tokens)


def _question(question: Question) -> Json:
    keys = question.model_dump(
        include={"message", "card", "why", "approver", "refusal"}, exclude_defaults=True
    )
    if inquiry := question.inquiry:
        keys |= {"choices": list(inquiry.choices)} | _present(begun=inquiry.begun)
    return keys


def _joined_question(before: State, entry: e.CallFinished) -> Json:
    """The runner named an approver, and an identical call was waiting for one already."""
    pending = before.pending_call(entry.pending or "")
    asked = pending and (pending.call.questions or [pending.call.shown])[0]
    return {"approver": (asked and asked.question.approver) or "approver"}


def _verdict(checked: e.TextChecked, later: Sequence[e.Entry]) -> Json:
    if checked.verdict in ("passed", "replaced"):
        return {"result": checked.text if checked.verdict == "replaced" else None}
    stop = later[0].stop if later and isinstance(later[0], e.StopDecided) else None
    failure = Outcome.failure(
        "tool_failed" if checked.verdict == "refused" else "unavailable", stop.message if stop else ""
    )
    return keys_of(failure, {})


def _is_cut_off(reply: e.ModelReplied, later: Sequence[e.Entry]) -> bool:
    """By a stop, which keeps the words that had been shown."""
    following = later[0] if later else None
    return reply.cut_short and isinstance(following, e.StopDecided) and following.stop.code != "task_failed"


def _is_expiry(before: State, entry: e.Entry) -> bool:
    match entry:
        case e.CallFinished():
            return before.current.waiting and (
                entry.guard == "approval" or entry.outcome.error == "approval_expired"
            )
        case e.CallSettled():
            return entry.outcome.error == "approval_expired"
        case e.StopDecided():
            return entry.stop.code == "deadline_exceeded"
        case _:
            return isinstance(entry, t.StaffSaid) and entry.what == "expiry"


def _is_edited_away(entry: e.Entry, later: Sequence[e.Entry]) -> bool:
    at_once = takewhile(lambda it: it.at == entry.at, later)
    return any(edit.turn <= entry.turn for edit in message_edits_in(at_once))


def _is_cancel(before: State, entry: e.Entry) -> bool:
    """Also one that a message brought about, which then only comes a moment earlier."""
    turn = before.turn
    if before.is_closing or turn is None:
        return False
    if isinstance(entry, e.StopDecided):
        return entry.stop.code is None
    if isinstance(entry, e.RunEnded):
        return entry.status == "cancelled" and entry.turn != turn.number
    if not (isinstance(entry, e.TurnEnded) and turn.waiting and entry.run_id == turn.run_id):
        return False
    # A paused turn that expired has a notice as its last word.
    return before.tail is not None and not before.tail.characters
