"""A client's answers to a paused turn: decisions on approvals, and the results of its own tools."""

from sureloop.protocol.events import Decision, FrontendResult, StartRun
from sureloop.protocol.text import dump_json
from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core import calls
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards import firewall, taint
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import Asked, OpenCall, Queued, WithFrontend

Answers = dict[str, Decision | FrontendResult]


def open_answers(draft: Draft, request: StartRun) -> Answers:
    """Answers to anything but an open question of their own kind are ignored."""
    turn = draft.state.turn
    phases = {call.id: call.phase for call in turn.calls} if turn and turn.waiting else {}
    answers: Answers = {}
    for answer in request.answers:
        phase = phases.get(answer.call_id)
        if isinstance(answer, Decision):
            is_open = isinstance(phase, Asked) and phase.number == answer.question
        else:
            is_open = isinstance(phase, WithFrontend)
        if is_open:
            answers.setdefault(answer.call_id, answer)
    return answers


def move_on(draft: Draft, run_id: str, answers: Answers) -> None:
    """The user has written again, so the paused turn's questions are closed."""
    for call in draft.turn.calls:
        settle(draft, run_id, call, answers.get(call.id))
    draft.add(e.TurnEnded(status="cancelled"), run_id=run_id)


def settle(draft: Draft, run_id: str, call: OpenCall, answer: Decision | FrontendResult | None) -> None:
    match answer:
        case Decision(approved=True):
            edited = None if answer.edited_arguments is None else dump_json(answer.edited_arguments)
            draft.add(e.CallApproved(call_id=call.id, edited_arguments=edited, review=answer.review))
            firewall.check_again(draft, [call.id])
            return
        case Decision():
            reason = f" Their reason: {answer.reason}" if answer.reason else ""
            outcome = Outcome.failure("denied", f"The user declined this call, so it was not run.{reason}")
        case FrontendResult():
            outcome = (
                Outcome.failure("tool_failed", answer.error)
                if answer.error
                else Outcome(content=answer.content, stored=answer.stored, end=answer.end)
            )
            taints = taint.by_frontend_result(draft.agent, call.name, answer)
            calls.close(
                draft, call, outcome, run_id=run_id, client_message_id=answer.message_id, taints=taints
            )
            return
        case None if isinstance(call.phase, Asked):
            outcome = Outcome.failure(
                "denied", "The user wrote again instead of approving, so this was not run."
            )
        case None if isinstance(call.phase, Queued):
            outcome = calls.NEVER_REACHED
        case None:
            outcome = Outcome.failure("cancelled", "The user wrote again before the app answered this call.")
    calls.close(draft, call, outcome, run_id=run_id)
