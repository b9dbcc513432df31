import asyncio
from contextlib import contextmanager

import redis as redis_client

from sureloop.bus.kafka import KafkaBus
from sureloop.bus.kafka_topics import Durability
from sureloop.database.engine import Database
from sureloop.protocol.topics import REQUESTS
from sureloop.protocol.values import Thread
from sureloop.testing import Call, Hold, Reply
from sureloop_platform.settings import Settings
from sureloop_storage.files import Files
from sureloop_storage.objects import create_objects
from tests.harness.client import approve, new_id
from tests.harness.sites import HTTP
from tests.harness.stores import files_holding, holders_of, log_of, objects_of, run_sql
from tests.harness.waiting import until
from tests.storage.images import samples
from tests.system.runs.parts import inline, named, words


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


def document(word):
    return inline(word.encode() * 3, "text/plain", "document") | {"metadata": {"filename": f"{word}.txt"}}


@contextmanager
def a_day_passing_on_kafka(site):
    """Only the retention is shortened. Segments stay open, as they do on a topic that has gone quiet."""

    async def keep_for(hours):
        where = [site.env["SURELOOP_KAFKA_SERVERS"]], site.env["SURELOOP_KAFKA_PREFIX"], 1
        bus = KafkaBus(*where, durability=Durability(retention_hours=hours, may_be_shorter=False))
        await bus.start()
        try:
            before = [found.configs for found in (await bus.standing()).values() if not found.topic.compacted]
            await bus.align_topics()
            return {(configs["retention.ms"], configs["segment.ms"]) for configs in before}
        finally:
            await bus.close()

    try:
        assert asyncio.run(keep_for(1e-6)) == {("86400000", "21600000")}
        yield
    finally:
        asyncio.run(keep_for(24))


def test_a_deleted_threads_words_leave_every_store_and_another_threads_stay(site, model, open_chat, request):
    gone, kept = open_chat(), open_chat()
    word, other = f"gone{new_id()}", f"kept{new_id()}"
    for chat, text in ((gone, word), (kept, other)):
        model.add(
            Call("publish", {"text": text}), f"Published {text}.", Call("publish", {"text": f"{text}!"})
        )
        [asked] = chat.say([words(text), document(text)]).interrupts
        assert text in chat.resume(approve(asked)).results[0]
        assert chat.say("Once more.").interrupts
        chat.history()
    on_kafka = "SURELOOP_KAFKA_SERVERS" in site.env
    if on_kafka:
        assert holders_of(site, word) == {"platform", "tools", "redis", "bucket"}
    else:
        assert {"sureloop.db-wal", "tools-probe.db-wal"} < holders_of(site, word)

    assert delete(gone).status_code == 204
    assert holders_of(site, word) <= {"tools", "tools-probe.db", "tools-probe.db-wal"}
    until(lambda: not holders_of(site, word), what="the runner to empty its ledger")
    assert len(holders_of(site, other)) >= 3
    assert other in str(kept.history())
    if on_kafka:
        logs, ours = (
            request.getfixturevalue("kafka").directory / "data/logs",
            site.env["SURELOOP_KAFKA_PREFIX"],
        )
        assert files_holding(word, logs.glob(f"{ours}*/*"))
        with a_day_passing_on_kafka(site):
            until(lambda: not files_holding(word, logs.glob(f"{ours}*/*")), what="Kafka to expire the events")


def test_a_refused_runs_file_is_to_expire_and_an_accepted_runs_stays(site, model, open_chat):
    refused, accepted = open_chat(), open_chat()
    word, other = f"gone{new_id()}", f"kept{new_id()}"
    too_much = [{"id": new_id(), "role": "user", "content": "a" * 100_000} for _ in range(6)]
    refused.messages = too_much
    assert refused.start([document(word)]).problem()["code"] == "run_too_large"
    model.add("Seen.")
    accepted.say([document(other)])
    assert holders_of(site, word)
    run_sql(site, "UPDATE objects SET review_at = review_at - 86400")
    asyncio.run(sweep(site))
    until(lambda: not holders_of(site, word), what="the file to expire")
    assert HTTP.get(accepted.history()["messages"][0]["content"][0]["source"]["value"]).text == other * 3


async def sweep(site):
    """Storage's sweep, without the wait for its next round."""
    env, data = site.storage.env, site.folder / ".sureloop"
    settings = Settings(
        **{name.removeprefix("SURELOOP_").lower(): env[name] for name in env if "_S3_" in name}
    )
    database = Database(env.get("SURELOOP_DATABASE_URL", f"sqlite:///{data}/sureloop.db"))
    try:
        await Files(database, create_objects(settings, data / "files"), 1).sweep()
    finally:
        await database.close()
