"""`search_history`: the threads' index picks a few threads, and their turns are then ranked by BM25."""

import asyncio
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from sureloop.database.engine import Database
from sureloop.protocol.values import Thread
from sureloop_agent_loop.core.builtins.search_tools import stem
from sureloop_agent_loop.core.prompt.conversation import pieces_of
from sureloop_platform.thread import branches, search
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.formats import Unreadable
from sureloop_platform.thread.state import State
from sureloop_platform.thread.store import ThreadLog

_TERMS, _THREADS_PER_TERM, _THREADS, _FOUND = 24, 500, 8, 5
_TURNS_PER_THREAD, _BYTES_PER_THREAD = 5000, 2 * 1024 * 1024
_EXCERPT = 600
# A shorter term matches only itself, and not the words that begin with it.
_SHORTEST_STEM = 3
# BM25's usual constants.
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
# A turn that scores under this share of the best has only common words in common with the query.
_RELEVANT = 0.4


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
    terms = list(dict.fromkeys(map(stem, search.terms_in(query, for_query=True))))[:_TERMS]
    await search.update_index(database, user_id)
    matches = [await search.threads_with(database, user_id, term, _THREADS_PER_TERM) for term in terms]
    total, scores = len({id_ for ids in matches for id_ in ids}), dict[str, float]()
    for ids in filter(None, matches):
        scores |= {id_: scores.get(id_, 0) + _rarity(len(ids), total) for id_ in ids}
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
    words = [Counter(search.terms_in(f"{turn.user} {turn.assistant}")) for turn in turns]
    counts = [{term: n for term in terms if (n := _count(term, own))} for own in words]
    turns_with = Counter(term for own in counts for term in own)
    rarity = {term: _rarity(n, len(turns)) for term, n in turns_with.items()}
    average = sum(own.total() for own in words) / max(1, len(turns)) or 1

    def score(index: int) -> float:
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * words[index].total() / average)
        return sum(rarity[term] * n / (n + damping) for term, n in counts[index].items())

    best = sorted(
        (index for index, own in enumerate(counts) if own), key=lambda it: (-score(it), -turns[it].at)
    )
    return [
        replace(
            turns[it], user=_excerpt(turns[it].user, rarity), assistant=_excerpt(turns[it].assistant, rarity)
        )
        for it in best[:_FOUND]
        if score(it) >= _RELEVANT * score(best[0])
    ]


def _count(term: str, words: Counter[str]) -> int:
    is_exact = term.isascii() and len(term) < _SHORTEST_STEM
    return words[term] if is_exact else sum(n for word, n in words.items() if word.startswith(term))


def _rarity(having: int, total: int) -> float:
    return math.log(1 + (total - having + 0.5) / (having + 0.5))


def _excerpt(text: str, rarity: Mapping[str, float]) -> str:
    def worth(start: int) -> float:
        words = Counter(search.terms_in(text[start : start + _EXCERPT]))
        return sum(weight for term, weight in rarity.items() if _count(term, words))

    start = max(range(0, max(1, len(text) - _EXCERPT // 2), _EXCERPT // 2), key=worth)
    return "…" * (start > 0) + text[start : start + _EXCERPT] + "…" * (start + _EXCERPT < len(text))
