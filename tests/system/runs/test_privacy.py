"""Erasing a user and exporting their data. Every store is searched for their id and their words."""

from sureloop.testing import Call, Reply
from tests.harness.client import approve, new_id
from tests.harness.stores import holders_of, run_sql
from tests.harness.waiting import until
from tests.system.runs.parts import inline, words


def document(word):
    return inline(word.encode() * 3, "text/plain", "document") | {"metadata": {"filename": f"{word}.txt"}}


def upload(chat, word, name=None):
    files = {"file": (name or f"{word}.txt", word.encode() * 3, "text/plain")}
    return chat.request("POST", "/v1/files", files=files).raise_for_status().json()


def leave_traces(chat, model, word):
    """In every table, and in a tool team's."""
    chat.request("PUT", "/v1/me", json={"name": word}).raise_for_status()
    upload(chat, word)
    model.add(Call("publish", {"text": word}), f"Published {word}.")
    chat.resume(approve(chat.say([words(word), document(word)]).interrupts[0]))
    thread = f"/v1/threads/{chat.thread}"
    rated = f"{thread}/messages/{chat.history()['messages'][-1]['id']}/feedback"
    chat.request("PUT", rated, json={"rating": "up", "comment": word}).raise_for_status()
    chat.request("POST", f"{thread}/fork", json={"threadId": f"{word}-fork"}).raise_for_status()
    assert len(chat.request("GET", "/v1/threads", params={"q": word}).json()["threads"]) == 2
    booking = chat.other_device(agent="assistant", thread=new_id())
    model.add(Call("create_calendar_event", {"title": word, "start_at": "2099-01-01T10:00"}), "Booked.")
    booking.resume(approve(booking.say("Book it.").interrupts[0]))


def test_an_erasure_leaves_nothing_of_its_user_and_all_of_another(site, model, open_chat):
    gone, kept = open_chat(), open_chat()
    word, other = f"gone{new_id()}", f"kept{new_id()}"
    leave_traces(gone, model, word)
    leave_traces(kept, model, other)
    model.add(word, Reply(word, Call("wait")))
    gone.other_device().say(word, forwardedProps={"ephemeral": True})
    running = gone.other_device(thread=word).start(word)
    until(lambda: any("wait" in it for it in site.effects(gone.user)))
    holders = holders_of(site, other)
    totals = "SELECT sum(input_tokens) FROM usage WHERE user_id = ''"
    before = run_sql(site, totals)

    assert gone.request("DELETE", "/v1/me").status_code == 204
    assert running.finish().outcome == "cancelled"
    until(lambda: not holders_of(site, word), what="the runners to scrub their files")
    assert not holders_of(site, gone.user)
    assert (site.probe_folder / f"{gone.user}.erased").read_text() == "in home\n"
    assert run_sql(site, totals) == before
    assert other in str(kept.history())
    assert {name.removesuffix("-wal") for name in holders_of(site, other)} >= {
        name.removesuffix("-wal") for name in holders
    }

    # They come back to the same thread id, with a file, and are erased again.
    model.add("Hello.")
    gone.other_device().say([document(word)])
    assert len(gone.history()["messages"]) == 2
    assert [it["id"] for it in gone.request("GET", "/v1/threads").json()["threads"]] == [gone.thread]
    assert gone.request("DELETE", "/v1/me").status_code == 204
    assert not holders_of(site, word) | holders_of(site, gone.user)
