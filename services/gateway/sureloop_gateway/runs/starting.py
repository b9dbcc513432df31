"""Starting a run, for a request or for a sentence that was spoken."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack
from dataclasses import dataclass

from ag_ui import core as ag

from sureloop.protocol.events import StartRun
from sureloop.protocol.record import replace
from sureloop.protocol.values import Caller, OnDisconnect, Thread
from sureloop.runtime import clock
from sureloop.telemetry.logs import about
from sureloop.telemetry.tracing import current_traceparent, traceparent_from
from sureloop_gateway.auth import User
from sureloop_gateway.gateway import Gateway, no_such_thread, promptly, size_of_turns, throttle
from sureloop_gateway.runs.agent_input import checked_input
from sureloop_gateway.runs.attachments import Attachments
from sureloop_gateway.runs.edits import replaced_by
from sureloop_gateway.runs.run_input import RunInput
from sureloop_gateway.runs.submission import run_shown_for, submit
from sureloop_gateway.runs.throwaway import as_throwaway
from sureloop_gateway.stream.event_ids import EventId, Part, Position
from sureloop_gateway.stream.feed import Feed
from sureloop_gateway.stream.presence import Presence
from sureloop_gateway.stream.run_stream import Planned, RunStream, Viewer
from sureloop_gateway.views.messages import trace_of
from sureloop_platform.http.problems import Problem, invalid
from sureloop_platform.thread.entries import RunAccepted, RunOpening, RunRefused
from sureloop_platform.thread.state import State
from sureloop_platform.thread.store import Known, StoredThread
from sureloop_platform.users.quotas import used_up


@dataclass(frozen=True)
class Started:
    thread: Thread
    opening: RunOpening
    events: AsyncIterator[Planned]
    presence: Presence | None = None


def require_agent(gateway: Gateway, user: User, name: str) -> None:
    if (agent := gateway.agents.get(name)) is None:
        raise Problem(
            404, "unknown_agent", f"There is no agent called {name}. See GET /v1/agents.", field="agent"
        )
    if lacking := Caller(scopes=user.scopes).lacks(agent.scopes):
        raise Problem(
            403, "missing_scope", f"This agent needs the scope {', '.join(lacking)}.", field="agent"
        )


async def admit(gateway: Gateway, user: User, agent: str) -> None:
    require_agent(gateway, user, agent)
    await throttle(gateway, f"runs:{user.id}", "start {} runs")


async def start_run(
    gateway: Gateway,
    user: User,
    agent: str,
    given: RunInput,
    traceparent: str | None,
    cleanup: ExitStack,
    *,
    on_disconnect: OnDisconnect | None = None,
) -> Started:
    """Returns once the run is in the log. Its events can be read until `cleanup` is closed.

    `on_disconnect` takes the place of the agent's. The request's own still comes first.
    """
    ports, settings, thread = gateway.ports, gateway.settings, Thread(user_id=user.id, id=given.thread_id)
    if given.options.ephemeral:
        thread, on_disconnect = thread.throwaway(given.run_id), "cancel"
        given = await as_throwaway(ports, user.id, given)
    feed = Feed(ports, thread, cleanup.enter_context(ports.live.follow(thread.key)))
    async with promptly():
        head = await ports.log.head(thread)
        known = Known(False, {})
        if head.state.head:
            known = await ports.log.known(thread, given.run_id, given.ids_to_look_up)
        opening = await ports.log.opening(thread, given.run_id) if known.run else None
        # No model is called while staff have the thread.
        if opening is None and not head.state.staff:
            await _require_quota(gateway, user)
    await ports.live.listening(thread.key)
    altered, new, traceparent = False, 0, current_traceparent() or traceparent_from(traceparent)
    if opening is None:
        with about(thread, given.run_id, traceparent):
            caller = gateway.caller(user, given.options)
            request, altered = await _request(
                gateway, thread, agent, caller, given, head, known, user.admission.erasures
            )
            on_disconnect = (
                given.options.on_disconnect or on_disconnect or gateway.agents[agent].on_disconnect
            )
            request = replace(request, traceparent=traceparent, on_disconnect=on_disconnect)
            feed.start_after(request.seen_head, caught_up=True)
            opening, new = await submit(ports, feed, request, settings.accept_seconds), len(request.messages)
    if isinstance(opening, RunRefused):
        return Started(thread, opening, _refusal(opening, traceparent))
    run = await run_shown_for(ports, thread, opening)
    viewer = _viewer(given, run, head.state, known, new, altered)
    if viewer.attaching:
        feed.start_after(run.seq, caught_up=False)
    events = RunStream(ports, thread, feed, run, viewer).events(settings.keep_alive_seconds)
    presence = Presence(
        ports, thread, run, only_watches=run.run_id != given.run_id, attaches=not viewer.began_run
    )
    return Started(thread, opening, events, presence)


async def _require_quota(gateway: Gateway, user: User) -> None:
    if whose := await used_up(gateway.ports.database, gateway.settings, user.id, user.account):
        owner = "You have" if whose == "user" else "Your organisation has"
        detail = f"{owner} used up today's allowance of tokens. It begins anew at midnight, UTC."
        seconds = math.ceil(86_400 - clock.now() % 86_400)
        raise Problem(429, "quota_exceeded", detail, headers={"Retry-After": str(seconds)})


async def _request(
    gateway: Gateway,
    thread: Thread,
    agent: str,
    caller: Caller,
    given: RunInput,
    head: StoredThread,
    known: Known,
    erasures: int,
) -> tuple[StartRun, bool]:
    """Also says whether we keep the messages in another form than the client's."""
    state, began = head.state, time.monotonic()
    # All that can be refused without storage is read first, so that a refusal leaves no file behind.
    decisions, results = given.decisions(state), given.frontend_results(state)
    context = given.app_data(state.shared_keys)
    caller = replace(caller, input=checked_input(gateway.agents[agent], given.forwarded_props))
    replaces = await replaced_by(given, gateway.ports.log, thread, known)
    if replaces and (turn := known.messages[replaces]) < state.turns:
        # The loop reads every later turn, for the effects that the edit must not hide.
        await size_of_turns(
            gateway.ports.log, thread, turn, state.turns, "This message is too far back to edit"
        )
    new = given.new_messages(known.messages) or (
        [(len(given.messages) - 1, given.messages[-1])] if replaces else []
    )
    attachments = Attachments(gateway, thread, state.epoch, erasures)
    messages = await attachments.messages(new, caller.locale)
    kept = [await attachments.result(result) for result in results]
    start = StartRun(
        thread=thread,
        run_id=given.run_id,
        agent=agent,
        caller=caller,
        accept_by=head.database_time + (time.monotonic() - began) + gateway.settings.accept_seconds,
        erasures=erasures,
        seen_head=state.head,
        messages=messages,
        repeats=None if messages else given.repeated_message(known.messages),
        replaces=replaces,
        decisions=decisions,
        results=tuple(kept),
        tools=given.frontend_tools,
        context=context,
    )
    _require_something_to_do(start, head)
    return start, attachments.altered


def _require_something_to_do(start: StartRun, head: StoredThread) -> None:
    if start.answers and not (start.messages or head.exists):
        raise no_such_thread()
    if not (start.messages or start.answers or start.repeats):
        raise invalid("messages", "End the messages with a new one from the user, or send `resume`.")


def _viewer(given: RunInput, run: RunAccepted, state: State, known: Known, new: int, altered: bool) -> Viewer:
    """`state` and `known` are from before the request was submitted, and `new` counts its new messages."""
    joins, has_history = known.run or run.run_id != given.run_id, given.carries_history(known.messages)
    # A client that asks again may hold none of the first answer, or half of it.
    redoes = run.purpose == "again" or run.edit is not None
    is_behind = given.answers_too_late(state, run.at) or given.lacks_messages(state, known.messages, new)
    attaching = joins or redoes or is_behind
    return Viewer(
        thread_id=given.thread_id,
        run_id=given.run_id,
        began_run=not joins,
        attaching=attaching,
        holds_history=not attaching and (run.turn == 1 or has_history),
        # The snapshot swaps inline data for links, or a stock client would send it again with every turn.
        drifted=altered or bool(given.resume and given.messages and given.messages[-1].role == "tool"),
        modern=given.protocol_version is not None,
        needs_finish=bool(given.resume and has_history and given.options.on_disconnect is None),
        shared_state=state.shared
        if state.shared_keys and (attaching or given.state != state.shared)
        else None,
    )


async def _refusal(refused: RunRefused, traceparent: str) -> AsyncIterator[Planned]:
    error = ag.RunErrorEvent(code=refused.code, message=refused.message, metadata=trace_of(traceparent))
    yield EventId(Position(refused.seq, Part.RUN)), error
