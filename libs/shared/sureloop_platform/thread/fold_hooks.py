"""The part of the fold that follows an agent's `context` tools, and texts through its `checks`."""

from sureloop.protocol.record import replace
from sureloop.protocol.text import dump_json
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import state as s

_MOST_CARRIED_OVER = 20


def apply(state: s.State, entry: e.HookSent | e.ContextRead | e.TextChecked) -> s.State:
    match entry:
        case e.HookSent():
            return replace(state, turn=_sent(state.current, entry))
        case e.ContextRead():
            left = tuple(call for call in state.current.context_calls or () if call.id != entry.call_id)
            turn = replace(state.current, context_calls=left)
            return replace(state, turn=turn, tainted=state.tainted or entry.taints)
        case e.TextChecked():
            return _checked(state, entry)


def hold(turn: s.Turn, entry: e.UserSaid | e.ModelReplied) -> s.Turn:
    if not entry.held:
        return turn
    held = entry.held if isinstance(entry, e.ModelReplied) else "input"
    text = s.Unchecked(
        held=held, message_id=entry.message_id, turn=entry.turn, seq=entry.seq, text=entry.text
    )
    return replace(turn, unchecked=(*turn.unchecked, text))


def add_transcript(turn: s.Turn, heard: e.SpeechHeard) -> s.Turn:
    unchecked = tuple(
        replace(it, text=f"{it.text}\n{heard.text}".strip()) if it.seq == heard.said_seq else it
        for it in turn.unchecked
    )
    return replace(turn, unchecked=unchecked)


def keep_unchecked(state: s.State, ended: e.TurnEnded) -> s.State:
    """Or a message that the next one interrupted would never reach a model."""
    left = [it for turn in state.unfinished if turn.number == ended.turn for it in turn.unchecked]
    if not left:
        return state
    kept = (replace(it, set_aside=ended.refused) for it in left if it.held == "input")
    return replace(state, unchecked=(*state.unchecked, *kept)[-_MOST_CARRIED_OVER:])


def take_over(state: s.State, began: e.TurnBegan) -> s.State:
    """Once another turn has begun, one that was refused can no longer be asked for again."""
    if not state.unchecked:
        return state
    left = tuple(it for it in state.unchecked if not it.set_aside)
    taken = tuple(it for it in left if began.checks_earlier and it.turn <= began.turn)
    turn = replace(state.current, unchecked=(*taken, *state.current.unchecked))
    return replace(state, turn=turn, unchecked=tuple(it for it in left if it not in taken))


def still_to_check(unchecked: tuple[s.Unchecked, ...], run: e.RunAccepted) -> tuple[s.Unchecked, ...]:
    if run.purpose == "again":
        return tuple(replace(it, set_aside=False) for it in unchecked)
    return tuple(it for it in unchecked if not (it.set_aside or (run.edit and it.seq >= run.edit.seq)))


def _sent(turn: s.Turn, entry: e.HookSent) -> s.Turn:
    sent = s.Sent(
        toolset=entry.toolset,
        effect="read",
        untrusted=entry.untrusted,
        tainted=False,
        sent_at=entry.at,
        deadline=entry.deadline,
    )
    arguments = dump_json({"text": turn.unchecked[0].text} if entry.purpose == "check" else {})
    call = s.OpenCall(
        id=entry.call_id, name=entry.tool, arguments=arguments, reply_seq=0, position=0, phase=sent
    )
    if entry.purpose == "check":
        return replace(turn, check=call)
    return replace(turn, context_calls=(*(turn.context_calls or ()), call))


def _checked(state: s.State, entry: e.TextChecked) -> s.State:
    def after(texts: tuple[s.Unchecked, ...]) -> tuple[s.Unchecked, ...]:
        if entry.verdict == "refused" and state.turn and state.turn.number != entry.turn:
            return tuple(it for it in texts if it.seq != entry.about_seq)
        if entry.verdict in ("refused", "broke"):
            return texts
        return tuple(
            replace(it, text=entry.text, passed=it.passed + 1) if it.seq == entry.about_seq else it
            for it in texts
            if not (entry.released and it.seq == entry.about_seq)
        )

    tail = state.tail
    if entry.released and entry.held == "remark":
        tail = replace(tail, characters=len(entry.text)) if tail and tail.id == entry.about else tail
    elif entry.released and entry.held != "input":
        tail = s.Tail(id=entry.about, characters=len(entry.text))
    # A fork may hold a message's verdict without the later turn that asked for it.
    turn = state.turn and replace(state.turn, check=None, unchecked=after(state.turn.unchecked))
    return replace(state, turn=turn, tail=tail, unchecked=after(state.unchecked))
