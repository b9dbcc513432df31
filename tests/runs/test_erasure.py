import asyncio

import redis as redis_client

from sureloop.bus.kafka import KafkaBus
from sureloop.bus.topics import REQUESTS
from sureloop.facts import Thread
from sureloop.testing import Call, Hold, Reply
from tests.harness.sites import HTTP
from tests.harness.stores import log_of, objects_of
from tests.harness.waiting import until
from tests.images import samples
from tests.runs.test_images import inline, named, words


def delete(chat):
    return chat.request("DELETE", f"/v1/threads/{chat.thread}")


async def redeliver_requests(chat):
    """They share a partition with the thread's later requests, so they are handled first."""
    env, key = chat.site.env, Thread(user_id=chat.user, id=chat.thread).key
    bus = KafkaBus([env["SURELOOP_KAFKA_SERVERS"]], env["SURELOOP_KAFKA_PREFIX"], 1)
    await bus.start()
    try:
        bodies = [body for body in await bus.read_all(REQUESTS) if chat.thread.encode() in body]
        for body in bodies:
            await bus.send(REQUESTS.name, key, body)
        return len(bodies)
    finally:
        await bus.close()


def test_deleting_a_thread_in_mid_run_leaves_nothing_and_nothing_comes_back(site, model, chat):
    before = objects_of(site)
    model.add(Call("echo", {"text": "PRIVATE ", "times": 5000}), "PRIVATE", Reply("PRIVATE", Call("wait")))
    first = chat.say([words("PRIVATE"), inline(samples.photo("JPEG"))])
    running = chat.start("PRIVATE again")
    until(lambda: site.effects(chat.user))
    queued = chat.other_device().start("PRIVATE, queued").wait_for("RUN_STARTED")
    link = chat.history()["messages"][0]["content"][1]["source"]["value"]
    assert len(objects_of(site).keys() - before.keys()) == 2

    assert (
        chat.other_device(user="someone else").request("DELETE", f"/v1/threads/{chat.thread}").status_code
        == 404
    )
    assert delete(chat).status_code == 204
    assert {running.finish().outcome, queued.finish().outcome} <= {"cancelled", "invalid_input"}
    until(lambda: "wait cancelled" in site.effects(chat.user))
    assert "PRIVATE" not in log_of(chat)
    assert objects_of(site).keys() <= before.keys()
    assert HTTP.get(link).status_code == delete(chat).status_code == 404
    assert chat.request("GET", "/v1/threads").json()["threads"] == []
    if url := site.env.get("SURELOOP_REDIS_URL"):
        with redis_client.Redis.from_url(url) as client:
            until(lambda: not client.keys(f"*{Thread(user_id=chat.user, id=chat.thread).key}*"))

    if "SURELOOP_KAFKA_SERVERS" in site.env:
        assert asyncio.run(redeliver_requests(chat)) == 4
    assert chat.other_device().say(**first.body).events[0]["message"] == "This thread was deleted."
    assert chat.request("GET", f"/v1/threads/{chat.thread}/history").status_code == 404
    assert len(model.requests) == 3

    # The id is free for a new conversation, which is not tainted by the old one's image.
    model.add(Call("save"), "Saved.")
    assert chat.other_device().say("save").text == "Saved."
    assert [message["content"] for message in chat.history()["messages"]] == ["save", "", "saved", "Saved."]


def test_a_file_that_another_thread_uses_outlives_the_first(model, open_chat):
    first = open_chat()
    second = open_chat(user=first.user)
    model.add("Seen.", "Seen too.", Reply("Never", Hold()))
    first.say([inline(samples.photo("JPEG"))])
    second.say([named("url", first.messages[0]["content"][0]["source"]["value"])])
    streaming = first.start("go on").wait_for_text("Never")
    assert delete(first).status_code == 204
    streaming.closed()
    assert HTTP.get(second.history()["messages"][0]["content"][0]["source"]["value"]).status_code == 200
