"""Finding a user's threads by their words, through the database's own full-text index.

A thread is indexed when its user next searches, so a run pays nothing for this.
"""

import asyncio
import hashlib
import sqlite3
from collections.abc import Sequence
from functools import partial
from itertools import groupby, takewhile
from typing import NamedTuple

from sqlalchemy import ColumnElement, TextClause, func, select, text

from sureloop.database.engine import Database
from sureloop_platform.db.tables import entries, search, threads
from sureloop_platform.thread import branches
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.formats import READING_COST, Unreadable, read_entry
from sureloop_platform.thread.queries import body_size
from sureloop_platform.thread.team_entries import StaffSaid
from sureloop_platform.thread.terms import terms_in

# PostgreSQL's `tsvector` holds 1 MiB. The newest words are kept.
_MOST_BYTES = 700_000
_BYTES_AT_ONCE = 2 * 1024 * 1024
# Of a longer log, only the newest entries are read.
_MOST_LOG_BYTES = 16 * 1024 * 1024

# One statement, in the order of the keys, so that a thread that is being erased gets no new row, and no two
# searches deadlock.
_STORE_AT_ONCE = text("""
    WITH given AS (
        SELECT * FROM unnest(CAST(:keys AS text[]), CAST(:heads AS int[]), CAST(:terms AS text[]))
        AS given (key, head, terms)
    ), unchanged AS (
        SELECT key FROM threads JOIN given USING (key, head) ORDER BY key FOR UPDATE OF threads
    ), marked AS (
        UPDATE threads SET indexed = true WHERE key IN (SELECT key FROM unchanged) RETURNING key
    )
    INSERT INTO search SELECT key, array_to_tsvector(string_to_array(terms, ' '))
    FROM marked JOIN given USING (key) ON CONFLICT (thread) DO UPDATE SET terms = excluded.terms
""")


class _Stale(NamedTuple):
    key: str
    head: int
    title: str
    size: int


def holding(database: Database, user_id: str, query: str) -> ColumnElement[bool]:
    """A thread must have a word that begins with each word of the query."""
    terms = [_prefix(user_id) + term for term in terms_in(query, for_query=True)] or ["none"]
    if database.is_sqlite:
        match = search.c.terms.op("MATCH")(" ".join(f'"{term}"*' for term in terms))
    else:
        wanted = " & ".join(f"'{term}':*" for term in terms)
        match = search.c.terms.op("@@")(text("CAST(:wanted AS tsquery)").bindparams(wanted=wanted))
    return threads.c.key.in_(select(search.c.thread).where(match))


async def threads_with(database: Database, user_id: str, term: str, limit: int) -> list[str]:
    """The ids of the latest that have a word which begins with it, as of the last `update_index`."""
    query = select(threads.c.thread_id).where(holding(database, user_id, term), ~threads.c.deleted)
    # As an expression, so that the planner starts from the matches, not from the user's rows.
    query = query.where(threads.c.user_id + "" == user_id).order_by(threads.c.updated_at.desc())
    async with database.connect() as connection:
        return list(await connection.scalars(query.limit(limit)))


async def indexing_cost(database: Database, user_id: str) -> int:
    """The most memory that `update_index` would take now."""
    sizes = [stale.size for stale in await _stale(database, user_id)]
    return READING_COST * min(sum(sizes), max([_BYTES_AT_ONCE, *sizes]), _MOST_LOG_BYTES)


async def update_index(database: Database, user_id: str) -> None:
    left = await _stale(database, user_id)
    while left:
        batch = [left.pop()]
        size = batch[0].size
        while left and (size := size + left[-1].size) <= _BYTES_AT_ONCE:
            batch.append(left.pop())
        await _index(database, user_id, batch)


async def _stale(database: Database, user_id: str) -> list[_Stale]:
    size = select(func.sum(body_size(database.is_sqlite))).where(entries.c.thread == threads.c.key)
    query = select(threads.c.key, threads.c.head, threads.c.title, func.coalesce(size.scalar_subquery(), 0))
    query = query.where(threads.c.user_id == user_id, text("NOT indexed"), ~threads.c.deleted)
    async with database.connect() as connection:
        return [_Stale(*row) for row in await connection.execute(query)]


def erasure_of(database: Database, key: str) -> list[TextClause]:
    if not database.is_sqlite:
        return [text("DELETE FROM search WHERE thread = :key").bindparams(key=key)]
    # FTS5 keeps a deleted row's terms until it merges its segments.
    merge = text("INSERT INTO search (search) VALUES ('optimize')")
    return [text("DELETE FROM search WHERE thread MATCH :key").bindparams(key=key), merge]


async def _index(database: Database, user_id: str, batch: Sequence[_Stale]) -> None:
    keys, heads = [stale.key for stale in batch], [stale.head for stale in batch]
    query = select(entries.c.thread, entries.c.body).where(entries.c.thread.in_(keys), entries.c.turn > 0)
    if batch[0].size > _MOST_LOG_BYTES:
        newer = func.sum(body_size(database.is_sqlite)).over(order_by=entries.c.seq.desc()).label("newer")
        summed = select(entries.c.seq, newer).where(entries.c.thread == keys[0]).subquery()
        query = query.where(entries.c.seq.in_(select(summed.c.seq).where(summed.c.newer <= _MOST_LOG_BYTES)))
    async with database.connect() as connection:
        rows = (
            await connection.execute(query.order_by(entries.c.thread, entries.c.turn, entries.c.seq))
        ).all()

    def documents() -> list[str]:
        words = {key: _words([body for _, body in own]) for key, own in groupby(rows, key=lambda row: row[0])}
        return [_document(user_id, [stale.title, *reversed(words.get(stale.key, []))]) for stale in batch]

    terms = await asyncio.to_thread(documents)
    if database.is_sqlite:
        await database.write_sqlite(partial(_store_in_sqlite, list(zip(keys, heads, terms, strict=True))))
        return
    async with database.write() as connection:
        await connection.execute(_STORE_AT_ONCE, {"keys": keys, "heads": heads, "terms": terms})


def _store_in_sqlite(rows: Sequence[tuple[str, int, str]], connection: sqlite3.Connection) -> None:
    for key, head, terms in rows:
        if connection.execute(
            "UPDATE threads SET indexed = 1 WHERE key = ? AND head = ?", (key, head)
        ).rowcount:
            connection.execute("DELETE FROM search WHERE thread MATCH ?", (key,))
            connection.execute("INSERT INTO search VALUES (?, ?)", (key, terms))


def _words(bodies: Sequence[str]) -> list[str]:
    """What the user and the agent said, as history shows it."""
    try:
        shown = branches.current(map(read_entry, bodies))
    except Unreadable:
        return []
    transcripts = e.transcripts_in(shown)
    return [
        f"{entry.text} {transcripts.get(entry.seq, '')}"
        for entry in shown
        if isinstance(entry, e.UserSaid | StaffSaid) or (isinstance(entry, e.ModelReplied) and entry.shown)
    ]


def _document(user_id: str, texts: Sequence[str]) -> str:
    prefix = _prefix(user_id)
    terms: dict[str, None] = {}
    for words in takewhile(lambda _: len(terms) * len(prefix) < _MOST_BYTES, texts):
        terms.update(dict.fromkeys(terms_in(words)))
    document = " ".join(prefix + term for term in terms)
    return document.encode()[:_MOST_BYTES].decode(errors="ignore").rstrip()


def _prefix(user_id: str) -> str:
    """Each user has terms of their own, so a search reads nothing of other users' threads."""
    return hashlib.sha256(user_id.encode()).hexdigest()[:8]
