from sureloop.protocol.events import CancelRun, DeleteThread
from sureloop.protocol.values import Caller, FrontendTool
from sureloop_agent_loop.core.inputs import PartialReply
from sureloop_platform.thread.values import Usage
from sureloop_platform.thread.waits import waits
from tests.agent_loop.core.table import THREAD, Table


def labels(table):
    return [wait.label for wait in waits(table.state)]


def test_a_run_stays_open_for_a_runner_and_ends_for_the_user():
    t = Table()
    t.say(caller=Caller(scopes=("orders:write",)), tools=(FrontendTool(name="locate", parameters={}),))
    assert (labels(t), t.due_in) == ([], 6)
    t.reply("", "look", "refund", "locate")
    assert labels(t)[0] == "tool shop.look"
    assert ([owed.command.tool for owed in t.owed()], t.due_in, t.state.status) == (["look"], 3, "running")
    t.answer(t.state.turn.calls[0].id, "found")
    assert labels(t) == ["approval of refund", "frontend tool locate"]
    assert (t.owed(), t.state.status) == ([], "waiting")
    assert t.due_in == min(wait.expires_at for wait in waits(t.state)) - t.world.now
    t.take(DeleteThread(thread=THREAD, epoch=0))
    assert labels(t) == ["erasure"]


def test_an_attempt_that_is_cut_or_cancelled_counts_an_estimate_and_one_that_was_refused_does_not():
    t = Table(limits={"tokens": 1000})
    t.say()
    t.change(progress=PartialReply(input_tokens=400))
    assert t.fail("rate_limited")[0].usage is None
    t.wait(5)
    t.change(progress=PartialReply("Half", 400, 10))
    assert t.fail("cut")[0].usage == Usage(model="m", input_tokens=400, output_tokens=10)
    t.wait(5)
    assert t.take(CancelRun(thread=THREAD, run_id=t.state.turn.run_id))[0].tokens == 410

    t.say()
    t.change(progress=PartialReply("Half", 400, 600))
    t.fail("cut")
    assert t.ending == "budget_exceeded"
