"""Reading a thread's past: in pages, or as a snapshot for a client that must start afresh."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from itertools import groupby

from ag_ui import core as ag

from sureloop.protocol.text import dump_json
from sureloop.protocol.values import Thread
from sureloop_gateway.views.messages import interrupts_of, messages_of, pending_of, plain, size_when_read
from sureloop_platform import metrics
from sureloop_platform.http.allowance import MIB, Allowance
from sureloop_platform.ports import Ports
from sureloop_platform.thread import branches
from sureloop_platform.thread.entries import Entry
from sureloop_platform.thread.state import State
from sureloop_platform.thread.values import Edit

# A turn's number, and a message's place in that turn.
Place = tuple[int, int]

_TURNS_PER_READ, _BYTES_PER_READ = 25, 2 * MIB
_SNAPSHOT_MESSAGES = 1000
# Clients refuse an event above 10 MiB.
PAGE_BYTES = 6 * MIB
PAGE_WORK_BYTES = 4 * PAGE_BYTES


async def room_for_a_page(allowance: Allowance) -> None:
    """Before it is made, since a large answer takes only a small request."""
    await allowance.transfer(PAGE_BYTES)
    await allowance.work(PAGE_WORK_BYTES)


async def history_page(ports: Ports, thread: Thread, state: State, before: Place | None, limit: int) -> bytes:
    """A thread has one place in the cache, so that deleting it can clear that."""
    key = thread.history_key
    version = dump_json([state.head, state.latest_run_id, before, limit]).encode() + b"\n"
    if (cached := await ports.live.cached(key)) and cached.startswith(version):
        metrics.CACHE_LOOKUPS.labels("hit").inc()
        return cached.removeprefix(version)
    metrics.CACHE_LOOKUPS.labels("miss").inc()
    messages, older = await newest_messages(
        ports, thread, before or (state.turns + 1, 0), limit, keep=lambda entry: entry.seq <= state.head
    )
    page = {
        "messages": plain(messages),
        "status": state.status,
        "interrupts": plain(interrupts_of(state)),
        "pending": pending_of(state),
        "state": state.shared,
        "nextCursor": older and f"{older[0]}.{older[1]}",
    }
    body = dump_json(page).encode()
    await ports.live.cache(key, version + body)
    return body


async def snapshot(
    ports: Ports, thread: Thread, last_turn: int, keep: Callable[[Entry], bool]
) -> list[ag.Message]:
    messages, _ = await newest_messages(ports, thread, (last_turn + 1, 0), _SNAPSHOT_MESSAGES, keep)
    return messages


async def newest_messages(
    ports: Ports, thread: Thread, before: Place, limit: int, keep: Callable[[Entry], bool]
) -> tuple[list[ag.Message], Place | None]:
    """Oldest first, with the first one's place if there are older ones."""
    found: list[ag.Message] = []
    size = 0
    async with aclosing(_backwards(ports, thread, before, keep)) as older:
        async for place, message in older:
            size += size_when_read(message)
            if found and (len(found) == limit or size > PAGE_BYTES):
                return found[::-1], before
            found.append(message)
            before = place
    return found[::-1], None


async def _backwards(
    ports: Ports, thread: Thread, before: Place, keep: Callable[[Entry], bool]
) -> AsyncGenerator[tuple[Place, ag.Message], None]:
    last, edits = before[0], list[Edit]()
    while last > 0:
        first, read = await ports.log.newest_turns(thread, last, _TURNS_PER_READ, _BYTES_PER_READ)
        read = list(filter(keep, read))
        entries = [it for it in branches.current(read) if all(branches.survives(it, edit) for edit in edits)]
        # An edit is in a later turn than what it replaces, so reading backwards meets it first.
        edits = sorted([*edits, *branches.message_edits_in(read)], key=lambda edit: (edit.turn, edit.seq))[:1]
        last = min([first - 1, *(edit.turn for edit in edits)])
        placed = [
            ((number, index), message)
            for number, turn in groupby(entries, key=lambda entry: entry.turn)
            for index, message in enumerate(messages_of(list(turn)))
        ]
        for place, message in reversed(placed):
            if place < before:
                yield place, message
