"""Ask, approve, act, answer."""

import json
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from sureloop.testing import Call, Hold, Reply
from tests.harness.client import approve, deny

BOOK = Call("create_calendar_event", {"title": "Meeting with Sam", "start_at": "tomorrow at 3pm"})
ASK = "book a meeting with Sam tomorrow at 3pm"


def events_of(chat, model):
    model.add(Call("list_calendar_events"), "That is all.")
    [result] = chat.other_device(thread=None).say("What is coming up?").results
    return json.loads(result)["data"]["events"]


def test_a_meeting_is_booked_after_approval_and_survives_a_restart(site, model, open_chat):
    chat = open_chat("assistant")
    model.add(BOOK)
    asking = chat.say(ASK, forwardedProps={"timezone": "Asia/Shanghai"})

    [interrupt] = asking.interrupts
    assert interrupt["reason"] == "tool_call"
    assert interrupt["toolCallId"] == asking.of("TOOL_CALL_START")[0]["toolCallId"]
    assert "15:00" in interrupt["message"]
    assert datetime.fromisoformat(interrupt["expiresAt"]) > datetime.now(UTC) + timedelta(hours=23)
    waiting = chat.history()
    assert (waiting["status"], waiting["interrupts"]) == ("waiting", [interrupt])
    assert events_of(chat, model) == []

    thinking = Hold()
    model.add(Reply(thinking, "You meet Sam tomorrow at 3pm."))
    # From another time zone: what was approved must still be what is stored.
    acting = chat.start(
        resume=[approve(interrupt)], forwardedProps={"timezone": "America/New_York"}, gateway=1
    )
    [result] = acting.wait_for("TOOL_CALL_RESULT").of("TOOL_CALL_RESULT")
    card = json.loads(result["content"])
    zone = ZoneInfo("Asia/Shanghai")
    asked_on = datetime.fromisoformat(waiting["messages"][0]["metadata"]["createdAt"]).astimezone(zone).date()
    assert result["metadata"] == {"ui_schema": "calendar_card.v1"}
    assert (card["type"], card["version"], card["data"]["title"]) == (
        "calendar_card.v1",
        "v1",
        "Meeting with Sam",
    )
    assert datetime.fromisoformat(card["data"]["startAt"]) == datetime.combine(
        asked_on + timedelta(1), time(15), zone
    )
    assert card["actions"][0]["target"] == f"/calendar/events/{card['data']['id']}"

    assert thinking.reached.wait(60)
    assert card["data"]["id"] in model.requests[-1].last["content"]
    assert chat.history()["status"] == "running"
    thinking.release()
    assert acting.finish().text == "You meet Sam tomorrow at 3pm."
    assert acting.outcome == "success"
    chat.assert_in_step()
    before = chat.history()
    assert (before["status"], before["interrupts"]) == ("completed", [])
    assert [message["role"] for message in before["messages"]] == ["user", "assistant", "tool", "assistant"]
    assert before["messages"][2]["metadata"]["ui_schema"] == "calendar_card.v1"

    site.restart()
    # Another page size, so that it is read from SQL and not from the cache.
    assert chat.other_device().history(gateway=1, params={"limit": 7}) == before
    assert [event["id"] for event in events_of(chat, model)] == [card["data"]["id"]]
    assert events_of(chat.other_device(user="someone else"), model) == []


def test_a_denied_meeting_is_not_booked(model, open_chat):
    chat = open_chat("assistant")
    model.add(BOOK, "I left it.")
    run = chat.resume(deny(chat.say(ASK).interrupts[0], reason="Sam is away"))
    assert (run.error_codes, run.text) == (["denied"], "I left it.")
    assert "Sam is away" in model.requests[-1].last["content"]
    assert events_of(chat, model) == []


def test_nobody_is_asked_about_a_time_that_cannot_be_read(model, open_chat):
    model.add(Call("create_calendar_event", {"title": "Party", "start_at": "whenever"}), "When?")
    run = open_chat("assistant").say("plan a party")
    assert (run.outcome, run.error_codes) == ("success", ["tool_failed"])


def test_the_short_routes_run_the_assistant(model, open_chat):
    chat = open_chat("assistant")
    model.add(BOOK, "Booked.")
    path = f"/runs/{chat.thread}/run"
    assert chat.resume(approve(chat.say(ASK, path=path).interrupts[0]), path=path).text == "Booked."
    assert chat.request("GET", f"/runs/{chat.thread}/history").json() == chat.history()
