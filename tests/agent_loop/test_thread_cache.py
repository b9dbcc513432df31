"""What a worker keeps of a thread between its turns, and for how long."""

import pytest

from sureloop.protocol.events import Decision, DeleteThread
from sureloop.protocol.record import replace
from sureloop.protocol.values import FrontendTool, Thread
from sureloop_agent_loop import thread_cache
from sureloop_agent_loop.thread_cache import ThreadCache
from sureloop_platform.thread.state import EMPTY
from tests.agent_loop.core.table import THREAD, Table
from tests.harness.ports import until


class Cached(Table):
    """Its own log, too."""

    def __init__(self, cache=None, thread=THREAD):
        super().__init__()
        self.cache, self.thread, self.reads = cache or ThreadCache(self), thread, 0

    def keep(self, draft):
        self.cache.appended(self.thread, (draft.states or [EMPTY])[0], draft.entries, draft.state)

    async def turns(self, thread, first, last, whole_run):
        self.reads += 1
        return [entry for entry in self.log if first <= entry.turn <= last]

    async def chat(self, *texts, **fields):
        for text in texts:
            self.cache.forget_if_stale(self.thread, self.state)
            self.say(text, **fields)
            window = await self.cache.window(self.thread, self.state)
            self.reply("Yes.")
        return window


async def test_from_its_second_turn_on_a_thread_is_not_read_again():
    t = Cached()
    window = await t.chat("one", "two", "three", "four")
    assert t.reads == 1
    assert [entry for turn in window for entry in turn.entries] == t.log[: window[-1].entries[-1].seq]
    assert t.cache.state_of(THREAD) is None


async def test_a_log_that_reached_the_same_head_in_another_way_is_read_again():
    t = Cached()
    await t.chat("one", "two")
    t.state = replace(t.state, tainted=True)
    await t.chat("three")
    assert t.reads == 2


async def test_only_the_current_run_keeps_its_clients_tools_and_context():
    tool = FrontendTool(name="show", description="Show it.", parameters={"type": "object"})
    *_, ended, current = await Cached().chat("one", "two", "three", tools=(tool,), context='{"page":2}')
    assert [(it.runs[0].tools, it.runs[0].context) for it in (ended, current)] == [
        ((), None),
        ((tool,), '{"page":2}'),
    ]


async def test_a_thread_that_waits_for_approval_keeps_its_window_but_not_its_clients_tools():
    t, tools = Cached(), (FrontendTool(name="show", description="Show it.", parameters={}),)
    await t.chat("one", "two")
    t.say("Pay.", tools=tools)
    [call] = t.reply("", "pay")[0].calls
    assert not any(run.tools for turn in t.cache._resting[THREAD.key].turns.values() for run in turn.runs)
    t.request(decisions=(Decision(call_id=call.id, approved=False),), tools=tools)
    assert ((await t.cache.window(THREAD, t.state))[-1].runs[-1].tools, t.reads) == (tools, 1)


@pytest.mark.parametrize(("characters", "kept"), [(5000, range(5, 20)), (60_000, [0])])
async def test_threads_at_rest_share_a_budget_and_the_latest_stay(monkeypatch, characters, kept):
    monkeypatch.setattr(thread_cache, "_RESTING_BYTES", 1_600_000)
    cache = ThreadCache(None)
    for number in range(30):
        cache._log = t = Cached(cache, Thread(user_id="ada", id=str(number)))
        await t.chat("x" * characters, "y" * characters)
    held = list(cache._resting)
    assert len(held) in kept
    assert held == [Thread(user_id="ada", id=str(number)).key for number in range(30 - len(held), 30)]


async def test_its_words_leave_memory_with_a_deletion_or_by_themselves(monkeypatch):
    deleted = Cached()
    await deleted.chat("one", "two")
    assert deleted.cache._resting
    deleted.take(DeleteThread(thread=THREAD, epoch=0))
    assert (deleted.cache._resting, deleted.cache._running, deleted.cache._resting_bytes) == ({}, {}, 0)

    monkeypatch.setattr(thread_cache, "_SECONDS", 0.01)
    left = Cached()
    await left.chat("one", "two")
    assert left.cache._resting
    await until(lambda: not left.cache._resting)
