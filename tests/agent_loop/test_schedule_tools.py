from sureloop.database.engine import Database
from sureloop.protocol.events import CancelCall
from sureloop.protocol.values import Caller, Thread
from sureloop_agent_loop.effects import schedule_tools
from sureloop_platform.db.migrate import upgrade_platform
from sureloop_platform.schedules.store import Schedules, schedule_id
from sureloop_platform.settings import Settings
from sureloop_platform.thread.state import State


async def test_a_stopped_call_is_never_said_to_have_set_nothing(tmp_path):
    stop = CancelCall(
        thread=Thread(user_id="ada", id="t"), call_id="c", tool="schedule_message", effect="write"
    )
    async with Database(f"sqlite:///{tmp_path}/platform.db") as database:
        await upgrade_platform(database)
        schedules = Schedules(database, Settings.model_construct())
        assert (await schedule_tools.run(schedules, stop, State())).error == "outcome_unknown"

        fields = {"agent": "a", "message": "m", "at": None, "cron": "* * * * *", "thread": ("t", 0)}
        await schedules.create(schedule_id("c"), "ada", Caller(), **fields)
        assert (await schedule_tools.run(schedules, stop, State())).error is None
