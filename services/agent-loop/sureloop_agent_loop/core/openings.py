"""Runs that a schedule or a trigger opens. They wait behind whatever the thread is doing."""

from sureloop.protocol.events import OpenRun
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.inputs import Opened
from sureloop_platform.agents.spec import Agent
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import MAX_TRIGGERED, State


def admit(draft: Draft, opened: Opened) -> None:
    """One that cannot be taken just now leaves nothing in the log, so that it can be sent again."""
    request, agent, state = opened.request, opened.agent, draft.state
    if opened.run_is_known or state.deleting or request.epoch not in (None, state.epoch):
        return
    if agent and not request.caller.lacks(agent.scopes) and not _must_stay_out(state, request, agent):
        _open(draft, request, agent)


def _must_stay_out(state: State, request: OpenRun, agent: Agent) -> bool:
    if request.series is None:
        return request.origin == "trigger" and len(state.queue) >= MAX_TRIGGERED
    # Behind a question that nobody answers, firings would pile up, and then all run at once.
    is_behind = any(turn.run_ids[0].startswith(request.series) for turn in state.unfinished)
    return is_behind or (request.chained and state.unattended > agent.limits.unattended_runs)


def _open(draft: Draft, request: OpenRun, agent: Agent) -> None:
    run = e.RunAccepted(
        purpose="ask",
        origin=request.origin,
        chained=request.chained,
        agent=request.agent,
        agent_version=agent.version,
        caller=request.caller,
        taints=request.payload is not None,
        traceparent=request.traceparent,
        earlier_effects=draft.state.effects_before_fork,
    )
    said = e.UserSaid(
        message_id=draft.new_id("msg"),
        text=request.text,
        origin=request.origin,
        payload=request.payload,
        # A trigger's words are the agent's own author's.
        held=bool(agent.checks.input) and request.origin == "schedule",
    )
    turn = draft.state.turns + 1
    for entry in (run, said):
        draft.add(entry, turn=turn, run_id=request.run_id)
