"""What a client's request means: a new turn, an edit, an answer to a pause, or nothing new."""

from collections.abc import Mapping
from itertools import dropwhile
from typing import Literal

from sureloop.protocol.events import Decision, StartRun, UserMessage
from sureloop.protocol.failures import RefusalCode
from sureloop.protocol.record import replace
from sureloop_agent_loop.core import endings, handoffs, pending, speech, summaries
from sureloop_agent_loop.core.answers import Answers, by_message, go_on, move_on, open_answers, words_to_check
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards import taint
from sureloop_agent_loop.core.inputs import Requested
from sureloop_platform.agents.spec import Agent
from sureloop_platform.thread import branches
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import State, Turn
from sureloop_platform.thread.team_entries import SubagentGotResult
from sureloop_platform.thread.values import Edit

MAX_QUEUE = 20


def mentioned_ids(request: StartRun) -> list[str]:
    """The message ids whose turns `admit` needs to know, the most telling first."""
    ids = [e.result_id(answer.call_id) for answer in request.answers]
    ids += [message.id for message in reversed(request.messages)]
    return ids + [id_ for id_ in (request.repeats, request.replaces) if id_]


def first_turn_to_redo(request: StartRun, known: Mapping[str, int], state: State) -> int | None:
    """Where `Requested.later_turns` begins. Only the latest turn is ever answered again."""
    if request.replaces:
        return known.get(request.replaces)
    may_repeat = not (request.messages or request.decisions or state.turn)
    return state.turns if may_repeat and state.turns in known.values() else None


def admit(draft: Draft, requested: Requested) -> None:
    request, agent = requested.request, requested.agent
    if requested.run_is_known:
        return
    if draft.state.deleting or request.seen_head < draft.state.epoch:
        _refuse(draft, request, "busy", "This thread is being deleted. Send the message again in a moment.")
        return
    if agent is None:
        _refuse(draft, request, "invalid_input", f"The agent loop has no agent called {request.agent}.")
        return
    taken = requested.known_messages.keys() - {request.replaces}
    messages = [message for message in request.messages if message.id not in taken]
    answers = open_answers(draft, request)
    words = words_to_check(draft, answers)
    if not request.replaces:
        answers |= by_message(draft, request, messages, answers)
    approves = any(isinstance(answer, Decision) and answer.approved for answer in answers.values())
    if request.replaces and messages:
        _edit(draft, requested, agent, messages)
    elif approves or (answers and not messages):
        resume(draft, request, answers, words + messages, closes_all=bool(messages))
    elif messages and _can_steer(draft, request, agent):
        draft.add(e.RunJoined(), run_id=request.run_id)
        _say(draft, agent, messages, draft.turn.number, draft.turn.run_id, steers=True)
    elif messages:
        _ask(draft, request, agent, answers, words + messages)
    else:
        _repeat(draft, requested, agent)


def _can_steer(draft: Draft, request: StartRun, agent: Agent) -> bool:
    """The turn goes on with its own agent and authority, so the message must have come with no less."""
    turn = draft.state.turn
    if agent.on_busy != "steer" or turn is None or turn.waiting or turn.stop or draft.state.queue:
        return False
    takes_it = handoffs.keeper(draft, request.agent, agent, request.caller) or agent
    is_alike = (turn.origin, turn.agent_version) == ("user", takes_it.version) and not draft.state.staff
    return is_alike and not (request.caller.lacks(turn.caller.scopes) or turn.speech.clips)


def _edit(draft: Draft, requested: Requested, agent: Agent, messages: list[UserMessage]) -> None:
    request, later = requested.request, requested.later_turns
    said = [entry for entry in branches.current(later) if isinstance(entry, e.UserSaid)]
    if not (leaving := list(dropwhile(lambda entry: entry.message_id != request.replaces, said))):
        why = "That is not a message of the user's, or it has been edited away. Load the thread again."
        _refuse(draft, request, "invalid_input", why)
        return
    if draft.state.staff:
        _refuse(
            draft, request, "busy", "Staff have this thread, so nothing can be edited. Write again instead."
        )
        return
    if any(_awaits_first_answer(draft.state, turn) for turn in draft.state.unfinished):
        why = "A scheduled message or an event has yet to be answered here. Let that happen, then edit."
        _refuse(draft, request, "busy", why)
        return
    edit = Edit(
        turn=leaving[0].turn,
        seq=leaving[0].seq,
        messages=len(leaving),
        summarised=summaries.left_by_edit(draft.state, leaving[0].turn, later),
    )
    for turn in reversed(draft.state.unfinished):
        if turn.number >= edit.turn:
            endings.cancel(draft, turn.run_id)
    pending.withdraw(draft, [it for it in draft.state.pending if it.follows(edit)])
    run = _accepted(draft, request, "ask", request.agent, agent.version)
    run = replace(run, edit=edit, earlier_effects=branches.effects_in(later))
    _add(draft, request, run, draft.state.turns + 1, messages)


def _awaits_first_answer(state: State, turn: Turn) -> bool:
    """An edit would take such a turn's cause away with it, and the cause does not come again."""
    return turn.origin in ("schedule", "trigger") and not (turn is state.turn and turn.waiting)


def resume(
    draft: Draft, request: StartRun, answers: Answers, messages: list[UserMessage], *, closes_all: bool
) -> None:
    turn = draft.turn
    if lacking := request.caller.lacks(draft.agent.scopes):
        _refuse(draft, request, "invalid_input", f"Resuming needs the permission {', '.join(lacking)}.")
        return
    # An input holds for its whole turn.
    caller = replace(request.caller, input=turn.caller.input)
    request = replace(request, caller=caller)
    run = _accepted(draft, request, "resume", turn.agent, turn.agent_version)
    _add(draft, request, run, turn.number, messages)
    go_on(draft, request.run_id, answers, closes_all=closes_all)


def _ask(
    draft: Draft, request: StartRun, agent: Agent, answers: Answers, messages: list[UserMessage]
) -> None:
    turn = draft.state.turn
    moves_on = turn is not None and turn.waiting and (bool(answers) or request.seen_head >= turn.paused_seq)
    if turn and not moves_on:
        if agent.on_busy == "interrupt" or (agent.on_busy == "reject" and turn.client_left):
            has_room = _queued_by_user(draft.state) < MAX_QUEUE
            # A reminder or an event that has yet to be answered would be lost.
            for earlier in (it for it in (*draft.state.queue, turn) if it.origin == "user"):
                if not (has_room and speech.is_unheard(earlier)):
                    endings.cancel(draft, earlier.run_id)
        # The user could not know that the platform would open a run, so that is no reason to refuse them.
        elif (agent.on_busy == "reject" and _user_awaits_answer(draft.state)) or _queued_by_user(
            draft.state
        ) >= MAX_QUEUE:
            _refuse(draft, request, "busy", "This thread is busy. Wait for its answer, or cancel it.")
            return
    run = _accepted(draft, request, "ask", request.agent, agent.version)
    _add(draft, request, run, draft.state.turns + 1, messages)
    if moves_on:
        move_on(draft, request.run_id, answers)


def _queued_by_user(state: State) -> int:
    return sum(turn.origin == "user" for turn in state.queue)


def _user_awaits_answer(state: State) -> bool:
    return any(turn.origin == "user" for turn in state.unfinished)


def _repeat(draft: Draft, requested: Requested, agent: Agent) -> None:
    request, state = requested.request, draft.state
    answering = [answer.call_id for answer in request.answers]
    known = [
        requested.known_messages[id_] for id_ in mentioned_ids(request) if id_ in requested.known_messages
    ]
    latest = state.turn or state.last
    if latest is None or not (known or answering):
        _refuse(draft, request, "invalid_input", "The request holds no new message and nothing to resume.")
        return
    still_open = any(state.open_call(call_id) for call_id in answering)
    number = known[0] if known and not still_open else latest.number
    # A turn that was cancelled in the queue never began, so it is not `last`.
    last = state.last if state.last and state.last.number == number else None
    after_result = _wants_new_answer_after_result(requested)
    # Stages and `finish` rules would begin anew, and ask for the same calls again.
    keeps_calls = after_result and last is not None and not (agent.stages or agent.finish or state.handoffs)
    harmless = not (state.turn or state.staff) and (keeps_calls or not (last and last.had_effects))
    # Only an explicit repeat is answered again. A duplicate of the first request joins its run.
    is_repeat = after_result or (request.repeats and not (answering or request.messages))
    if harmless and number == state.turns and is_repeat:
        run = _accepted(draft, request, "again", request.agent, agent.version)
        effects = branches.effects_in(requested.later_turns)
        _add(draft, request, replace(run, keeps_calls=keeps_calls, earlier_effects=effects), number, [])
    else:
        draft.add(e.RunJoined(), turn=number, run_id=request.run_id)


def _wants_new_answer_after_result(requested: Requested) -> bool:
    """To regenerate, assistant-ui sends the history up to the answer, which may end with a result.

    A frontend's result under an id of its own is something else: a duplicate, or one that came too late.
    """
    turn = requested.later_turns
    finished = {entry.call_id for entry in turn if isinstance(entry, e.CallFinished | SubagentGotResult)}
    frontends = {entry.call_id for entry in turn if isinstance(entry, e.FrontendAsked)}
    return any(
        result.call_id in finished
        and (result.call_id not in frontends or result.message_id == e.result_id(result.call_id))
        for result in requested.request.results
    )


def _accepted(
    draft: Draft, request: StartRun, purpose: Literal["ask", "again", "resume"], agent: str, version: str
) -> e.RunAccepted:
    return e.RunAccepted(
        purpose=purpose,
        agent=agent,
        agent_version=version,
        caller=request.caller,
        tools=request.tools,
        context=request.context,
        taints=taint.by_app_data(draft.world.agents[version], request.context),
        traceparent=request.traceparent,
        on_disconnect=request.on_disconnect,
        throwaway=request.thread.is_throwaway,
        earlier_effects=draft.state.effects_before_fork,
    )


def _add(draft: Draft, request: StartRun, run: e.RunAccepted, turn: int, messages: list[UserMessage]) -> None:
    draft.add(run, turn=turn, run_id=request.run_id)
    _say(draft, draft.world.agents[run.agent_version], messages, turn, request.run_id)


def _say(
    draft: Draft, agent: Agent, messages: list[UserMessage], turn: int, run_id: str, *, steers: bool = False
) -> None:
    for message in messages:
        said = e.UserSaid(
            message_id=message.id,
            text=message.text,
            files=message.files,
            audio=message.audio,
            held=bool(agent.checks.input and (message.text or message.audio)),
            steers=steers,
        )
        draft.add(said, turn=turn, run_id=run_id)


def _refuse(draft: Draft, request: StartRun, code: RefusalCode, message: str) -> None:
    draft.add(e.RunRefused(code=code, message=message), turn=0, run_id=request.run_id)
