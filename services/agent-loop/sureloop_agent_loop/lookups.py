"""Reading from the log what an arrival refers to, since the core reads nothing."""

from collections.abc import Mapping

from sureloop.protocol.events import OpenRun, StartRun, WriteAsStaff
from sureloop.protocol.values import Thread
from sureloop.telemetry.tracing import run_traceparent
from sureloop_agent_loop.core import child_logs
from sureloop_agent_loop.core import inputs as i
from sureloop_agent_loop.core.admission import first_turn_to_redo, mentioned_ids
from sureloop_platform.agents.spec import Agent
from sureloop_platform.thread.state import State
from sureloop_platform.thread.store import ThreadLog


async def looked_up(
    log: ThreadLog, agents: Mapping[str, Agent], thread: Thread, state: State, arrival: i.Arrival
) -> i.Input:
    match arrival:
        case StartRun():
            return await _request(log, agents.get(arrival.agent), state, arrival)
        case OpenRun():
            is_known = state.head > 0 and (await log.known(thread, arrival.run_id, ())).run
            is_known = is_known or (
                arrival.origin == "trigger" and bool(await log.triggered_in(arrival.run_id))
            )
            return i.Opened(arrival, agents.get(arrival.agent), is_known)
        case WriteAsStaff():
            return i.StaffWrote(arrival, (await log.known(thread, arrival.run_id, ())).run)
        case i.ParentMoved():
            # The child's state was read first. If a newer reading has changed it since, our append fails.
            above = (await log.head(arrival.thread)).state
            traceparent = run_traceparent(above.turn.traceparent, above.turn.run_id) if above.turn else None
            return i.ParentSeen(arrival.thread, arrival.call_id, above, traceparent)
        case i.ChildMoved():
            return await _child(log, thread, state, arrival.call_id)
        case _:
            return arrival


async def _request(log: ThreadLog, agent: Agent | None, state: State, request: StartRun) -> i.Requested:
    thread = request.thread
    agent = agent.for_throwaway_runs if agent and thread.is_throwaway else agent
    if state.head == 0:
        return i.Requested(request, agent)
    known = await log.known(thread, request.run_id, mentioned_ids(request))
    first = first_turn_to_redo(request, known.messages, state)
    later = await log.turns(thread, first, state.turns) if first else ()
    return i.Requested(request, agent, known.run, known.messages, later)


async def _child(log: ThreadLog, parent: Thread, state: State, call_id: str) -> i.ChildSeen:
    thread, child = parent.child(state.epoch, call_id), state.child(call_id)
    below = (await log.head(thread)).state if child else State()
    if not (child and child_logs.has_news(child, below)):
        return i.ChildSeen(call_id, below)
    entries = await log.turns(thread, 1, below.turns)
    return i.ChildSeen(call_id, below, [entry for entry in entries if entry.seq <= below.head])
