"""Recording what came from outside a thread's runs: its user's requests, decisions and cancels."""

import json
import re
from collections.abc import Iterator, Sequence

from sureloop.protocol.events import Decision
from sureloop.protocol.values import Caller
from sureloop_platform.cases.arguments import nth
from sureloop_platform.cases.results import message_of, readable
from sureloop_platform.cases.steps import Json, Person
from sureloop_platform.thread import denials
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from sureloop_platform.thread.state import Asked, State, WithFrontend
from sureloop_platform.thread.values import OpenQuestion

# An answer, or the reason for a denial, that became a message so that it would meet the agent's checks.
_OUR_MESSAGE = re.compile(r"msg_[0-9a-f]{24}")


def person_of(caller: Caller) -> Json:
    given = caller.model_dump(mode="json", include=set(Person.model_fields))
    given["input"] = caller.input and json.loads(caller.input)
    return {key: value for key, value in given.items() if value or key == "scopes"}


class Requests:
    """Takes a root's entries in order. `later` are those after the one that it is given."""

    def __init__(self, first: e.RunAccepted) -> None:
        self._settings: Json = {
            "agent": first.agent,
            "caller": person_of(first.caller),
            "app_tools": [],
            "app_data": {},
        }
        self._messages: list[int] = []

    def steps(self, before: State, entry: e.Entry, later: Sequence[e.Entry]) -> list[Json]:
        match entry:
            case e.UserSaid():
                self._messages.append(entry.seq)
                crosses = {"crosses": "reply"} if before.turn and before.turn.attempt else {}
                return [_says(entry) | crosses] if entry.steers else []
            case e.RunAccepted(origin="user"):
                steps = list(self._parts(before, entry, _of_request(entry, later)))
                return [steps[0] | self._changes(entry), *(it | {"together": True} for it in steps[1:])]
            case e.RunAccepted(origin="schedule" | "trigger"):
                said = next(it for it in later if isinstance(it, e.UserSaid))
                optional = {"payload": said.payload, "chained": entry.chained or None}
                given = {key: value for key, value in optional.items() if value is not None}
                return [{"opens": said.text} | given | self._changes(entry)]
            case t.StaffSaid(what="reply" | "release"):
                return [{"staff": entry.text if entry.what == "reply" else None}]
            case _:
                return []

    def _changes(self, run: e.RunAccepted) -> Json:
        now = {
            "agent": self._settings["agent"] if run.purpose == "resume" else run.agent,
            "caller": person_of(run.caller),
            "app_tools": [tool.model_dump() for tool in run.tools],
            "app_data": json.loads(run.context or "{}"),
        }
        changed = {key: value for key, value in now.items() if value != self._settings[key]}
        self._settings = now
        return changed

    def _parts(self, before: State, run: e.RunAccepted, own: Sequence[e.Entry]) -> Iterator[Json]:
        if run.purpose == "again":
            yield {"again": "answer" if run.keeps_calls else "turn"}
            return
        said = [it for it in own if isinstance(it, e.UserSaid)]
        words = [it.text for it in said if _OUR_MESSAGE.fullmatch(it.message_id)]
        said = said[len(words) :]
        is_paused = before.turn is not None and before.turn.waiting
        if is_paused:
            yield from _answers(before, own, words)
        more: Json = {"edits": self._messages.index(run.edit.seq) + 1} if run.edit else {}
        moved_on = any(isinstance(it, e.TurnEnded) and it.turn < run.turn for it in own)
        if is_paused and run.purpose == "ask" and not moved_on:
            more["crosses"] = "question"
        for message in said:
            yield _says(message) | more
            more = {}


def _of_request(run: e.RunAccepted, later: Sequence[e.Entry]) -> list[e.Entry]:
    """The entries that its run made at once."""
    own = []
    for entry in later:
        if entry.at != run.at:
            break
        own.append(entry)
    return [it for it in own if it.run_id == run.run_id and not (isinstance(it, e.UserSaid) and it.steers)]


def _says(said: e.UserSaid) -> Json:
    optional = {"files": [file.id for file in said.files], "voice": said.audio is not None}
    return {"user": said.text} | {key: value for key, value in optional.items() if value}


def _answers(before: State, own: Sequence[e.Entry], words: list[str]) -> Iterator[Json]:
    turn = before.current
    decisions = {it.call_id: it for entry in reversed(own) for it in _decisions(before, entry)}
    for asked in (it for it in turn.questions if it.call_id in decisions):
        decision = decisions[asked.call_id]
        which = nth(asked.call_id, [it.call_id for it in turn.questions if it.tool == asked.tool])
        if asked.question.inquiry:
            if words and words[0] == decision.answer:
                words.pop(0)
            yield {"answer": asked.tool, "text": decision.answer, **which}
        else:
            reason = words.pop(0) if words and not decision.approved else decision.reason
            yield verdict(asked, decision, reason) | which
    for entry in own:
        if isinstance(entry, e.CallFinished) and entry.client_message_id:
            alike = [
                it.id for it in turn.calls if it.name == entry.tool and isinstance(it.phase, WithFrontend)
            ]
            outcome = entry.outcome
            said = {"error": message_of(outcome)} if outcome.error else {"result": readable(outcome.content)}
            yield {"app": entry.tool, **said, **nth(entry.call_id, alike)}


def verdict(asked: OpenQuestion, decision: Decision, reason: str | None) -> Json:
    optional = {"edited": decision.edited_arguments, "review": decision.review or None}
    given = {key: value for key, value in optional.items() if value is not None}
    return (
        {"approve": asked.tool, **given}
        if decision.approved
        else {"deny": asked.tool} | ({"reason": reason} if reason else {})
    )


def decision_in(entry: e.CallApproved | e.CallFinished | e.CallSettled) -> Decision:
    if isinstance(entry, e.CallApproved):
        edited = json.loads(entry.edited_arguments) if entry.edited_arguments else None
        return Decision(call_id=entry.call_id, approved=True, edited_arguments=edited, review=entry.review)
    reason = message_of(entry.outcome).partition(denials.REASON)[2]
    return Decision(call_id=entry.call_id, approved=False, reason=reason or None)


def _decisions(before: State, entry: e.Entry) -> Iterator[Decision]:
    call = before.open_call(getattr(entry, "call_id", ""))
    match entry:
        case t.ChildAnswered():
            yield from entry.answers.decisions
        case _ if not (call and isinstance(call.phase, Asked)):
            pass
        case e.CallApproved():
            yield decision_in(entry)
        case e.InquiryAnswered():
            yield Decision(call_id=entry.call_id, approved=True, answer=entry.text)
        case e.CallFinished() if message_of(entry.outcome).startswith((denials.BY_USER, denials.NO_ANSWER)):
            yield decision_in(entry)
        case e.CallFinished() if call and call.questions[0].question.inquiry and not entry.outcome.error:
            if not entry.pending and isinstance(given := readable(entry.outcome.content), dict):
                yield Decision(call_id=entry.call_id, approved=True, answer=given.get("answer"))
        case _:
            pass
