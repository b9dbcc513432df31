"""What the ACLs in docs/operations/security.md let a tool team do, on a real broker."""

import asyncio
import shutil

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import TopicAuthorizationFailedError

from sureloop.bus.port import Foreign
from sureloop.protocol.topics import DEAD_LETTERS, PLATFORM_TOPICS, REQUESTS, RESULTS, calls_of, manifest_of
from sureloop.protocol.values import Thread
from sureloop.runtime.errors import Forbidden, SetupError
from sureloop.testing import Call
from sureloop.tools.runner.service import serve_toolsets
from sureloop_cli.project.folders import project_toolsets
from sureloop_platform.settings import Settings
from tests.harness.client import Chat
from tests.harness.ports import Inbox, create_topic, event, produce, until
from tests.system.operations import acls
from tests.system.operations.support import TEAM_PROJECT, as_env, bus_with, cli, doctor, has, login

NEIGHBOURS = [calls_of("shop2"), manifest_of("shop2")]
NOT_THEIRS = [*(topic for topic in PLATFORM_TOPICS if topic is not RESULTS), *NEIGHBOURS]


@pytest.fixture
async def team(broker, authority):
    async with bus_with(**login(broker, authority, "sureloop"), kafka_partitions=2) as platform:
        await platform.create([*PLATFORM_TOPICS, *NEIGHBOURS])
    async with bus_with(**login(broker, authority, "shop-team")) as bus:
        yield bus


async def ignore(_):
    pass


def test_a_runner_with_only_the_sdk_serves_a_call_and_passes_over_an_unreadable_one(
    secured, model, broker, authority
):
    async def dead_letters_after(junk):
        async with bus_with(**login(broker, authority, "sureloop")) as platform:
            for key in junk:
                await platform.send(calls_of("shop").name, key, b"junk")
            return await platform.read_all(DEAD_LETTERS)

    chat = Chat(secured, "support")
    # With the thread's own key, so that the call has to wait for it.
    key = Thread(user_id=chat.user, id=chat.thread).key
    asyncio.run(dead_letters_after([key]))
    model.add(Call("refund", {"cents": 5}), "Done.")
    assert chat.say("refund").results == ["refunded 5"]
    assert "is dropped, because we may not write dead letters" in secured.shop.log.read_text()
    assert asyncio.run(dead_letters_after([])) == []


async def test_a_team_can_write_nothing_else(team):
    await team.create([calls_of("shop")])
    for topic in (*NOT_THEIRS, calls_of("shop")):
        with pytest.raises(Forbidden, match=f"no ACL to Write the topic sureloop.{topic.name}"):
            await team.send(topic.name, "key", b"{}")
    with pytest.raises(SetupError, match=r"hidden from our Kafka user: sureloop\.tools\.shop3\.manifest"):
        await team.create([manifest_of("shop3")])


async def test_a_team_can_read_nothing_else(team, broker):
    for topic in (RESULTS, *NOT_THEIRS):
        with pytest.raises(Forbidden, match=f"no ACL to Read the topic sureloop.{topic.name}"):
            await team.subscribe(topic, "runner", ignore)
    # The broker itself refuses, and not only our own look at the ACLs.
    for name in ("sureloop.results", "sureloop.tools.shop2.calls"):
        async with AIOKafkaConsumer(
            bootstrap_servers=broker.sasl_servers, **team.security.for_aiokafka()
        ) as raw:
            with pytest.raises(TopicAuthorizationFailedError):
                await fetch(raw, TopicPartition(name, 0))
    assert await team.is_barred_from(f"sureloop.{REQUESTS.name}.agent-loop")
    assert await team.is_barred_from("sureloop.tools.shop2.calls.runner")


async def fetch(consumer, partition):
    await consumer._client._wait_on_metadata(partition.topic)
    consumer.assign([partition])
    await consumer.getone()


def test_a_missing_acl_stops_a_runner_and_the_doctor_names_it(team, broker, authority, tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/half.py").write_text(
        "from sureloop import Toolset\nhalf = Toolset('half')\nhalf.add(lambda: 1, name='one', effect='read')"
    )
    *topics, group = [line.replace("shop", "half") for line in acls.documented("A tool team's ACLs")]
    env = as_env(**login(broker, authority, "half-team"), kafka_partitions=1, kafka_replication=1)

    def refusal():
        with pytest.raises((SetupError, Forbidden)) as raised:
            asyncio.run(serve(tmp_path, login(broker, authority, "half-team")))
        return str(raised.value)

    assert "hidden from our Kafka user: sureloop.results, sureloop.tools.half.calls" in refusal()
    acls.apply(broker, topics)
    assert "no ACL to Read the group sureloop.tools.half.calls.runner" in refusal()
    code, lines = doctor(env, "--dir", tmp_path)
    assert code == 1
    assert has(lines, "failed kafka", "lacks Read on the group sureloop.tools.half.calls.runner.")

    acls.apply(broker, [group, topics[-1].replace("results", "requests")])
    code, lines = doctor(env, "--toolset", "half")
    assert code == 0
    assert has(lines, "warning kafka", "should not be able to Write sureloop.requests.")


async def serve(folder, settings):
    async with serve_toolsets(project_toolsets([folder]), Settings(**settings, kafka_partitions=1)):
        pass


def test_a_team_can_migrate_and_gets_a_clean_bill(secured, tmp_path):
    (tmp_path / "tools").mkdir()
    shutil.copy(TEAM_PROJECT / "shop_tools.py", tmp_path / "tools")
    env = secured.shop.env | as_env(kafka_replication=1)
    assert cli("migrate", "--dir", tmp_path, env=env).exit_code == 0
    code, lines = doctor(env, "--dir", tmp_path)
    assert (code, {line.split(":")[0] for line in lines}) == (
        0,
        {"ok tools database", "ok kafka", "ok secrets"},
    )


async def test_a_triggers_topic_needs_only_the_documented_acl(broker, authority):
    inbox, inside = Inbox(), f"127.0.0.1:{broker.port}"
    theirs = Foreign("orders.created", "triggers.order", lambda _, it: ("", event(it.decode())), REQUESTS)
    await create_topic(inside, theirs.name)
    async with bus_with(**login(broker, authority, "sureloop")) as bus:
        with pytest.raises(Forbidden, match=r"no ACL to Read the topic orders\.created"):
            await bus.follow(theirs, inbox, bus.check)
        await asyncio.to_thread(acls.apply, broker, acls.documented("From Kafka", acls.GUIDE))

        async def may_read():
            return "Read" in (await bus.rights([theirs.name]))[theirs.name].operations

        await until(may_read)
        leave = await bus.follow(theirs, inbox, bus.check)
        await produce(inside, theirs.name, "order")
        await until(lambda: inbox.done == ["order"])
        await leave()
