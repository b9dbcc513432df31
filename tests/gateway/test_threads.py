"""Lists, pages, and the ids that name them."""

import base64
import sqlite3
from contextlib import closing
from urllib.parse import quote

import pytest

from sureloop.testing import Call, Reply, Thought
from tests.gateway.support import problem, run_input


def pages(chat, path, key, limit):
    found, cursor = [], ""
    while cursor is not None:
        page = chat.request("GET", path, params={"limit": limit, "cursor": cursor}).raise_for_status().json()
        assert 1 <= len(page[key]) <= limit
        found.append(page[key])
        cursor = page["nextCursor"]
    return found


def test_every_page_size_gives_the_same_history(chat, model):
    model.add("Hello.", Reply(Thought("Both."), Call("ping"), Call("add", {"a": 1, "b": 2})))
    # More turns than the gateway reads from the log at once.
    for number in range(27):
        chat.say(f"message {number}")
    chat.assert_in_step()
    whole = chat.history()["messages"]
    assert all(message["metadata"].keys() == {"createdAt", "runId"} for message in whole)
    for limit in (1, 2, 3, 7, 50, len(whole) - 1, len(whole), 1000):
        newest_first = pages(chat, f"/v1/threads/{chat.thread}/history", "messages", limit)
        assert [message for page in reversed(newest_first) for message in page] == whole
    runs = [run for page in pages(chat, f"/v1/threads/{chat.thread}/timeline", "runs", 10) for run in page]
    assert sorted(run["runId"] for run in runs) == sorted({message["metadata"]["runId"] for message in whole})


def test_a_cursor_still_holds_after_new_messages(chat):
    chat.say("one")
    chat.say("two")
    cursor = chat.history(params={"limit": 1})["nextCursor"]
    older = chat.history(params={"cursor": cursor})["messages"]
    chat.say("three")
    assert chat.history(params={"cursor": cursor})["messages"] == older
    assert [message["content"] for message in older] == ["one", "Yes.", "two"]


def test_threads_are_listed_by_their_last_change(chat, model):
    chats = [chat.other_device(thread=f"t{number}") for number in range(4)]
    for one in chats:
        one.say(f"  about\n{one.thread}")
    model.add(Call("pay", {"cents": 1}))
    chats[1].say("pay")
    chat.other_device(user=None).say("someone else's")
    for limit in range(1, 6):
        threads = [thread for page in pages(chat, "/v1/threads", "threads", limit) for thread in page]
        assert [thread["id"] for thread in threads] == ["t1", "t3", "t2", "t0"]
    assert threads[0].pop("updatedAt") >= threads[1]["updatedAt"]
    assert threads[0] == {
        "id": "t1",
        "agent": "probe",
        "title": "about t1",
        "status": "waiting",
        "archived": False,
    }


def test_deleted_threads_take_no_room_on_a_page(chat):
    chat.say("hello")
    for number in range(4):
        newer = chat.other_device(thread=f"t{number}")
        newer.say("hello")
        newer.request("DELETE", f"/v1/threads/{newer.thread}").raise_for_status()
    assert [[thread["id"] for thread in page] for page in pages(chat, "/v1/threads", "threads", 2)] == [
        [chat.thread]
    ]


def test_a_damaged_thread_is_rebuilt_and_a_newer_one_harms_no_other(site, chat):
    def store(state):
        with (
            closing(sqlite3.connect(site.folder / ".sureloop/sureloop.db", timeout=30)) as database,
            database,
        ):
            database.execute("UPDATE threads SET state = ? WHERE thread_id = ?", (state, chat.thread))

    chat.say("hello")
    history = chat.history()
    store("{")
    assert chat.history() == history
    store("{")
    assert chat.say("again").text == "Yes."
    store('{"v": 99}')
    assert problem(chat.request("GET", f"/v1/threads/{chat.thread}/history")) == (503, "unavailable", None)
    assert "A newer release" in chat.start("once more").problem()["detail"]
    assert chat.other_device(thread="other").say("hello").text == "Yes."
    assert len(chat.request("GET", "/v1/threads").json()["threads"]) == 2


def test_bad_cursors_and_limits_are_named(chat):
    chat.say("hello")
    shaped = [base64.urlsafe_b64encode(text).decode() for text in (b"[1]", b"[1, 2]", b'["x", "t"]', b"null")]
    for path in ("/v1/threads", f"/v1/threads/{chat.thread}/history", f"/v1/threads/{chat.thread}/timeline"):
        for cursor in ("x", "1.", "-1.0", "2.0", "1.0.0", "١.٠", "9" * 5000, "\x00", *shaped):
            response = chat.request("GET", path, params={"cursor": cursor})
            assert problem(response) == (422, "invalid_input", "cursor"), (path, cursor)
        for limit in (0, 1001, "many"):
            response = chat.request("GET", path, params={"limit": limit})
            assert problem(response) == (422, "invalid_input", "limit")


@pytest.mark.parametrize(
    "id_", ["会议 一", " a b ", "100%", "%41", "%2F", "a?b#c+d", "🙂" * 200], ids=range(7)
)
def test_any_id_works_in_every_route(chat, id_):
    body = run_input(threadId=id_, runId=id_)
    accepted = chat.request("POST", "/v1/agents/probe/run", json=body, headers={"Prefer": "respond-async"})
    assert (accepted.status_code, accepted.json()) == (202, {"threadId": id_, "runId": id_})
    in_path = chat.other_device(thread=quote(id_, safe=""))
    assert in_path.attach().finish().events[-1]["threadId"] == id_
    report = chat.request("GET", accepted.headers["Location"]).json()
    assert (report["status"], report["error"]) == ("completed", None)
    assert report["messages"] == in_path.history()["messages"]
    assert in_path.cancel().json() == {"runId": None}
    assert in_path.say("more", path=f"/runs/{in_path.thread}/run").events[0]["threadId"] == id_
    assert [thread["id"] for thread in chat.request("GET", "/v1/threads").json()["threads"]] == [id_]


def test_a_missing_thread_or_run_is_named(chat):
    chat.say("hello")
    stranger = chat.other_device(user=None)
    for route in ("GET history", "GET events", "GET timeline", "GET runs/r", "POST cancel"):
        method, rest = route.split()
        for asker, thread in ((stranger, chat.thread), (chat, "other"), (chat, "%00%ff")):
            response = asker.request(method, f"/v1/threads/{thread}/{rest}")
            assert problem(response) == (404, "thread_not_found", "threadId")
    response = chat.request("GET", f"/v1/threads/{chat.thread}/runs/%00")
    assert problem(response) == (404, "run_not_found", "runId")


def test_an_event_id_that_names_nothing_gets_a_snapshot_and_the_last_one_nothing(chat):
    run = chat.say("hello")
    assert chat.attach(run.ids[-1]).closed().response.status_code == 204
    after_the_end = f"{int(run.ids[-1].split('.')[0]) + 1}.0.0"
    for event_id in ("nonsense", "999.0.0", after_the_end):
        other = chat.other_device()
        assert other.attach(event_id).finish().of("MESSAGES_SNAPSHOT")
        other.assert_in_step()


def test_reconnecting_after_any_event_of_an_ordinary_run_needs_no_snapshot(chat, model):
    model.add(Reply(Thought("Ping it."), "One moment.", Call("ping")), Reply(Thought("Fine."), "It is up."))
    run = chat.say("is it up?")
    for event_id in run.ids[:-1]:
        path, headers = f"/v1/threads/{chat.thread}/events", {"Last-Event-ID": event_id}
        rest = chat.request("GET", path, headers=headers).text
        assert "RUN_FINISHED" in rest
        assert "MESSAGES_SNAPSHOT" not in rest
