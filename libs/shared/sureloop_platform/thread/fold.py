"""`apply(state, entry)`: the only way a state comes about. It holds no policy."""

from collections.abc import Callable
from typing import Any, TypeVar

from sureloop.protocol.record import Record
from sureloop.protocol.text import shorten
from sureloop.protocol.values import FileRef
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import (
    Asked,
    Attempt,
    Clip,
    Effected,
    EndedTurn,
    Evidence,
    OpenCall,
    Queued,
    Sent,
    Shown,
    Speech,
    State,
    Turn,
    UnknownOutcome,
    Unmet,
    WithFrontend,
    Written,
)
from sureloop_platform.thread.summaries import gist, past_call

R = TypeVar("R", bound=Record)

# How much of the past a state remembers.
_PAST_CALLS = 100
_EVIDENCE = 200
_DOUBTS = 20
_EFFECTS = 20
_FOUND_TOOLS = 128
# The user knows that these did not run, or an identical call has run.
_NOT_FAILURES = ("denied", "cancelled", "approval_expired", "repeated_call", "outcome_unknown")
_OF_ATTEMPT = {"model", "showing", "vision_model", "images"}


def apply(state: State, entry: e.Entry) -> State:
    taints = isinstance(entry, e.RunAccepted | e.CallFinished) and entry.taints
    state = _with(state, head=entry.seq, tainted=state.tainted or taints)
    match entry:
        case e.RunAccepted(purpose="ask" | "again"):
            return _enqueue(state, entry)
        case e.UserSaid():
            return _take_files(_take_words(_titled(state, entry.text), entry), entry.turn, entry.files)
        case e.SpeechHeard():
            state = _titled(state, entry.text)
        case e.DeletionAsked():
            return _with(state, deleting=True)
        case e.ThreadDeleted():
            return State(head=entry.seq, epoch=entry.seq, unerased=(*state.unerased, state.epoch))
        case e.FilesErased():
            return _with(state, unerased=tuple(epoch for epoch in state.unerased if epoch != entry.epoch))
        case e.TurnBegan():
            began = _with(
                state.queue[0], began_seq=entry.seq, running_since=entry.at, seconds_left=entry.seconds
            )
            return _with(state, turn=began, queue=state.queue[1:], agent=began.agent)
        case e.TurnEnded():
            return _end_turn(state, entry)
        case e.ModelReplied() if entry.window:
            state = _with(state, window=entry.window)
        case e.CallFinished():
            state = _take_files(_remember_call(state, entry), entry.turn, entry.outcome.files)
        case e.ResultCameLate():
            return _take_files(_settle_doubt(state, entry), entry.turn, entry.outcome.files)
        case _:
            pass
    if state.turn and state.turn.number == entry.turn:
        return _with(state, turn=_apply_to_turn(state.turn, entry))
    return state


def _apply_to_turn(turn: Turn, entry: e.Entry) -> Turn:
    match entry:
        case e.RunAccepted():
            # The time zone stays: what a person approved must mean the same when it runs.
            caller = _with(turn.caller, scopes=entry.caller.scopes)
            run_ids = (*turn.run_ids, entry.run_id)
            turn = _with(turn, traceparent=entry.traceparent, earlier_traceparent=turn.traceparent)
            return _with(turn, run_ids=run_ids, caller=caller, running_since=entry.at, has_spoken=False)
        case e.RunEnded(status="waiting"):
            assert turn.running_since is not None
            left = turn.seconds_left - (entry.at - turn.running_since)
            return _with(turn, running_since=None, seconds_left=left, paused_seq=entry.seq)
        case e.SpeechSent():
            return _with(turn, speech=_with(turn.speech, sent_at=entry.at, deadline=entry.deadline))
        case e.SpeechHeard() if not entry.error:
            clips = tuple(clip for clip in turn.speech.clips if clip.seq != entry.said_seq)
            speech = _with(turn.speech, clips=clips, has_words=turn.speech.has_words or bool(entry.text))
            turn = _with(turn, speech=speech)
            return turn if clips else _stop_listening(turn, entry.at)
        case e.StageBegan():
            return _with(turn, stage=entry.stage, refusals=0, past_calls=())
        case e.AttemptStarted():
            return _with(turn, attempt=Attempt(id=entry.attempt_id, **entry.model_dump(include=_OF_ATTEMPT)))
        case e.NoticeGiven(about_images=True):
            return _with(turn, images="unseen")
        case e.AttemptFailed():
            return _with(
                turn, attempt=None, retry=entry.retry or e.Retry(), tokens=turn.tokens + entry.tokens
            )
        case e.ModelReplied():
            return _take_reply(turn, entry)
        case e.AnswerWithheld():
            return _with(turn, refusals=turn.refusals + 1)
        case e.CallQueued():
            return _change_call(
                turn, entry.call_id, phase=Queued(tainted=entry.tainted, checked=entry.checked)
            )
        case e.CallSent():
            sent = Sent(
                toolset=entry.toolset,
                effect=entry.effect,
                untrusted=entry.untrusted,
                tainted=entry.tainted,
                check_only=entry.check_only,
                sent_at=entry.at,
                deadline=entry.deadline,
            )
            had_effects = turn.had_effects or entry.effect != "read"
            turn = _with(turn, had_effects=had_effects, seconds_left=turn.seconds_left + entry.extra_seconds)
            return _change_call(turn, entry.call_id, phase=sent)
        case e.ApprovalAsked():
            return _ask(turn, entry)
        case e.FrontendAsked():
            # What a frontend's tool does is not ours to know.
            turn = _with(turn, had_effects=True)
            return _change_call(turn, entry.call_id, phase=WithFrontend(expires_at=entry.expires_at))
        case e.CallApproved():
            return _approve(turn, entry)
        case e.CallFinished():
            return _close_call(turn, entry)
        case e.StopDecided():
            return _with(_stop_listening(turn, entry.at), stop=entry.stop, stop_at=entry.at)
        case _:
            return turn


def _enqueue(state: State, entry: e.RunAccepted) -> State:
    turn = Turn(
        number=entry.turn,
        run_ids=(entry.run_id,),
        agent=entry.agent,
        agent_version=entry.agent_version,
        caller=entry.caller,
        requested_at=entry.at,
        traceparent=entry.traceparent,
        images="new" if entry.purpose == "again" and state.last and state.last.had_images else "none",
        speech=(entry.purpose == "again" and state.unheard) or Speech(),
    )
    return _with(state, turns=max(state.turns, entry.turn), queue=(*state.queue, turn), unheard=None)


def _titled(state: State, words: str) -> State:
    return _with(state, title=state.title or shorten(" ".join(words[:400].split()), 80))


def _take_words(state: State, said: e.UserSaid) -> State:
    def taken(turn: Turn) -> Turn:
        clips = (*turn.speech.clips, *([Clip(seq=said.seq, audio=said.audio)] if said.audio else []))
        has_words = turn.speech.has_words or bool(said.text.strip() or said.files)
        return _with(turn, speech=Speech(clips=clips, has_words=has_words))

    return _change_turn(state, said.turn, taken)


def _stop_listening(turn: Turn, now: float) -> Turn:
    speech = _with(turn.speech, sent_at=None, deadline=None)
    return _with(turn, speech=speech, seconds_left=turn.seconds_left + now - (turn.speech.sent_at or now))


def _end_turn(state: State, entry: e.TurnEnded) -> State:
    turn = state.turn
    for ending in (turn, *state.queue):
        if ending and ending.number == entry.turn == state.turns and ending.speech.clips:
            state = _with(state, unheard=ending.speech)
    if turn is None or turn.number != entry.turn:
        with_images = [q.number for q in state.queue if q.number == entry.turn and q.images != "none"]
        queue = tuple(queued for queued in state.queue if queued.number != entry.turn)
        return _with(state, queue=queue, image_turn=max([state.image_turn, *with_images]))
    last = EndedTurn(
        number=turn.number,
        run_id=turn.run_id,
        status=entry.status,
        had_effects=turn.had_effects,
        had_images=turn.images != "none",
        objected=bool(turn.stop and turn.stop.objected),
    )
    image_turn = (
        state.image_turn if turn.images == "none" or entry.refused else max(state.image_turn, turn.number)
    )
    return _with(state, turn=None, last=last, image_turn=image_turn)


def _take_files(state: State, number: int, files: tuple[FileRef, ...]) -> State:
    """Text in an image can steer a model, and so can a file's name or what a tool reads from it."""
    if not files:
        return state
    if any(file.is_image for file in files):
        state = _change_turn(state, number, lambda turn: _with(turn, images="new"))
    return _with(state, tainted=True)


def _change_turn(state: State, number: int, change: Callable[[Turn], Turn]) -> State:
    """The current one, or one in the queue."""
    if state.turn and state.turn.number == number:
        return _with(state, turn=change(state.turn))
    return _with(state, queue=tuple(change(turn) if turn.number == number else turn for turn in state.queue))


def _take_reply(turn: Turn, reply: e.ModelReplied) -> Turn:
    calls = tuple(
        OpenCall(
            id=call.id,
            name=call.name,
            arguments=call.arguments,
            address=call.address,
            reply_seq=reply.seq,
            position=position,
        )
        for position, call in enumerate(reply.calls)
    )
    return _with(
        turn,
        attempt=None,
        retry=e.Retry(),
        calls=calls,
        has_spoken=turn.has_spoken or (reply.shown and bool(reply.text)),
        steps=turn.steps + 1,
        tool_calls=turn.tool_calls + len(calls),
        tokens=turn.tokens + reply.tokens,
    )


def _ask(turn: Turn, entry: e.ApprovalAsked) -> Turn:
    call = turn.call(entry.call_id)
    assert call is not None
    number = call.shown.number if call.shown else 0
    # After a refused edit it is the same question. After any other approval it is a new one.
    number += 1 if call.shown and entry.restored is None else 0
    asked = Asked(question=entry.question, expires_at=entry.expires_at, number=number)
    return _change_call(
        turn, call.id, phase=asked, approved=False, arguments=entry.restored or call.arguments
    )


def _approve(turn: Turn, entry: e.CallApproved) -> Turn:
    call, edited = turn.call(entry.call_id), entry.edited_arguments
    assert call is not None
    assert isinstance(call.phase, Asked)
    shown = Shown(
        question=call.phase.question, number=call.phase.number, unedited_arguments=edited and call.arguments
    )
    changes = {"arguments": edited or call.arguments, "approvals": call.approvals + 1, "shown": shown}
    return _change_call(turn, call.id, approved=True, phase=Written(), **changes)


def _close_call(turn: Turn, entry: e.CallFinished) -> Turn:
    call = turn.call(entry.call_id)
    assert call is not None
    doubted = (call.name,) if entry.outcome.error == "outcome_unknown" else ()
    return _with(
        _count_effect(turn, call, entry) if entry.effect_key else turn,
        calls=tuple(other for other in turn.calls if other is not call),
        past_calls=(*turn.past_calls, past_call(call, entry.outcome))[-_PAST_CALLS:],
        doubted_tools=turn.doubted_tools + doubted,
    )


def _count_effect(turn: Turn, call: OpenCall, entry: e.CallFinished) -> Turn:
    """A call is taken for another try at one call to its tool that failed in an earlier reply."""
    error, unmet = entry.outcome.error, list(turn.unmet)
    earlier = [failed for failed in unmet if failed.tool == call.name and failed.reply_seq < call.reply_seq]
    if earlier and error != "repeated_call":
        unmet.remove(earlier[0])
    if error is None:
        done = turn.done | {call.name: turn.done.get(call.name, 0) + 1}
        turn = _with(turn, done=done, effect_keys=(*turn.effect_keys, entry.effect_key))
    elif error not in _NOT_FAILURES:
        unmet.append(Unmet(tool=call.name, reply_seq=call.reply_seq))
    return _with(turn, unmet=tuple(unmet))


def _remember_call(state: State, entry: e.CallFinished) -> State:
    """What a finished call means beyond its own turn."""
    call = state.open_call(entry.call_id)
    assert call is not None
    if entry.holds is not None:
        evidence = Evidence(
            tool=call.name,
            reply_seq=call.reply_seq,
            position=call.position,
            succeeded=entry.outcome.error is None,
            holds=entry.holds,
        )
        state = _with(state, evidence=(*state.evidence, evidence)[-_EVIDENCE:])
    if entry.outcome.error == "outcome_unknown" and isinstance(call.phase, Sent):
        doubt = UnknownOutcome(call_id=call.id, tool=call.name, untrusted=call.phase.untrusted)
        state = _with(state, doubts=(*state.doubts, doubt)[-_DOUBTS:])
    if entry.effect_key and entry.outcome.error in (None, "outcome_unknown"):
        certain = entry.outcome.error is None
        effect = Effected(call_id=call.id, tool=call.name, gist=gist(call.arguments), certain=certain)
        state = _with(state, effects=(*state.effects, effect)[-_EFFECTS:])
    if found := entry.found_tools:
        earlier = [name for name in state.found_tools if name not in found]
        state = _with(state, found_tools=(*earlier, *found)[-_FOUND_TOOLS:])
    return state


def _settle_doubt(state: State, late: e.ResultCameLate) -> State:
    doubt = next(doubt for doubt in state.doubts if doubt.call_id == late.call_id)
    effects = tuple(
        _with(effect, certain=True) if effect.call_id == late.call_id else effect
        for effect in state.effects
        if effect.call_id != late.call_id or late.outcome.error is None
    )
    return _with(
        state,
        doubts=tuple(other for other in state.doubts if other is not doubt),
        effects=effects,
        tainted=state.tainted or doubt.untrusted or late.taints,
    )


def _change_call(turn: Turn, call_id: str, **changes: Any) -> Turn:
    return _with(
        turn, calls=tuple(_with(call, **changes) if call.id == call_id else call for call in turn.calls)
    )


def _with(record: R, **changes: Any) -> R:
    return record.model_copy(update=changes)
