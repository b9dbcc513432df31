"""Playing the steps that come from outside a run: the user's, an approver's, a callback's, the clock's."""

from collections.abc import Sequence
from typing import TypeVar

from sureloop.protocol import events as ev
from sureloop.protocol.text import dump_json, shorten
from sureloop.protocol.values import Audio, Caller, FileRef, FrontendTool
from sureloop_agent_loop.core import inputs as i
from sureloop_agent_loop.core.admission import first_turn_to_redo
from sureloop_agent_loop.core.owed import clip_id
from sureloop_cli.evals.threads import Differs, Played, in_order, shown
from sureloop_platform.agents.schemas import validator_of
from sureloop_platform.cases import steps as s
from sureloop_platform.cases.arguments import calls_under_way, is_call
from sureloop_platform.cases.results import as_text, outcome_of
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import AwaitsCallback, Sent, WithFrontend
from sureloop_platform.thread.waits import OnSpeech, waits

T = TypeVar("T")

_VOICE = Audio(
    file=FileRef(id="file_" + "0" * 24, mime_type="audio/wav", size=1, sha256="", bucket="", path="")
)


class People:
    def __init__(self, root: Played) -> None:
        self._root = root
        self._agent, self._caller = root.case.agent, root.case.caller
        self._app_tools: Sequence[s.AppTool] = ()
        self._app_data: s.Json = {}

    def play(self, among: Sequence[Played], steps: Sequence[s.Step]) -> None:
        """`steps` is one step, or those of one request. It may concern any of the threads `among`."""
        played, step = among[0], steps[0]
        match step:
            case s.Approves(by="approver") | s.Denies(by="approver" | "requester"):
                _decide_pending(among, step)
            case s.Request():
                self._send(steps)
            case s.CallsBack():
                _call_back(among, step)
            case s.Cancels() | s.ClientMoves():
                _interfere(played, step)
            case s.Forks():
                played.fork(e.Forked(turn=step.forks, title="", effects=step.effects, taints=step.tainted))
            case s.Waits():
                for member in among:
                    member.expire()
            case s.Hears():
                clips = [wait for wait in waits(played.state) if isinstance(wait, OnSpeech)]
                id_ = (
                    clip_id(played.thread, played.state.current, _nth(clips, step.nth, "a voice message"))
                    if clips
                    else ""
                )
                played.take(
                    ev.Transcribed(thread=played.thread, clip_id=id_, text=step.heard, error=step.error, at=0)
                )
            case s.Summarises() if begun := played.state.summarising:
                last = min(step.through_turn or begun.last_turn, begun.last_turn)
                played.take(
                    i.Summarised(begun.id, None if step.summary else "empty", step.summary or "", last)
                )
            case s.StaffWrites():
                staff = _nth([*filter(None, [played.state.staff])], 1, "the thread to be with staff")
                given = {
                    "thread": played.thread,
                    "handover_id": staff.id,
                    "run_id": self._run_id,
                    "accept_by": 0,
                }
                played.take(i.StaffWrote(ev.WriteAsStaff.model_validate(given | {"text": step.staff})))
            case _:
                pass

    @property
    def _run_id(self) -> str:
        return f"run{self._root.state.head}"

    def _send(self, steps: Sequence[s.Step]) -> None:
        root = self._root
        for step in (it for it in steps if isinstance(it, s.Request)):
            self._agent, self._caller = step.agent or self._agent, step.caller or self._caller
            self._app_tools = self._app_tools if step.app_tools is None else step.app_tools
            self._app_data = self._app_data if step.app_data is None else step.app_data
        if (agent := root.world.deployed.get(self._agent)) is None:
            raise Differs(
                f"The project has no agent called {self._agent}. It has: {', '.join(root.world.deployed)}."
            )
        given = None if agent.input is None else self._caller.input
        for error in validator_of(agent.input or {}).iter_errors(given) if given is not None else ():
            raise Differs(
                f"The agent {self._agent} refuses the caller's input: {shorten(error.message, 300)}"
            )
        caller = Caller(
            **self._caller.model_dump(exclude={"input"}), input=None if given is None else dump_json(given)
        )
        if lacking := caller.lacks(agent.scopes):
            raise Differs(
                f"The agent {self._agent} needs the scope {', '.join(lacking)}, which the caller lacks."
            )
        common = {
            "thread": root.thread,
            "run_id": self._run_id,
            "agent": self._agent,
            "caller": caller,
            "accept_by": 0,
        }
        if isinstance(opens := steps[0], s.Opens):
            origin = "schedule" if opens.payload is None else "trigger"
            opening = {
                "origin": origin,
                "text": opens.opens,
                "payload": opens.payload,
                "chained": opens.chained,
            }
            entries = root.take(i.Opened(ev.OpenRun.model_validate(common | opening), agent))
        else:
            request = ev.StartRun.model_validate(common | self._request(steps))
            known = {it.message_id: it.turn for it in root.log if isinstance(it, e.UserSaid | e.CallFinished)}
            first = first_turn_to_redo(request, known, root.state)
            later = in_order([it for it in root.log if first and it.turn >= first])
            entries = root.take(i.Requested(request, agent, False, known, later))
        for refused in (it for it in entries if isinstance(it, e.RunRefused)):
            raise Differs(f"The request was refused: {refused.message}")

    def _request(self, steps: Sequence[s.Step]) -> s.Json:
        root, head = self._root, self._root.state.head
        says = [it for it in steps if isinstance(it, s.Says)]
        said = [it.message_id for it in root.log if isinstance(it, e.UserSaid)]
        if any(it.crosses == "reply" for it in says):
            root.start_attempt()
        request: s.Json = {
            "seen_head": 0 if any(it.crosses == "question" for it in says) else root.state.head,
            "messages": [
                ev.UserMessage(
                    id=f"m{head}-{n}",
                    text=it.user,
                    files=tuple(map(root.files.__getitem__, it.files)),
                    audio=_VOICE if it.voice else None,
                )
                for n, it in enumerate(says)
            ],
            "replaces": next((_nth(said, it.edits, "a message to edit") for it in says if it.edits), None),
            "decisions": [
                _decision(root, it) for it in steps if isinstance(it, s.Approves | s.Denies | s.Answers)
            ],
            "results": [_app_result(root, it) for it in steps if isinstance(it, s.AppAnswers)],
            "tools": [FrontendTool(**it.model_dump()) for it in self._app_tools],
            "context": dump_json(self._app_data) if self._app_data else None,
            "on_disconnect": "ask",
        }
        if isinstance(steps[0], s.AsksAgain):
            request["repeats"] = _nth(said[::-1], 1, "a message to answer again")
            ended = [it for it in root.log if isinstance(it, e.CallFinished) and it.turn == root.state.turns]
            if steps[0].again == "answer" and ended:
                request["results"] = [
                    ev.FrontendResult(call_id=ended[-1].call_id, message_id=ended[-1].message_id, content="")
                ]
        return request


def _nth(found: Sequence[T], number: int, what: str) -> T:
    if len(found) < number:
        raise Differs(f"It needs {what}, and there is none.")
    return found[number - 1]


def _tool_of(step: s.Approves | s.Denies | s.Answers) -> str:
    return (
        step.approve
        if isinstance(step, s.Approves)
        else step.deny
        if isinstance(step, s.Denies)
        else step.answer
    )


def _decided(step: s.Approves | s.Denies | s.Answers, call_id: str, question: int) -> ev.Decision:
    return ev.Decision(
        call_id=call_id,
        question=question,
        approved=isinstance(step, s.Approves) or (isinstance(step, s.Answers) and step.text is not None),
        edited_arguments=getattr(step, "edited", None),
        review=getattr(step, "review", False),
        reason=getattr(step, "reason", None),
        answer=getattr(step, "text", None),
    )


def _decision(root: Played, step: s.Approves | s.Denies | s.Answers) -> ev.Decision:
    turn, tool = root.state.turn, _tool_of(step)
    open_ = [it for it in turn.questions if it.tool == tool] if turn and turn.waiting else []
    asked = _nth(open_, step.nth, f"a question to the user about {tool}")
    return _decided(step, asked.call_id, asked.number)


def _app_result(root: Played, step: s.AppAnswers) -> ev.FrontendResult:
    calls = [
        it for it in calls_under_way(root.state) if it.name == step.app and isinstance(it.phase, WithFrontend)
    ]
    call = _nth(calls, step.nth, f"a call to the app's {step.app}")
    return ev.FrontendResult(
        call_id=call.id, message_id=f"{call.id}-app", content=as_text(step.result), error=step.error
    )


def _decide_pending(among: Sequence[Played], step: s.Approves | s.Denies) -> None:
    tool = _tool_of(step)
    waiting = [
        (played, it.call)
        for played in among
        for it in played.state.pending
        if it.call.name == tool and it.call.questions
    ]
    played, call = _nth(waiting, step.nth, f"a call to {tool} that waits for an approver")
    [asked] = call.questions
    decided = ev.DecideApproval(
        thread=played.thread,
        id=f"decision{played.state.head}",
        decision=_decided(step, call.id, asked.number),
        approvals=call.approvals,
        by=played.thread.user_id if step.by == "requester" else "approver",
        scopes=(asked.question.approver or "",),
        accept_by=0,
    )
    played.take(decided)


def _call_back(among: Sequence[Played], step: s.CallsBack) -> None:
    """It may also be the late truth about a call whose outcome was unknown."""
    awaited = [
        (played, call)
        for played in among
        for call in calls_under_way(played.state)
        if isinstance(call.phase, Sent | AwaitsCallback)
    ]
    doubted = [(played, played.calls[it.call_id]) for played in among for it in played.state.doubts]
    alike = [
        it for it in (*awaited, *doubted) if is_call(it[1], step.callback, step.arguments, it[0].case.ignore)
    ]
    played, call = _nth(
        alike, step.nth, f"a call {shown(step.callback, step.arguments)} that waits for its result"
    )
    played.take(ev.CallBack(thread=played.thread, call_id=call.id, outcome=outcome_of(step, played.files)))


def _interfere(played: Played, step: s.Cancels | s.ClientMoves) -> None:
    """If the turn has ended by itself, there is nothing to do."""
    number = step.turn if isinstance(step, s.ClientMoves) else None if step.cancel is True else step.cancel
    for turn in [it for it in played.state.unfinished if number in (None, it.number)][:1]:
        if isinstance(step, s.Cancels):
            played.take(ev.CancelRun(thread=played.thread, run_id=turn.run_id))
        else:
            played.take(ev.ClientMoved(thread=played.thread, run_id=turn.run_id, left=step.client == "left"))
