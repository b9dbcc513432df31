"""Logging in to a real broker, being turned away by it, and the topics' settings."""

import asyncio

import pytest
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from sureloop.bus.kafka_topics import Durability, Standing
from sureloop.protocol.topics import LIFECYCLE, REQUESTS, calls_of, manifest_of
from sureloop.runtime.errors import SetupError
from sureloop_cli.ops.doctor.kafka import durability_of
from sureloop_platform.settings import Settings
from tests.harness.waiting import until
from tests.system.operations.support import PASSWORDS, as_env, bus_with, cli, doctor, has, login


@pytest.fixture
def ways(broker, authority):
    sasl, own = login(broker, authority, "sureloop"), authority.issue("sureloop")
    return {
        **{
            name: sasl | {"kafka_sasl_mechanism": name}
            for name in ("plain", "SCRAM-SHA-256", "SCRAM-SHA-512")
        },
        "certificate": {
            "kafka_servers": broker.certificate_servers,
            "ca_file": authority.file,
            "kafka_cert_file": own.certificate,
            "kafka_key_file": own.key,
        },
    }


async def test_every_kind_of_client_logs_in(ways):
    await asyncio.gather(*(use_every_client(ways, way) for way in ("plain", "SCRAM-SHA-256", "certificate")))


async def use_every_client(ways, way):
    heard, manifests = asyncio.Queue(), {}
    async with bus_with(**ways[way], kafka_prefix=f"sureloop.{way}.", kafka_partitions=1) as bus:
        await bus.create([LIFECYCLE, manifest_of("shop")])
        await bus.send(manifest_of("shop").name, "shop", b"manifest")
        await bus.send(
            LIFECYCLE.name, "key", b'{"kind":"thread_gone","thread":{"user_id":"u","id":"t"},"at":1}'
        )
        await (await bus.watch_manifests(manifests.__setitem__))()
        leave = await bus.subscribe(LIFECYCLE, "test", heard.put)
        assert (await heard.get()).thread.id == "t"
        await leave()
        assert (manifests, len(await bus.read_all(LIFECYCLE))) == ({"shop": b"manifest"}, 1)


async def test_each_mistake_is_named_and_not_waited_out(ways, broker, authority, stranger):
    sasl, certificate, forged = ways["SCRAM-SHA-512"], ways["certificate"], stranger.issue("sureloop")
    tls_only = {"kafka_security_protocol": "SSL", "ca_file": authority.file}
    mistakes = [
        (sasl | {"kafka_password": "hunter2"}, "refused the user sureloop with SCRAM-SHA-512"),
        (ways["plain"] | {"kafka_password": "hunter2"}, "refused the user sureloop with PLAIN"),
        (sasl | {"ca_file": stranger.file}, "is not trusted.*SURELOOP_CA_FILE"),
        (
            sasl | {"kafka_servers": broker.sasl_servers.replace("127.0.0.1", "localhost")},
            "Hostname mismatch",
        ),
        (sasl | {"kafka_servers": broker.servers}, "speaks PLAINTEXT, and we speak SASL_SSL"),
        (
            sasl | {"kafka_security_protocol": "sasl_plaintext"},
            "speaks SASL_SSL, and we speak SASL_PLAINTEXT",
        ),
        ({"kafka_servers": broker.sasl_servers}, "speaks SASL_SSL, and we speak PLAINTEXT"),
        ({"kafka_servers": broker.sasl_servers, **tls_only}, "speaks SASL_SSL.*SURELOOP_KAFKA_USERNAME"),
        ({"kafka_servers": broker.certificate_servers, **tls_only}, "wants a client certificate"),
        (
            certificate | {"kafka_cert_file": forged.certificate, "kafka_key_file": forged.key},
            "wants a client",
        ),
        (certificate | {"kafka_key_file": forged.key}, "its own key"),
        (sasl | {"kafka_password": None}, "set both"),
        (sasl | {"kafka_security_protocol": "SSL"}, "credentials unused"),
        (sasl | {"kafka_replication": 1, "kafka_min_in_sync": 2}, "cannot be more than"),
    ]

    async def make(settings, message):
        with pytest.raises(SetupError, match=message) as raised:
            async with bus_with(**settings):
                pass
        assert not any(secret in str(raised.value) for secret in ("hunter2", *PASSWORDS.values()))

    await asyncio.gather(*(make(*mistake) for mistake in mistakes))


async def test_more_replicas_than_brokers_is_refused(ways):
    async with bus_with(**ways["plain"], kafka_prefix="sureloop.three.", kafka_replication=3) as bus:
        with pytest.raises(SetupError, match=r"replication factor of 3.*SURELOOP_KAFKA_REPLICATION"):
            await bus.create([REQUESTS])


def test_migrate_gives_old_topics_a_new_retention_and_keeps_what_else_was_set(ways, new_database):
    settings = ways["plain"] | {
        "kafka_prefix": "sureloop.old.",
        "kafka_partitions": 1,
        "kafka_replication": 1,
    }
    theirs = [calls_of("theirs"), manifest_of("theirs")]

    async def create():
        async with bus_with(**settings, kafka_retention_hours=100, kafka_min_in_sync=1) as bus:
            await bus.create([REQUESTS, *theirs])
            own = ConfigResource(
                ConfigResourceType.TOPIC, "sureloop.old.requests", {"max.message.bytes": "2000000"}
            )
            await bus._broker.config.broker_config.admin_client.alter_configs([own])

    async def overrides():
        async with bus_with(**settings) as bus:
            return {found.topic.name: found.overrides for found in (await bus.standing()).values()}

    asyncio.run(create())
    assert asyncio.run(overrides())[theirs[0].name]["retention.ms"] == "360000000"
    env = as_env(**settings, kafka_retention_hours=24, database_url=new_database())
    code, lines = doctor(env)
    assert code == 1
    assert has(lines, "failed database", "tables are missing", "sureloop migrate")
    assert has(lines, "failed kafka", "missing: sureloop.old.results", "sureloop migrate")
    assert has(lines, "failed kafka", "Retention", "sureloop.old.requests", "sureloop migrate")

    assert cli("migrate", env=env).exit_code == 0
    day = {"retention.ms": "86400000", "segment.ms": "21600000"}
    found = until(lambda: (found := asyncio.run(overrides()))["requests"].get("segment.ms") and found)
    assert found["requests"] == day | {"max.message.bytes": "2000000"}
    assert found["results"] == day
    assert found[theirs[0].name] == day | {"min.insync.replicas": "1"}
    assert found[theirs[1].name] == {
        "cleanup.policy": "compact",
        "segment.ms": "600000",
        "min.insync.replicas": "1",
    }
    assert doctor(env)[0] == 0


@pytest.mark.parametrize(
    ("replicas", "in_sync", "wanted", "verdict"),
    [
        (3, 3, 3, "ok Every replica"),
        (3, 2, 3, "warning A replica is out of sync"),
        (3, 1, 3, "failed Too few replicas"),
        (2, 2, 3, "failed There are fewer replicas"),
        (1, 1, None, "warning One broker"),
    ],
)
def test_the_doctor_judges_replication(replicas, in_sync, wanted, verdict):
    standing = {
        "requests": Standing(
            REQUESTS, replicas, in_sync, {"min.insync.replicas": "2", **Durability().configs(REQUESTS)}, {}
        )
    }
    [finding] = durability_of(standing, Durability(replication=wanted))
    assert f"{finding.status} {finding.detail}".startswith(verdict)


@pytest.mark.parametrize(
    ("retention", "chosen", "changed"),
    [
        ("604800000", {}, True),
        ("-1", {}, True),
        ("3600000", {}, False),
        ("3600000", {"kafka_retention_hours": 24}, True),
    ],
)
def test_the_default_retention_shortens_a_topics_and_never_lengthens_it(retention, chosen, changed):
    found = Standing(REQUESTS, 1, 1, {"retention.ms": retention, "segment.ms": "604800000"}, {})
    wanted = {"segment.ms": "21600000"} | ({"retention.ms": "86400000"} if changed else {})
    assert found.differences(Durability.from_settings(Settings(**chosen))) == wanted
