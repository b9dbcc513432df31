"""The conversation as it now stands. What was edited away or answered again stays only in the log."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from sureloop.protocol.record import replace
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.summaries import gist
from sureloop_platform.thread.team_entries import ChildReported
from sureloop_platform.thread.values import Edit, Effected, ToolCall

# Twice the calls that a turn may make by default.
_MOST_EFFECTS = 400
_SPOKEN = e.UserSaid | e.ModelReplied | e.NoticeGiven | e.AnswerWithheld | e.StageBegan
_OF_SUMMARY = e.SummaryStarted | e.SummaryWritten | e.SummaryFailed
_KEPT_BY_NEW_ANSWER = e.UserSaid | e.SpeechHeard | e.TextChecked | e.Note | e.CallSettled | e.FeedbackGiven


def current(entries: Iterable[e.Entry]) -> list[e.Entry]:
    """Takes whole turns, in their order. It knows nothing of edits in turns after these."""
    kept: list[e.Entry] = []
    for _, group in groupby(entries, key=lambda entry: entry.turn):
        turn = list(group)
        for edit in message_edits_in(turn):
            kept = [entry for entry in kept if survives(entry, edit)]
        kept += _latest_answer(as_released(list(_as_the_model_met_them(turn))))
    return kept


def as_released(entries: Sequence[e.Entry]) -> list[e.Entry]:
    """With each reply that has passed its checks shown, as they left it. They have not seen its reasoning."""
    released = e.released_in(entries)
    return [
        replace(entry, shown=True, text=released[entry.seq], reasoning="")
        if entry.seq in released and isinstance(entry, e.ModelReplied)
        else entry
        for entry in entries
    ]


def message_edits_in(entries: Iterable[e.Entry]) -> list[Edit]:
    return [entry.edit for entry in entries if isinstance(entry, e.RunAccepted) and entry.edit]


def survives(entry: e.Entry, edit: Edit) -> bool:
    """The results of earlier calls stay, and so does the late truth about any call."""
    if entry.turn == edit.turn:
        return entry.seq < edit.seq or not isinstance(entry, _SPOKEN)
    return entry.turn < edit.turn or isinstance(entry, e.Note)


def effects_in(entries: Sequence[e.Entry]) -> tuple[Effected, ...]:
    """The calls that took effect or may have, with those that these turns had taken over from others."""
    edits = e.edits_in(entries)
    calls: dict[str, ToolCall] = {}
    keys: dict[str, str | None] = {}
    found: dict[str, Effected] = {}

    def note(call_id: str, *, certain: bool) -> None:
        call, key = calls[call_id], keys.get(call_id)
        said = gist(edits.get(call_id) or call.arguments)
        found[call_id] = Effected(call_id=call_id, tool=call.name, gist=said, certain=certain, key=key)

    for entry in entries:
        match entry:
            case e.RunAccepted():
                found = {effect.call_id: effect for effect in entry.earlier_effects} | found
            case e.Forked():
                found = {effect.call_id: effect for effect in entry.effects} | found
            case ChildReported():
                found |= {effect.call_id: effect for effect in entry.effects}
            case e.ModelReplied():
                calls |= {call.id: call for call in entry.calls}
            case e.CallSent() if entry.effect != "read" and not entry.check_only:
                note(entry.call_id, certain=False)
            case e.FrontendAsked():
                note(entry.call_id, certain=False)
            case e.ApprovalAsked():
                found.pop(entry.call_id, None)
            case e.CallFinished(pending=str()):
                if entry.pending != entry.call_id:
                    found.pop(entry.call_id, None)
            case e.CallFinished() | e.ResultCameLate() | e.CallSettled() if (
                entry.call_id in found and entry.call_id in calls
            ):
                keys.setdefault(entry.call_id, getattr(entry, "effect_key", None))
                note(entry.call_id, certain=entry.outcome.error is None)
                if entry.outcome.error not in (None, "outcome_unknown"):
                    del found[entry.call_id]
            case _:
                pass
    return tuple(found.values())[-_MOST_EFFECTS:]


def _untold_in(entries: Sequence[e.Entry]) -> tuple[Effected, ...]:
    """The pending calls that took effect or yet may, and whose outcomes these turns were not told."""
    edits = e.edits_in(entries)
    calls = {call.id: call for it in entries if isinstance(it, e.ModelReplied) for call in it.calls}
    errors = {it.call_id: it.outcome.error for it in entries if isinstance(it, e.CallSettled)}
    told = {it.call_id for it in entries if isinstance(it, e.OutcomeTold)}
    return tuple(
        Effected(
            call_id=it.call_id,
            tool=calls[it.call_id].name,
            gist=gist(edits.get(it.call_id) or calls[it.call_id].arguments),
            certain=error is None,
            key=it.key,
        )
        for it in entries
        if isinstance(it, e.CallDeferred) and it.effect != "read" and it.call_id not in told
        if (error := errors.get(it.call_id, "outcome_unknown")) in (None, "outcome_unknown")
    )


def _untold_of_children(entries: Sequence[e.Entry]) -> Iterator[Effected]:
    """The same for pending sub-agents: what each has reported, and the calls that were pending in it."""
    calls = {call.id: call for it in entries if isinstance(it, e.ModelReplied) for call in it.calls}
    untold = {it.call_id for it in entries if isinstance(it, e.CallDeferred)}
    untold -= {it.call_id for it in entries if isinstance(it, e.OutcomeTold)}
    for report in (it for it in entries if isinstance(it, ChildReported) and it.call_id in untold):
        call = calls[report.call_id]
        yield from report.effects
        for key in report.pending_keys:
            said = gist(call.arguments)
            yield Effected(call_id=f"{call.id}/{key}", tool=call.name, gist=said, certain=False, key=key)


def taken_by_fork(entries: Sequence[e.Entry], through: int) -> list[e.Entry]:
    """Without a summary that a later turn began. It may follow that turn's edit, or cover the copy's last."""
    own = [entry for entry in entries if entry.turn <= through]
    runs = {entry.run_id for entry in own if isinstance(entry, e.RunAccepted)}
    return [entry for entry in own if entry.run_id in runs or not isinstance(entry, _OF_SUMMARY)]


def left_by_fork(entries: Sequence[e.Entry], through: int) -> tuple[Effected, ...]:
    """What a copy of the turns up to `through` would not know of, and so might do again."""
    later = [entry for entry in entries if entry.turn > through]
    copied = [entry for entry in entries if entry.turn <= through]
    return (*_untold_in(copied), *_untold_of_children(copied), *effects_in(later))


def _as_the_model_met_them(turn: list[e.Entry]) -> Iterator[e.Entry]:
    """A message that came during a model call follows that call's reply, which knew nothing of it."""
    during: list[e.Entry] | None = None
    for entry in turn:
        if during is not None and isinstance(entry, e.UserSaid):
            during.append(entry)
            continue
        yield entry
        if isinstance(entry, e.AttemptStarted):
            during = []
        elif isinstance(entry, e.ModelReplied | e.AttemptFailed):
            yield from during or ()
            during = None
    yield from during or ()


def _latest_answer(turn: list[e.Entry]) -> list[e.Entry]:
    kept: list[e.Entry] = []
    for entry in turn:
        if isinstance(entry, e.RunAccepted) and entry.purpose == "again":
            results = [other.seq for other in kept if isinstance(other, e.CallFinished)]
            through = results[-1] if results and entry.keeps_calls else 0
            stay = [it for it in kept if it.seq <= through or isinstance(it, _KEPT_BY_NEW_ANSWER)]
            # It takes the place of the earlier runs, so that the prompt has its time and its data.
            kept = [entry, *(other for other in stay if not isinstance(other, e.RunAccepted))]
        else:
            kept.append(entry)
    return kept
