"""A child thread's side of a sub-agent. It reads from its parent's state what it is to do."""

import json

from sureloop.protocol.events import StartRun
from sureloop.protocol.record import replace
from sureloop_agent_loop.core import admission, answers, deletion
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.inputs import ParentSeen
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import OpenCall, State, Turn
from sureloop_platform.thread.team_entries import Dismissed
from sureloop_platform.thread.team_state import Delegated
from sureloop_platform.thread.values import AnswersForChild, Parent


def wants(parent: State, call_id: str) -> bool:
    """Once it does not, it never does again."""
    if parent.open_call(call_id):
        return parent.current.stop is None
    return parent.pending_call(call_id) is not None


def follow(draft: Draft, seen: ParentSeen) -> None:
    above, call_id = seen.state, seen.call_id
    call = above.open_call(call_id)
    if not wants(above, call_id):
        dismiss(draft)
        return
    if call is None or not isinstance(child := call.phase, Delegated):
        return
    # Only an empty log takes a task. So one that was dismissed first, or has been erased, never begins.
    if draft.state.head == 0:
        _begin(draft, seen, call, child)
    turn = draft.state.turn
    if turn and turn.waiting and child.answers and child.answers.paused_seq == turn.paused_seq:
        _resume(draft, seen, child.answers)
    for turn in draft.state.unfinished:
        if turn.client_left != above.current.client_left:
            left = e.PresenceChanged(left=above.current.client_left)
            draft.add(left, turn=turn.number, run_id=turn.run_id)


def dismiss(draft: Draft) -> None:
    state = draft.state
    if not state.is_closing and (state.head == 0 or not state.is_idle):
        draft.add(Dismissed(), turn=state.turns, run_id=state.latest_run_id or "")
        deletion.stop_all(draft)


def _begin(draft: Draft, seen: ParentSeen, call: OpenCall, child: Delegated) -> None:
    turn = seen.state.current
    run = e.RunAccepted(
        purpose="ask",
        origin="parent",
        agent=child.child.name,
        agent_version=child.agent_version,
        # The input fits the parent's schema, and is not this agent's.
        caller=replace(turn.caller, input=None),
        taints=child.tainted,
        on_disconnect=turn.on_disconnect,
        traceparent=seen.traceparent,
        parent=_parent(seen, turn, call, child),
    )
    task = e.UserSaid(
        message_id=draft.new_id("msg"),
        text=json.loads(call.arguments)["task"],
        origin="parent",
        held=bool(draft.world.agents[child.agent_version].checks.input),
    )
    for entry in (run, task):
        draft.add(entry, turn=1, run_id=f"parent-{call.id}")


def _parent(seen: ParentSeen, turn: Turn, call: OpenCall, child: Delegated) -> Parent:
    above, thread_id = seen.state.parent, seen.thread.id
    family = f"{seen.thread.key}/{call.reply_seq}"
    return Parent(
        thread_id=thread_id,
        call_id=call.id,
        root_id=above.root_id if above else thread_id,
        root_call_id=above.root_call_id if above else call.id,
        depth=above.depth + 1 if above else 1,
        family=above.family if above else family,
        budget=child.budget,
        effect_keys=(*turn.effect_keys, *seen.state.pending_keys),
        doubted_tools=turn.doubted_tools,
    )


def _resume(draft: Draft, seen: ParentSeen, given: AnswersForChild) -> None:
    caller = seen.state.current.caller
    if caller.lacks(draft.agent.scopes):
        dismiss(draft)
        return
    request = StartRun(
        thread=seen.thread,
        run_id=f"parent-{seen.call_id}-{given.paused_seq}",
        agent=draft.turn.agent,
        caller=caller,
        accept_by=0,
        decisions=given.decisions,
        on_disconnect=seen.state.current.on_disconnect,
        traceparent=seen.traceparent,
    )
    taken = answers.open_answers(draft, request)
    words = answers.words_to_check(draft, taken)
    admission.resume(draft, request, taken, words, closes_all=given.closes_all)
