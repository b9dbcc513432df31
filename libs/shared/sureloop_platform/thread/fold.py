"""`apply(state, entry)`: the only way a state comes about. It holds no policy."""

from collections.abc import Callable, Iterable
from functools import reduce

from sureloop.protocol.record import replace
from sureloop.protocol.text import shorten
from sureloop.protocol.values import FileRef
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import fold_calls, fold_hooks, fold_team, fold_window
from sureloop_platform.thread.state import Attempt, Clip, EndedTurn, OpenCall, Speech, State, Tail, Turn
from sureloop_platform.thread.values import Edit, Retry

_SHARED_KEYS = 500


def fold(entries: Iterable[e.Entry]) -> State:
    return reduce(apply, entries, State())


def apply(state: State, entry: e.Entry) -> State:
    """Every kind of entry is named here or in `fold_team`, so mypy reports a new one until it is."""
    is_news = state.parent is not None and fold_team.is_news(state, entry)
    state = replace(state, head=entry.seq, news=entry.seq if is_news else state.news)
    match entry:
        case e.RunAccepted():
            state = replace(state, tainted=state.tainted or entry.taints, throwaway=entry.throwaway)
            if entry.purpose == "resume":
                return replace(state, turn=_resumed(state.current, entry))
            state = fold_team.undo_handoffs(state, entry) if state.handoffs else state
            return _enqueue(_edited(state, entry.edit) if entry.edit else state, entry)
        case e.UserSaid():
            state = replace(_titled(state, entry.text), said=state.said + 1)
            state = _change_turn(state, entry.turn, lambda turn: fold_hooks.hold(turn, entry))
            return _take_files(_take_words(state, entry), entry.turn, entry.files)
        case e.TurnBegan():
            began = replace(
                state.queue[0], began_seq=entry.seq, running_since=entry.at, seconds_left=entry.seconds
            )
            state = replace(state, turn=began, queue=state.queue[1:], agent=began.agent)
            return fold_hooks.take_over(
                fold_team.begin_turn(state, entry) if state.handoffs else state, entry
            )
        case e.SpeechSent():
            speech = replace(state.current.speech, sent_at=entry.at, deadline=entry.deadline)
            return replace(state, turn=replace(state.current, speech=speech))
        case e.SpeechHeard():
            return (
                state
                if entry.error
                else replace(_titled(state, entry.text), turn=_heard(state.current, entry))
            )
        case e.StageBegan():
            return replace(state, turn=replace(state.current, stage=entry.stage, refusals=0, past_calls=()))
        case e.AttemptStarted():
            return replace(state, turn=replace(state.current, attempt=_attempt(entry), steered=False))
        case e.AttemptFailed():
            retry, tokens = entry.retry or Retry(), state.current.tokens + entry.tokens
            return replace(state, turn=replace(state.current, attempt=None, retry=retry, tokens=tokens))
        case e.ModelReplied():
            if entry.shown or entry.calls:
                characters = len(entry.text) if entry.shown else 0
                state = replace(
                    state, tail=Tail(id=entry.message_id, characters=characters, calls=len(entry.calls))
                )
            turn = fold_hooks.hold(_take_reply(state.current, entry), entry)
            return replace(fold_window.take_reply(state, entry), turn=turn)
        case e.AnswerWithheld():
            return replace(state, turn=replace(state.current, refusals=state.current.refusals + 1))
        case e.CallQueued() | e.CallSent() | e.ApprovalAsked() | e.CallApproved() | e.FrontendAsked():
            return fold_calls.move(state, entry)
        case e.InquiryAnswered() | e.CallbackAwaited() | e.CalledBackEarly():
            return fold_calls.move(state, entry)
        case e.CallDeferred():
            return fold_calls.defer(state, entry)
        case e.CallSettled():
            return _take_result(fold_calls.settle(state, entry), entry)
        case e.OutcomeTold():
            state = _change_turn(state, entry.turn, lambda turn: fold_calls.take_over(turn, entry))
            return _take_files(state, entry.turn, entry.outcome.files)
        case e.HookSent() | e.ContextRead() | e.TextChecked():
            return fold_hooks.apply(state, entry)
        case e.CallFinished():
            return _take_result(replace(fold_calls.finish(state, entry), tail=Tail(id=entry.call_id)), entry)
        case e.ResultCameLate():
            return _take_result(fold_calls.settle_late(state, entry), entry)
        case e.NoticeGiven():
            state = replace(state, tail=Tail(id=entry.message_id, characters=len(entry.text)))
            return (
                replace(state, turn=replace(state.current, images="unseen")) if entry.about_images else state
            )
        case e.SummaryStarted() | e.SummaryWritten() | e.SummaryFailed():
            return fold_window.take_summary(state, entry)
        case e.StopDecided():
            turn = _stop_listening(state.current, entry.at)
            return replace(
                state, turn=replace(turn, stop=entry.stop, stop_at=entry.at, context_calls=(), check=None)
            )
        case e.RunEnded():
            state = replace(state, over_at=entry.at) if state.throwaway else state
            return replace(state, turn=_paused(state.current, entry)) if entry.status == "waiting" else state
        case e.TurnEnded():
            state = fold_team.end_turn_with_staff(state, state.staff, entry) if state.staff else state
            return _end_turn(fold_hooks.keep_unchecked(state, entry), entry)
        case e.PresenceChanged():
            return _change_turn(
                state, entry.turn, lambda turn: replace(turn, client_left=entry.left, has_been_left=True)
            )
        case e.ThreadChanged():
            state = replace(state, title=entry.title, renamed=True) if entry.title else state
            return state if entry.archived is None else replace(state, archived=entry.archived)
        case e.Forked():
            tainted = state.tainted or entry.taints
            effects = tuple({it.call_id: it for it in (*state.effects_before_fork, *entry.effects)}.values())
            # A pending call stays with the thread that made it.
            state = replace(state, title=entry.title, renamed=entry.renamed, pending=(), summarising=None)
            return replace(state, tainted=tainted, effects_before_fork=effects, dismissing=(), staff=None)
        case e.DeletionAsked():
            return replace(state, deleting=True, summarising=None, staff=None)
        case e.ThreadDeleted():
            return State(head=entry.seq, epoch=entry.seq, unerased=(*state.unerased, state.epoch))
        case e.FilesErased():
            return replace(state, unerased=tuple(epoch for epoch in state.unerased if epoch != entry.epoch))
        case e.RunJoined() | e.RunRefused() | e.FeedbackGiven():
            return state
        case _:
            return fold_team.apply(state, entry)


def _resumed(turn: Turn, run: e.RunAccepted) -> Turn:
    return replace(
        turn,
        run_ids=(*turn.run_ids, run.run_id),
        # The time zone stays: what a person approved must mean the same when it runs.
        caller=replace(
            turn.caller,
            scopes=run.caller.scopes,
            claims=run.caller.claims,
            has_own_quota=run.caller.has_own_quota,
        ),
        traceparent=run.traceparent,
        earlier_traceparent=turn.traceparent,
        running_since=run.at,
        has_spoken=False,
        on_disconnect=run.on_disconnect,
        client_left=False,
        has_been_left=False,
    )


def _paused(turn: Turn, ended: e.RunEnded) -> Turn:
    return replace(
        turn, running_since=None, seconds_left=turn.seconds_left_at(ended.at), paused_seq=ended.seq
    )


def _attempt(started: e.AttemptStarted) -> Attempt:
    return Attempt(
        id=started.attempt_id,
        model=started.model,
        showing=started.showing,
        vision_model=started.vision_model,
        images=started.images,
    )


def _heard(turn: Turn, heard: e.SpeechHeard) -> Turn:
    clips = tuple(clip for clip in turn.speech.clips if clip.seq != heard.said_seq)
    turn = replace(
        turn, speech=replace(turn.speech, clips=clips, has_words=turn.speech.has_words or bool(heard.text))
    )
    turn = fold_hooks.add_transcript(turn, heard)
    return turn if clips else _stop_listening(turn, heard.at)


def _enqueue(state: State, entry: e.RunAccepted) -> State:
    turn = Turn(
        number=entry.turn,
        run_ids=(entry.run_id,),
        agent=entry.agent,
        agent_version=entry.agent_version,
        caller=entry.caller,
        requested_at=entry.at,
        origin=entry.origin,
        unattended=state.unattended + 1 if entry.chained else 0,
        traceparent=entry.traceparent,
        images="new" if entry.purpose == "again" and state.last and state.last.had_images else "none",
        speech=(entry.purpose == "again" and state.unheard) or Speech(),
        on_disconnect=entry.on_disconnect,
        effect_keys=tuple(effect.key for effect in entry.earlier_effects if effect.key),
        doubted_tools=tuple(it.tool for it in entry.earlier_effects if not (it.certain and it.key)),
    )
    if entry.keeps_calls and (last := state.last):
        turn = replace(turn, had_effects=last.had_effects, done=last.done, unmet=last.unmet)
    if entry.sequel:
        turn = replace(turn, stage=entry.sequel.stage, since=entry.sequel.since)
    if parent := entry.parent or state.parent:
        turn = replace(turn, effect_keys=parent.effect_keys, doubted_tools=parent.doubted_tools)
    unchecked = fold_hooks.still_to_check(state.unchecked, entry)
    state = replace(state, unchecked=unchecked, unattended=turn.unattended, parent=parent)
    turns, queue = max(state.turns, entry.turn), (*state.queue, turn)
    return replace(state, turns=turns, queue=queue, unheard=None, effects_before_fork=())


def _edited(state: State, edit: Edit) -> State:
    said = state.said - edit.messages
    pending = tuple(replace(it, edited_away=True) if it.follows(edit) else it for it in state.pending)
    return replace(
        fold_window.take_edit(state, edit),
        said=said,
        pending=pending,
        title=state.title if state.renamed or said > 0 else "",
    )


def _titled(state: State, words: str) -> State:
    return replace(state, title=state.title or shorten(" ".join(words[:400].split()), 80))


def _take_words(state: State, said: e.UserSaid) -> State:
    def taken(turn: Turn) -> Turn:
        clips = (*turn.speech.clips, *([Clip(seq=said.seq, audio=said.audio)] if said.audio else []))
        has_words = turn.speech.has_words or bool(said.text.strip() or said.files)
        return replace(
            turn, speech=replace(turn.speech, clips=clips, has_words=has_words), steered=said.steers
        )

    if said.origin == "user":
        state = replace(state, unattended=0)
    return _change_turn(state, said.turn, taken)


def _stop_listening(turn: Turn, now: float) -> Turn:
    speech = replace(turn.speech, sent_at=None, deadline=None)
    return replace(turn, speech=speech, seconds_left=turn.seconds_left + now - (turn.speech.sent_at or now))


def _end_turn(state: State, entry: e.TurnEnded) -> State:
    turn = state.turn
    for ending in state.unfinished:
        if ending.number == entry.turn == state.turns and ending.speech.clips:
            state = replace(state, unheard=ending.speech)
    if turn is None or turn.number != entry.turn:
        with_images = [q.number for q in state.queue if q.number == entry.turn and q.images != "none"]
        queue = tuple(queued for queued in state.queue if queued.number != entry.turn)
        return replace(state, queue=queue, image_turn=max([state.image_turn, *with_images]))
    last = EndedTurn(
        number=turn.number,
        run_id=turn.run_id,
        status=entry.status,
        had_effects=turn.had_effects,
        done=turn.done,
        unmet=turn.unmet,
        had_images=turn.images != "none",
        objected=bool(turn.stop and turn.stop.objected),
    )
    image_turn = (
        state.image_turn if turn.images == "none" or entry.refused else max(state.image_turn, turn.number)
    )
    return replace(state, turn=None, last=last, image_turn=image_turn)


def _take_result(state: State, entry: e.CallFinished | e.Afterword) -> State:
    if (shared := entry.shared_state) is not None:
        keys = tuple(dict.fromkeys((*state.shared_keys, *shared)))[-_SHARED_KEYS:]
        # A new answer would apply the change again.
        state = _change_turn(state, entry.turn, lambda turn: replace(turn, had_effects=True))
        state = replace(state, shared=shared, shared_keys=keys)
    return _take_files(state, entry.turn, entry.outcome.files)


def _take_files(state: State, number: int, files: tuple[FileRef, ...]) -> State:
    """Text in an image can steer a model, and so can a file's name or what a tool reads from it."""
    if not files:
        return state
    if any(file.has_pictures for file in files):
        state = _change_turn(state, number, lambda turn: replace(turn, images="new"))
    return replace(state, tainted=True, has_documents=state.has_documents or any(it.document for it in files))


def _change_turn(state: State, number: int, change: Callable[[Turn], Turn]) -> State:
    """The current one, or one in the queue."""
    if state.turn and state.turn.number == number:
        return replace(state, turn=change(state.turn))
    return replace(
        state, queue=tuple(change(turn) if turn.number == number else turn for turn in state.queue)
    )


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
    return replace(
        turn,
        attempt=None,
        retry=Retry(),
        calls=calls,
        has_spoken=turn.has_spoken or (reply.shown and bool(reply.text)),
        steps=turn.steps + 1,
        tool_calls=turn.tool_calls + len(calls),
        tokens=turn.tokens + reply.tokens,
    )
