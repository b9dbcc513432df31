"""A worker that remembers a thread must make the same prompt of it as one that reads its log."""

from dataclasses import replace

from sureloop_agent_loop.core.prompt.turns import by_turn, conversation_of
from sureloop_agent_loop.thread_cache import ThreadCache
from sureloop_platform.thread.entries import ThreadDeleted
from sureloop_platform.thread.formats import read_entry

_LOG = "SELECT body, app_data FROM entries WHERE thread = ? ORDER BY turn, seq"


def checked_window(reader, agents, broken):
    """Stands in for `ThreadCache.window`."""
    real = ThreadCache.window

    async def window(cache, thread, state):
        turns, turn = await real(cache, thread, state), state.current
        log = [read_entry(*row) for row in reader.execute(_LOG, [thread.key])]
        if not log or any(isinstance(it, ThreadDeleted) and it.seq > state.head for it in log):
            return turns
        held = [
            it for it in log if it.seq <= state.head and state.window.first_turn <= it.turn <= turn.number
        ]
        agent, model = agents[turn.agent], turn.attempt.model
        if _made_of(turns, agent, model) != _made_of(by_turn(held), agent, model):
            broken.append(f"A worker misremembered the window of {thread.id} at entry {state.head}")
        return turns

    return window


def _made_of(turns, agent, model):
    pieces = [replace(it, asked=it.asked and it.asked.seq) for it in conversation_of(turns, agent, model)]
    return pieces, turns[-1].runs[-1], [turn.earlier_effects for turn in turns]
