"""The part of the fold that follows what prompts hold: the window, and the summary of what is before it."""

from sureloop.protocol.record import replace
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import State, Summarising
from sureloop_platform.thread.values import Edit, Window

_TURNS_BEFORE_EDIT = 25


def take_reply(state: State, reply: e.ModelReplied) -> State:
    if state.current.retry.without_history:
        # The provider refused the history, and a summary tells of the same things.
        state = replace(state, summarised=0, summarising=None)
    # A summary may have come while the reply was being written.
    return replace(state, window=_past(reply.window, state.summarised)) if reply.window else state


def take_summary(state: State, entry: e.SummaryStarted | e.SummaryWritten | e.SummaryFailed) -> State:
    match entry:
        case e.SummaryStarted():
            begun = Summarising(
                id=entry.summary_id,
                first_turn=entry.first_turn,
                last_turn=entry.turn,
                run_id=entry.run_id,
                agent=entry.agent,
                agent_version=entry.agent_version,
                expires_at=entry.expires_at,
            )
            return replace(state, summarising=begun)
        case e.SummaryWritten():
            window = _past(state.window, entry.turn)
            return replace(state, summarising=None, summarised=entry.turn, window=window)
        case e.SummaryFailed():
            latest = state.turn or state.last
            return replace(state, summarising=None, summary_failed_in=latest.number if latest else 0)


def take_edit(state: State, edit: Edit) -> State:
    """The window goes back to the turns before the edit, which may have left it long ago."""
    if state.summarising and state.summarising.last_turn >= edit.turn:
        state = replace(state, summarising=None)
    window = state.window
    if edit.summarised is not None:
        state = replace(state, summarised=edit.summarised, summarising=None)
        window = replace(window, dropped_from=edit.summarised + 1)
    first = min(window.first_turn, max(1, edit.turn - _TURNS_BEFORE_EDIT))
    if first < window.first_turn and window.dropped_from is not None:
        first = max(first, window.dropped_from)
        dropped_from = window.dropped_from if window.dropped_from < first else None
        window = Window(first_turn=first, dropped_from=dropped_from, caps=window.caps)
    return replace(state, window=window)


def _past(window: Window, summarised: int) -> Window:
    """Turns that a summary covers leave, and do not come back."""
    if window.oldest_turn > summarised:
        return window
    first = max(window.first_turn, summarised + 1)
    return replace(window, first_turn=first, dropped_from=summarised + 1 if summarised + 1 < first else None)
