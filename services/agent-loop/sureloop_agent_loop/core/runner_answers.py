"""Whose a runner's answer is: a turn's call, a pending call, or one that the agent's file asked for."""

from sureloop.protocol.values import Answer, Outcome
from sureloop_agent_loop.core import callbacks, calls, dispatch, hooks, pending
from sureloop_agent_loop.core.draft import Draft
from sureloop_platform.thread.state import Sent


def take(draft: Draft, call_id: str, reply: Answer) -> None:
    state = draft.state
    call = state.any_call(call_id)
    if call and isinstance(call.phase, Sent) and isinstance(reply, Outcome) and reply.deferred:
        callbacks.await_result(draft, call, call.phase, reply)
    elif call := state.open_call(call_id):
        dispatch.take_answer(draft, call, reply)
    elif waiting := state.pending_call(call_id):
        pending.take_answer(draft, waiting, reply)
    elif hook := state.turn and next((it for it in state.turn.hooks if it.id == call_id), None):
        hooks.take_answer(draft, hook, reply)
    else:
        calls.note_if_late(draft, call_id, reply)
