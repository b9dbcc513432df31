"""The loop. `decide` records what an input means, then `_advance` takes every step that is now possible.

Any input may come twice, late or never. One that no longer applies decides nothing.
"""

from sureloop.protocol.events import (
    CallAnswered,
    CallBack,
    CancelRun,
    ClientMoved,
    DecideApproval,
    DeleteThread,
    Transcribed,
)
from sureloop_agent_loop.core import (
    admission,
    answers,
    callbacks,
    children,
    deletion,
    endings,
    expiry,
    handoffs,
    hooks,
    openings,
    parents,
    pending,
    presence,
    replies,
    retries,
    runner_answers,
    speech,
    staff,
    summaries,
    vision,
)
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards import firewall
from sureloop_agent_loop.core.inputs import (
    Barred,
    ChildSeen,
    FolderErased,
    Input,
    LogErased,
    ModelAnswered,
    ModelFailed,
    Opened,
    ParentSeen,
    Requested,
    StaffWrote,
    Summarised,
    Tick,
    World,
)
from sureloop_platform.thread.entries import AttemptStarted, RunEnded, TurnBegan
from sureloop_platform.thread.state import Queued, Sent, State, Turn
from sureloop_platform.thread.waits import holds_run


def decide(state: State, happened: Input, world: World) -> Draft:
    """The new entries, and the state after them."""
    draft = Draft(state, world)
    if not world.is_wanted:
        parents.dismiss(draft)
    # First, so that a late approval runs nothing even if no sweeper has come by.
    expiry.expire(draft, only_on_clients=True)
    if draft.entries:
        _advance(draft)
    match happened:
        case Requested():
            admission.admit(draft, happened)
        case Opened():
            openings.admit(draft, happened)
        case StaffWrote():
            staff.take(draft, happened)
        case ParentSeen():
            parents.follow(draft, happened)
        case ChildSeen():
            children.take_news(draft, happened)
        case CallBack():
            callbacks.take(draft, happened)
        case DecideApproval():
            pending.take_decision(draft, happened)
        case CancelRun(gently=True) if _cancel_would_lose_work(draft.state, happened.run_id):
            pass
        case CancelRun():
            endings.cancel(draft, happened.run_id)
        case ClientMoved():
            presence.take_move(draft, happened)
        case DeleteThread() if happened.head not in (None, state.head):
            pass
        case DeleteThread():
            deletion.begin(draft, happened.epoch)
        case LogErased() | FolderErased():
            deletion.take_progress(draft, happened)
        case CallAnswered():
            runner_answers.take(draft, happened.call_id, happened.reply)
        case Transcribed():
            speech.take_transcript(draft, happened)
        case ModelAnswered() | ModelFailed() | Barred() if not _is_current(draft.state, happened.attempt_id):
            pass
        case Barred(over_quota=True):
            endings.stop(draft, "quota_exceeded")
        case Barred():
            endings.cancel(draft, draft.turn.run_id)
        case ModelAnswered():
            replies.take_reply(draft, happened)
        case ModelFailed():
            retries.take_failure(draft, happened)
        case Summarised():
            summaries.take(draft, happened)
        case Tick():
            _tick(draft, happened)
    _advance(draft)
    return draft


def _tick(draft: Draft, tick: Tick) -> None:
    turn = draft.state.turn
    if turn and turn.attempt and tick.lease_lapsed:
        retries.take_failure(draft, ModelFailed(turn.attempt.id, "worker_lost"))
    if turn and turn.is_out_of_time(draft.world.now):
        endings.stop(draft, "deadline_exceeded")
    expiry.expire(draft)


def _advance(draft: Draft) -> None:
    while _step(draft):
        pass


def _step(draft: Draft) -> bool:
    """Take the one step that the thread is ready for. False if it must wait."""
    turn = draft.state.turn
    if turn is None:
        if not draft.state.queue:
            return False
        _begin_turn(draft, draft.state.queue[0])
    elif not turn.waiting and (_move_queued_calls(draft) or hooks.send_next(draft)):
        pass
    elif turn.waiting and turn.client_left and any(it.origin == "user" for it in draft.state.queue):
        # Nobody has seen its questions, and they must not hold up the message that the user has sent since.
        answers.move_on(draft, turn.run_id, {})
    elif turn.waiting or turn.attempt or holds_run(turn):
        return False
    elif turn.calls:
        draft.add(RunEnded(status="waiting"))
    elif turn.stop:
        endings.end_stopped_turn(draft)
    elif draft.state.needs_model and endings.stop_if_over_budget(draft):
        pass
    elif turn.speech.clips:
        speech.send(draft)
    elif speech.is_interrupted(draft):
        endings.cancel(draft, turn.run_id)
    elif not draft.state.needs_model:
        endings.end_unanswered(draft)
    elif draft.state.dismissing:
        # Until a stopped child has said what it did, the model might do that again.
        return False
    elif draft.world.takes_attempts and turn.retry.not_before <= draft.world.now:
        _start_attempt(draft)
    else:
        return False
    return True


def _begin_turn(draft: Draft, queued: Turn) -> None:
    agent = draft.world.agents[queued.agent_version]
    keeper = handoffs.keeper(draft, queued.agent, agent, queued.caller) if queued.origin == "user" else None
    checks_earlier = bool(draft.state.unchecked and agent.checks.input) and queued.origin == "user"
    began = TurnBegan(
        seconds=(keeper or agent).limits.seconds,
        checks_earlier=checks_earlier,
        agent=draft.state.handoffs[-1].target if keeper else None,
        agent_version=keeper.version if keeper else None,
    )
    draft.add(began, turn=queued.number, run_id=queued.run_id)


def _move_queued_calls(draft: Draft) -> bool:
    head = draft.state.head
    if queued := [call.id for call in draft.turn.calls if isinstance(call.phase, Queued)]:
        firewall.check_again(draft, queued)
    return draft.state.head > head


def _start_attempt(draft: Draft) -> None:
    model = vision.models_of(draft)[draft.turn.retry.model_index]
    images = vision.shows_images(draft, model)
    draft.add(
        AttemptStarted(
            attempt_id=draft.new_id("msg"),
            model=model.name or draft.world.default_model,
            stage_name=draft.stage.name if draft.agent.stages else None,
            showing=replies.streaming(draft),
            vision_model=vision.needs_vision_model(draft),
            images=images,
        )
    )


def _is_current(state: State, attempt_id: str) -> bool:
    return bool(state.turn and state.turn.attempt and state.turn.attempt.id == attempt_id)


def _cancel_would_lose_work(state: State, run_id: str) -> bool:
    """Whether a cancel would drop a question, lose a voice message or leave an effect in doubt."""
    turn = next((turn for turn in state.unfinished if run_id in turn.run_ids), None)
    return turn is not None and (
        bool(turn.speech.clips)
        or any(not isinstance(call.phase, Sent) or call.phase.effect != "read" for call in turn.calls)
    )
