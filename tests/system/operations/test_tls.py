"""TLS to PostgreSQL, Redis, S3, storage and asr: our authority is trusted, and no other."""

import asyncio
import ssl
from functools import partial

import pytest

from benchmarks.speech.service import SECRET, running
from sureloop.database.engine import database_url
from sureloop.process import listen
from sureloop.protocol.events import StorageAccess
from sureloop.protocol.values import Outcome
from sureloop.runtime.errors import Outage
from sureloop.runtime.tls import read_authorities
from sureloop.storage import Storage
from sureloop.tools.runner.files import Files
from sureloop_cli.ops.doctor.stores import check_redis
from sureloop_cli.serve.migrate import migrate_platform
from sureloop_cli.serve.storage import open_storage
from sureloop_cli.servers import RedisCluster
from sureloop_gateway.asr import Asr
from sureloop_platform.call_tokens import CallTokens, Grant
from sureloop_platform.live import create_live
from sureloop_platform.settings import Settings
from sureloop_storage.objects import create_objects
from tests.harness.ports import is_down, until
from tests.harness.shards import add_user, opened, streams, thread_on
from tests.system.operations.certificates import https_before
from tests.system.operations.secured_servers import SecuredRedisNode
from tests.system.operations.support import as_env, ask, cli, doctor, has


async def test_postgresql_takes_urls_as_hosting_providers_write_them(
    tls_postgres, authority, stranger, monkeypatch
):
    url, by_name = tls_postgres.url, tls_postgres.url.replace("127.0.0.1", "localhost")
    ours, theirs = f"sslrootcert={authority.file}", f"sslrootcert={stranger.file}"
    for good in (
        f"{url}?sslmode=require",
        f"{url}?sslmode=verify-full&{ours}",
        f"{by_name}?sslmode=verify-ca&{ours}",
    ):
        assert await ask(good) is True
    assert (
        await ask(f"{url}?{ours}&connect_timeout=10&application_name=a+b", "SHOW application_name") == "a b"
    )
    by_system = [
        f"{url}?{query}" for query in ("sslrootcert=system", "sslmode=require&channel_binding=require")
    ]
    monkeypatch.setenv("SSL_CERT_FILE", str(stranger.file))
    for bad in (
        f"{url}?sslmode=require&{theirs}",
        f"{url}?{theirs}",
        f"{by_name}?sslmode=verify-full&{ours}",
        *by_system,
    ):
        with pytest.raises(Outage, match="certificate is not trusted"):
            await ask(bad)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    for good in by_system:
        assert await ask(good) is True


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("sslmode=hunter2", "one of disable"),
        ("sslmode=verify-full&sslrootcert=hunter2.pem", "sslrootcert in the URL must name a file"),
        ("pgbouncer=hunter2", "'pgbouncer' is not supported"),
    ],
)
def test_a_bad_parameter_is_named(query, message):
    with pytest.raises(ValueError, match=message) as raised:
        database_url(f"postgresql://db/name?{query}")
    assert "hunter2" not in str(raised.value)


def test_an_authority_is_read_however_it_was_saved(authority, tmp_path):
    pem, path = authority.file.read_text(), tmp_path / "ca.pem"
    for saved in (
        f"# Société\n{pem}".replace("\n", "\r\n").encode("utf-8-sig"),
        pem.encode("utf-16"),
        ssl.PEM_cert_to_DER_cert(pem),
    ):
        path.write_bytes(saved)
        assert read_authorities(path) == pem.strip()
    path.write_text("not a certificate")
    for name, message in ((path, "expected a file of certificates"), ("nowhere.pem", "cannot read the file")):
        assert f"SURELOOP_CA_FILE: {message}" in cli("doctor", env=as_env(ca_file=name)).output


async def test_redis_is_used_only_if_its_authority_is_ours(tls_redis, authority, stranger):
    async def remembered(ca_file):
        live = create_live(Settings(redis_url=tls_redis.url, ca_file=ca_file))
        await live.cache("key", b"value")
        found = await live.cached("key")
        await live.close()
        return found

    # Redis is given only a second, which a busy machine may miss.
    while await remembered(authority.file) != b"value":
        pass
    assert await remembered(stranger.file) is None


async def test_files_go_by_https_through_storage_to_the_bucket(
    bucket, tls, authority, stranger, new_database
):
    url = await asyncio.to_thread(new_database)
    settings = Settings(**bucket, s3_bucket="over-tls", ca_file=authority.file, service_secret=SECRET)
    with pytest.raises(Outage, match="CERTIFICATE_VERIFY_FAILED"):
        await create_objects(settings.model_copy(update={"ca_file": stranger.file}), None).prepare()
    await create_objects(settings, None).prepare()
    await migrate_platform(url)
    listener = listen("127.0.0.1", 0)
    port = listener.getsockname()[1]
    async with open_storage(settings, url, None, listener), https_before(port, tls) as https:
        trusting, wary, runner = (
            Storage(https, SECRET, authority.file),
            Storage(https, SECRET),
            Files(None, authority.file),
        )
        access = StorageAccess(
            url=https, token=CallTokens(SECRET).mint(Grant("sam", "shop", "c", "")), inline_bytes=0
        )
        stored = (await runner.sendable(Outcome(content="a result"), access)).stored
        assert await trusting.read(stored, user_id="sam") == b"a result"
        with pytest.raises(Outage, match="CERTIFICATE_VERIFY_FAILED"):
            await wary.check()
        for client in (trusting, wary, runner):
            await client.close()

        env = as_env(storage_url=https, service_secret=SECRET, ca_file=authority.file)
        for changes, *expected in (
            ({}, "ok storage", "takes our service secret"),
            ({"service_secret": SECRET[::-1]}, "failed storage", "refused our service secret"),
            ({"ca_file": stranger.file}, "failed storage", "not trusted", "SURELOOP_CA_FILE"),
            ({"asr_url": https}, "failed asr", "some other service"),
        ):
            assert has((await asyncio.to_thread(doctor, env | as_env(**changes)))[1], *expected)


async def test_the_gateway_reaches_asr_by_https(tls, authority):
    async with running() as service, https_before(int(service.url.rpartition(":")[2]), tls) as https:
        trusting = Asr(https, Settings(service_secret=SECRET, ca_file=authority.file))
        wary = Asr(https, Settings(service_secret=SECRET))
        assert await trusting.status() == await service.status()
        with pytest.raises(Outage, match="certificate verify failed"):
            await wary.status()
        await trusting.close()
        await wary.close()

        env = as_env(asr_url=https, ca_file=authority.file)
        for secret, *expected in (
            (SECRET, "ok asr"),
            (SECRET[::-1], "failed asr", "refused our service secret"),
        ):
            assert has((await asyncio.to_thread(doctor, env | as_env(service_secret=secret)))[1], *expected)


@pytest.mark.thorough
async def test_every_shard_of_a_redis_cluster_gets_tls_and_the_password(tls, authority, stranger):
    with RedisCluster(lambda: SecuredRedisNode(tls)) as cluster:
        url = add_user(cluster.nodes)
        async with opened(url, authority.file) as live:
            for thread in map(thread_on, range(3)):
                with live.follow(thread) as queue:
                    await until(partial(streams, live, live, thread, queue))
        async with opened(url, stranger.file) as live:
            assert await is_down(live.check)
        assert [it.status async for it in check_redis(url, authority.file)] == ["ok"]
