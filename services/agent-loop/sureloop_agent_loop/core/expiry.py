"""What it means for each kind of wait that its answer has not come."""

from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core import (
    callbacks,
    calls,
    deletion,
    endings,
    pending,
    runner_answers,
    speech,
    staff,
    summaries,
)
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.inputs import Summarised, World
from sureloop_platform.thread.waits import (
    OnApprover,
    OnCallback,
    OnChild,
    OnDiscard,
    OnErasure,
    OnFrontend,
    OnRunner,
    OnSpeech,
    OnStaff,
    OnSummary,
    OnUser,
    Wait,
    waits,
)

_UNKNOWN = Outcome.failure(
    "outcome_unknown",
    "The tool's runner never said how this call ended. It may or may not have taken effect.",
    fault=True,
)
_DOWN = Outcome.failure("unavailable", "The tool's service is down.")
_TIMEOUT = Outcome.failure("timeout", "The tool did not answer in time.", fault=True)


def expire(draft: Draft, *, only_on_clients: bool = False) -> None:
    head, current = draft.state.head, waits(draft.state)
    for wait in tuple(current):
        # One expiry may end other waits.
        if draft.state.head > head:
            head, current = draft.state.head, waits(draft.state)
        if wait in current and (wait.on_client or not only_on_clients):
            # Just after an outage, a service's answer may only be unread.
            is_excused = draft.world.in_outage_grace and not wait.on_client
            _expire(draft, wait, is_overdue=wait.expires_at <= draft.world.now and not is_excused)


def _expire(draft: Draft, wait: Wait, is_overdue: bool) -> None:
    match wait:
        case OnRunner():
            if outcome := _without_runner(draft.world, wait, is_overdue):
                runner_answers.take(draft, wait.call.id, outcome)
        case OnUser() | OnFrontend():
            if is_overdue and draft.turn.waiting:
                endings.give_up_waiting(draft)
        case OnApprover():
            if is_overdue and (waiting := draft.state.pending_call(wait.call.id)):
                pending.settle(draft, waiting, pending.EXPIRED)
        case OnCallback():
            if is_overdue:
                callbacks.settle(draft, wait.call.id, callbacks.NEVER_CAME)
        case OnSpeech():
            if is_overdue:
                speech.close(draft, wait.clip, "", "speech_failed")
        case OnSummary():
            if is_overdue:
                summaries.take(draft, Summarised(wait.summary_id, fault="worker_lost"))
        case OnDiscard():
            if is_overdue:
                deletion.begin(draft, draft.state.epoch)
        case OnStaff():
            if is_overdue:
                staff.expire(draft)
        case OnErasure() | OnChild():
            pass


def _without_runner(world: World, wait: OnRunner, is_overdue: bool) -> Outcome | None:
    is_read = wait.sent.effect == "read"
    if is_read and wait.cancelled and wait.expires_at <= world.now:
        return calls.CANCELLED
    # While storage recovers, a runner may be waiting to put its result there. A stopped turn does not wait.
    if world.in_outage_grace or (world.storage_in_outage_grace and not wait.cancelled):
        return None
    if is_read and wait.sent.toolset in world.offline:
        return _DOWN
    return (_TIMEOUT if is_read else _UNKNOWN) if is_overdue else None
