"""What every bus promises."""

import asyncio
import base64
import json

import pytest

from sureloop.bus.port import EventTooLarge
from sureloop.protocol.events import MAX_EVENT_BYTES
from sureloop.protocol.topics import DEAD_LETTERS, REQUESTS, manifest_of
from sureloop.runtime.errors import Outage
from sureloop_platform.catalog.toolsets import Catalog
from tests.harness.ports import Inbox, event, manifest, until


async def test_an_event_arrives_as_it_was_sent_even_before_its_reader(bus, keep):
    sent = event("会议 🎉").model_copy(update={"traceparent": "00-abc"})
    await bus.create([REQUESTS])
    await bus.check()
    await bus.publish(REQUESTS, "钥匙", sent)
    received = asyncio.Queue()
    await keep(bus.subscribe(REQUESTS, "loop", received.put))
    assert await received.get() == sent


async def test_a_slow_event_holds_back_its_own_key_and_no_other(bus, keep):
    inbox = Inbox("a0")
    await keep(bus.subscribe(REQUESTS, "loop", inbox))
    for number in range(10):
        for key in "ab":
            await bus.publish(REQUESTS, key, event(f"{key}{number}"))
    await until(lambda: "b9" in inbox.done)
    assert [name for name in inbox.began if name[0] == "a"] == ["a0"]

    inbox.gates["a0"].set()
    await until(lambda: len(inbox.done) == 20)
    assert inbox.done == [f"{key}{number}" for key in "ba" for number in range(10)]


@pytest.mark.parametrize("partitions", [4])
async def test_members_share_a_topic_and_every_group_gets_all_of_it(bus, keep):
    first, second, other = Inbox(), Inbox(), Inbox()
    for group, inbox in [("loop", first), ("loop", second), ("audit", other)]:
        await keep(bus.subscribe(REQUESTS, group, inbox))
    names = {str(number) for number in range(40)}
    for name in names:
        await bus.publish(REQUESTS, name, event(name))
    await until(lambda: set(first.done + second.done) == set(other.done) == names)
    assert first.done
    assert second.done
    assert not set(first.done) & set(second.done)


async def test_an_event_may_take_512_kib_and_no_more(bus, keep):
    room = MAX_EVENT_BYTES - len(event("").model_dump_json())
    inbox = Inbox()
    await keep(bus.subscribe(REQUESTS, "loop", inbox))
    with pytest.raises(EventTooLarge, match="requests"):
        await bus.publish(REQUESTS, "k", event("x" * (room + 1)))
    await bus.publish(REQUESTS, "k", event("x" * room))
    assert [len(name) for name in await until(lambda: inbox.done)] == [room]


async def test_a_watcher_starts_from_the_latest_manifests_and_hears_each_later_one_once(bus, keep):
    async def announce(toolset, tool):
        await bus.create([manifest_of(toolset)])
        await bus.publish(manifest_of(toolset), toolset, manifest(tool))

    await announce("shop", "old")
    await announce("shop", "refund")
    await bus.create([manifest_of("silent")])
    heard = []
    await keep(
        bus.watch_manifests(lambda name, body: heard.append((name, json.loads(body)["tools"][0]["name"])))
    )
    assert heard == [("shop", "refund")]

    await announce("mail", "send")
    await until(lambda: ("mail", "send") in heard)
    await announce("shop", "ship")
    await until(lambda: ("shop", "ship") in heard)
    await announce("bank", "pay")
    await until(lambda: ("bank", "pay") in heard)
    # A manifest that came again with each new toolset would pass for a sign of life.
    assert heard == [("shop", "refund"), ("mail", "send"), ("shop", "ship"), ("bank", "pay")]


async def test_a_toolset_is_named_by_its_topic_and_a_bad_manifest_hides_no_other(bus, keep):
    await bus.create([manifest_of("shop"), manifest_of("broken")])
    await bus.send(manifest_of("broken").name, "broken", b"\xff")
    await bus.publish(manifest_of("shop"), "calendar", manifest("refund"))
    catalog = Catalog()
    await keep(bus.watch_manifests(catalog.hear))
    assert list(catalog.toolsets) == ["shop"]


async def test_poison_becomes_a_dead_letter_and_the_next_event_is_handled(bus, keep):
    poison = [
        b"{not json",
        b"",
        b"\xff\xfe",
        b"[" * 5000,
        b'{"kind": "from_the_future"}',
        b'{"kind": "cancel_run"}',
        event("v2").model_dump_json().replace('"v":1', '"v":2').encode(),
    ]
    inbox, letters = Inbox(), asyncio.Queue()
    await keep(bus.subscribe(DEAD_LETTERS, "test", letters.put))
    await keep(bus.subscribe(REQUESTS, "loop", inbox))
    for body in poison:
        await bus.send(REQUESTS.name, "k", body)
    await bus.publish(REQUESTS, "k", event("good"))

    assert await until(lambda: inbox.done) == ["good"]
    for body in poison:
        letter = await letters.get()
        assert (letter.topic, letter.key, base64.b64decode(letter.body_base64)) == ("requests", "k", body)
        assert letter.reason.startswith("Unreadable at ")


@pytest.mark.parametrize("failure", [RuntimeError, asyncio.CancelledError])
async def test_a_handler_gets_three_tries_and_its_message_stays_out_of_the_dead_letter(bus, keep, failure):
    tries, letters = [], asyncio.Queue()

    async def handle(received):
        tries.append(received.run_id)
        if received.run_id == "bad":
            raise failure("password=hunter2")

    await keep(bus.subscribe(DEAD_LETTERS, "test", letters.put))
    await keep(bus.subscribe(REQUESTS, "loop", handle))
    for name in ("bad", "good"):
        await bus.publish(REQUESTS, "k", event(name))
    await until(lambda: "good" in tries)
    assert tries == ["bad", "bad", "bad", "good"]
    assert (await letters.get()).reason == f"Its handler failed 3 times, last with {failure.__name__}"


async def test_unknown_fields_and_outages_make_no_dead_letter(bus, keep):
    tries, letters = [], asyncio.Queue()

    async def handle(received):
        tries.append(received.run_id)
        if len(tries) <= 4:
            raise Outage("The database", "it is restarting")

    await keep(bus.subscribe(DEAD_LETTERS, "test", letters.put))
    await keep(bus.subscribe(REQUESTS, "loop", handle))
    newer = event("newer").model_dump() | {"priority": {"level": 3}}
    await bus.send(REQUESTS.name, "k", json.dumps(newer).encode())
    await bus.send(REQUESTS.name, "k", b"the first poison")

    assert base64.b64decode((await letters.get()).body_base64) == b"the first poison"
    assert tries == ["newer"] * 5
