"""Schedules, by the API and by the model's own tools."""

import json
from datetime import UTC, datetime

import pytest

from sureloop.testing import Call
from tests.harness.client import Chat
from tests.harness.waiting import until


@pytest.fixture
def chat(open_chat):
    return open_chat("secretary", scope="mine sureloop:admin")


def now():
    return datetime.now(UTC).isoformat()


def create(chat, headers=None, **fields):
    body = {"agent": "secretary", "message": "Water the plants.", **fields}
    return chat.request("POST", "/v1/schedules", json=body, headers=headers)


def listed(chat):
    return chat.request("GET", "/v1/schedules").json()["schedules"]


def test_one_fires_once_in_a_new_thread_and_is_gone(chat, model):
    model.add("Time to water the plants.")
    assert create(chat, at=now()).status_code == 201
    [thread] = until(lambda: chat.request("GET", "/v1/threads").json()["threads"], what="a thread")
    history = chat.other_device(thread=thread["id"]).wait_for_answer("Time to water the plants.")
    assert [it["metadata"]["origin"] for it in history["messages"]] == ["schedule"] * 2
    assert thread["title"] == history["messages"][0]["content"] == "Water the plants."
    until(lambda: listed(chat) == [], what="it to be gone")


def test_a_recurring_one_is_its_owners_to_pause_and_goes_with_its_thread(chat, model):
    model.add("Hello.")
    chat.say("Hi.")
    again = {"Idempotency-Key": "one"}
    fields = {"cron": "0 9 29 2 *", "timezone": "Asia/Shanghai", "threadId": chat.thread}
    made, repeat = (create(chat, again, **fields).json() for _ in range(2))
    assert made["nextAt"].endswith("-02-29T01:00:00.000Z")
    assert listed(chat) == [made] == [repeat]
    path = f"/v1/schedules/{made['id']}"
    assert chat.other_device(user="other").request("DELETE", path).status_code == 404
    assert chat.request("PATCH", path, json={"paused": True}).json()["nextAt"] is None
    assert chat.request("PATCH", path, json={"paused": False}).json() == made
    chat.request("DELETE", f"/v1/threads/{chat.thread}").raise_for_status()
    until(lambda: listed(chat) == [], what="it to be erased")


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({}, "at"),
        ({"at": "2001-01-01T09:00"}, "at"),
        ({"cron": "* * * * * *"}, "cron"),
        ({"cron": "0 9 * * *", "timezone": "Mars/Base"}, "timezone"),
        ({"cron": "0 9 * * *", "message": " "}, "message"),
        ({"cron": "0 9 * * *", "agent": "members"}, "agent"),
    ],
)
def test_a_bad_one_is_refused_with_its_field(site, fields, field):
    chat = Chat(site, "secretary")
    assert (create(chat, **fields).json()["field"], listed(chat)) == (field, [])


def test_the_model_sets_lists_and_cancels_them(chat, model):
    weekly = Call("schedule_message", {"message": "Stand up.", "cron": "0 9 29 2 *"})
    model.add(
        Call("schedule_message", {"message": "x", "at": "Friday"}), weekly, Call("list_schedules"), "Set."
    )
    run = chat.say("Remind me.")
    assert "YYYY-MM-DDTHH:MM. It is now" in run.errors[0]["message"]
    [made] = json.loads(run.results[2])
    soon = Call("schedule_message", {"message": "Call Sam.", "at": now()})
    model.add(Call("cancel_schedule", {"id": made["id"]}), soon, "Changed.", "Do call Sam.")
    chat.say("Rather this.")
    chat.wait_for_answer("Do call Sam.")
    assert model.requests[-1].last_user_text.endswith("Call Sam.")
    until(lambda: listed(chat) == [], what="both to be gone")
    model.add("You are welcome.")
    chat.say("Thanks.")
    chat.assert_in_step()
