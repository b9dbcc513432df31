"""A tool that returns `Deferred` has only begun its work. The result comes to the call's own address."""

from sureloop.protocol.events import CallBack
from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core import calls, pending
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards import taint
from sureloop_agent_loop.core.guards.writes import effect_key
from sureloop_agent_loop.core.toolbox import announced
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import AwaitsCallback, OpenCall, Sent

NEVER_CAME = Outcome.failure(
    "outcome_unknown", "The work was begun, but its result never came. It may or may not have taken effect."
)


def await_result(draft: Draft, call: OpenCall, sent: Sent, returned: Outcome) -> None:
    """The call is the turn's, or is pending already since it waited for an approver."""
    assert returned.deferred is not None
    expires_at = draft.world.now + returned.deferred.seconds
    awaited = e.CallbackAwaited(call_id=call.id, message=returned.deferred.message, expires_at=expires_at)
    if waiting := draft.state.pending_call(call.id):
        pending.add(draft, waiting, awaited)
    else:
        key = effect_key(call, announced(draft.world.toolsets, sent.toolset, call.name))
        draft.add(awaited)
        draft.add(e.CallDeferred(call_id=call.id, toolset=sent.toolset, effect=sent.effect, key=key))
        taints = taint.by_result(returned, always=sent.untrusted)
        pending.answer_as_pending(draft, call, draft.state.pending[-1], taints=taints)
    if (outcome := call.early or (NEVER_CAME if draft.state.is_closing else None)) is not None:
        settle(draft, call.id, outcome)


def take(draft: Draft, callback: CallBack) -> None:
    """The first result wins."""
    call = draft.state.any_call(callback.call_id)
    if call is None:
        calls.note_if_late(draft, callback.call_id, callback.outcome)
    elif isinstance(call.phase, AwaitsCallback):
        settle(draft, call.id, callback.outcome)
    elif isinstance(call.phase, Sent) and call.early is None:
        early = e.CalledBackEarly(call_id=call.id, outcome=callback.outcome)
        if waiting := draft.state.pending_call(call.id):
            pending.add(draft, waiting, early)
        else:
            draft.add(early)


def settle(draft: Draft, call_id: str, outcome: Outcome) -> None:
    if (waiting := draft.state.pending_call(call_id)) and isinstance(waiting.call.phase, AwaitsCallback):
        pending.settle(draft, waiting, outcome)
