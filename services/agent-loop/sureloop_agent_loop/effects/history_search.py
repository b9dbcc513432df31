"""`search_history`: the threads' index picks a few threads, and their turns are then ranked by BM25."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from sureloop.database.engine import Database
from sureloop.protocol.values import Thread
from sureloop_agent_loop.core.builtins.ranking import best_matches, rarity, terms_of
from sureloop_agent_loop.core.prompt.conversation import pieces_of
from sureloop_platform.thread import branches, search
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.formats import Unreadable
from sureloop_platform.thread.state import State
from sureloop_platform.thread.store import ThreadLog

_THREADS_PER_TERM, _THREADS, _FOUND = 500, 8, 5
_TURNS_PER_THREAD, _BYTES_PER_THREAD = 5000, 2 * 1024 * 1024


@dataclass(frozen=True)
class Found:
    thread_id: str
    turn: int
    at: float
    user: str
    assistant: str
    tainted: bool


async def find(database: Database, log: ThreadLog, user_id: str, query: str) -> list[Found]:
    """The best first, each cut to the part that matches."""
    terms = terms_of(query)
    await search.update_index(database, user_id)
    matches = [await search.threads_with(database, user_id, term, _THREADS_PER_TERM) for term in terms]
    total, scores = len({id_ for ids in matches for id_ in ids}), dict[str, float]()
    for ids in filter(None, matches):
        scores |= {id_: scores.get(id_, 0) + rarity(len(ids), total) for id_ in ids}
    turns: list[Found] = []
    for id_ in sorted(scores, key=lambda id_: -scores[id_])[:_THREADS]:
        thread = Thread(user_id=user_id, id=id_)
        try:
            state = (await log.head(thread)).state
            _, entries = await log.newest_turns(thread, state.turns, _TURNS_PER_THREAD, _BYTES_PER_THREAD)
        except Unreadable:
            continue
        turns += _turns(id_, state, entries) if state.exists else ()
    return await asyncio.to_thread(_best, turns, terms)


def _turns(thread_id: str, state: State, entries: Sequence[e.Entry]) -> list[Found]:
    """Those that have ended, as their own thread's prompts hold them. So no unchecked text is among them."""
    unfinished = {turn.number for turn in state.unfinished}
    ended = [
        it
        for it in branches.current(it for it in entries if it.seq <= state.head)
        if it.turn not in unfinished
    ]
    times, found = {entry.turn: entry.at for entry in ended}, []
    for number, group in groupby(pieces_of(ended), key=lambda piece: piece.turn):
        said = [piece for piece in group if not piece.preface]
        user, assistant = (
            "\n".join(it.words.text for it in said if it.role == role).strip()
            for role in ("user", "assistant")
        )
        found.append(Found(thread_id, number, times[number], user, assistant, state.tainted))
    return found


def _best(turns: Sequence[Found], terms: Sequence[str]) -> list[Found]:
    turns = sorted(turns, key=lambda turn: -turn.at)
    return [
        replace(turn := turns[it.index], user=it.excerpt(turn.user), assistant=it.excerpt(turn.assistant))
        for it in best_matches([f"{turn.user} {turn.assistant}" for turn in turns], terms, _FOUND)
    ]
