"""The stored state is a cache of the log: rebuilt when it is lost, and left alone when it is newer."""

import json

import pytest
from sqlalchemy import delete, select, update

from sureloop.database.engine import Database
from sureloop.protocol.events import DeleteThread
from sureloop_agent_loop.core.inputs import FolderErased, LogErased
from sureloop_platform.agents.versions import AgentVersions
from sureloop_platform.db.migrate import upgrade_platform
from sureloop_platform.db.tables import agent_versions, entries, threads
from sureloop_platform.thread.formats import Unreadable
from sureloop_platform.thread.state import FORMAT
from sureloop_platform.thread.store import ThreadLog
from tests.agent_loop.core.table import THREAD, Table


class Stored:
    """A thread that the core writes to a real database."""

    def __init__(self, database):
        self.database, self.log, self.table, self._saved = database, ThreadLog(database), Table(), 0

    async def save(self):
        assert await self.log.append(THREAD, self.table.log[self._saved :], self.table.state, 5)
        self._saved = len(self.table.log)

    async def execute(self, statement):
        async with self.database.transaction() as connection:
            result = await connection.execute(statement)
            return result.scalar() if result.returns_rows else None

    async def rebuilt(self):
        await self.execute(update(threads).values(state="{"))
        return (await self.log.head(THREAD)).state


@pytest.fixture
async def stored(empty_url):
    stored = Stored(Database(empty_url))
    await upgrade_platform(stored.database)
    stored.table.say("Pay the bill")
    stored.table.use("save")
    await stored.save()
    yield stored
    await stored.database.close()


async def test_a_state_that_is_damaged_stale_or_missing_is_rebuilt_and_stored(stored):
    whole = await stored.execute(select(threads.c.state))
    damaged = ["", "{", "null", "[]", '{"v": 2, "turns": "many"}', '{"v": 1}', '{"v": 2, "head": 1}']
    harms = [update(threads).values(state=text, title="", due_at=None) for text in damaged]
    for harm in (*harms, update(threads).values(head=1, state='{"head": 1}'), delete(threads)):
        await stored.execute(harm)
        assert (await stored.log.head(THREAD)).state == stored.table.state
        assert await stored.execute(select(threads.c.state)) == whole
        [listed] = await stored.log.listing(THREAD.user_id, None, 10)
        assert (listed.title, listed.status) == ("Pay the bill", "running")
        assert await stored.log.overdue(1e12, 10) == [THREAD]
    stored.table.reply("Paid.")
    await stored.save()


async def test_a_state_is_rebuilt_at_every_step_of_a_deletion(stored):
    t = stored.table
    for epoch_is_erased in (False, True):
        epoch = t.state.epoch
        t.take(DeleteThread(thread=THREAD, epoch=epoch))
        await stored.save()
        await stored.log.erase(THREAD, t.state.head)
        half = await stored.rebuilt()
        assert (half.deleting, half.head, half.epoch, half.title) == (True, t.state.head, epoch, "")
        t.take(LogErased(epoch))
        if epoch_is_erased:
            t.take(FolderErased(epoch))
        t.say("Once more")
        await stored.save()
        assert await stored.rebuilt() == t.state
    assert t.state.unerased == (0,)


@pytest.mark.parametrize("seq", [1, 5, 7])
async def test_a_log_that_lacks_an_entry_is_not_folded(stored, seq):
    await stored.execute(delete(entries).filter_by(seq=seq))
    with pytest.raises(Unreadable, match="both damaged"):
        await stored.rebuilt()


async def test_a_newer_state_is_neither_read_nor_rebuilt_and_is_still_listed(stored):
    state = json.loads(await stored.execute(select(threads.c.state)))
    for change in ({"v": FORMAT + 1}, {"owner": "x"}, {"turn": state["turn"] | {"approver": "finance"}}):
        await stored.execute(update(threads).values(state=(newer := json.dumps(state | change))))
        with pytest.raises(Unreadable):
            await stored.log.head(THREAD)
        assert await stored.execute(select(threads.c.state)) == newer
        assert len(await stored.log.listing(THREAD.user_id, None, 10)) == 1


async def test_a_newer_entry_is_not_folded(stored):
    entry = json.loads(await stored.execute(select(entries.c.body).filter_by(seq=1)))
    for change in ({"v": 2}, {"kind": "handed_over"}, {"approver": "finance"}):
        await stored.execute(update(entries).filter_by(seq=1).values(body=json.dumps(entry | change)))
        with pytest.raises(Unreadable):
            await stored.rebuilt()


async def test_a_newer_version_of_an_agent_is_not_run(stored):
    agent = stored.table.agent
    await AgentVersions(stored.database).save([agent])
    assert await AgentVersions(stored.database).get(agent.version) == agent
    body = json.loads(await stored.execute(select(agent_versions.c.body)))
    for change in ({"approver": "finance"}, {"limits": body["limits"] | {"dollars": 1}}):
        await stored.execute(update(agent_versions).values(body=json.dumps(body | change)))
        with pytest.raises(Unreadable):
            await AgentVersions(stored.database).get(agent.version)
