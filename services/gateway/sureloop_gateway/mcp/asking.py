"""A call of `ask`: starting its run or finding it, and waiting for the answer."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from sureloop.protocol.values import Thread
from sureloop.runtime.errors import wait_out
from sureloop_gateway.auth import User
from sureloop_gateway.gateway import Gateway, no_such_thread, promptly
from sureloop_gateway.mcp import tool
from sureloop_gateway.mcp.protocol import Json
from sureloop_gateway.mcp.retries import RECENT_TURNS, Call, awaits_approval, place
from sureloop_gateway.runs.content import bounded
from sureloop_gateway.runs.run_input import ClientMessage, RunInput
from sureloop_gateway.runs.starting import start_run
from sureloop_gateway.stream.feed import Feed
from sureloop_gateway.stream.presence import Presence
from sureloop_gateway.views.history import PAGE_BYTES, PAGE_WORK_BYTES, room_for_a_page
from sureloop_platform.http.allowance import Allowance
from sureloop_platform.http.problems import Problem, invalid
from sureloop_platform.ports import Ports
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import State

_LISTEN_SECONDS = 15


@dataclass(frozen=True)
class Asking:
    thread: Thread
    # The answer is what its turn does after this entry.
    opening: e.Entry
    note: str | None = None
    presence: Presence | None = None


async def begin(
    gateway: Gateway, user: User, call: Call, traceparent: str | None, allowance: Allowance
) -> Asking:
    log = gateway.ports.log
    if not bounded(call.message, "message").strip():
        if call.thread_id is None:
            raise invalid(
                "message", "The message is empty. Give one, or the thread_id whose outcome you want."
            )
        return await _latest(gateway.ports, Thread(user_id=user.id, id=call.thread_id), None)
    await allowance.work(PAGE_WORK_BYTES)
    async with promptly():
        thread, run_id, is_retry = await place(log, call)
        is_blocked = not is_retry and awaits_approval((await log.head(thread)).state)
    # Starting may take seconds, and needs none of that.
    allowance.keep(0)
    if is_blocked:
        # The caller is likely a model, whose "any news?" must not overrule the person who is deciding.
        return await _latest(gateway.ports, thread, tool.NOT_SENT)
    message = ClientMessage(id=call.message_id(run_id), role="user", content=call.message)
    given = RunInput(thread_id=thread.id, run_id=run_id, messages=[message])
    with ExitStack() as cleanup:
        started = await start_run(gateway, user, call.agent, given, traceparent, cleanup)
    if isinstance(opening := started.opening, e.RunRefused):
        raise Problem(409, opening.code, opening.message)
    return Asking(thread, opening, tool.REPEATED if is_retry else None, started.presence)


async def finish(ports: Ports, asking: Asking, allowance: Allowance) -> Json:
    thread, opening = asking.thread, asking.opening
    state = await _at_rest(ports, thread, opening)
    await room_for_a_page(allowance)
    _, entries = await wait_out(
        partial(ports.log.newest_turns, thread, opening.turn, RECENT_TURNS, PAGE_BYTES)
    )
    if not (entries := [it for it in entries if it.seq <= state.head]):
        raise no_such_thread()
    result = tool.answer(thread.id, opening, state, entries, asking.note)
    allowance.keep(PAGE_BYTES)
    return result


async def _latest(ports: Ports, thread: Thread, note: str | None) -> Asking:
    async with promptly():
        state = (await ports.log.head(thread)).state
        if not (state.exists and (opening := await ports.log.opening(thread, state.latest_run_id or ""))):
            raise no_such_thread()
    return Asking(thread, opening, note)


async def _at_rest(ports: Ports, thread: Thread, opening: e.Entry) -> State:
    """Once the turn has ended, or it or one ahead of it waits for a person."""
    with ports.live.follow(thread.key) as queue:
        await ports.live.listening(thread.key)
        feed = Feed(ports, thread, queue)
        while True:
            state = (await wait_out(partial(ports.log.head, thread))).state
            if not state.exists or state.epoch > opening.seq:
                raise no_such_thread()
            if state.status != "running" or all(turn.number != opening.turn for turn in state.unfinished):
                return state
            feed.start_after(state.head, caught_up=True)
            while not isinstance(
                await feed.next(_LISTEN_SECONDS), e.RunEnded | e.TurnEnded | e.ThreadDeleted
            ):
                pass
