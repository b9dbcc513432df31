"""Search, on each database's own index."""

import asyncio

import pytest
from sqlalchemy import select

from sureloop.database.engine import Database
from sureloop.protocol.events import DeleteThread
from sureloop.protocol.values import Thread
from sureloop_agent_loop.core.inputs import LogErased
from sureloop_agent_loop.effects.history_search import find
from sureloop_platform.db import tables
from sureloop_platform.db.migrate import upgrade_platform
from sureloop_platform.thread import search
from sureloop_platform.thread.entries import UserSaid
from sureloop_platform.thread.store import ThreadLog
from sureloop_platform.users import memories
from tests.agent_loop.core.table import THREAD, Table


class Threads:
    def __init__(self, database):
        self.database, self.log, self.tables = database, ThreadLog(database), {}

    async def talk(self, name, said, answer="Yes.", user="ada", **fields):
        table = self.tables.setdefault((user, name), Table())
        await self.save(name, [*table.say(said, **fields), *table.reply(answer)], user)

    async def save(self, name, entries, user="ada"):
        assert await self.log.append(
            Thread(user_id=user, id=name), entries, self.tables[user, name].state, None
        )

    async def find(self, words, user="ada"):
        return "".join(sorted(row.thread_id for row in await self.log.listing(user, None, 50, words)))

    async def indexed(self):
        async with self.database.connect() as connection:
            return (await connection.scalars(select(tables.search.c.thread))).all()


@pytest.fixture
async def threads(empty_url):
    async with Database(empty_url) as database:
        await upgrade_platform(database)
        yield Threads(database)


async def test_words_are_found_in_any_script_whatever_their_case_accents_or_ending(threads):
    await threads.talk("a", "Refund my CAFÉ order_77", "It's refunded, Ünal.")
    await threads.talk("b", "请帮我预订明天的会议室", "已预订Room5。")
    await threads.talk("c", "会社で議論しました. 환불해 주세요. Возврат किताब कहाँ है")
    await threads.talk("d", "refund 会议", user="bob")
    expected = {
        "a": ["refund", "REF", "cafe unal", "café", "order_77", "77", "it's", "ｒｅｆｕｎｄ"],
        "b": ["会议", "预订 明天", "会议室", "室", "请", "room5", "预订room"],
        "c": ["議論", "환불", "возврат", "किताब"],
        "bc": ["会"],
        "": ["fund", "कुत्ता", "refund 会议", "议会", "🙂", "'", '"* OR NOT (', "a:* | !b", "\\"],
    }
    for names, queries in expected.items():
        assert {query: await threads.find(query) for query in queries} == dict.fromkeys(queries, names)
    assert await threads.find("refund", "bob") == "d"


async def test_the_index_follows_new_messages_and_edits(threads):
    await threads.talk("a", "apples")
    await threads.talk("a", "pears")
    assert (await threads.find("apples pears"), await threads.find("plums")) == ("a", "")
    await threads.talk("a", "plums", replaces=threads.tables["ada", "a"].of(UserSaid)[1].message_id)
    assert (await threads.find("apples plums"), await threads.find("pears")) == ("a", "")


async def test_a_huge_thread_keeps_its_newest_words(threads, monkeypatch):
    monkeypatch.setattr(search, "_BYTES_AT_ONCE", 2000)
    await threads.talk("a", "title")
    for block in range(8):
        await threads.talk("a", " ".join(f"w{block}x{n}x" for n in range(9000)))
    await threads.talk("b", "title")
    assert [await threads.find(word) for word in ("title", "w7x8999x", "w0x5x")] == ["ab", "a", ""]


async def test_erasure_reaches_the_index_even_while_a_search_is_filling_it(threads):
    await threads.talk("thread", "secret")
    assert await threads.find("secret") == "thread"
    table = threads.tables["ada", "thread"]
    read_before = [search._Stale(THREAD.key, table.state.head, "secret", 0)]
    await threads.save("thread", table.take(DeleteThread(thread=THREAD, epoch=0)))
    assert await threads.find("secret") == ""
    await threads.log.erase(THREAD, table.state.head)
    await search._index(threads.database, "ada", read_before)
    assert await threads.indexed() == []


async def test_a_late_repeat_of_an_erasure_spares_the_next_conversation_and_a_tombstone(threads):
    await threads.talk("thread", "first")
    table = threads.tables["ada", "thread"]
    await threads.save("thread", table.take(DeleteThread(thread=THREAD, epoch=0)))
    await threads.log.erase(THREAD, through := table.state.head)
    await threads.save("thread", table.take(LogErased(0)))
    await threads.talk("thread", "second")
    assert await threads.find("second") == "thread"
    await threads.log.erase(THREAD, through)
    assert await threads.indexed() == [THREAD.key]

    assert await threads.log.bury(THREAD, table.state.head)
    await threads.log.erase(THREAD, through)


async def test_of_a_very_long_thread_only_the_newest_entries_are_read(threads, monkeypatch):
    monkeypatch.setattr(search, "_BYTES_AT_ONCE", 10_000)
    monkeypatch.setattr(search, "_MOST_LOG_BYTES", 20_000)
    await threads.talk("b", "first")
    for said in ("title", "first", "padding " * 3000, "last"):
        await threads.talk("a", said)
    assert await search.indexing_cost(threads.database, "ada") == 8 * 20_000
    assert (await threads.find("first"), await threads.find("last")) == ("b", "a")
    assert await search.indexing_cost(threads.database, "ada") == 0


async def test_history_gives_the_turns_that_stand_and_only_the_users_own(threads):
    async def found(query):
        return [(it.thread_id, it.user) for it in await find(threads.database, threads.log, "ada", query)]

    await threads.talk("a", "My locker is 12.")
    await threads.talk("a", f"{'filler ' * 500}The parcels came. {'filler ' * 500}")
    await threads.talk("b", "My parcel is lost.", user="bob")
    [(thread, excerpt)] = await found("Did a parcel come?")
    assert (thread, "The parcels came." in excerpt, len(excerpt)) == ("a", True, 602)

    table = threads.tables["ada", "a"]
    await threads.save("a", table.say("My locker is 13.", replaces=table.of(UserSaid)[0].message_id))
    assert await found("locker") == []
    await threads.save("a", table.reply("Yes."))
    assert await found("locker") == [("a", "My locker is 13.")]
    await threads.save("a", table.take(DeleteThread(thread=THREAD, epoch=0)))
    assert await found("locker") == await found("?") == []


async def test_a_user_has_only_so_many_notes_and_a_deleted_thread_adds_none(threads, monkeypatch):
    monkeypatch.setattr(memories, "MAX_NOTES", 3)
    kept, thread = memories.Memories(threads.database), Thread(user_id="ada", id="a")
    await threads.talk("a", "Hello.")
    await asyncio.gather(*(kept.add(thread, f"Note {n}") for n in range(40)))
    [newest, *_] = notes = await kept.of("ada")
    assert (len(notes), await kept.add(thread, newest.text)) == (3, newest.id)
    await kept.delete("ada", newest.id)
    await threads.save("a", threads.tables["ada", "a"].take(DeleteThread(thread=THREAD, epoch=0)))
    assert (await kept.add(thread, "Late"), len(await kept.of("ada"))) == (None, 2)
