"""What it means that a run's client has left, or that one has attached again."""

from sureloop.protocol.events import ClientMoved
from sureloop_agent_loop.core import endings
from sureloop_agent_loop.core.draft import Draft
from sureloop_platform.thread import entries as e


def take_move(draft: Draft, moved: ClientMoved) -> None:
    """A stock client's Stop only closes its stream, which looks just like a lost connection."""
    for turn in draft.state.unfinished:
        if turn.run_id != moved.run_id or (turn is draft.state.turn and turn.waiting):
            continue
        # While the client that began the run is there, others come and go unnoticed.
        if moved.only_watches and not turn.has_been_left:
            continue
        if turn.on_disconnect == "cancel" and moved.left:
            endings.cancel(draft, turn.run_id)
        elif turn.on_disconnect == "ask" and moved.left != turn.client_left:
            draft.add(e.PresenceChanged(left=moved.left), turn=turn.number, run_id=turn.run_id)
