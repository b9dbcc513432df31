import asyncio
import json
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from sureloop import ToolContext, ToolError
from sureloop.database.engine import Database
from sureloop.tools.arguments.signature import InvalidArguments
from sureloop.tools.runner.tables import upgrade_toolset
from sureloop_tool_runner import TOOLSETS
from sureloop_tool_runner.calendar import calendar, store

# Friday 25 December, 10:00 in Shanghai.
ADA = ToolContext(user_id="ada", timezone="Asia/Shanghai", requested_at=datetime(2026, 12, 25, 2, tzinfo=UTC))


@dataclass
class User:
    """Calls a tool, or its approval function, with validated arguments and a connection."""

    database: Database
    ctx: ToolContext

    def but(self, **changes):
        return User(self.database, replace(self.ctx, **changes))

    async def call(self, verb, **arguments):
        tool = tool_for(verb)
        async with self.database.transaction() as connection:
            ctx = replace(self.ctx, connection=connection)
            return await tool.function(ctx, **tool.signature.parse(json.dumps(arguments)))

    async def ask(self, verb, **arguments):
        tool = tool_for(verb)
        async with self.database.connect() as connection:
            ctx = replace(self.ctx, connection=connection)
            return await tool.ask(ctx, tool.signature.parse(json.dumps(arguments)))

    async def add(self, title="Dentist", start_at="tomorrow 3pm", **more):
        return (await self.call("create", title=title, start_at=start_at, **more)).for_model["id"]

    async def titles(self, when=None):
        return [event["title"] for event in (await self.call("list", when=when)).for_model["events"]]


def tool_for(verb):
    return next(tool for name, tool in calendar.tools.items() if name.startswith(verb))


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/calendar.db"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
async def ada(url):
    database = Database(url)
    await upgrade_toolset(database, calendar)
    yield User(database, ADA)
    await database.close()


def test_every_write_asks_and_is_transactional_and_only_get_is_direct():
    assert calendar in TOOLSETS
    policies = {
        name: (tool.spec.effect, tool.spec.runner_asks, tool.transactional, tool.spec.direct)
        for name, tool in calendar.tools.items()
    }
    assert policies == {
        "create_calendar_event": ("write", True, True, False),
        "list_calendar_events": ("read", False, False, False),
        "get_calendar_event": ("read", False, False, True),
        "update_calendar_event": ("write", True, True, False),
        "delete_calendar_event": ("write", True, True, False),
    }


@pytest.mark.parametrize("name", ["title", "start_at", "end_at", "location", "notes"])
def test_strings_are_bounded(name):
    with pytest.raises(InvalidArguments, match=name):
        tool_for("create").signature.parse(json.dumps({"title": "a", "start_at": "now", name: "x" * 1001}))


async def test_the_migrations_build_the_declared_tables(ada):
    def differences(connection):
        ours = {"include_name": lambda name, kind, _: kind != "table" or not name.startswith("sureloop_")}
        return compare_metadata(MigrationContext.configure(connection, opts=ours), store.metadata)

    async with ada.database.connect() as connection:
        assert await connection.run_sync(differences) == []


async def test_a_new_event_gives_the_client_a_card_and_the_model_local_time(ada):
    result = await ada.call("create", title="Dentist", start_at="tomorrow at 3pm")
    event_id, when = result.for_model["id"], "Saturday 26 December 2026, 15:00–16:00"
    assert re.fullmatch("[a-z][a-z2-9]{7}", event_id)
    assert result.for_model == {"status": "created", "id": event_id, "title": "Dentist", "when": when}
    assert result.value.model_dump() == {
        "type": "calendar_card.v1",
        "version": "v1",
        "data": {
            "id": event_id,
            "title": "Dentist",
            "startAt": "2026-12-26T07:00:00Z",
            "endAt": "2026-12-26T08:00:00Z",
            "when": when,
            "timezone": "Asia/Shanghai",
            "location": None,
            "notes": None,
            "status": "created",
        },
        "actions": [{"type": "link", "label": "View details", "target": f"/calendar/events/{event_id}"}],
    }


async def test_asking_stores_nothing_and_shows_what_will_be_stored(ada):
    arguments = {"title": "Dentist", "start_at": "tomorrow 3-3:30pm", "location": "Elm St", "notes": "a\nb"}
    ask = await ada.ask("create", **arguments)
    assert ask.message.splitlines() == [
        'Add "Dentist" on Saturday 26 December 2026, 15:00–15:30 (Asia/Shanghai)?',
        "Location: Elm St",
        "Notes: a b",
    ]
    assert ask.card.actions == []
    assert await ada.titles("all") == []
    stored = await ada.call("get", event_id=await ada.add(**arguments))
    assert stored.value.data | {"id": None, "status": "pending"} == ask.card.data
    assert stored.for_model["notes"] == "a\nb"


async def test_a_chinese_user_is_asked_in_chinese(ada):
    li = ada.but(locale="zh-CN")
    ask = await li.ask("create", title="会议", start_at="昨天下午3点")
    assert ask.message.splitlines() == [
        "要添加日程“会议”吗？时间：2026年12月24日 星期四 15:00–16:00（Asia/Shanghai）",
        "注意：这个时间已经过去。",
    ]
    assert (await li.call("get", event_id=await li.add("会议"))).value.actions[0].label == "查看详情"


async def test_only_a_time_in_the_past_is_pointed_out(ada):
    assert "in the past" in (await ada.ask("create", title="Run", start_at="today 7am")).message
    assert "in the past" not in (await ada.ask("create", title="Run", start_at="now")).message


async def test_a_title_stays_on_one_line_without_control_characters(ada):
    await ada.add(" Lunch\nwith\x00 \u202eSam ")
    assert await ada.titles() == ["Lunch with Sam"]


async def test_a_call_that_cannot_work_is_refused_before_anyone_is_asked(ada):
    for arguments, advice in [
        ({"start_at": "tomorrow"}, "start_at: .*what time"),
        ({"start_at": ""}, "start_at: "),
        ({"title": " "}, "title is empty"),
        ({"end_at": "2pm"}, "end_at: .*not after the start"),
        ({"end_at": "4pm", "duration_minutes": 30}, "different ends"),
        ({"end_at": "2030-01-01T10:00"}, "at most 366 days"),
    ]:
        for attempt in (ada.ask, ada.call):
            with pytest.raises(ToolError, match=advice):
                await attempt("create", **{"title": "Dentist", "start_at": "tomorrow 3pm"} | arguments)
    assert await ada.titles("all") == []


async def test_an_end_may_be_given_in_any_way_or_in_several_that_agree(ada):
    for arguments in [
        {"start_at": "tomorrow 3pm for 45 minutes"},
        {"end_at": "3:45"},
        {"end_at": "", "duration_minutes": 45},
        {"end_at": "2026-12-26T15:45", "duration_minutes": 45},
    ]:
        event = await ada.call("get", event_id=await ada.add(**arguments))
        assert event.for_model["when"].endswith("15:00–15:45")


async def test_a_list_holds_what_overlaps_the_period_in_order(ada):
    await ada.add("Sunday", "Sunday 00:00")
    await ada.add("Dentist", "tomorrow 3pm")
    await ada.add("Party", "tonight 11pm to 2am")
    await ada.add("Film", "today 10pm to midnight")
    await ada.add("Breakfast", "today 8am")
    await ada.add("Under way", "today 9:30am")
    assert await ada.titles("tomorrow") == ["Party", "Dentist"]
    assert await ada.titles() == await ada.titles("") == ["Under way", "Film", "Party", "Dentist", "Sunday"]
    assert await ada.but(timezone="America/Los_Angeles").titles("today") == ["Breakfast", "Under way"]
    with pytest.raises(ToolError, match=r"when: .*not understood"):
        await ada.titles("whenever")


async def test_a_list_is_bounded_and_says_when_there_are_more(ada):
    for hour in range(20):
        await ada.add(start_at=f"tomorrow {hour:02}:00")
    full = await ada.call("list")
    assert (list(full.for_model), full.value.data["hasMore"]) == (["events"], False)
    await ada.add()
    cut = await ada.call("list")
    assert cut.value.type == "calendar_list.v1"
    assert len(cut.for_model["events"]) == len(cut.value.data["events"]) == 20
    assert "only the first 20" in cut.for_model["more"]
    assert cut.value.data["hasMore"]


async def test_an_update_keeps_what_it_leaves_out(ada):
    event_id = await ada.add(duration_minutes=45, location="Elm St", notes="Bring the card")
    for change, when in [
        ({"start_at": "9am"}, "Saturday 26 December 2026, 09:00–09:45"),
        ({"start_at": "next Tuesday"}, "Tuesday 29 December 2026, 09:00–09:45"),
        ({"end_at": "11"}, "Tuesday 29 December 2026, 09:00–11:00"),
        ({"duration_minutes": 20}, "Tuesday 29 December 2026, 09:00–09:20"),
        ({"title": "", "start_at": "", "location": ""}, "Tuesday 29 December 2026, 09:00–09:20"),
    ]:
        result = await ada.call("update", event_id=event_id, **change)
        assert (result.for_model["status"], result.for_model["when"]) == ("updated", when)
    stored = await ada.call("get", event_id=event_id)
    assert stored.for_model == {"id": event_id, "title": "Dentist", "when": when, "notes": "Bring the card"}


async def test_an_update_asks_about_exactly_what_changes(ada):
    event_id = await ada.add(location="Elm St")
    ask = await ada.ask("update", event_id=event_id, title="Dentist", start_at="yesterday", location="")
    assert ask.message.splitlines() == [
        'Change "Dentist" on Saturday 26 December 2026, 15:00–16:00 (Asia/Shanghai)?',
        "New time: Thursday 24 December 2026, 15:00–16:00 (Asia/Shanghai)",
        "This time is in the past.",
        "Location: (removed)",
    ]
    assert ask.card.data["startAt"] == "2026-12-24T07:00:00Z"
    with pytest.raises(ToolError, match="already like that"):
        await ada.ask("update", event_id=event_id, start_at="3pm")


async def test_simultaneous_updates_all_take_effect(ada):
    event_id = await ada.add()
    await asyncio.gather(*(ada.call("update", event_id=event_id, start_at="an hour later") for _ in range(5)))
    assert (await ada.call("get", event_id=event_id)).for_model["when"].endswith("20:00–21:00")


async def test_a_delete_names_the_event_and_removes_only_it(ada):
    event_id = await ada.add()
    await ada.add("Lunch")
    ask = await ada.ask("delete", event_id=event_id)
    assert ask.message == 'Delete "Dentist" on Saturday 26 December 2026, 15:00–16:00 (Asia/Shanghai)?'
    result = await ada.call("delete", event_id=f" {event_id.upper()} ")
    assert (result.for_model["status"], result.value.actions) == ("deleted", [])
    assert await ada.titles() == ["Lunch"]


async def test_another_users_event_is_no_such_event(ada):
    event_id, bob = await ada.add(), ada.but(user_id="bob")
    attempts = [
        (bob.call, "get"),
        *((how, verb) for how in (bob.ask, bob.call) for verb in ("update", "delete")),
    ]
    for attempt, verb in attempts:
        for wanted in (event_id, "missing", "\x00"):
            with pytest.raises(ToolError, match="no such event"):
                await attempt(verb, event_id=wanted)
    assert await bob.titles("all") == []
    assert await ada.titles() == ["Dentist"]
