"""Old turns are summarised shortly before they would leave the prompt. No turn waits for that."""

from collections.abc import Sequence

from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.inputs import Summarised
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import State

# For the model calls. The claim lasts a little longer, and then lapses.
SECONDS = 120
_TO_REPORT_SECONDS = 10


def begin_if_due(draft: Draft, leaving_turn: int) -> None:
    state, turn = draft.state, draft.turn
    is_due = draft.agent.summary and state.window.oldest_turn <= leaving_turn < turn.number
    if is_due and not state.summarising and state.summary_failed_in < turn.number:
        started = e.SummaryStarted(
            summary_id=draft.new_id("summary"),
            first_turn=state.window.oldest_turn,
            agent=turn.agent,
            agent_version=turn.agent_version,
            expires_at=draft.world.now + SECONDS + _TO_REPORT_SECONDS,
        )
        draft.add(started, turn=leaving_turn)


def take(draft: Draft, report: Summarised) -> None:
    begun = draft.state.summarising
    if begun is None or begun.id != report.summary_id:
        return
    if report.fault:
        failed = e.SummaryFailed(
            summary_id=begun.id, fault=report.fault, usage=report.usage, tokens=report.tokens
        )
        # A page of the timeline holds only some turns, and people look at the newest.
        draft.add(failed, turn=draft.state.turns, run_id=begun.run_id)
        return
    written = e.SummaryWritten(
        summary_id=begun.id,
        text=report.text,
        follows=draft.state.summarised,
        skills=report.skills,
        documents=report.documents,
        usage=report.usage,
        tokens=report.tokens,
    )
    draft.add(written, turn=report.last_turn, run_id=begun.run_id)


def in_turn(entries: Sequence[e.Entry], turn: int) -> e.SummaryWritten | None:
    """The newest, since an edit may have voided an earlier one."""
    return next(
        (it for it in reversed(entries) if isinstance(it, e.SummaryWritten) and it.turn == turn), None
    )


def left_by_edit(state: State, edited_turn: int, later_turns: Sequence[e.Entry]) -> int | None:
    """For `Edit.summarised`."""
    turn = state.summarised
    while turn >= edited_turn and (summary := in_turn(later_turns, turn)):
        turn = summary.follows
    return None if turn == state.summarised else turn
