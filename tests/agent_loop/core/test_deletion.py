from sureloop.protocol.events import DeleteThread
from sureloop_agent_loop.core.inputs import FolderErased, LogErased
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import State
from tests.agent_loop.core.table import THREAD, Table

DELETE = DeleteThread(thread=THREAD, epoch=0)


def test_a_deletion_waits_for_its_runners_and_is_due_until_every_step_is_done():
    t = Table()
    t.say()
    t.reply("", "save")
    t.take(DELETE)
    assert (t.state.exists, t.take(LogErased(0))) == (False, [])
    assert t.say()[0].code == "busy"
    t.answer(t.state.turn.calls[0].id, "saved")
    assert (t.ending, t.due_in) == ("cancelled", 5)
    t.take(LogErased(0))
    assert (t.state.unerased, t.due_in) == ((0,), 5)
    t.take(FolderErased(0))
    assert (t.state, t.due_in) == (State(head=t.state.head, epoch=t.of(e.ThreadDeleted)[0].seq), None)


def test_no_event_from_before_a_deletion_does_anything_after_it():
    t = Table()
    t.say(run_id="first")
    t.reply("Hello.")
    t.take(DELETE)
    t.take(LogErased(0))
    assert t.say(run_id="first", seen_head=0) == []
    assert isinstance(t.say(seen_head=0)[0], e.RunRefused)
    t.say("a new conversation")
    assert t.take(DELETE) == t.take(LogErased(0)) == []
    assert t.state.status == "running"
