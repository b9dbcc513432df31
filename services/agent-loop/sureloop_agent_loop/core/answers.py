"""A client's answers to a paused turn: decisions, answers in words, and the results of its own tools."""

from collections.abc import Sequence

from sureloop.protocol.events import Decision, FrontendResult, StartRun, UserMessage
from sureloop.protocol.text import dump_json
from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core import calls, children
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards import firewall, taint
from sureloop_agent_loop.core.toolbox import tool_of
from sureloop_platform.agents.own_tools import ASK_USER
from sureloop_platform.thread import denials
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import Asked, OpenCall, Queued, WithFrontend
from sureloop_platform.thread.team_state import Delegated

Answers = dict[str, Decision | FrontendResult]

_UNANSWERED = denials.denied(denials.NO_ANSWER)
_PASSED_OVER = Outcome.failure(
    "denied", "The user wrote again, and may not have seen the question. Their message follows."
)
_FOLLOWS = "The user's answer follows, as their message."


def is_inquiry(call: OpenCall) -> bool:
    return isinstance(call.phase, Asked) and call.phase.question.inquiry is not None


def open_answers(draft: Draft, request: StartRun) -> Answers:
    """Answers to anything but an open question of their own kind are ignored."""
    turn = draft.state.turn
    if not (turn and turn.waiting):
        return {}
    numbers = {it.call_id: it.number for it in turn.questions}
    answers: Answers = {}
    for answer in request.answers:
        if isinstance(answer, Decision):
            is_open = numbers.get(answer.call_id) == answer.question
        else:
            is_open = bool((call := turn.call(answer.call_id)) and isinstance(call.phase, WithFrontend))
        if is_open:
            answers.setdefault(answer.call_id, answer)
    return answers


def words_to_check(draft: Draft, answers: Answers) -> list[UserMessage]:
    """Only as a message does an answer, or the reason for a denial, meet the agent's checks."""
    if not (answers and draft.agent.checks.input):
        return []
    texts = (
        (answer.answer if asked.tool == ASK_USER.name else not answer.approved and answer.reason)
        for asked in draft.turn.questions
        if isinstance(answer := answers.get(asked.call_id), Decision)
    )
    return [UserMessage(id=draft.new_id("msg"), text=text) for text in texts if text]


def by_message(draft: Draft, request: StartRun, messages: Sequence[UserMessage], given: Answers) -> Answers:
    """A plain message answers the first open question, also where its client cancels that to send it."""
    turn = draft.state.turn
    asked = (
        next((it for it in turn.questions if it.question.inquiry), None) if turn and turn.waiting else None
    )
    if not (messages and turn and asked):
        return {}
    decided = given.get(asked.call_id)
    # No client need have been open when the platform's own run asked.
    has_seen_it = bool(given) or (turn.origin == "user" and request.seen_head >= turn.paused_seq)
    if not has_seen_it or (isinstance(decided, Decision) and decided.approved):
        return {}
    text = "\n".join(message.text for message in messages)
    return {asked.call_id: Decision(call_id=asked.call_id, question=asked.number, approved=True, answer=text)}


def go_on(draft: Draft, run_id: str, answers: Answers, *, closes_all: bool) -> None:
    """The paused turn has been resumed."""
    for call in draft.turn.calls:
        if isinstance(call.phase, Delegated):
            decisions = [it for it in answers.values() if isinstance(it, Decision)]
            children.pass_down(draft, call.phase, decisions, closes_all=closes_all)
        elif call.id in answers or (closes_all and not isinstance(call.phase, Queued)):
            settle(draft, run_id, call, answers.get(call.id))


def move_on(draft: Draft, run_id: str, answers: Answers) -> None:
    """The user has written again, so the paused turn's questions are closed."""
    for call in draft.turn.calls:
        settle(draft, run_id, call, answers.get(call.id))
    draft.add(e.TurnEnded(status="cancelled"), run_id=run_id)


def settle(draft: Draft, run_id: str, call: OpenCall, answer: Decision | FrontendResult | None) -> None:
    match answer:
        case _ if isinstance(call.phase, Delegated):
            why = "The user wrote again, and did not approve what it asked."
            children.abandon(draft, call, "denied", why, run_id=run_id)
            return
        case Decision() if is_inquiry(call):
            _take_words(draft, run_id, call, answer.answer)
            return
        case Decision(approved=True):
            edited = None if answer.edited_arguments is None else dump_json(answer.edited_arguments)
            draft.add(e.CallApproved(call_id=call.id, edited_arguments=edited, review=answer.review))
            firewall.check_again(draft, [call.id])
            return
        case Decision():
            outcome = denials.denied(denials.BY_USER, None if draft.agent.checks.input else answer.reason)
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
        case None if isinstance(call.phase, Asked) and not is_inquiry(call):
            outcome = Outcome.failure(
                "denied", "The user wrote again instead of approving, so this was not run."
            )
        case None if isinstance(call.phase, Queued):
            outcome = calls.NEVER_REACHED
        case None if is_inquiry(call):
            outcome = _PASSED_OVER
        case None:
            outcome = Outcome.failure("cancelled", "The user wrote again before the app answered this call.")
    calls.close(draft, call, outcome, run_id=run_id)


def _take_words(draft: Draft, run_id: str, call: OpenCall, text: str | None) -> None:
    """Even a refusal goes back to a runner, whose server may be waiting for it."""
    if tool_of(draft, call):
        draft.add(e.InquiryAnswered(call_id=call.id, text=text), run_id=run_id)
        firewall.check_again(draft, [call.id])
    elif text is None:
        calls.close(draft, call, _UNANSWERED, run_id=run_id)
    else:
        # The model must not get it before the agent's checks have, and a recording has no text yet.
        follows = bool(draft.agent.checks.input) or not text
        outcome = Outcome(content=dump_json({"answer": text}), for_model=_FOLLOWS if follows else None)
        calls.close(draft, call, outcome, run_id=run_id)
